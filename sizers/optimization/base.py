"""What the sizers that solve a program under hard limits have in common."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Bars, Decisions, Legs, Orders, Plan
from backtester.errors import BacktestError, BacktestWarning, ParameterError, number
from backtester.market.calendar import bar_name
from backtester.models.equilibrium import MARKET_SHARPE
from backtester.sizers.estimation.base import EstimatingSizer
from backtester.sizers.estimation.forecaster import Forecaster, Moments
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.keywords import refuse_unknown_options
from backtester.sizers.optimization.cost_model import CostModel
from backtester.sizers.optimization.inputs import read_inputs, symbols_of
from backtester.sizers.optimization.limits import ANY_OTHER, LimitOptions, Limits
from backtester.sizers.optimization.problem import Charges, Constraints, Objective
from backtester.sizers.optimization.solver import (
    RESOLUTION,
    QuadraticProgram,
    check_feasible,
    zero_small,
)

WAIVED = (
    "A limit asked for a position that no score allowed, and was waived on those bars. "
    "long_only=False lets a position go against its score."
)
CLOSED = (
    "Where the solver found no weights, the positions that their scores no longer allowed were "
    "closed, and the rest were held."
)


class OptimisingSizer(EstimatingSizer):
    """A subclass says what to optimise, in `objective`, and what it pays, in `_charges`."""

    needs_means = True
    market_sharpe = MARKET_SHARPE
    limit_names = tuple(LimitOptions.__annotations__)

    def _set_limits(self, limits: Any, turnover_penalty: float = 0.0, **defaults: Any) -> None:
        refuse_unknown_options(type(self), limits, self.limit_names)
        self.limits = deepcopy(limits)
        self.hard_limits = Limits(**(defaults | self.limits))
        self.gross_limit = min(1.0, float(self.hard_limits.max_leverage or 1))
        self.turnover_penalty = number("turnover_penalty", turnover_penalty, at_least=0)
        symbols = [*self.hard_limits.named_symbols(), ANY_OTHER]
        check_feasible([*self.hard_limits.on_positions(symbols)], len(symbols))

    @property
    def hedges(self) -> bool:
        """Whether the user has let a bet go against its score, by stating `long_only=False`."""
        return self.hard_limits.long_only is not None and not self.hard_limits.long_only

    def objective(self, moments: Moments, legs: Legs | None, per_year: Floats) -> Objective:
        """The quadratic to minimise at each of a batch of decisions. A subclass writes it.

        Args:
            moments: The views' expected returns and risk over one bar.
            legs: The views' baskets, or None if each view is one asset.
            per_year: The bars in a year, by decision.
        """
        raise NotImplementedError

    def _charges(self, decisions: Decisions, moments: Moments) -> Charges:
        """Those of the run's costs that the objective counts."""
        return Charges.none(len(decisions.bars.symbols), len(decisions.due))

    def _constrain(self, symbols: Sequence[str]) -> Constraints:
        limits, assets = [*self.hard_limits.on_positions(symbols)], len(symbols)
        check_feasible(limits, assets, f" with {assets} asset(s)")
        return Constraints.of([*limits, *self.hard_limits.on_trades(assets)], assets)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.cost_model, self.constraints = CostModel(bars), self._constrain(bars.symbols)
        self.forecaster = Forecaster(len(bars.symbols), self.market_sharpe, self.hedges)
        self.needs_holdings = bool(self.turnover_penalty or self.hard_limits.max_turnover)

    def warm_up(self, decisions: Decisions) -> None:
        for batch, risk in self._measure(decisions) if self.needs_means else ():
            self._charges(batch, self._moments(batch, risk))

    def plan(self, decisions: Decisions) -> Plan:
        if self.needs_holdings:
            steps = self._steps(decisions)
            return lambda row, held, equity: self._orders(decisions, row, next(steps)(held), held)
        weights = np.asarray(super().plan(decisions))
        failed = np.isnan(weights[:, 0])
        if not failed.any():
            return weights
        return lambda row, held, equity: (
            self._orders(decisions, row, weights[row], held) if failed[row] else weights[row]
        )

    def _orders(self, decisions: Decisions, row: int, weights: Floats, held: Floats) -> Orders:
        """Without a solution the book is held, but for positions that the scores rule out."""
        if np.isnan(weights[0]) and decisions.views.mean is None and not self.hedges:
            one = decisions.take(slice(row, row + 1))
            ruled_out = (held * one.to_assets(one.views.side)[0] <= 0) & (held != 0)
            ruled_out &= (self.constraints.floor <= 0) & (self.constraints.cap >= 0)
            if one.views.legs is None:
                ruled_out &= ~np.isnan(one.views.score[0])
            if ruled_out.any():
                weights, self.notes["closed"] = np.where(ruled_out, 0.0, held), CLOSED
        return Orders.from_solver(weights, held)

    def _steps(self, decisions: Decisions) -> Iterator[Callable[[Floats], Floats]]:
        for batch, risk in self._measure(decisions):
            moments = self._moments_to_bet_on(batch, risk)
            program = self._program(batch, moments)
            decided = np.empty((len(batch.due), len(batch.bars.symbols)))
            for decision in range(len(batch.due)):
                yield partial(self._rebalance, program, batch, moments, decided, decision)

    def _rebalance(
        self,
        program: QuadraticProgram,
        batch: Decisions,
        moments: Moments,
        decided: Floats,
        row: int,
        held: Floats,
    ) -> Floats:
        if self.hard_limits.max_turnover is None:
            weights = decided[row] = program.rebalance(row, held)
        else:
            weights = decided[row] = self._rebalance_within_cap(program, batch, row, held)
        if row == len(decided) - 1:
            self._review(batch, moments, decided)
        return weights

    def _rebalance_within_cap(
        self, program: QuadraticProgram, batch: Decisions, decision: int, held: Floats
    ) -> Floats:
        """Limits on positions take priority over the turnover cap, so a breach cannot persist."""
        weights = program.rebalance(decision, held)
        if np.isnan(weights[0]):
            weights = program.with_least_turnover(decision).rebalance(0, held)
        is_over = (
            np.abs(weights - held).sum() > (self.hard_limits.max_turnover or 0) + 100 * RESOLUTION
        )
        if is_over and held.any() and "turnover" not in self.notes:
            day = bar_name(batch.bars.time[batch.due[decision]])
            self.notes["turnover"] = (
                f"Meeting the other limits, or closing a position with no view, took more than "
                f"max_turnover, first on {day}. The least that would do was traded."
            )
        return weights

    def _targets(self, decisions: Decisions, risk: RiskEstimate) -> Floats:
        moments = self._moments_to_bet_on(decisions, risk)
        weights = self._optimise(decisions, risk, moments)
        self._review(decisions, moments, weights)
        return weights

    def _optimise(self, decisions: Decisions, risk: RiskEstimate, moments: Moments) -> Floats:
        """The weights of a batch of decisions that do not depend on the book held."""
        program = self._program(decisions, moments)
        return zero_small(program.weights(program.solve_all()))

    def _review(self, batch: Decisions, moments: Moments, weights: Floats) -> None:
        """Called with each batch's weights, once they are all decided."""

    def _moments_to_bet_on(self, batch: Decisions, risk: RiskEstimate) -> Moments:
        """The moments, with any means that were learned kept for the result."""
        moments = self._moments(batch, risk)
        if self.needs_means and batch.views.mean is None:
            self.forecasts.append((batch.due, batch.views._replace(mean=moments.before_costs)))
        return moments

    def _moments(self, decisions: Decisions, risk: RiskEstimate) -> Moments:
        correlation = self._correlation(risk)
        if not self.needs_means:
            return self.forecaster.risk_only(decisions, risk, correlation)
        trading = self.cost_model.trading(decisions)
        return self.forecaster.moments(decisions, risk, correlation, trading)

    def _program(self, decisions: Decisions, moments: Moments) -> QuadraticProgram:
        per_year = decisions.bars.bars_per_year[decisions.due]
        objective = self.objective(moments, decisions.views.legs, per_year)
        charges = self._charges(decisions, moments)
        program = QuadraticProgram(objective, self.constraints, charges, self.turnover_penalty)
        if program.waives_a_limit:
            self.notes["waived"] = WAIVED
        return program

    def solve(self, mean: Any, cov: Any, rate: float = 0.0, current: Any = None) -> Any:
        """The weights for given moments, all in one unit of time, without a backtest.

        There are no scores, so any asset may be shorted unless a limit forbids it. `RiskParity`
        and `HRP` are long.

        Args:
            mean: Each asset's expected return. A sizer that reads only risk takes None.
            cov: The covariance matrix of the returns.
            rate: The return on cash. Default 0.
            current: The weights held, for a turnover penalty or limit. The default, None, is cash.

        Returns:
            A weight per asset: a Series if `mean` or `cov` has labels, and otherwise an array.

        Example:
            >>> from backtester.sizers import Kelly, MinVariance
            >>> cov = [[0.04, 0], [0, 0.01]]
            >>> Kelly(0.5).solve([0.06, 0.03], cov, rate=0.02).round(2).tolist()
            [0.5, 0.5]
            >>> MinVariance().solve(None, cov).round(2).tolist()
            [0.2, 0.8]
        """
        if mean is None and self.needs_means:
            raise ParameterError(f"{self!r} needs each asset's mean return, not None.")
        moments, held, labels, singular = read_inputs(mean, cov, rate, current)
        if singular:
            warnings.warn(self.singular_note, BacktestWarning, stacklevel=2)
        return self._labelled(self._solve(moments, symbols_of(labels, len(held)), held), labels)

    def _solve(self, moments: Moments, symbols: Sequence[str], held: Floats) -> Floats:
        objective = self.objective(moments, None, np.ones(1))
        program = QuadraticProgram(objective, self._constrain(symbols), None, self.turnover_penalty)
        weights = program.rebalance(0, held)
        if np.isnan(weights[0]) and self.hard_limits.max_turnover and not held.any():
            # A book that must be invested has to open, whatever the turnover.
            weights = program.with_least_turnover(0).rebalance(0, held)
        return weights

    def _labelled(self, weights: Floats, labels: pd.Index | None) -> Any:
        if np.isnan(weights).any():
            raise BacktestError(f"No weights meet the limits and target of {self!r}. Loosen one.")
        return weights if labels is None else pd.Series(weights, labels)
