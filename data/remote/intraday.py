"""Intraday bars, which Yahoo serves only for a while, joined to those already cached."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from backtester.data.remote.cache import Download
from backtester.data.remote.download import DAY, Client, NoBarsError, download, no_bars, now
from backtester.data.remote.repair import EVENTS, PRICES

LONGEST_REQUEST = {"1m": 7 * DAY}
MARGIN = pd.Timedelta(minutes=10)  # the window moves on while requests wait
LONGEST_HOLIDAY = 11 * DAY


def days_served(interval: str) -> int:
    return {"1m": 30, "60m": 730, "1h": 730}.get(interval, 60)


def download_intraday(
    symbol: str, interval: str, client: Client, cached: Download | None
) -> Download:
    """All that Yahoo serves, and the cached bars that it lacks."""
    window = days_served(interval) * DAY
    step = LONGEST_REQUEST.get(interval, window).total_seconds()
    starts = np.arange((now() - window + MARGIN).timestamp(), now().timestamp(), step).tolist()
    parts = []
    for start, end in pairwise([*starts, math.inf]):
        with suppress(NoBarsError):
            parts.append(download(symbol, start, end, interval, client))
    if not any(len(part.bars) for part in parts):
        raise no_bars(symbol, window_of(interval))
    bars = _joined([part.bars for part in parts])
    if cached is not None and len(cached.bars):
        bars = _with_cached(symbol, bars, cached.bars, client)
    repair_error = max(part.repair_error for part in parts)
    return parts[-1]._replace(bars=bars, start=-math.inf, repair_error=repair_error)


def window_of(interval: str) -> str:
    return f"it serves {interval} bars for the last {days_served(interval)} days only"


def coverage_notes(
    symbol: str, time: pd.DatetimeIndex, start: pd.Timestamp | None, interval: str
) -> list[str]:
    """Say where the bars from `start` on are missing because they were not fetched in time."""
    holes = np.flatnonzero(time[1:] - time[:-1] > LONGEST_HOLIDAY).tolist()
    missing = [(time[bar], time[bar + 1]) for bar in holes]
    if start is not None and np.busday_count(start.date(), time[0].date()) > 1:
        missing.insert(0, (start, time[0]))
    return [
        f"Yahoo has no bars of {symbol} between {first:%Y-%m-%d} and {last:%Y-%m-%d}: "
        f"{window_of(interval)}."
        for first, last in missing
    ]


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Later parts win. A day that two parts share has its dividend and its split once."""
    bars = pd.concat(parts)
    bars = bars[~bars.index.duplicated(keep="last")].sort_index()
    days = pd.DatetimeIndex(bars.index).normalize()
    for event in EVENTS:
        bars[event] = bars[event].mask((bars[event] != 0).groupby(days).cumsum() > 1, 0.0)
    return bars


def _with_cached(symbol: str, new: pd.DataFrame, old: pd.DataFrame, client: Client) -> pd.DataFrame:
    """Join the cached bars to the new ones, restated for the splits since they were fetched."""
    old = old.tz_convert(pd.DatetimeIndex(new.index).tz)
    last_day = old.index[-1].normalize()
    ratios = (old["Close"] / new["Close"]).dropna()
    if new.index[0] > old.index[-1]:  # only daily bars list what happened in between
        daily = _daily_bars(symbol, last_day - 7 * DAY, client, new.iloc[:0])
        new = _with_events(new, daily[daily.index > last_day])
        closes = old["Close"].groupby(pd.DatetimeIndex(old.index).normalize()).last()
        ratios = (closes / daily["Close"]).dropna()
    elif new.index[0] in old.index[1:] and len(new) > 1:
        new = new.iloc[1:]  # the window may begin inside this bar
    splits = new["Stock Splits"][(new.index > old.index[-1]) & (new["Stock Splits"] != 0)]
    # The cached bars may already be divided by the first few splits. Prices in common show it.
    factors = np.append(1.0, splits.to_numpy()[::-1].cumprod())
    ratio = ratios.median() if len(ratios) else factors[-1]
    factor = factors[np.abs(np.log(factors / ratio)).argmin()]
    old[[*PRICES, "Adj Close", "Dividends"]] /= factor
    old["Volume"] = old["Volume"] * factor
    return _joined([old, new])


def _daily_bars(
    symbol: str, start: pd.Timestamp, client: Client, none: pd.DataFrame
) -> pd.DataFrame:
    try:
        return download(
            symbol, start.timestamp(), math.inf, "1d", replace(client, repair=False)
        ).bars
    except NoBarsError:
        return none


def _with_events(bars: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Put the dividends and splits of the days up to the first bar's on that bar."""
    bars, first = bars.copy(), bars.index[0]
    earlier = daily[daily.index <= first]
    if len(earlier):
        split = earlier["Stock Splits"].replace(0, 1).prod()
        bars.loc[first, EVENTS] = [earlier["Dividends"].sum(), 0 if split == 1 else split]
    return bars
