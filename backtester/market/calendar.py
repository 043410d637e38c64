"""How long bars are, how many make a year, and how one is named."""

from datetime import tzinfo

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Ints

FIRST_BARS = 20  # decisions infer the bars per year from this many first bars
TRADING_DAYS = 252
SIX_DAY_YEAR = 313
LONG_BAR = 5 * DAY  # a week, less a holiday or two
YEAR = 365.25 * DAY
SESSION = 6.5 * DAY / 24  # a trading day's length, assumed until the bars span two days


def bars_per_year(local: Ints) -> float:
    """The yearly count of bars like these, from their local times in nanoseconds."""
    if len(local) < 2:
        return TRADING_DAYS
    gaps = np.diff(local)
    usual, span = float(np.median(gaps)), float(local[-1] - local[0])
    if usual > 4 * DAY or (usual > 1.5 * DAY and len(gaps) > 3):
        return len(gaps) * YEAR / span
    days, bars_a_day = np.unique(local // DAY, return_counts=True)
    if usual < DAY / 2 and span < DAY / 2 and local[0] % DAY:
        return TRADING_DAYS * max(SESSION / usual, float(bars_a_day.max()))
    never_closes = usual < DAY / 2 and gaps.max() < DAY / 8
    if never_closes or len(np.unique(days % 7)) == 7:
        return len(gaps) * 365 * DAY / span
    if span < YEAR and trades_six_days(days):
        return SIX_DAY_YEAR * float(bars_a_day.mean())
    if span < YEAR:  # too short to have met its share of holidays; the first day may be partial
        return TRADING_DAYS * float(np.percentile(bars_a_day, 50, method="higher"))
    return float((len(days) - 1) * YEAR / ((days[-1] - days[0]) * DAY) * bars_a_day.mean())


def trades_six_days(days: Ints) -> bool:
    """A sixth weekday counts if it trades in most weeks, and not for one special session."""
    counts = np.sort(np.bincount(days % 7, minlength=7))
    return bool(2 * counts[1] >= counts[-1])


def usual_gap(times: Ints) -> int:
    """The median time between the first bars, in nanoseconds. Zero for a single bar."""
    gaps = np.sort(np.diff(times[:100]))
    return int(gaps[len(gaps) // 2]) if len(gaps) else 0


def are_long_bars(times: Ints) -> bool:
    """Whether nearly all the bars are a week or more apart."""
    if times.item(-1) - times.item(0) < LONG_BAR * max(len(times) - 1, 1):
        return False
    return bool(np.count_nonzero(np.diff(times) < LONG_BAR) <= 1 + len(times) // 20 < len(times))


def is_intraday(instants: Ints, zone: tzinfo | None) -> bool:
    """Daily bars are dates, without a time or a zone."""
    return zone is not None or any((instants[:FIRST_BARS] % DAY).tolist())


def bar_name(time: pd.Timestamp) -> str:
    """A date for a daily bar, and the full time for any other."""
    return str(time.date() if time == time.normalize() else time)
