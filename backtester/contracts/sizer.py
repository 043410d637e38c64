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
    """The account at the close of a rebalance bar, before the decision.

    Args:
        weights: By asset, the value held as a fraction of equity.
        equity: The account's value, in money.
        bars: The prices up to that close.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> def halfway(forecast, portfolio):
        ...     return (portfolio.weights + 0.1 * forecast.score) / 2
        >>> backtest(sample(), Hold(), halfway, rebalance=250).targets.iloc[0].unique().tolist()
        [0.05]
    """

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
    """Subclass this and write `size`. A run works on a copy, so it may keep state on `self`.

    Example:
        >>> from backtester import Sizer, backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> class Twentieth(Sizer):
        ...     def size(self, forecast, portfolio):
        ...         return forecast.score / 20
        >>> backtest(sample(), Hold(), Twentieth(), rebalance=250).targets.iloc[0].unique().tolist()
        [0.05]
    """

    def size(self, forecast: Forecast, portfolio: Portfolio) -> Any:
        """A target weight per view of the `forecast`, given the `portfolio`.

        NaN is zero. Returning None leaves the book alone.
        """
        raise NotImplementedError("a sizer must define size(self, forecast, portfolio)")


AnySizer = Sizer | Callable[[Forecast, Portfolio], Any]


class BlockSizer(Sizer):
    """A sizer that takes many decisions at a time.

    A run works on a shallow copy, so `start` must make all state anew.

    Example:
        >>> from backtester import BlockSizer, backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> class Twentieth(BlockSizer):
        ...     def plan(self, decisions):
        ...         return decisions.to_assets(decisions.views.side / 20)
        >>> backtest(sample(), Hold(), Twentieth()).targets.iloc[0].unique().tolist()
        [0.05]
    """

    config: RunConfig | None = None
    # Open trades are not resized, so new ones are cut to this gross exposure or to the plan's.
    gross_limit = 1.0
    notes: dict[str, str]  # for the result, at most one on each subject
    # For the result: bars decided, and their views with the excess return that the sizer expected
    # of a mere score as their mean.
    forecasts: list[tuple[Ints, Views]]

    def start(self, bars: Bars) -> None:
        """Get ready for a run on `bars.symbols`. No bar has happened yet."""
        self.config, self.notes, self.forecasts = bars.config, {}, []

    def warm_up(self, decisions: Decisions) -> None:
        """Learn from `decisions` that come before the account opens."""

    def take_over(self, shares: Floats) -> None:
        """The next decision is this sizer's first for the account, which holds these `shares`."""

    def plan(self, decisions: Decisions) -> Plan:
        """Decide each of `decisions` from its own bar and earlier ones alone.

        Return target weights, decision × asset, or `Orders`. A sizer that must see the account
        returns a function of (decision, weights held, equity) that gives one decision's.
        """
        raise NotImplementedError("a block sizer must define plan(self, decisions)")

    def size(self, forecast: Forecast, portfolio: Portfolio) -> Any:
        """The weights for one `forecast` and `portfolio`, so that a plain sizer can use this."""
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
        return weights if forecast.legs is None else pd.Series(weights, bars.symbols)
