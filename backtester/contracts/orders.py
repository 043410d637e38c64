"""`Orders`: what a sizer's plan tells the accountant to do."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats


class Status(IntEnum):
    """What became of one decision.

    `PLACED` orders replace the earlier ones. `HOLD` leaves the book and its open orders alone.
    `FAILED` does the same because the solver found no weights, and the ledger and the notes say so.

    Example:
        >>> from backtester import Orders, Status
        >>> Orders([[1.0], [0.0]], status=[Status.PLACED, Status.HOLD]).status[1].name
        'HOLD'
    """

    PLACED = 0
    HOLD = 1
    FAILED = 2


class Orders(NamedTuple):
    """Target weights, and how to reach them. A bare array of weights is market orders.

    `weights` is decision × asset or, from a plan that is a function, by asset. The other fields
    but `status` broadcast to it. Prices are on the scale of `bars.close`.

    Args:
        weights: Each asset's target, as a fraction of equity.
        status: Each decision's `Status`. The default is `PLACED`.
        keep: True gives an asset no new order, and lets any earlier one stand. The default is
            False.
        cancel: True gives an asset no new order, and withdraws any earlier one. The default is
            False.
        limit: Buy only under this price, or sell only over it. The default, like NaN, is no limit.
        stop: Buy once the price rises to this, or sell once it falls to it. The default, like NaN,
            is no stop.
        expires: The bars after the decision for which a limit or stop order stands. The default is
            1.

    Example:
        >>> from backtester import BlockSizer, Orders, backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> class BuyDips(BlockSizer):
        ...     def plan(self, decisions):
        ...         close = decisions.bars.close[decisions.due]
        ...         return Orders(decisions.views.side / 20, limit=0.98 * close, expires=5)
        >>> result = backtest(sample(), Hold(), BuyDips(), rebalance=250)
        >>> bool((result.ledger["event"] == "expired").any())
        True
    """

    weights: Floats
    status: Any = None
    keep: Any = None
    cancel: Any = None
    limit: Any = None
    stop: Any = None
    expires: Any = 1

    @classmethod
    def of(cls, plan: "Floats | Orders") -> "Orders":
        """`plan`, which may be a bare array of weights, as orders."""
        return plan if isinstance(plan, Orders) else cls(plan)

    @classmethod
    def from_solver(cls, weights: Floats, held: Floats | None = None) -> "Orders":
        """Market orders for a solver's answer.

        Args:
            weights: A decision with any NaN has `FAILED`.
            held: The weights held, if a target equal to one of them is not to be traded. By
                default it is traded back to, after the move overnight.
        """
        cancel = None if held is None else weights == held
        if not np.isnan(weights.sum()):
            return cls(weights, cancel=cancel)
        failed = np.isnan(weights).any(axis=-1)
        return cls(np.nan_to_num(weights), failed * Status.FAILED.value, cancel=cancel)

    @property
    def are_bare(self) -> bool:
        """Whether the weights alone say it all."""
        return self.status is self.keep is self.cancel is None and not self.is_priced

    @property
    def is_priced(self) -> bool:
        """Whether any order may carry a limit or a stop."""
        return self.limit is not None or self.stop is not None


# Either the orders of all the decisions at once, or a function of (decision, weights held, equity)
# that gives one decision's. The accountant pauses on each rebalance bar to call it.
Plan = Floats | Orders | Callable[[int, Floats, float], Floats | Orders]
