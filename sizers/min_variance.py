"""The least risky way to be invested."""

from typing import Literal, Unpack

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Legs
from backtester.errors import ParameterError, number
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.optimization.base import OptimisingSizer
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import Objective


class MinVariance(OptimisingSizer):
    """The weights of least variance that sum to one, over the assets with a non-zero score.

    A `target_return` is annual in a run. `target_strength` says how far the expected return moves
    towards it: 1 is all the way. As forecasts may be far below it, a target brings a default
    `max_leverage` of 2.
    """

    def __init__(
        self,
        *,
        target_return: float | None = None,
        target_strength: float = 1.0,
        max_leverage: float | Literal["auto"] | None = "auto",
        turnover_penalty: float = 0.0,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        super().__init__(window=window, half_life=half_life, shrinkage=shrinkage)
        if target_return is not None:
            hint = "It is a fraction: 0.08 is 8%."
            number("target_return", target_return, at_least=-1, at_most=1, hint=hint)
        elif target_strength != 1:
            raise ParameterError("target_strength has nothing to pull towards. Set target_return.")
        if limits.get("net_exposure", 1) is None:
            raise ParameterError("MinVariance needs a net_exposure, or it would hold nothing.")
        self.target_return, self.needs_means = target_return, target_return is not None
        self.target_strength = number("target_strength", target_strength, at_least=0, at_most=1)
        self.max_leverage = max_leverage
        cap = max_leverage if max_leverage != "auto" else 2.0 if self.needs_means else None
        self.set_limits(limits, turnover_penalty, net_exposure=1.0, max_leverage=cap)

    def objective(self, moments: Moments, legs: Legs | None, per_year: Floats) -> Objective:
        # A basket has no long side of its own, so it is held the way that its score points.
        budget = np.abs(moments.side) if legs is None else moments.side
        known, covariance = moments.known & (budget != 0), moments.covariance
        plain = Objective(known, covariance, np.zeros(known.shape), legs, budget)
        if self.target_return is None:
            return plain
        # Capital that a basket leaves idle earns the cash rate.
        mean = (moments.excess + moments.rate[:, None] * budget) * known
        target = self.target_return / per_year
        if self.target_strength == 1:
            return plain._replace(target=(mean, target))
        pull = self.pull(plain, mean, budget * known)[:, None] * mean
        risk = covariance + pull[:, :, None] * mean[:, None, :]
        return plain._replace(risk=risk, reward=pull * target[:, None])

    def pull(self, plain: Objective, mean: Floats, budget: Floats) -> Floats:
        """The weight κ on the squared miss that closes `target_strength` of the gap."""
        both = plain.known[:, :, None] & plain.known[:, None, :]
        covariance = np.where(both, plain.risk, np.eye(both.shape[1]))
        sides = np.stack([mean, budget], axis=2)
        (mm, mb), (_, bb) = (sides.mT @ np.linalg.solve(covariance, sides)).transpose(1, 2, 0)
        spread = mm - mb**2 / np.maximum(bb, 1e-300)  # how far the means differ, in units of risk
        odds = self.target_strength / (1 - self.target_strength)
        return odds / np.where(spread > 1e-12 * mm, spread, np.inf)
