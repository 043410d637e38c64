"""`yahoo`: prices from Yahoo Finance, cached on disk."""

import math
import os
import sys
from collections.abc import Collection, Iterable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from backtester.data.cleaning.adjustments import restate
from backtester.data.cleaning.history import AssetBars
from backtester.data.cleaning.markets import BY_ZONE, CRYPTO, market_of
from backtester.data.loading import finish
from backtester.data.options import LoadOptions
from backtester.data.prices import Prices
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.layout import find_layout
from backtester.data.readers.table import from_frame
from backtester.data.readers.vocabulary import RATES, plain
from backtester.data.remote.cache import (
    Download,
    cache_file,
    default_folder,
    read_cached,
    write_cached,
)
from backtester.data.remote.download import (
    INTERVALS,
    SymbolError,
    download,
    is_intraday,
    no_bars,
    now,
)
from backtester.errors import ParameterError, one_of

When = str | date | None
Span = tuple[pd.Timestamp | None, pd.Timestamp | None]  # the end is excluded
MAX_SYMBOLS = 10_000
EAST, WEST = 14 * 3600, 12 * 3600  # the most by which an exchange's clock can differ from UTC


def yahoo(
    symbols: str | Iterable[str],
    start: When = None,
    end: When = None,
    interval: str = "1d",
    *,
    accept_jumps: bool | Collection[str] = False,
    cache: str | os.PathLike[str] | None = None,
    refresh: bool = False,
    session: Any = None,
) -> Prices:
    """Finished bars from `start` to `end`, both included, with dividends paid in cash.

    `symbols` is a list, or text such as "SPY,TLT". Either all of them load, or it is an error.
    Downloads are kept in the folder `cache` until a new bar is due, or `refresh` is true.
    `session` is a requests or curl_cffi session for yfinance.
    """
    options = LoadOptions(adjusted=False, accept_jumps=accept_jumps)
    span = _span(start, end)
    folder = default_folder() if cache is None else Path(cache).expanduser()
    downloads = fetch(_symbols(symbols), span, interval, folder, refresh, session)
    histories = [_history(symbol, found, span, interval, options) for symbol, found in downloads]
    return Prices.from_histories(histories)


def fetch(
    symbols: list[str], span: Span, interval: str, folder: Path, refresh: bool, session: Any
) -> list[tuple[str, Download]]:
    """Each symbol's bars, from the cache where it has them."""
    one_of("interval", interval, INTERVALS)
    downloads, failures = [], []
    for count, symbol in enumerate(symbols, 1):
        tell = partial(_tell, f"[{count}/{len(symbols)}]")
        path = cache_file(folder, symbol, interval)
        found = read_cached(path)
        if refresh or found is None or not _covers(found, span):
            tell(f"Fetching {symbol} from Yahoo")
            try:
                found = download(symbol, *_to_ask(span, interval, found), interval, session, tell)
            except SymbolError as error:
                failures.append(str(error))
                continue
            try:
                write_cached(path, found)
            except OSError as error:
                tell(f"{symbol} cannot be cached in {folder}: {error.strerror}")
        downloads.append((symbol, found))
    if failures:
        raise SymbolError("\n".join(failures))
    return downloads


def _symbols(symbols: str | Iterable[str]) -> list[str]:
    given = (
        list(symbols)
        if isinstance(symbols, Iterable) and not isinstance(symbols, str)
        else [symbols]
    )
    if not all(isinstance(text, str) and text.isprintable() for text in given):
        raise ParameterError(f"symbols must be text such as 'SPY,TLT' or a list, not {symbols!r}.")
    listed = list(dict.fromkeys(" ".join(given).upper().replace(",", " ").split()))
    if not 0 < len(listed) <= MAX_SYMBOLS:
        raise ParameterError(f"Name from 1 to {MAX_SYMBOLS:,} symbols, as in 'SPY,TLT'.")
    return listed


