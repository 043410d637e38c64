"""One strategy at several sizes, for Kelly's trade-off of growth against risk."""

from copy import copy

from backtester.arrays import Floats
from backtester.contracts import BlockSizer, Decisions, Orders, Plan
from backtester.sizers import Kelly

FRACTIONS = 0.25, 0.5, 0.75, 1.0, 1.5, 2.0


def at_fraction(sizer: object, fraction: float) -> tuple[object, float]:
    """A Kelly sizer bets that fraction of Kelly. Any other's weights are to be scaled by it."""
    if not isinstance(sizer, Kelly):
        return sizer, fraction
    resized = copy(sizer)
    resized.fraction = fraction
    return resized, 1.0


class ScaledSizer(BlockSizer):
    """Multiplies the weights of a sizer that has started, which sees the book at its own size."""

    def __init__(self, sizer: BlockSizer, scale: float) -> None:
        self.sizer, self.scale, self.warmup = sizer, scale, sizer.warmup
        self.notes, self.forecasts = sizer.notes, sizer.forecasts
        self.gross_limit = scale * sizer.gross_limit

    def warm_up(self, decisions: Decisions) -> None:
        self.sizer.warm_up(decisions)

    def take_over(self, shares: Floats) -> None:
        self.sizer.take_over(shares)

    def plan(self, decisions: Decisions) -> Plan:
        plan = self.sizer.plan(decisions)
        if not callable(plan):
            return self.scaled(plan)
        return lambda row, held, equity: self.scaled(plan(row, held / self.scale, equity))

    def scaled(self, orders: Floats | Orders) -> Floats | Orders:
        if isinstance(orders, Orders):
            return orders._replace(weights=orders.weights * self.scale)
        return orders * self.scale
