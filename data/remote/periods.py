"""Weekly, monthly and quarterly bars, built from daily ones.

Yahoo's own are dated at their start, begin their weeks on the first day served, and misplace
dividends.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.data.cleaning.history import MONEY, PriceHistory
from backtester.data.cleaning.periods import MONTH, QUARTER, WEEK

PERIODS = {"1wk": WEEK, "1mo": MONTH, "3mo": QUARTER}
AGGREGATES = {"open": "first", "high": "max", "low": "min", "close": "last", "splits": "prod"}


def resampled(daily: PriceHistory, interval: str, next_day: pd.Timestamp) -> PriceHistory:
    """One bar a period, dated by its last day. `next_day` is the first trading day left out."""
    periods = PERIODS[interval].number(np.append(daily.instants, next_day.value))
    daily = daily.take(np.flatnonzero(periods < periods[-1]))
    bars, group = pd.DataFrame(daily.fields), periods[: len(daily.rows)]
    if "splits" in bars:  # per share as it is at the period's end
        shares = bars["splits"].groupby(group).cumprod()
        later = shares.groupby(group).transform("last") / shares
        for name in bars.columns.intersection([*MONEY, "volume"]):
            bars[name] = bars[name] * later if name == "volume" else bars[name] / later
    bars = bars.groupby(group).agg({name: AGGREGATES.get(name, "sum") for name in daily.fields})
    last_days = np.flatnonzero(np.diff(group, append=periods[-1]))
    fields = {name: bars[name].to_numpy(float, copy=True) for name in daily.fields}
    return replace(daily.take(last_days), fields=fields)


def next_trading_day(days: pd.DatetimeIndex, stop: pd.Timestamp) -> pd.Timestamp:
    """The first day from `stop` on that has a bar among `days`, or else may have one."""
    soon = days[(days >= stop) & (days < stop + pd.Timedelta(days=5))]
    if len(soon):
        return soon[0]
    open_days = set(days[-60:].day_of_week) if len(days) >= 60 else {*range(5), *days.day_of_week}
    return next(day for day in pd.date_range(stop, periods=7) if day.day_of_week in open_days)


def dated_at_their_ends(bars: pd.DataFrame, interval: str) -> pd.DataFrame:
    """Yahoo's own period bars, as format 1 cached them, each moved to its period's last weekday."""
    starts = pd.DatetimeIndex(bars.index)
    months = PERIODS[interval].months
    length = pd.DateOffset(months=months) if months else pd.DateOffset(weeks=1)
    ends = starts.tz_localize(None) + length - pd.offsets.BDay()
    return bars.set_axis(ends.tz_localize(starts.tz, True, "shift_forward"))
