"""One symbol's bars from Yahoo, through yfinance, or the reason why there are none."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import pandas as pd

from backtester.data.remote.cache import Download
from backtester.data.remote.repair import in_major_units, standard_bars
from backtester.errors import DataError, ParameterError

DAY = pd.Timedelta(days=1)
INTRADAY = {
    **{f"{minutes}m": pd.Timedelta(minutes=minutes) for minutes in (1, 2, 5, 15, 30, 60, 90)},
    "1h": pd.Timedelta(hours=1),
}
BACK_OFF = (2, 4, 8, 16)  # seconds to wait after each refusal
DELAY = pd.Timedelta(minutes=20)  # of Yahoo's quotes, and of closing auctions
LATE = pd.Timedelta(days=7)  # for so long, Yahoo may yet fill in a last close that it lacks


class SymbolError(DataError):
    """Yahoo answered, but has nothing for this symbol."""


class NoBarsError(SymbolError):
    """Yahoo knows the symbol, but has no bars of it in the range."""


@dataclass(frozen=True)
class Client:
    """How Yahoo is asked."""

    session: Any = None
    repair: bool = True
    progress: Callable[[str], None] = lambda status: None
    back_off: tuple[int, ...] = BACK_OFF


def now() -> pd.Timestamp:
    return pd.Timestamp(time.time(), unit="s", tz="UTC")


def download(symbol: str, start: float, end: float, interval: str, client: Client) -> Download:
    """The finished daily or intraday bars between two Unix times, which may be infinite."""
    from yfinance.exceptions import YFRateLimitError

    for wait in (*client.back_off, 0):
        try:
            with _raising():
                return _download(symbol, start, end, interval, client)
        except YFRateLimitError:
            if wait:
                client.progress(f"{symbol}: Yahoo's rate limit, waiting {wait} s")
                time.sleep(wait)
        except (DataError, ParameterError):
            raise
        except Exception as error:  # yfinance lets through whatever its transport or parser raises
            raise _outage(symbol, type(error).__name__) from error
    raise DataError(
        f"Yahoo's rate limit still refused {symbol} after {len(client.back_off) + 1} tries. Wait "
        "some minutes and run again: the symbols fetched so far are cached."
    )


@contextmanager
def _raising() -> Iterator[None]:
    """Left alone, yfinance turns failures into empty tables, and remembers bad answers."""
    from yfinance import config
    from yfinance.data import YfData

    hidden, config.debug.hide_exceptions = config.debug.hide_exceptions, False
    YfData.cache_get.cache_clear()
    try:
        with warnings.catch_warnings(action="ignore"):  # its repairs compute with NaN and infinity
            yield
    finally:
        config.debug.hide_exceptions = hidden


def _download(symbol: str, start: float, end: float, interval: str, client: Client) -> Download:
    """The bars are requested twice, since only a comparison shows all that a repair changed."""
    from yfinance.exceptions import YFRateLimitError

    asked, request = now(), (symbol, start, end, interval, client.session)
    raw, about = _request(*request, repair=False)
    raw, currency = in_major_units(raw, about.get("currency") or "")
    bars, repair_error = raw, ""
    if client.repair:
        try:
            repaired, about_repaired = _request(*request, repair=True)
            bars, _ = in_major_units(repaired, about_repaired.get("currency") or "")
        except YFRateLimitError:
            raise
        except ZeroDivisionError:  # yfinance's way of finding no gain inside any dividend
            pass
        except Exception as error:  # the repair is heuristic, and makes requests of its own
            repair_error = type(error).__name__
    bars = standard_bars(bars, raw)
    finished = _finished_intraday if interval in INTRADAY else _finished_days
    bars, complete, expires = finished(bars, about, INTRADAY.get(interval, DAY), asked)
    kind, times = about.get("instrumentType") or "", (complete.timestamp(), expires.timestamp())
    return Download(bars, currency, kind, start, *times, client.repair, repair_error)


def _request(
    symbol: str, start: float, end: float, interval: str, session: Any, *, repair: bool
) -> tuple[pd.DataFrame, Any]:
    from yfinance import Ticker
    from yfinance.exceptions import YFDataException, YFPricesMissingError, YFTzMissingError

    try:
        ticker = Ticker(quote(symbol, safe="^=&"), session=session)  # it goes into an address
    except YFDataException:
        raise ParameterError(
            f"session must be a requests or curl_cffi session without a cache, not {session!r}."
        ) from None
    span: dict[str, object] = {"period": "max"}
    if math.isfinite(start):
        ends = {"start": start, "end": min(end, now().timestamp())}
        span = {name: pd.Timestamp(int(at), unit="s", tz="UTC") for name, at in ends.items()}
    try:
        try:
            bars = ticker.history(interval=interval, auto_adjust=False, repair=repair, **span)
        except YFTzMissingError:
            ticker.history(period="5d")  # needs no zone, and so fails with Yahoo's own reason
            raise
    except YFPricesMissingError as error:
        raise _no_prices(symbol, error.yahoo_reason, ticker.history_metadata) from None
    if bars.empty:
        raise no_bars(symbol)
    return bars, ticker.history_metadata


Finished = tuple[pd.DataFrame, pd.Timestamp, pd.Timestamp]  # the bars, `complete` and `expires`


def _finished_intraday(
    bars: pd.DataFrame, about: Any, length: pd.Timedelta, asked: pd.Timestamp
) -> Finished:
    """Many exchanges' quotes are delayed, so a bar can be over and still incomplete."""
    latest = about.get("regularMarketTime")
    delayed = isinstance(latest, pd.Timestamp) and asked - DELAY < latest < asked
    finished = pd.DatetimeIndex(bars.index) + length <= (latest if delayed else asked)
    return bars[finished], asked - length - DELAY, asked + length


def _finished_days(
    bars: pd.DataFrame, about: Any, length: pd.Timedelta, asked: pd.Timestamp
) -> Finished:
    """Yahoo sends the day in progress as if it were over."""
    days = pd.DatetimeIndex(bars.index)
    zone, today = days.tz, asked.tz_convert(days.tz).tz_localize(None).normalize()
    close = about.get("currentTradingPeriod", {}).get("regular", {}).get("end")
    closes_today = isinstance(close, pd.Timestamp) and close.date() == today.date()
    closed = closes_today and close + DELAY <= asked
    midnight = (today + length).tz_localize(zone, True, "shift_forward")
    complete = midnight if closed else today.tz_localize(zone, True, "shift_forward")
    expires = close + DELAY if closes_today and not closed else midnight
    bars = bars[days < complete]
    latest = bars["Close"].last_valid_index()
    if isinstance(latest, pd.Timestamp) and latest + length > asked - LATE:
        complete = min(complete, latest + length)
        if isinstance(close, pd.Timestamp) and close < asked and latest.date() < close.date():
            expires = min(expires, asked + DELAY)  # a fund's NAV comes hours after the close
    return bars, complete, expires


def no_bars(symbol: str, reason: str | None = None) -> NoBarsError:
    return NoBarsError(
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
