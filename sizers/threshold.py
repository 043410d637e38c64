"""Bet only on strong scores."""

from backtester.arrays import Floats
from backtester.compiled import kernel
from backtester.contracts import Decisions, Plan, Views
from backtester.errors import number
from backtester.sizers.proportional import Proportional


class Threshold(Proportional):
    """As `Proportional`, but a score within ±`level` leaves its share in cash.

    Args:
        level: The absolute score that a view must exceed, in the score's units. Default 0.2.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.sizers import Threshold
        >>> result = backtest(sample()[["JPM", "KO"]], lambda bars: [0.8, 0.1], Threshold(0.2))
        >>> result.targets.iloc[-1].tolist()
        [0.4, 0.0]
    """

    def __init__(self, level: float = 0.2) -> None:
        self.level = number("Threshold's level", level, at_least=0)

    def plan(self, decisions: Decisions) -> Plan:
        views = decisions.views
        drop_weak((strong := views.score.astype(float, "C")).ravel(), self.level)
        return Views(strong, *views[1:]).proportional(len(decisions.bars.symbols))


@kernel
def drop_weak(scores: Floats, level: float) -> None:
    for place in range(len(scores)):
        scores[place] *= abs(scores[place]) > level
