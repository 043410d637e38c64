"""`yahoo`: prices from Yahoo Finance, cached on disk."""

import math
import os
import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from backtester.data.cleaning.adjustments import restate
from backtester.data.cleaning.history import PriceHistory
from backtester.data.cleaning.markets import BY_ZONE, CRYPTO, market_of
from backtester.data.currency import STALE_DAYS, currency_code, in_currency
from backtester.data.loading import finish
from backtester.data.options import LoadOptions
from backtester.data.prices import Prices
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.layout import find_layout
from backtester.data.readers.table import from_frame
from backtester.data.readers.vocabulary import RATES, plain
from backtester.data.remote.bill_rate import recent_yields
from backtester.data.remote.cache import Download, default_folder
from backtester.data.remote.download import INTRADAY, Client, SymbolError, no_bars, now
from backtester.data.remote.fetching import DateRange, fetch
from backtester.data.remote.intraday import coverage_notes, window_of
from backtester.data.remote.periods import PERIODS, next_trading_day, resampled
from backtester.data.remote.repair import (
    REPAIRS,
    has_usable_adjusted_close,
    repair_notes,
    with_own_adjusted_close,
)
from backtester.errors import DataError, ParameterError, one_of

DateLike = str | date | None
MAX_SYMBOLS = 10_000


def yahoo(
    symbols: str | Iterable[str],
    start: DateLike = None,
    end: DateLike = None,
    interval: str = "1d",
    *,
    repair: bool = True,
    warm_up: bool = False,
    accept_jumps: bool | Collection[str] = False,
    currency: str | None = None,
    fx: Any = None,
    trim_to_fx: bool = False,
    cache: str | os.PathLike[str] | None = None,
    refresh: bool = False,
    session: Any = None,
) -> Prices:
    """Download finished bars, with their dividends and splits, in major currency units.

    Either every symbol loads, or it is a `DataError`.

    Args:
        symbols: Yahoo's symbols, as a list or as text such as "SPY,TLT".
        start: The first date. The default is the first that Yahoo has.
        end: The last date, included. The default is the last finished bar.
        interval: The length of a bar: "1m", "2m", "5m", "15m", "30m", "60m", "90m", "1h", "1d"
            (the default), "1wk", "1mo" or "3mo".
        repair: Whether yfinance corrects Yahoo's bad dividends, splits and units. The default is
            True, and the prices' `notes` say what changed.
        warm_up: Whether to add the bars before `start`, back to the latest one that cannot be
            used. The default is False.
        accept_jumps: True, or the symbols whose hundredfold or split-sized moves are real. The
            default is False.
        currency: The account's, such as "EUR". Prices and dividends are converted to it as of
            each bar. By default nothing is converted.
        fx: Exchange rates, as `load` takes them. The default is Yahoo's own.
        trim_to_fx: Whether to leave out bars after `start` that are outside the dates of the
            exchange rates. False by default, which refuses them. Earlier ones are left out.
        cache: The folder of downloads. The default is `BACKTESTER_CACHE`, or the user's cache.
        refresh: Whether to download even what is cached. The default is False.
        session: A requests or curl_cffi session. The default is yfinance's own.

    Example:
        >>> from backtester.data import yahoo
        >>> prices = yahoo("SPY,TLT", start="2010", end="2024-06-30")  # doctest: +SKIP
    """
    options = LoadOptions(adjusted=False, accept_jumps=accept_jumps)
    one_of("interval", interval, [*INTRADAY, "1d", *PERIODS])
    currency = None if currency is fx is None else currency_code("currency", currency)
    listed, dates = _symbols(symbols), _date_range(start, end, warm_up)
    folder = default_folder() if cache is None else Path(cache).expanduser()
    downloads, failures = {}, []
    for count, symbol in enumerate(listed, 1):
        is_rate = plain(symbol) in RATES  # the repair is for prices
        progress = partial(_print_progress, f"[{count}/{len(listed)}]")
        client = Client(session, bool(repair) and not is_rate, progress)
        try:
            downloads[symbol] = fetch(symbol, dates, interval, folder, client, refresh)
        except SymbolError as error:
            failures.append(str(error))
    if failures:
        raise SymbolError("\n".join(failures))
    assets = [_asset(symbol, *downloads[symbol], dates, interval, options) for symbol in listed]
    if currency is not None:
        if fx is None:
            client = Client(session, False, partial(_print_progress, "[rates]"))
            fx = _exchange_rates(
                assets, currency, partial(fetch, folder=folder, client=client, refresh=refresh)
            )
        needed_from = (dates.start or pd.Timestamp.max).value
        assets = in_currency(assets, currency, fx, None, bool(trim_to_fx), needed_from)
    if in_dollars := [asset for asset in assets if asset.origin.currency == "USD"]:
        last = pd.Timestamp(max(int(asset.instants[-1]) for asset in in_dollars))
        recent = recent_yields(last, folder, session)
        for asset in in_dollars:
            asset.origin.recent_yields = recent
    return Prices.from_histories(assets)


