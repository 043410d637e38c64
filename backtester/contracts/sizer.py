"""How much to bet: the contract of a sizer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints
from backtester.contracts.bars import Bars
from backtester.contracts.component import Component
from backtester.contracts.config import RunConfig
from backtester.contracts.forecast import Forecast, Views
from backtester.contracts.orders import Orders, Plan
from backtester.contracts.validation import BadAnswer, read_forecast, stack_forecasts


class Portfolio(NamedTuple):
    """The account at the close of a rebalance bar, before the decision."""

    weights: Floats
    equity: float
    bars: Bars


class Decisions(NamedTuple):
    """Some rebalance bars, by number, and the signal's views on each."""

    due: Ints
    views: Views
    bars: Bars  # ending at or after the last of them

    def take(self, rows: slice) -> "Decisions":
        return Decisions(self.due[rows], self.views.take(rows), self.bars)

    def to_assets(self, bets: Floats) -> Floats:
        return self.views.to_assets(bets, len(self.bars.symbols))


class Sizer(Component):
    """Subclass this and write `size`. A run works on a copy, so it may keep state on `self`."""

    def size(self, forecast: Forecast, portfolio: Portfolio) -> Any:
        """Return a target weight per view. NaN is zero."""
        raise NotImplementedError("a sizer must define size(self, forecast, portfolio)")


AnySizer = Sizer | Callable[[Forecast, Portfolio], Any]


class BlockSizer(Sizer):
    """A sizer that takes many decisions at a time.

    A run works on a shallow copy, so `start` must make all state anew.
    """

    config: RunConfig | None = None
    notes: dict[str, str]  # for the result, at most one on each subject
    # For the result: bars decided, and their views with the excess return that the sizer expected
    # of a mere score as their mean.
    forecasts: list[tuple[Ints, Views]]
    leaves_alone = False  # whether a target equal to the weight held means "do not trade this"

    def start(self, bars: Bars) -> None:
        """Get ready for a run on `bars.symbols`. No bar has happened yet."""
        self.config, self.notes, self.forecasts = bars.config, {}, []

    def warm_up(self, decisions: Decisions) -> None:
        """Learn from rebalance bars that come before the account opens."""

    def plan(self, decisions: Decisions) -> Plan:
        """Decide each bar from that bar and earlier ones alone."""
        raise NotImplementedError("a block sizer must define plan(self, decisions)")

    def size(self, forecast: Forecast, portfolio: Portfolio) -> Any:
        """One decision, so that a plain sizer can build on this one."""
        bars = portfolio.bars
        if self.config is not bars.config:
            self.start(bars.until(0))
        latest = read_forecast(forecast, bars)
        views = stack_forecasts({0: latest}, 1, like=latest)
        plan = self.plan(Decisions(np.array([len(bars) - 1]), views, bars))
        orders = Orders.of(plan(0, portfolio.weights, portfolio.equity) if callable(plan) else plan)
        if orders.is_priced:
            raise BadAnswer("took limit or stop orders from `size`, which gives weights alone")
        weights = np.ravel(orders.weights)
        for unchanged in (orders.status, orders.keep, orders.cancel):
            if unchanged is not None:
                weights = np.where(np.ravel(unchanged), portfolio.weights, weights)
        weights = np.where(np.isnan(weights), portfolio.weights, weights)
        return weights if forecast.legs is None else pd.Series(weights, bars.symbols)
