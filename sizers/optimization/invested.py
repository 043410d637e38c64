"""What the sizers that invest all the capital have in common."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Bars, Decisions, Legs
from backtester.errors import ParameterError
from backtester.market.calendar import bar_name
from backtester.sizers.estimation.edge import CASH_LIKE
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.optimization.base import OptimisingSizer
from backtester.sizers.optimization.limits import LimitOptions, WeightLimits
from backtester.sizers.optimization.problem import Constraints, Objective, weights_of
from backtester.sizers.optimization.solver import zero_small

AUTO_LEVERAGE = 2.0
CASH_VOLATILITY = 0.02  # a year; T-bill funds stay below it
Leverage = float | Literal["auto"] | None


class InvestedSizer(OptimisingSizer):
    """Its weights sum to one or, where the bets keep their scores' sides, their sizes do."""

    needs_means = False

    def _set_invested_limits(
        self, limits: Any, max_leverage: Leverage = None, turnover_penalty: float = 0.0
    ) -> None:
        if limits.get("net_exposure", 1) is None:
            raise ParameterError(
                f"{type(self).__name__} needs a net_exposure, or it would hold nothing."
            )
        self.max_leverage, auto = max_leverage, AUTO_LEVERAGE if self.needs_means else None
        cap = auto if max_leverage == "auto" else max_leverage
        self._set_limits(limits, turnover_penalty, net_exposure=1.0, max_leverage=cap)

    def start(self, bars: Bars) -> None:
        # Hedges on an estimated covariance can run to several times the capital.
        states_exposure = self.hard_limits.long_only is not None or "net_exposure" in self.limits
        if self.max_leverage == "auto" and not states_exposure:
            self.hard_limits = replace(self.hard_limits, max_leverage=AUTO_LEVERAGE)
        super().start(bars)

    def objective(self, moments: Moments, legs: Legs | None, per_year: Floats) -> Objective:
        return self._least_variance(moments, legs)

    def _least_variance(self, moments: Moments, legs: Legs | None) -> Objective:
        # A short that its score asks for uses capital, as does a basket held either way round.
        by_side = legs is not None or (moments.keeps_sides and "net_exposure" not in self.limits)
        budget = moments.side if by_side else np.abs(moments.side)
        known, zeros = moments.known & (budget != 0), np.zeros(budget.shape)
        return Objective(known, moments.covariance, zeros, legs, moments.required_side, budget)

    def _review(self, batch: Decisions, moments: Moments, weights: Floats) -> None:
        """Say when an asset that is nearly cash has crowded out the others."""
        if batch.views.legs is not None or "cash" in self.notes:
            return
        others = moments._replace(known=moments.known & (moments.side != 0))
        crowding = cash_like(batch, others) & (np.abs(weights) > 2 / 3)
        for row, asset in np.argwhere(crowding)[:1]:
            symbol, day = batch.bars.symbols[asset], batch.bars.time[batch.due[row]]
            self.notes["cash"] = (
                f"{type(self).__name__} put {abs(weights[row, asset]):.0%} in {symbol} on "
                f"{bar_name(day)}, since it is nearly cash. To hold less, leave it out or give "
                f"max_weight={{{symbol!r}: 0.2}}."
            )


class AllocatingSizer(InvestedSizer):
    """One whose problem is not a single quadratic program. It never reads the book held."""

    limit_names = tuple(name for name in LimitOptions.__annotations__ if name != "max_turnover")

    def _moments(self, decisions: Decisions, risk: RiskEstimate) -> Moments:
        """Bets on a forecast of single assets are long, unless the user has allowed hedges."""
        moments, views = super()._moments(decisions, risk), decisions.views
        if views.mean is None or views.legs is not None or self.hedges:
            return moments
        return moments._replace(side=moments.known.astype(float), keeps_sides=True)

    def _allocate(
        self, moments: Moments, legs: Legs | None, symbols: Sequence[str], constraints: Constraints
    ) -> Floats:
        """The bets, decision × view. NaN means that there is no solution."""
        raise NotImplementedError

    def _bets(self, decisions: Decisions, risk: RiskEstimate, moments: Moments) -> Floats:
        symbols = decisions.bars.symbols
        return self._allocate(moments, decisions.views.legs, symbols, self.constraints)

    def _optimise(self, decisions: Decisions, risk: RiskEstimate, moments: Moments) -> Floats:
        if self.limits:
            self._program(decisions, moments)  # which notes any limit that the sides waive
        bets, legs = self._bets(decisions, risk, moments), decisions.views.legs
        return zero_small(weights_of(bets, legs, moments.known, len(decisions.bars.symbols)))

    def _solve(self, moments: Moments, symbols: Sequence[str], held: Floats) -> Floats:
        return zero_small(self._allocate(moments, None, symbols, self._constrain(symbols))[0])


class RiskSplittingSizer(AllocatingSizer):
    """One that splits the capital by risk alone, with every bet on its score's side."""

    limit_names = tuple(WeightLimits.__annotations__)

    def _moments(self, decisions: Decisions, risk: RiskEstimate) -> Moments:
        moments = super()._moments(decisions, risk)
        return moments._replace(side=decisions.views.side, keeps_sides=True)

    def _sides(self, moments: Moments, legs: Legs | None, constraints: Constraints) -> Floats:
        """Zero for a view that is not known, or that the bounds keep off its side."""
        side = moments.side * moments.known
        if legs is None:
            side *= np.where(side > 0, constraints.cap > 0, constraints.floor < 0)
        return side


def cash_like(decisions: Decisions, moments: Moments) -> Flags:
    """Views with next to no risk, in themselves and beside the riskiest."""
    per_year = decisions.bars.bars_per_year[decisions.due]
    annual = moments.volatility * moments.known * np.sqrt(per_year)[:, None]
    highest = np.minimum(CASH_VOLATILITY, CASH_LIKE * annual.max(axis=1, keepdims=True))
    return moments.known & (annual < highest)  # type: ignore[no-any-return]
