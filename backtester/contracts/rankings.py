"""What a signal ranked at each decision, which `Result.explain` puts into words."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, Ints
from backtester.compiled import step

REJECTED = -np.inf  # in place of the score of an asset that a filter turned down


class Ranking(NamedTuple):
    by: str  # the signal whose scores were ranked
    top: float  # a count or a share, and 0 for none
    bottom: float
    groups: list[str]  # by asset, or empty
    rows: Ints  # of the run
    scores: Floats  # row × asset


class RankingLog:
    """Holds the latest block's scores without copying them, and keeps the rows of decisions."""

    def __init__(self, by: str, top: float, bottom: float, groups: list[str]) -> None:
        self.terms = by, top, bottom, groups
        self.latest: tuple[int, Floats, Flags] | None = None  # with the bar after its last row
        self.bars: list[Ints] = []
        self.scores: list[Floats] = []

    def keep(self, due: Ints) -> None:
        if self.latest:
            (stop, scores, rejected), self.latest = self.latest, None
            due = due[(stop - len(scores) <= due) & (due < stop)]
            self.bars.append(due)
            self.scores.append(np.where(rejected[due - stop], REJECTED, scores[due - stop]))

    def ranking(self, first: int) -> Ranking:
        """Its rows count from bar `first`."""
        return Ranking(*self.terms, np.concatenate(self.bars) - first, np.concatenate(self.scores))


@step
def places_of(size: float, count: int) -> int:
    """How many of `count` assets a `top` or a `bottom` picks."""
    return max(int(size * count + 1e-9), 1) if 0 < size < 1 else int(size)