def _exchange_rates(
    assets: list[PriceHistory], currency: str, get: Callable[..., tuple[Download, list[str]]]
) -> dict[str, "pd.Series[float]"]:
    """By currency, each day's closing rate over the assets' dates."""
    first = pd.Timestamp(min(int(asset.instants[0]) for asset in assets))
    last = pd.Timestamp(max(int(asset.instants[-1]) for asset in assets))
    dates = DateRange(first - pd.Timedelta(days=STALE_DAYS), last + pd.Timedelta(days=1))
    rates = {}
    for own in sorted({asset.origin.currency or currency for asset in assets} - {currency}):
        found, notes = get(f"{own}{currency}=X", dates, "1d")
        days = pd.DatetimeIndex(found.bars.index).tz_localize(None).normalize()
        close = found.bars["Close"].set_axis(days)
        rates[own] = close[(close > 0) & ~days.duplicated("last")].rename(
            f"Yahoo's {own}{currency}=X"
        )
        assets[0].origin.notes += notes
    return rates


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


def _date_range(start: DateLike, end: DateLike, warm_up: bool) -> DateRange:
    first, last = _time("start", start), _time("end", end)
    if last is not None and ":" not in str(end):
        last = pd.Period(str(end)).end_time.floor("D")  # "2020" ends in December
    if last is not None:
        last += pd.Timedelta(days=1) if last == last.normalize() else pd.Timedelta(seconds=1)
    dates = DateRange(first, last, bool(warm_up) and first is not None)
    begins, stops = dates.unix()
    if begins >= stops:
        raise ParameterError(f"start ({start}) must not be after end ({end}).")
    if begins > now().timestamp():
        raise ParameterError(
            f"start ({start}) is in the future, so there are no bars in the range."
        )
    return dates


def _time(name: str, value: DateLike) -> pd.Timestamp | None:
    if value is None:
        return None
    try:
        time = pd.to_datetime(str(value), format="ISO8601")
        if 1800 < time.year < 2200:
            return time
    except ValueError:
        pass
    raise ParameterError(f"{name} must be a date such as '2024-01-31', not {value!r}.")


def _asset(
    symbol: str,
    found: Download,
    notes: list[str],
    dates: DateRange,
    interval: str,
    options: LoadOptions,
) -> PriceHistory:
    """The checked bars of one download that lie in `dates`."""
    time, intraday = pd.DatetimeIndex(found.bars.index), interval in INTRADAY
    start, end = dates.local(time.tz)
    first = int(time.searchsorted(start)) if start else 0
    stop = int(time.searchsorted(end)) if end else len(time)
    if found.bars["Close"].iloc[first:stop].isna().all():
        raise no_bars(symbol, window_of(interval) if intraday else None)
    read = partial(_read, symbol, found.bars, stop, intraday, options)
    asset = _with_warm_up(read, first) if dates.warm_up else read(first)
    if intraday:
        asset.origin.notes += coverage_notes(symbol, time[first:stop], start, interval)
    if found.repair_error:
        asset.origin.notes.append(
            f"yfinance's repair of {symbol} failed ({found.repair_error}), so its bars are Yahoo's "
            "own. refresh=True tries again."
        )
    asset.origin.notes += notes
    _describe(asset, found, str(time.tz))
    return _in_periods(asset, found, dates, interval) if interval in PERIODS else asset


def _read(
    symbol: str, every: pd.DataFrame, stop: int, intraday: bool, options: LoadOptions, first: int
) -> PriceHistory:
    """The bars from `first` to before `stop`, as they traded."""
    bars = every.iloc[first:stop]
    notes = repair_notes(symbol, bars)
    bars = bars.drop(columns=REPAIRS).replace({"Open": 0.0, "High": 0.0, "Low": 0.0}, math.nan)
    if intraday:
        bars = with_own_adjusted_close(bars)
    elif not has_usable_adjusted_close(bars):
        bars = with_own_adjusted_close(bars)
        notes.append(
            f"Yahoo's adjusted close of {symbol} is impossible, so returns follow its closes and "
            "listed dividends."
        )
    priced = bars.dropna(subset="Close")
    bars["Adj Close"] /= (priced["Adj Close"] / priced["Close"]).fillna(1.0).iloc[-1]
    table = from_frame(bars, f"Yahoo's {symbol}", symbol=symbol)
    (asset,) = read_histories(table, find_layout(table, options), options, daily=not intraday)
    asset = finish(asset, options)
    restate(asset, float(every["Stock Splits"].iloc[stop:].replace(0, 1).to_numpy().prod()))
    asset.origin.notes += notes
    return asset


def _with_warm_up(read: Callable[[int], PriceHistory], first: int) -> PriceHistory:
    """The bars from `first` on, and as many earlier ones as pass the checks."""

    def passes(bar: int) -> bool:
        try:
            read(bar)
        except DataError:
            return False
        return True

    try:
        return read(0)
    except DataError:
        earliest = bisect_left(range(first), True, key=passes)
    asset = read(earliest)
    asset.origin.notes.append(
        f"Yahoo's bars of {asset.symbol} before {asset.when(0)} hold an error, and are left out."
    )
    return asset


def _in_periods(
    daily: PriceHistory, found: Download, dates: DateRange, interval: str
) -> PriceHistory:
    """A period that is not over by the range's end, or by the download's, is left out."""
    time = pd.DatetimeIndex(found.bars.index)
    known = pd.Timestamp(min(found.complete, dates.unix(time.tz)[1]), unit="s", tz=time.tz)
    stop = known.tz_localize(None).round("D")
    asset = resampled(daily, interval, next_trading_day(time.tz_localize(None), stop))
    if not len(asset.rows):
        raise no_bars(daily.symbol, f"no {interval} bar ends in it")
    return asset


def _describe(history: PriceHistory, found: Download, zone: str) -> None:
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


def _print_progress(place: str, status: str) -> None:
    print(place, status, file=sys.stderr, flush=True)
