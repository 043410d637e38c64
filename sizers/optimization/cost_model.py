"""A run's costs, as the sizers weigh them."""

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Decisions
from backtester.contracts.terms import BASIS_POINT
from backtester.rules import multipliers_of


class CostModel:
    """The costs that are proportional to a weight. Impact and minimum commissions are not."""

    def __init__(self, bars: Bars) -> None:
        costs, symbols = bars.terms.costs, bars.symbols
        on_value = sum(costs.by_asset(name, symbols) for name in ("commission_bps", "slippage_bps"))
        self.on_value = np.multiply(on_value, BASIS_POINT)
        self.on_units = costs.by_asset("commission_per_share", symbols)
        self.on_units /= multipliers_of(bars.terms.rules, symbols)
        self.trades_free = not (self.on_value.any() or self.on_units.any())
        self.borrow_fee = costs.by_asset("borrow_fee", symbols)
        self.margin_spread = costs.margin_spread

    def trading(self, decisions: Decisions) -> Floats:
        """Decision × asset: the cost of a trade, as a fraction of its value."""
        prices = decisions.bars.quoted_close[decisions.due]
        return self.on_value + np.fmax(self.on_units / prices, 0)

    def financing(self, decisions: Decisions) -> tuple[Floats, Floats]:
        """One bar's borrow fee, decision × asset, and its margin spread."""
        per_year = decisions.bars.bars_per_year[decisions.due]
        return self.borrow_fee / per_year[:, None], self.margin_spread / per_year
