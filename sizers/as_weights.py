"""The scores, used as weights."""

from backtester.contracts import Decisions, Plan
from backtester.sizers.keywords import CheckedSizer


class AsWeights(CheckedSizer):
    """Takes the scores as the weights, uncapped.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.sizers import AsWeights
        >>> result = backtest(sample()[["JPM", "KO"]], lambda bars: [0.7, -0.2], AsWeights())
        >>> result.targets.iloc[-1].tolist()
        [0.7, -0.2]
    """

    def plan(self, decisions: Decisions) -> Plan:
        return decisions.to_assets(decisions.views.score)
