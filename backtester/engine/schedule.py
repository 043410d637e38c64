"""Which bars are rebalance bars."""

import numpy as np

from backtester.arrays import DAY, Ints
from backtester.errors import one_of, whole
from backtester.market.tape import Tape

SCHEDULES = ("bar", "weekly", "monthly", "quarterly", "yearly", "once")


def checked_schedule(rebalance: object) -> str | int:
    if isinstance(rebalance, str):
        return one_of("rebalance, unless it is a number of bars,", rebalance, SCHEDULES)
    return whole("rebalance, as a number of bars,", rebalance)


def due_bars(rebalance: str | int, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
    """The rebalance bars from `first` to `stop`, of a schedule that began on bar `anchor`."""
    if rebalance == "once":
        return np.arange(first, min(anchor + 1, stop))
    if rebalance == "bar" or isinstance(rebalance, int):
        every = rebalance if isinstance(rebalance, int) else 1
        return np.arange(first + (anchor - first) % every, stop, every)
    bars = np.arange(first, stop)
    # Only on the first bar of a period is it known that the last one is over.
    is_new = period(rebalance, tape.local[bars]) != period(rebalance, tape.local[bars - 1])
    return first + np.flatnonzero(is_new | (bars == anchor))


def period(rebalance: str, local: Ints) -> Ints:
    if rebalance == "weekly":
        return (local // DAY + 3) // 7  # 1970 began on a Thursday; weeks begin on Monday
    months: Ints = local.view("datetime64[ns]").astype("datetime64[M]").view("int64")
    return months // {"monthly": 1, "quarterly": 3, "yearly": 12}[rebalance]
