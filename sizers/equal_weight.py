"""The same bet on every view."""

import numpy as np

from backtester.contracts import Decisions, Plan
from backtester.sizers.keywords import CheckedSizer


class EqualWeight(CheckedSizer):
    """Splits the capital equally over the views with a non-zero score, each by its sign.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.sizers import EqualWeight
        >>> prices = sample()[["JPM", "KO", "XOM"]]
        >>> backtest(prices, lambda bars: [3, 0, -1], EqualWeight()).targets.iloc[-1].tolist()
        [0.5, 0.0, -0.5]
    """

    def plan(self, decisions: Decisions) -> Plan:
        side = decisions.views.side
        return decisions.to_assets(side / np.maximum(np.abs(side).sum(axis=1, keepdims=True), 1))
