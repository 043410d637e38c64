"""The times of a stream's bars, read as `load` reads those of a table."""

from datetime import date, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Ints
from backtester.data.cleaning.history import looks_daily
from backtester.data.cleaning.markets import CRYPTO, market_of
from backtester.data.cleaning.periods import period_ends, period_of
from backtester.errors import DataError
from backtester.market.calendar import FIRST_BARS, LONG_BAR, are_long_bars, bar_name
from backtester.market.dated import ISO_DATE

DATES = date, np.datetime64


def checked_time(time: Any) -> pd.Timestamp:
    try:
        if isinstance(time, DATES) or ISO_DATE.fullmatch(time.strip()):
            moment: pd.Timestamp = pd.Timestamp(time)
            if 1677 < moment.year < 2262:
                return moment
    except (AttributeError, TypeError, ValueError):
        pass
    raise DataError(f"its time must be like 2024-01-31 or 2024-01-31 16:00, not {time!r}.")


def bar_times(stated: list[pd.Timestamp], symbols: tuple[str, ...]) -> tuple[Ints, pd.Timestamp]:
    """Each bar's instant, and the last one's time.

    A daily bar has its date, a longer one its period's end, and any other its own time.
    """
    wall = wall_clock(stated)
    if not looks_daily(wall):
        times = [in_zone(time, stated[0]) for time in stated]
        return rising(np.array([time.value for time in times]), times[0].tz), times[-1]
    dates = rising(wall - wall % DAY)
    if period := period_of(dates):
        weekends = any(market_of(symbol) is CRYPTO for symbol in symbols)
        dates = rising(np.ascontiguousarray(period_ends(dates, period, weekends)))
    return dates, pd.Timestamp(dates.item(-1)).as_unit(stated[0].unit)


def wall_clock(times: list[pd.Timestamp]) -> Ints:
    return np.array([(time.tz_localize(None) if time.tz else time).value for time in times])


def repeats_period(earlier: list[pd.Timestamp], time: pd.Timestamp) -> bool:
    """Whether this is a later row for the last of some bars of a week or more."""
    if len(earlier) < 6:  # a few gaps in daily bars are no period
        return False
    if earlier[-1].value - earlier[-6].value < 2 * LONG_BAR:
        return False
    wall = wall_clock([*earlier[-32:], time])
    dates = wall - wall % DAY
    period = period_of(dates[:-1])
    if period is None or dates[-1] <= dates[-2]:
        return False
    steps = np.diff(period.number(dates))
    return bool(steps[-1] == 0 and steps[:-1].all())


def is_settled(times: Ints) -> bool:
    """Whether no later bar can change how these are read."""
    return len(times) >= FIRST_BARS and not are_long_bars(times)


def next_time(time: pd.Timestamp, latest: pd.Timestamp, is_intraday: bool) -> pd.Timestamp:
    """The time of the bar after `latest`, in a stream whose kind of bar is settled."""
    if is_intraday:
        time = in_zone(time, latest)
    elif time.tz or time.value % DAY:
        time = time.tz_localize(None).normalize()
    if time <= latest:
        raise out_of_order(latest)
    return time


def in_zone(time: pd.Timestamp, earlier: pd.Timestamp) -> pd.Timestamp:
    if (time.tz is None) != (earlier.tz is None):
        raise DataError("it and the earlier bars must both have a time zone, or neither.")
    return time if time.tz == earlier.tz else time.tz_convert(earlier.tz)


def rising(instants: Ints, zone: tzinfo | None = None) -> Ints:
    if np.count_nonzero(is_late := instants[1:] <= instants[:-1]):
        raise out_of_order(pd.Timestamp(instants.item(is_late.argmax()), tz=zone))
    return instants


def out_of_order(latest: pd.Timestamp) -> DataError:
    return DataError(f"the stream is already at {bar_name(latest)}. Bars come in order.")
