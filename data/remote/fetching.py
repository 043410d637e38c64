"""A symbol's bars from the cache where it has them, and from Yahoo where it does not."""

import math
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from backtester.data.cleaning.history import EASTMOST
from backtester.data.remote.cache import Download, cache_file, read_cached, write_cached
from backtester.data.remote.download import (
    DAY,
    INTRADAY,
    Client,
    SymbolError,
    download,
    no_bars,
    now,
)
from backtester.data.remote.intraday import download_intraday
from backtester.data.remote.periods import PERIODS, dated_at_their_ends
from backtester.errors import DataError


class DateRange(NamedTuple):
    """Times without a zone are local to the exchange."""

    start: pd.Timestamp | None = None
    stop: pd.Timestamp | None = None  # excluded
    warm_up: bool = False  # whether any bars before `start` are wanted too

    def local(self, zone: object) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
        return in_zone(self.start, zone), in_zone(self.stop, zone)

    def unix(self, zone: object = "UTC") -> tuple[float, float]:
        start, stop = self.local(zone)
        return start.timestamp() if start else -math.inf, stop.timestamp() if stop else math.inf


def in_zone(time: pd.Timestamp | None, zone: object) -> pd.Timestamp | None:
    return time if time is None or time.tz else time.tz_localize(str(zone), True, "shift_forward")


def fetch(
    symbol: str,
    dates: DateRange,
    interval: str,
    folder: Path,
    client: Client,
    refresh: bool = False,
) -> tuple[Download, list[str]]:
    """Intraday bars, or daily ones for any longer interval, and notes on how they were had.

    When Yahoo fails, cached bars that reach back far enough are returned, unless `refresh`.
    """
    path = cache_file(folder, symbol, interval if interval in INTRADAY else "1d")
    cached = read_cached(path)
    if cached and not refresh and _is_current(cached, dates, client):
        return cached, []
    client.progress(f"Fetching {symbol} from Yahoo")
    try:
        found = _download(symbol, dates, interval, client, cached)
        if cached and not refresh and _loses_history(found, cached, dates):
            raise no_bars(symbol)
    except DataError as error:
        if interval in PERIODS and not (cached and _reaches_start(cached, dates)):
            cached = _period_bars(cache_file(folder, symbol, interval), interval)
        if refresh or cached is None or not _reaches_start(cached, dates):
            raise
        return cached, _cache_notes(symbol, cached, dates, client, error)
    try:
        write_cached(path, found)
    except OSError as error:
        client.progress(f"{symbol} cannot be cached in {folder}: {error.strerror}")
    return found, []


def _download(
    symbol: str, dates: DateRange, interval: str, client: Client, cached: Download | None
) -> Download:
    """Bars are fetched up to now, for the later splits by which Yahoo has divided them."""
    if interval in INTRADAY:
        return download_intraday(symbol, interval, client, cached)
    start = -math.inf if dates.warm_up else dates.unix()[0] - EASTMOST / 1e9
    return download(symbol, min(start, cached.start if cached else start), math.inf, "1d", client)


def _period_bars(path: Path, interval: str) -> Download | None:
    """Format 1 cached Yahoo's own weekly, monthly and quarterly bars, and only finished ones."""
    found = read_cached(path)
    if found is None or found.bars.empty:
        return None
    bars = dated_at_their_ends(found.bars, interval)
    return found._replace(bars=bars, complete=(bars.index[-1] + DAY).timestamp())


def _zone(found: Download) -> object:
    return pd.DatetimeIndex(found.bars.index).tz


def _reaches_start(found: Download, dates: DateRange) -> bool:
    return found.start <= dates.unix(_zone(found))[0] and len(found.bars) > 0


def _reaches_stop(found: Download, dates: DateRange) -> bool:
    return dates.unix(_zone(found))[1] <= found.complete or now().timestamp() < found.expires


def _is_current(found: Download, dates: DateRange, client: Client) -> bool:
    begins = found.start == -math.inf or (not dates.warm_up and _reaches_start(found, dates))
    return begins and _reaches_stop(found, dates) and found.repair == client.repair


def _loses_history(found: Download, cached: Download, dates: DateRange) -> bool:
    """Whether Yahoo has dropped the early bars of a cached range, as when a symbol is reused."""
    if not (_reaches_start(cached, dates) and _reaches_stop(cached, dates)):
        return False
    return bool(found.bars.empty or found.bars.index[0] > cached.bars.index[0] + 7 * DAY)


def _cache_notes(
    symbol: str, cached: Download, dates: DateRange, client: Client, error: DataError
) -> list[str]:
    """What the cached bars lack, which a download would have brought."""
    lacks = []
    if not _reaches_stop(cached, dates):
        lacks.append(f"end on {cached.bars.index[-1]:%Y-%m-%d}")
    if client.repair and not cached.repair:
        lacks.append("have not been through yfinance's repair")
    if dates.warm_up and cached.start > -math.inf:
        lacks.append(f"warm a strategy up from {cached.bars.index[0]:%Y-%m-%d} only")
    cause = "has dropped them" if isinstance(error, SymbolError) else "could not be reached"
    client.progress(f"{symbol} is read from the cache, since Yahoo {cause}")
    if not lacks:
        return []
    return [f"{symbol}'s bars are cached ones, since Yahoo {cause}. They {' and '.join(lacks)}."]
