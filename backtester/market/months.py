"""Counting back in calendar months."""

from functools import partial

import numpy as np

from backtester.arrays import DAY, Ints
from backtester.compiled import kernel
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
    places = tape.columns["month"].rows[first:]
    starts = MONTH.first_day(np.arange(places[0, 0], places[-1, 0] + 2) - months)
    bars = np.empty(len(places), np.int64)
    find_bars(tape.local, starts, places, bars)
    return bars


@kernel
def find_bars(local: Ints, starts: Ints, places: Ints, bars: Ints) -> None:
    """The last bar at or before each place in its month, when the months begin at `starts`."""
    bar = np.searchsorted(local, starts[0]) - 1
    for row in range(len(places)):
        month, elapsed = places[row, 0] - places[0, 0], places[row, 1]
        then = min(starts[month] + elapsed, starts[month + 1] - 1)
        while bar >= 0 and local[bar] > then:
            bar -= 1
        while bar + 1 < len(local) and local[bar + 1] <= then:
            bar += 1
        bars[row] = -1 if then - local[bar] > 30 * DAY else bar  # as quarterly bars would be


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
