"""A policy portfolio, such as 60/40."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from backtester.contracts import Bars, Decisions, Plan
from backtester.errors import ParameterError, number
from backtester.sizers.keywords import CheckedSizer
from backtester.sizers.optimization.limits import by_symbol, is_labelled


class FixedWeights(CheckedSizer):
    """Gives each asset its weight, times the sign of its score. Without a view, that stays in cash.

    A view with several legs gets the weights of all of them, as one bet on its basket.

    Args:
        weights: The weight of each symbol, as a fraction of equity: 0.6 is 60%.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import FixedWeights
        >>> sizer = FixedWeights({"JPM": 0.6, "KO": 0.4})
        >>> backtest(sample()[["JPM", "KO"]], Hold(), sizer).targets.iloc[-1].tolist()
        [0.6, 0.4]
    """

    def __init__(self, weights: Mapping[str, float] | pd.Series) -> None:
        if not is_labelled(weights) or not len(weights):
            raise ParameterError('FixedWeights takes weights by symbol: {"SPY": 0.6, "AGG": 0.4}.')
        hint = "It is a fraction: 0.6 is 60%."
        self.weights = {
            str(symbol): number(f"{symbol}'s weight", weight, at_least=-5, at_most=5, hint=hint)
            for symbol, weight in weights.items()
        }

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.in_order = by_symbol("FixedWeights", self.weights, bars.symbols, 0.0)

    def plan(self, decisions: Decisions) -> Plan:
        legs, stakes = decisions.views.legs, self.in_order[None]
        if legs is not None:
            stakes = (np.abs(self.in_order[legs.asset]) * (legs.weight != 0)).sum(axis=2)
        return decisions.to_assets(decisions.views.side * stakes)
