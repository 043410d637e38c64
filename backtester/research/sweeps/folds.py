"""Walk-forward's windows: bars to choose on, each followed by bars to trade."""

from typing import NamedTuple

import numpy as np

from backtester.analysis.metrics import Timeline, performance, timeline_of
from backtester.arrays import Floats
from backtester.engine.account import Account
from backtester.engine.blocks import NO_GROUPS
from backtester.engine.history import History
from backtester.errors import DataError, whole
from backtester.market import calendar
from backtester.market.tape import Tape
from backtester.run.setup import Setup


class BarRange(NamedTuple):
    """The closes from `first` to `last`, and so the returns after the first."""

    first: int
    last: int
    timeline: Timeline

    @classmethod
    def of(cls, tape: Tape, first: int, last: int) -> "BarRange":
        # An account that stays in cash has the same timeline as any other on these bars.
        idle = Account(tape, tape.config._replace(rules=()), first, 1.0)
        idle.advance(last + 1, np.arange(0), np.empty((0, 0)), NO_GROUPS)
        history = History(idle, [], first)
        stated, times = tape.config.bars_per_year, tape.local[history.bars]
        history.bars_per_year = stated or calendar.bars_per_year(times)
        return cls(first, last, timeline_of(history))

    def score(self, criterion: str, values: Floats) -> float:
        """`values` run from the tape's first bar."""
        own = values[self.first : self.last + 1]
        return float(getattr(performance(own, own[0], self.timeline), criterion))


class Fold(NamedTuple):
    train: BarRange
    test: BarRange  # from the close before its first bar, where the choice takes over


def make_folds(setup: Setup, train: int, test: int, gap: int, anchored: bool) -> list[Fold]:
    """They count from the first bar, whatever the warm-ups, so later bars never move them."""
    train, test = whole("train, in bars,", train, at_least=3), whole("test, in bars,", test)
    gap = whole("gap, in bars,", gap, at_least=0)
    tape, first, stop = setup.tape, setup.first, setup.stop
    if first + train + gap >= stop:
        raise DataError(
            f"train= and gap= take {train + gap:,} bars, and the run has {stop - first:,}, so none "
            "is left to test. Give more history, or make train= shorter."
        )
    return [
        Fold(
            BarRange.of(tape, first if anchored else bar - gap - train + 1, bar - gap),
            BarRange.of(tape, bar, min(bar + test, stop - 1)),
        )
        for bar in range(first + train + gap - 1, stop - 1, test)
    ]
