"""Growth over a set of scenarios, maximised by a sequence of quadratic programs."""

from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Legs
from backtester.sizers.estimation.matrices import FactorModel, diagonal, is_wide, products_of, times
from backtester.sizers.optimization.problem import Charges, Constraints, Objective, weights_of
from backtester.sizers.optimization.solver import QuadraticProgram, zero_small

MAX_STEPS = 100
BOUND_TOLERANCE = 1e-8  # a violation this small is rounding
STEP_TOLERANCE = 1e-6  # in weights; Newton's next step would be about its square


class Scenarios(NamedTuple):
    excess: Floats  # decision × view × scenario, discounted by the cash rate
    probabilities: Floats  # decision × scenario
    known: Flags  # decision × view
    added_variance: Floats  # decision × view: variance that the scenarios do not show


class ScenarioProgram(NamedTuple):
    """A batch of decisions. NaN weights mean that there is no solution."""

    scenarios: Scenarios
    legs: Legs | None
    constraints: Constraints
    charges: Charges
    fraction: float
    side: Floats | None = None

    def take(self, rows: Any) -> "ScenarioProgram":
        return self._replace(
            scenarios=Scenarios(*(part[rows] for part in self.scenarios)),
            legs=self.legs and self.legs.take(rows),
            charges=self.charges.take(rows),
            side=None if self.side is None else self.side[rows],
        )

    def best_weights(self, aversion: float) -> Floats:
        """Maximise growth, subject to E[wealth^−aversion] ≤ 1 if there is an aversion."""
        shape = self.scenarios.known.shape
        bets = self.newton(np.zeros(shape), np.zeros(shape[0]), aversion)
        if aversion and (unsafe := self.bound_violation(bets, aversion) > BOUND_TOLERANCE).any():
            bets[unsafe] = self.take(unsafe).meet_bound(bets[unsafe], aversion)
        return zero_small(self.weights(bets))

    def meet_bound(self, unsafe: Floats, aversion: float) -> Floats:
        """Raise the Lagrangian's weight on the bound, from 0 to 1, until the bound just holds."""
        from scipy.optimize.elementwise import find_root

        bets = unsafe.copy()

        def bound_violation(multiplier: Floats, places: Floats) -> Floats:
            rows = places.astype(int)
            program = self.take(rows)
            bets[rows] = program.newton(bets[rows], multiplier, aversion)
            return program.bound_violation(bets[rows], aversion)

        found = find_root(
            bound_violation,
            (0.0, 1.0),
            args=(np.arange(len(bets)),),
            tolerances={"xatol": 1e-9, "fatol": BOUND_TOLERANCE},
        )
        at_most = np.where(found.f_bracket[1] < BOUND_TOLERANCE, 1.0, np.nan)
        multiplier = np.where(found.success, found.x, at_most)
        bets[np.isnan(multiplier)] = np.nan
        return self.newton(bets, multiplier, aversion)

    def bound_violation(self, bets: Floats, aversion: float) -> Floats:
        """Above zero where the drawdown bound is broken. Fees count as a sure loss.

        It is per unit of variance, which makes it nearly linear in the weight on the bound.
        """
        bets = zero_small(bets)
        probabilities, returns = self.scenarios.probabilities, self.returns(bets)
        powers = np.expm1(np.minimum(-aversion * np.log1p(np.maximum(returns, 1e-15 - 1)), 500))
        excess = np.vecdot(probabilities, powers) / aversion + self.charges.on(self.weights(bets))
        return excess / np.maximum(np.vecdot(probabilities, returns**2), 1e-30)  # type: ignore[no-any-return]

    def weights(self, bets: Floats) -> Floats:
        return weights_of(bets, self.legs, self.scenarios.known, len(self.constraints.floor))

    def returns(self, bets: Floats) -> Floats:
        return (bets[:, None] @ self.scenarios.excess)[:, 0] * (self.scenarios.probabilities > 0)

    def newton(self, start: Floats, multiplier: Floats, aversion: float) -> Floats:
        """Newton's method, each step under the hard limits."""
        bets = start.copy()
        moving = np.flatnonzero(~np.isnan(bets[:, 0]))
        for _ in range(MAX_STEPS):
            if not len(moving):
                break
            program, now = self if len(moving) == len(bets) else self.take(moving), bets[moving]
            returns = program.returns(now)
            model = program.quadratic_model(now, returns, multiplier[moving], aversion)
            step = model.solve_all(now) - now
            # Stop well short of ruin in any scenario, where the logarithm ends.
            loss = (-program.returns(step) / (min(self.fraction, 1) + returns)).max(axis=1)
            bets[moving] += step / np.maximum(loss / 0.5, 1)[:, None]
            moving = moving[
                np.abs(step).max(axis=1) > STEP_TOLERANCE * (1 + np.abs(now).max(axis=1))
            ]
        bets[moving] = np.nan
        return bets

    def quadratic_model(
        self, bets: Floats, returns: Floats, multiplier: Floats, aversion: float
    ) -> QuadraticProgram:
        """The quadratic that matches the objective at these bets.

        A fraction k of Kelly maximises k·E[ln(1 + return/k)]: without limits, k times the full bet.
        """
        excess, probabilities, known, added_variance = self.scenarios
        on_bound, on_growth = multiplier[:, None], 1 - multiplier[:, None]
        marginal = 1 / (1 + returns / self.fraction)
        slope, curvature = on_growth * marginal, on_growth * marginal**2 / self.fraction
        if on_bound.any():
            power = on_bound * np.exp(-(aversion + 1) * np.log1p(returns))
            slope, curvature = slope + power, curvature + (aversion + 1) * power / (1 + returns)
        loadings = excess * np.sqrt(probabilities * curvature)[:, None]
        # A little more on the diagonal, so that identical assets can be solved for.
        variances = np.vecdot(loadings, loadings) * (1 + 1e-9)
        model = FactorModel(loadings, np.ones(known.shape), variances)
        risk = model if is_wide(loadings) else products_of(loadings, variances)
        reward = times(excess, probabilities * slope) + times(risk, bets)
        diagonal(risk)[:] += on_growth * added_variance / self.fraction
        known = known & (diagonal(risk) > 0)
        return QuadraticProgram(
            Objective(known, risk, reward, self.legs, self.side), self.constraints, self.charges
        )
