"""Growth over a set of scenarios, maximised by a sequence of quadratic programs."""

from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Legs
from backtester.sizers.estimation.risk import diagonal
from backtester.sizers.optimization.problem import Charges, Constraints, Objective, baskets_of
from backtester.sizers.optimization.solver import Program, tidy

MAX_STEPS = 100
SAFE = 1e-8  # a danger that is only rounding
SETTLED = 1e-6  # in weights; Newton's next step would be about its square


class Scenarios(NamedTuple):
    excess: Floats  # decision × view × scenario, discounted by the cash rate
    chances: Floats  # decision × scenario
    known: Flags  # decision × view
    doubt: Floats  # decision × view: variance that the scenarios do not show


class Game(NamedTuple):
    """A batch of decisions. NaN weights mean that there is no solution."""

    scenarios: Scenarios
    legs: Legs | None
    constraints: Constraints
    charges: Charges
    fraction: float

    def take(self, rows: Any) -> "Game":
        return self._replace(
            scenarios=Scenarios(*(part[rows] for part in self.scenarios)),
            legs=self.legs and self.legs.take(rows),
            charges=self.charges.take(rows),
        )

    def best_weights(self, aversion: float) -> Floats:
        """Maximise growth, subject to E[wealth^−aversion] ≤ 1 if there is an aversion."""
        shape = self.scenarios.known.shape
        bets = self.climb(np.zeros(shape), np.zeros(shape[0]), aversion)
        if aversion and len(rash := np.flatnonzero(self.danger(bets, aversion) > SAFE)):
            bets[rash] = self.take(rash).just_safe(bets[rash], aversion)
        return tidy(self.weights(bets))

    def just_safe(self, rash: Floats, aversion: float) -> Floats:
        """Raise the Lagrangian's weight on the bound, from 0 to 1, until the bound just holds."""
        from scipy.optimize.elementwise import find_root

        bets = rash.copy()

        def danger(caution: Floats, places: Floats) -> Floats:
            rows = places.astype(int)
            game = self.take(rows)
            bets[rows] = game.climb(bets[rows], caution, aversion)
            return game.danger(bets[rows], aversion)

        found = find_root(
            danger,
            (0.0, 1.0),
            args=(np.arange(len(bets)),),
            tolerances={"xatol": 1e-9, "fatol": SAFE},
        )
        at_most = np.where(found.f_bracket[1] < SAFE, 1.0, np.nan)
        caution = np.where(found.success, found.x, at_most)
        bets[np.isnan(caution)] = np.nan
        return self.climb(bets, caution, aversion)

    def danger(self, bets: Floats, aversion: float) -> Floats:
        """Above zero where the drawdown bound is broken. Fees count as a sure loss.

        It is per unit of variance, which makes it nearly linear in the weight on the bound.
        """
        bets = tidy(bets)
        chances, returns = self.scenarios.chances, self.returns(bets)
        powers = np.expm1(np.minimum(-aversion * np.log1p(np.maximum(returns, 1e-15 - 1)), 500))
        excess = np.vecdot(chances, powers) / aversion + self.charges.on(self.weights(bets))
        return excess / np.maximum(np.vecdot(chances, returns**2), 1e-30)  # type: ignore[no-any-return]

    def weights(self, bets: Floats) -> Floats:
        if self.legs is None:
            return bets
        baskets = baskets_of(self.legs, self.scenarios.known, len(self.constraints.floor))
        return (baskets @ bets[..., None])[..., 0]

    def returns(self, bets: Floats) -> Floats:
        return (bets[:, None] @ self.scenarios.excess)[:, 0] * (self.scenarios.chances > 0)

    def climb(self, start: Floats, caution: Floats, aversion: float) -> Floats:
        """Newton's method, each step under the hard limits."""
        bets = start.copy()
        moving = np.flatnonzero(~np.isnan(bets[:, 0]))
        for _ in range(MAX_STEPS):
            if not len(moving):
                break
            game, now = self if len(moving) == len(bets) else self.take(moving), bets[moving]
            returns = game.returns(now)
            step = game.around(now, returns, caution[moving], aversion).solve_all(now) - now
            # Stop well short of ruin in any scenario, where the logarithm ends.
            loss = (-game.returns(step) / (min(self.fraction, 1) + returns)).max(axis=1)
            bets[moving] += step / np.maximum(loss / 0.5, 1)[:, None]
            moving = moving[np.abs(step).max(axis=1) > SETTLED * (1 + np.abs(now).max(axis=1))]
        bets[moving] = np.nan
        return bets

    def around(self, bets: Floats, returns: Floats, caution: Floats, aversion: float) -> Program:
        """The quadratic that matches the objective at these bets.

        A fraction k of Kelly maximises k·E[ln(1 + return/k)]: without limits, k times the full bet.
        """
        excess, chances, known, doubt = self.scenarios
        safe, bold = caution[:, None], 1 - caution[:, None]
        marginal = 1 / (1 + returns / self.fraction)
        slope, bend = bold * marginal, bold * marginal**2 / self.fraction
        if safe.any():
            power = safe * np.exp(-(aversion + 1) * np.log1p(returns))
            slope, bend = slope + power, bend + (aversion + 1) * power / (1 + returns)
        risk = (excess * (chances * bend)[:, None]) @ excess.mT
        diagonal(risk)[:] *= 1 + 1e-9  # so that identical assets can be solved for
        reward = (excess @ (chances * slope)[..., None] + risk @ bets[..., None])[..., 0]
        diagonal(risk)[:] += bold * doubt / self.fraction
        known = known & (diagonal(risk) > 0)
        return Program(Objective(known, risk, reward, self.legs), self.constraints, self.charges)