def _span(start: When, end: When) -> Span:
    first, last = _time("start", start), _time("end", end)
    if last is not None and isinstance(end, str) and ":" not in end:
        last = pd.Period(end).end_time.floor("D")  # "2020" ends in December
    if last is not None:
        last += pd.Timedelta(days=1) if last == last.normalize() else pd.Timedelta(seconds=1)
    if first is not None and last is not None and _unix(first) >= _unix(last):
        raise ParameterError(f"start ({start}) must not be after end ({end}).")
    if first is not None and _unix(first) > now().timestamp():
        raise ParameterError(
            f"start ({start}) is in the future, so there are no bars in the range."
        )
    return first, last


def _time(name: str, value: When) -> pd.Timestamp | None:
    if value is None:
        return None
    try:
        time = pd.to_datetime(str(value), format="ISO8601")
        if 1800 < time.year < 2200:
            return time
    except ValueError:
        pass
    raise ParameterError(f"{name} must be a date such as '2024-01-31', not {value!r}.")


def _in_zone(time: pd.Timestamp, zone: Any) -> pd.Timestamp:
    return time if time.tz else time.tz_localize(zone, True, "shift_forward")


def _unix(time: pd.Timestamp, zone: Any = "UTC") -> float:
    return _in_zone(time, zone).timestamp()


def _to_ask(span: Span, interval: str, cached: Download | None) -> tuple[float, float]:
    """Daily bars are fetched up to now, for the splits by which Yahoo has divided them."""
    start = -math.inf if span[0] is None else _unix(span[0]) - EAST
    if is_intraday(interval):
        return start, math.inf if span[1] is None else _unix(span[1]) + WEST
    return min(start, cached.start if cached else math.inf), math.inf


def _covers(found: Download, span: Span) -> bool:
    zone = pd.DatetimeIndex(found.bars.index).tz
    start = -math.inf if span[0] is None else _unix(span[0], zone)
    end = math.inf if span[1] is None else _unix(span[1], zone)
    return found.start <= start and (end <= found.complete or now().timestamp() < found.expires)


def _history(
    symbol: str, found: Download, span: Span, interval: str, options: LoadOptions
) -> AssetBars:
    time = pd.DatetimeIndex(found.bars.index)
    first, last = (None if t is None else _in_zone(t, time.tz) for t in span)
    bars = found.bars.iloc[
        time.searchsorted(first) if first else 0 : time.searchsorted(last) if last else None
    ]
    priced = bars.dropna(subset="Close")
    if priced.empty:
        raise no_bars(symbol)
    later_splits = found.bars["Stock Splits"][time > bars.index[-1]].replace(0, 1).prod()
    later_dividends = (priced["Adj Close"] / priced["Close"]).fillna(1.0).iloc[-1]
    bars = bars.replace({"Open": 0.0, "High": 0.0, "Low": 0.0}, math.nan)  # old bars lack them
    bars["Adj Close"] /= later_dividends
    table = from_frame(bars, f"Yahoo's {symbol}", symbol=symbol)
    layout = find_layout(table, options)
    (history,) = read_histories(table, layout, options, daily=not is_intraday(interval))
    history = finish(history, options)
    restate(history, float(later_splits))
    _describe(history, found, str(time.tz))
    return history


def _describe(history: AssetBars, found: Download, zone: str) -> None:
    origin, market = history.origin, market_of(history.symbol) or BY_ZONE.get(zone)
    origin.currency = found.currency or None
    origin.exchange = CRYPTO.close if zone == "UTC" else market.close if market else zone
    if found.kind in ("CURRENCY", "FUTURE"):  # they trade on after their zone's shares have closed
        origin.exchange = f"{found.kind.lower()} in {zone}"
    if plain(history.symbol) in RATES:
        origin.notes.append(f"{history.symbol} is an interest rate. It belongs in cash_rate.")
    elif found.kind == "INDEX":
        origin.includes_dividends = None
        origin.notes.append(f"{history.symbol} is an index, and most indices leave dividends out.")


def _tell(place: str, status: str) -> None:
    print(place, status, file=sys.stderr, flush=True)
