"""Bet in proportion to the score."""

from backtester.contracts import Decisions, Plan
from backtester.sizers.keywords import CheckedSizer


class Proportional(CheckedSizer):
    """Gives each view an equal share of the capital, times its score.

    A forecast's score is a full Kelly bet, which for a quiet asset runs to thousands, so it is
    clipped to ±1. `Weights` are held as they stand.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.sizers import Proportional
        >>> result = backtest(sample()[["JPM", "KO"]], lambda bars: [1, -0.5], Proportional())
        >>> result.targets.iloc[-1].tolist()
        [0.5, -0.25]
    """

    is_default = False  # whether it stands in for a sizer that was not named

    def plan(self, decisions: Decisions) -> Plan:
        return decisions.views.proportional(len(decisions.bars.symbols))
