"""A full position, between an entry threshold and an exit threshold."""

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import kernel
from backtester.contracts import Bars, Decisions, Plan, Views
from backtester.errors import number
from backtester.registers import rarely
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
        self.sides(decisions.views.score)

    def plan(self, decisions: Decisions) -> Plan:
        views = decisions.views
        return Views(self.sides(views.score), *views[1:]).proportional(len(decisions.bars.symbols))

    def sides(self, score: Floats) -> Floats:
        sides = score.astype(float, "C")
        if len(self.held) != sides.shape[1]:  # a signal with legs may add and drop views
            self.held = np.append(self.held, np.zeros(sides.shape[1]))[: sides.shape[1]]
        take_sides(sides, self.held, self.enter, self.exit, self.long_only)
        return sides


@kernel
def take_sides(scores: Floats, held: Floats, enter: float, exit: float, long_only: bool) -> None:
    """Overwrite each score with the side held after it. No view closes the position."""
    least = exit or np.nextafter(0.0, 1.0)  # the lowest score that keeps a long
    lowest = -np.inf if long_only else -enter  # that opens no short
    for view in range(len(held)):
        side, low, high = held[view], np.inf, -np.inf  # scores from low to high change nothing
        for bar in range(len(scores)):
            score, scores[bar, view] = scores[bar, view], side
            if rarely(not low <= score <= high):
                kept = side if side * score >= least else 0.0
                side = 1.0 if score > enter else -1.0 if score < lowest else kept
                low = max(least, lowest) if side > 0 else lowest if not side else -np.inf
                high = min(-least, enter) if side < 0 else enter if not side else np.inf
                scores[bar, view] = score if np.isnan(score) else side
        held[view] = side
