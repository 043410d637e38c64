"""A user's class or function, called on every rebalance bar."""

import math
from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, read_only
from backtester.contracts import (
    Bars,
    BlockSizer,
    Decisions,
    Forecast,
    Orders,
    Plan,
    Portfolio,
    Status,
)
from backtester.contracts.plans import checked_plan
from backtester.contracts.plugins import (
    failure,
    name_of,
    own_copy,
    shallow_copy,
    title_of,
    user_method,
    warmup_of,
)
from backtester.contracts.validation import numbers, per_asset
from backtester.sizers.estimation.forecaster import Forecaster
from backtester.sizers.estimation.window import RiskEstimator


def as_block_sizer(sizer: object) -> BlockSizer:
    """A copy of any sizer, in the form that the clock calls."""
    if isinstance(sizer, BlockSizer) and type(sizer).size is BlockSizer.size:
        is_ours = type(sizer).__module__.startswith("backtester.")
        return shallow_copy(sizer) if is_ours else UserBlockSizer(sizer)
    return PerBarSizer(sizer)


class UserBlockSizer(BlockSizer):
    """Gives a user's block sizer copies of the views, which the result and other settings share."""

    def __init__(self, sizer: BlockSizer) -> None:
        self.sizer, self.warmup = sizer, sizer.warmup

    def __repr__(self) -> str:
        return repr(self.sizer)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.running = running = copy(self.sizer)
        running.notes = self.notes
        running.start(bars)
        self.notes, self.gross_limit = running.notes, running.gross_limit

    def warm_up(self, decisions: Decisions) -> None:
        self.running.warm_up(with_own_views(decisions))

    def take_over(self, shares: Floats) -> None:
        self.running.take_over(shares.copy())

    def plan(self, decisions: Decisions) -> Plan:
        plan = checked_plan(self.running, with_own_views(decisions))
        if decisions.bars.config.universe is None:
            return plan
        eligible = decisions.bars.eligible[decisions.due]
        if callable(plan):
            return lambda row, held, equity: within(eligible[row], plan(row, held, equity))
        return within(eligible, plan)


def within(eligible: Flags, answer: Floats | Orders) -> Floats | Orders:
    """No sizer may hold an asset that is only watched, or outside the universe."""
    if isinstance(answer, Orders):
        return answer._replace(weights=answer.weights * eligible)
    return answer * eligible


def with_own_views(decisions: Decisions) -> Decisions:
    return decisions._replace(views=decisions.views.take(np.arange(len(decisions.due))))


class PerBarSizer(BlockSizer):
    def __init__(self, sizer: Any) -> None:
        user_method(sizer, "size", "sizer")
        self.sizer, self.name = sizer, name_of(sizer)
        self.warmup = warmup_of(sizer)

    def __repr__(self) -> str:
        return title_of(self.sizer)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.call = user_method(own_copy(self.sizer), "size", "sizer")
        self.moments, self.has_answered = LazyMoments(len(bars.symbols)), False

    def warm_up(self, decisions: Decisions) -> None:
        self.moments.defer(decisions)

    def plan(self, decisions: Decisions) -> Plan:
        self.moments.defer(decisions)
        stops = (decisions.due + 1).tolist()

        def decide(decision: int, weights: Floats, equity: float) -> Floats | Orders:
            bars = decisions.bars.until(stops[decision])
            try:
                forecast = self.forecast(decisions, decision)
                answer = self.call(forecast, Portfolio(weights, equity, bars))
                if answer is None:
                    return self.hold(weights)
                self.has_answered = True
                self.notes.pop("answers", None)
                targets = target_weights(answer, decisions, decision)
                return targets if bars.config.universe is None else targets * bars.eligible[-1]
            except Exception as error:
                raise failure(f"the sizer {self.name}", bars, error) from error

        return decide

    def hold(self, weights: Floats) -> Orders:
        if not self.has_answered:
            self.notes["answers"] = (
                f"The sizer {self.name} returned None every time, which leaves the book alone. "
                "Has it a return statement?"
            )
        return Orders(weights, Status.HOLD)

    def forecast(self, decisions: Decisions, decision: int) -> Forecast:
        score, mean, variance, legs = decisions.views[:4]
        baskets = legs and legs.take(decision).baskets(decisions.bars.symbols)
        if mean is None or variance is None:
            return LazyForecast(score[decision].copy(), baskets, self.moments, decision)
        mean, variance = mean[decision].copy(), variance[decision].copy()
        return Forecast(mean, variance, score=score[decision].copy(), legs=baskets)


def target_weights(answer: Any, decisions: Decisions, decision: int) -> Floats:
    """An answer has a weight per view, unless its labels or its length say that it is per asset."""
    views, assets = decisions.views, len(decisions.bars.symbols)
    is_usual = type(answer) is np.ndarray and views.legs is None and answer.shape == (assets,)
    if is_usual and math.isfinite(answer.dot(answer)):  # all are finite, in one call
        weights: Floats = answer
        return weights
    labelled, count = isinstance(answer, Mapping | pd.Series), views.score.shape[1]
    if views.legs is None or labelled or np.shape(answer) == (assets,) != (count,):
        weights = per_asset(answer, decisions.bars)
        return np.where(np.isnan(weights), 0.0, weights)
    bets = numbers(answer, count, "view")
    return views.take(slice(decision, decision + 1)).to_assets(bets[None], assets)[0, :]


class LazyMoments:
    """Means and variances of scores, worked out only if the sizer asks for them."""

    def __init__(self, assets: int) -> None:
        self.forecaster, self.estimator = (
            Forecaster(assets),
            RiskEstimator(None, None, blends_recent=True),
        )
        self.pending: list[Decisions] = []

    def defer(self, decisions: Decisions) -> None:
        if decisions.views.mean is None:
            self.pending.append(decisions)

    def latest(self) -> Floats:
        """The latest block's means and variances, 2 × decision × view."""
        for decisions in self.pending:
            batches = [self.learn(batch) for batch in self.estimator.batches(decisions)]
            self.moments = read_only(np.concatenate(batches, axis=1))
        self.pending.clear()
        return self.moments

    def learn(self, decisions: Decisions) -> Floats:
        """A mean against its score's sign becomes the cash rate, so that Kelly's bet is zero."""
        risk = self.estimator.measure(decisions)
        no_costs = np.zeros((len(decisions.due), len(decisions.bars.symbols)))
        moments = self.forecaster.moments(decisions, risk, None, no_costs)
        excess = np.where(moments.side * moments.excess > 0, moments.excess, 0.0)
        mean = excess + moments.rate[:, None] * decisions.views.net
        return np.where(moments.known, [mean, moments.volatility**2], np.nan)


class LazyForecast(Forecast):
    __slots__ = ("_decision", "_moments")

    def __init__(self, score: Floats, legs: Any, moments: LazyMoments, decision: int) -> None:
        self.score, self.legs, self._moments, self._decision = score, legs, moments, decision

    def __getattr__(self, name: str) -> Any:
        """Reached only while `mean` and `variance` are unset."""
        if name not in ("mean", "variance"):
            raise AttributeError(f"a forecast has no {name!r}, only score, mean, variance and legs")
        self.mean, self.variance = self._moments.latest()[:, self._decision].copy()
        return getattr(self, name)
