"""A full position, between an entry threshold and an exit threshold."""

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import kernel
from backtester.contracts import Bars, Decisions, Plan
from backtester.errors import number
from backtester.sizers.proportional import Proportional


class EntryExit(Proportional):
    """Buys a view's whole share once its score is above `enter`, and sells once it is below `exit`.

    Args:
        enter: The score above which it buys. It shorts below −`enter`. Default 0.2.
        exit: The score below which it sells. It covers above −`exit`. At the default of 0, a
            score of exactly zero closes the position too.
        long_only: True never shorts. Default False.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI
        >>> from backtester.sizers import EntryExit
        >>> result = backtest(sample()[["KO"]], RSI(), EntryExit(0.4, 0, long_only=True))
        >>> sorted(set(result.targets["KO"]))
        [0.0, 1.0]
    """

    def __init__(self, enter: float = 0.2, exit: float = 0.0, long_only: bool = False) -> None:
        self.enter = number("EntryExit's enter", enter, at_least=-np.inf if long_only else 0)
        self.exit = number("EntryExit's exit", exit, at_most=self.enter)
        self.long_only = bool(long_only)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.held = np.zeros(len(bars.symbols))

    def warm_up(self, decisions: Decisions) -> None:
        self.plan(decisions)

    def plan(self, decisions: Decisions) -> Plan:
        sides = np.array(decisions.views.score, order="C")
        if len(self.held) != sides.shape[1]:  # a signal with legs may add and drop views
            self.held = np.append(self.held, np.zeros(sides.shape[1]))[: sides.shape[1]]
        take_sides(sides, self.held, self.enter, self.exit, self.long_only)
        return decisions.views._replace(score=sides).proportional(len(decisions.bars.symbols))


@kernel
def take_sides(scores: Floats, held: Floats, enter: float, exit: float, long_only: bool) -> None:
    """Overwrite each score with the side held after it. No view closes the position."""
    least = exit or np.nextafter(0.0, 1.0)  # the lowest score that keeps a long
    for view in range(len(held)):
        long, short = held[view] > 0, held[view] < 0
        for bar in range(len(scores)):
            score = scores[bar, view]
            buys, sells = score > enter, (score < -enter) & (not long_only)
            long = buys | (long & (score >= least) & (not sells))
            short = sells | (short & (-score >= least) & (not buys))
            scores[bar, view] = score if np.isnan(score) else int(long) - int(short)
        held[view] = int(long) - int(short)
