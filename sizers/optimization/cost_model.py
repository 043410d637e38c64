"""A run's costs, as the sizers weigh them."""

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Decisions


class CostModel:
    """The costs that are proportional to a weight. Impact and minimum commissions are not."""

    def __init__(self, bars: Bars) -> None:
        costs = bars.config.cost_table(bars.symbols)
        self.on_value, self.on_units = costs.trading, costs.per_share
        self.trades_free = not (self.on_value.any() or self.on_units.any())
        self.shorting, self.margin_spread = costs.shorting, costs.margin_spread

    def trading(self, decisions: Decisions) -> Floats:
        """Decision × asset: the cost of a trade, as a fraction of its value."""
        prices = decisions.bars.quoted_close[decisions.due]
        return self.on_value + np.fmax(self.on_units / prices, 0)

    def financing(self, decisions: Decisions) -> tuple[Floats, Floats]:
        """One bar's cost of a short, decision × asset, and its margin spread."""
        per_year = decisions.bars.bars_per_year[decisions.due]
        shorting = self.shorting(decisions.bars.cash_rate[decisions.due])
        return shorting / per_year[:, None], self.margin_spread / per_year
