"""Counting back in calendar months."""

from functools import partial

import numpy as np

from backtester.arrays import DAY, Ints
from backtester.data.cleaning.periods import MONTH
from backtester.market.columns import caught_up
from backtester.market.tape import Tape
from backtester.market.trading_days import latest_reached


def months_ago(tape: Tape, months: int) -> Ints:
    """For each bar, the last bar at or before its date `months` earlier, or −1 if there is none."""
    name = f"{months} months ago"
    tape.columns[name] = caught_up(tape.columns.get(name), partial(earlier_bars, months), tape)
    return tape.columns[name].rows


def earlier_bars(months: int, tape: Tape, first: int) -> Ints:
    tape.columns["month"] = caught_up(tape.columns.get("month"), place_in_month, tape)
    month, elapsed = tape.columns["month"].rows[first:].T
    starts = MONTH.first_day(np.arange(month[0], month[-1] + 2) - months)
    place = month - month[0]
    then = np.minimum(starts[place] + elapsed, starts[place + 1] - 1)
    bars = tape.local.searchsorted(then, "right") - 1
    return np.where(then - tape.local[bars] > 30 * DAY, -1, bars)  # as quarterly bars would be


def place_in_month(tape: Tape, first: int) -> Ints:
    """Each bar's month, and the time since that began. A month's last close counts as its end."""
    local = tape.local[first:]
    earliest, latest = MONTH.number(local[[0, -1]]).tolist()
    numbers = np.arange(earliest, latest + 2)
    starts = MONTH.first_day(numbers)
    counts = np.diff(local.searchsorted(starts))
    month, elapsed = numbers[:-1].repeat(counts), local - starts[:-1].repeat(counts)
    calendar = getattr(tape.config.rebalance, "calendar", None)
    elapsed[latest_reached(tape, first, MONTH, -1, calendar) == month] = MONTH.days * DAY
    return np.column_stack([month, elapsed])
