"""Any sizer, scaled to a steady volatility."""

from copy import copy
from typing import Any

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Decisions, Legs, Orders, Plan, Status, Views
from backtester.errors import ParameterError, number
from backtester.sizers.adapters.per_bar import as_block_sizer
from backtester.sizers.estimation.window import HalfLife, RiskEstimator
from backtester.sizers.keywords import CheckedSizer


class VolatilityTarget(CheckedSizer):
    """Scales the book of `sizer` to a steady volatility, judged by that book's past returns.

    Args:
        sizer: Any sizer. Its limits apply before the scaling.
        target: The annual volatility, as a fraction. Default 0.1.
        max_leverage: A cap on the sum of the absolute weights. Default 2; None lifts it.
        window: The returns that the volatility is estimated on, in bars. The default, None, is ten
            half-lives, or without one a year of daily bars.
        half_life: Discounts older returns, in bars; None does not. The default, "auto", is 20 on
            daily bars, and 6 on weekly or monthly ones.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import EqualWeight, VolatilityTarget
        >>> sizer = VolatilityTarget(EqualWeight(), 0.1)
        >>> round(float(backtest(sample()[["JPM", "KO"]], Hold(), sizer).metrics.volatility), 1)
        0.1
    """

    def __init__(
        self,
        sizer: Any,
        target: float = 0.1,
        max_leverage: float | None = 2.0,
        *,
        window: int | None = None,
        half_life: HalfLife = "auto",
    ) -> None:
        if isinstance(sizer, int | float):
            raise ParameterError("VolatilityTarget takes a sizer first: (RiskParity(), 0.1).")
        self.sizer = as_block_sizer(sizer)
        self.target = number("target", target, above=0, at_most=2, hint="10% a year is 0.1.")
        if max_leverage is not None:
            number("max_leverage", max_leverage, above=0, hint="None lifts the limit.")
        self.max_leverage, self.window, self.half_life = max_leverage, window, half_life
        self.gross_limit = min(1.0, float(max_leverage or 1))
        self.estimator = RiskEstimator(window, half_life)
        self.warmup = max(self.estimator.warmup, self.sizer.warmup)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.inner = copy(self.sizer)
        self.inner.start(bars)
        self.notes, self.forecasts = self.inner.notes, self.inner.forecasts
        self.scale = self.applied = 0.0

    def warm_up(self, decisions: Decisions) -> None:
        self.inner.warm_up(decisions)

    def take_over(self, shares: Floats) -> None:
        self.inner.take_over(shares)

    def plan(self, decisions: Decisions) -> Plan:
        plan = self.inner.plan(decisions)
        if not callable(plan):
            return self._scaled(Orders.of(plan), decisions)

        def decide(decision: int, held: Floats, equity: float) -> Orders:
            held = held / (self.applied or 1)
            orders = Orders.of(plan(decision, held, equity))
            if orders.cancel is not None:  # a position that it would leave alone is still rescaled
                orders = orders._replace(cancel=orders.cancel & (orders.weights != held))
            return self._scaled(orders, decisions.take(slice(decision, decision + 1)))

        return decide

    def _scaled(self, orders: Orders, decisions: Decisions) -> Orders:
        books = np.atleast_2d(orders.weights)
        is_whole = np.ones(len(books), bool)  # whether the weights are those of the whole book
        if orders.status is not None:
            is_whole &= np.equal(orders.status, Status.PLACED)
        for unordered in (orders.keep, orders.cancel):
            if unordered is not None:
                is_whole &= ~np.broadcast_to(unordered, books.shape).any(axis=1)
        scales = self._scales(books * is_whole[:, None], decisions)
        gross = np.maximum(np.abs(books).sum(axis=1), 1e-300)
        scales = np.minimum(scales, (self.max_leverage or np.inf) / gross)
        self.applied = scales[-1] if is_whole[-1] else self.applied
        return orders._replace(weights=(books * scales[:, None]).reshape(orders.weights.shape))

    def _scales(self, books: Floats, decisions: Decisions) -> Floats:
        # Each book is measured as one view, with a leg in every asset.
        assets = np.broadcast_to(np.arange(books.shape[1]), books.shape)
        legs = Legs(assets[:, None], books[:, None])
        whole = decisions._replace(views=Views(np.ones((len(books), 1)), legs=legs))
        risks = map(self.estimator.measure, self.estimator.batches(whole))
        volatility = np.concatenate([np.where(r.known, r.volatility, np.nan)[:, 0] for r in risks])
        wanted = self.target / (volatility * np.sqrt(decisions.bars.bars_per_year[decisions.due]))
        # While a newly listed asset leaves the volatility unknown, the last scale stands.
        latest = np.maximum.accumulate(np.arange(1, len(books) + 1) * ~np.isnan(wanted))
        scales = np.append(self.scale, wanted)[latest]
        self.scale = scales[-1]
        return scales
