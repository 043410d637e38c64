"""One symbol's bars from Yahoo, through yfinance, or the reason why there are none."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import pandas as pd

from backtester.data.remote.cache import Download
from backtester.errors import DataError

INTERVALS: dict[str, pd.Timedelta | pd.DateOffset] = {
    **{f"{minutes}m": pd.Timedelta(minutes=minutes) for minutes in (1, 2, 5, 15, 30, 60, 90)},
    "1h": pd.Timedelta(hours=1),
    "1d": pd.DateOffset(days=1),
    "1wk": pd.DateOffset(weeks=1),
    "1mo": pd.DateOffset(months=1),
    "3mo": pd.DateOffset(months=3),
}
BACK_OFF = (2, 4, 8, 16)  # seconds to wait after each refusal
DELAY = pd.Timedelta(minutes=20)  # of Yahoo's quotes, and of closing auctions
LATE = pd.Timedelta(days=7)  # for so long, Yahoo may yet fill in a last close that it lacks


class SymbolError(DataError):
    """Yahoo answered, but has nothing for this symbol."""


def now() -> pd.Timestamp:
    return pd.Timestamp(time.time(), unit="s", tz="UTC")


def is_intraday(interval: str) -> bool:
    return isinstance(INTERVALS[interval], pd.Timedelta)


def download(
    symbol: str,
    start: float,
    end: float,
    interval: str,
    session: Any = None,
    tell: Callable[[str], None] = lambda status: None,
) -> Download:
    """The finished bars between two Unix times, either of which may be infinite."""
    from yfinance.exceptions import YFRateLimitError

    for wait in (*BACK_OFF, 0):
        asked = now()
        try:
            with _raising():
                bars, about = _request(symbol, start, end, interval, session)
        except YFRateLimitError:
            if wait:
                tell(f"{symbol}: Yahoo's rate limit, waiting {wait} s")
                time.sleep(wait)
        except DataError:
            raise
        except Exception as error:  # yfinance lets through whatever its transport or parser raises
            raise _outage(symbol, type(error).__name__) from error
        else:
            return _finished(bars, about, interval, start, end, asked)
    raise DataError(
        f"Yahoo's rate limit still refused {symbol} after {len(BACK_OFF) + 1} tries. Wait some "
        "minutes and run again: the symbols fetched so far are cached."
    )


@contextmanager
def _raising() -> Iterator[None]:
    """Left alone, yfinance turns failures into empty tables, and remembers bad answers."""
    from yfinance import config
    from yfinance.data import YfData

    hidden, config.debug.hide_exceptions = config.debug.hide_exceptions, False
    YfData.cache_get.cache_clear()
    try:
        yield
    finally:
        config.debug.hide_exceptions = hidden


def _request(
    symbol: str, start: float, end: float, interval: str, session: Any
) -> tuple[pd.DataFrame, Any]:
    from yfinance import Ticker
    from yfinance.exceptions import YFPricesMissingError, YFTzMissingError

    ticker = Ticker(quote(symbol, safe="^=&"), session=session)  # it goes into an address as it is
    span: dict[str, object] = {"period": "max"}
    if math.isfinite(start):
        span = {"start": pd.Timestamp(start, unit="s", tz="UTC")}
    if end < now().timestamp():
        span["end"] = pd.Timestamp(end, unit="s", tz="UTC")
    try:
        try:
            bars = ticker.history(interval=interval, auto_adjust=False, **span)
        except YFTzMissingError:
            ticker.history(period="5d")  # needs no zone, and so fails with Yahoo's own reason
            raise
    except YFPricesMissingError as error:
        raise _no_prices(symbol, error.yahoo_reason, ticker.history_metadata) from None
    if bars.empty:
        raise no_bars(symbol)
    return bars, ticker.history_metadata


def _finished(
    bars: pd.DataFrame, about: Any, interval: str, start: float, end: float, asked: pd.Timestamp
) -> Download:
    """Yahoo sends the bar in progress as if it were over."""
    starts, length = pd.DatetimeIndex(bars.index), INTERVALS[interval]
    zone, starts = starts.tz, starts if is_intraday(interval) else starts.tz_localize(None)
    if is_intraday(interval):
        finished = starts + length <= asked - _quote_lag(about, asked)
        complete, expires = asked - length - DELAY, asked + length
    else:
        today = asked.tz_convert(zone).tz_localize(None).normalize()
        midnight = (today + pd.Timedelta(days=1)).tz_localize(zone, True, "shift_forward")
        close = about.get("currentTradingPeriod", {}).get("regular", {}).get("end")
        closes_today = isinstance(close, pd.Timestamp) and close.date() == today.date()
        closed = closes_today and close + DELAY <= asked
        over = today + pd.Timedelta(days=int(closed))
        finished = starts + length <= over
        complete = (over - length + pd.Timedelta(days=1)).tz_localize(zone, True, "shift_forward")
        expires = close + DELAY if closes_today and not closed else midnight
        latest = bars["Close"][finished].last_valid_index()
        if isinstance(latest, pd.Timestamp) and latest + length > asked - LATE:
            complete = min(complete, latest + pd.Timedelta(days=1))
    covered = min(complete.timestamp(), end)
    fresh = expires.timestamp() if end >= asked.timestamp() else -math.inf
    currency, kind = about.get("currency") or "", about.get("instrumentType") or ""
    return Download(bars[finished], currency, kind, start, covered, fresh)


def _quote_lag(about: Any, asked: pd.Timestamp) -> pd.Timedelta:
    """Many exchanges' quotes are delayed, so a bar can be over and still incomplete."""
    latest = about.get("regularMarketTime")
    lag = asked - latest if isinstance(latest, pd.Timestamp) else pd.Timedelta(0)
    return lag if pd.Timedelta(0) < lag < DELAY else pd.Timedelta(0)


def no_bars(symbol: str, reason: str | None = None) -> SymbolError:
    return SymbolError(
        f"Yahoo has no bars of {symbol} in that range{f' ({reason})' if reason else ''}. Choose "
        "another start or end (--start, --end)."
    )


def _no_prices(symbol: str, reason: str | None, about: Any) -> DataError:
    said = (reason or "").lower()
    if "delisted" in said or "not found" in said:
        return SymbolError(
            f"Yahoo does not know the symbol {symbol}. Check its spelling at finance.yahoo.com "
            "(BRK-B, VOD.L, ^GSPC); delisted shares are not there."
        )
    in_range = any(words in said for words in ("exist", "not available", "start date"))
    if in_range or (not reason and "exchangeTimezoneName" in about):
        return no_bars(symbol, reason)
    return _outage(symbol, reason or "an empty answer")


def _outage(symbol: str, cause: str) -> DataError:
    return DataError(
        f"Yahoo could not be reached for {symbol}, or is down ({cause}). Check the connection and "
        "try again later."
    )
