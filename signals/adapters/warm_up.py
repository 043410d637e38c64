"""The warm-up of a comparison, which pandas makes False where a number would be NaN."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from backtester.arrays import Flags, Floats

TRIALS = 3


def infer_lookback(table: Floats, score_of: Callable[[int, int], Floats]) -> int:
    """The fewest bars on which a function can give anything but its first score.

    `table` is its scores on all the bars, and `score_of(first, stop)` its last row on some. A
    200-bar average needs 200 bars to differ, wherever they are; a rule of the calendar needs one.
    """
    head = table[:: max(1, len(table) // 64)]
    if len(np.unique(head[:, np.isnan(head).sum(axis=0).argmin()])) > len(head) // 2 + 1:
        return 1  # a score that seldom repeats is a number, and NaN marks its warm-up
    initial = table[np.isnan(table).argmin(axis=0), np.arange(table.shape[1])]
    differs = np.flatnonzero((np.abs(table - initial) > 0).any(axis=1))
    lookback = int(differs[0]) + 1 if len(differs) else 1
    for bar in differs[np.linspace(0, len(differs) - 1, TRIALS, dtype=int)] if len(differs) else ():

        def is_enough(length: int, stop: int = bar + 1) -> bool:
            return bool((np.abs(score_of(stop - length, stop) - initial) > 0).any())

        if lookback > 1 and is_enough(lookback - 1):
            lookback = bisect_left(range(lookback - 1), True, lo=1, key=is_enough)
    return lookback


class WarmUp:
    """Blanks each asset's first score for as long as it lasts, within its first `lookback` bars."""

    def __init__(self, lookback: int, assets: int) -> None:
        self.lookback, self.age = lookback, np.zeros(assets, int)
        self.initial = np.full(assets, np.nan)
        self.has_changed = np.zeros(assets, bool)

    def blank(self, score: Floats, listed: Flags, first: int) -> None:
        """In place, on the bars from `first` on."""
        if self.age.min() >= self.lookback - 1:
            return
        age = self.age + listed.cumsum(axis=0)
        earliest = score[np.isnan(score).argmin(axis=0), np.arange(score.shape[1])]
        self.initial = np.where(np.isnan(self.initial), earliest, self.initial)
        changed = np.logical_or.accumulate(np.abs(score - self.initial) > 0) | self.has_changed
        self.age, self.has_changed = age[-1], changed[-1]
        # Assets that were there from the start are all warm once any is, whatever `lookback` says.
        is_late = age <= np.arange(first, first + len(score))[:, None]
        is_warm = np.where(is_late, changed, changed.any(axis=1, keepdims=True))
        score[~is_warm & (age < self.lookback)] = np.nan
