"""The portfolio of least conditional value at risk."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, Unpack

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Decisions, Legs
from backtester.errors import ParameterError, number
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.matrices import reciprocal
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.optimization.cvar import least_cvar
from backtester.sizers.optimization.efficient import efficient_bets
from backtester.sizers.optimization.inputs import read_scenarios, symbols_of
from backtester.sizers.optimization.invested import AllocatingSizer, Leverage
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import Constraints, Objective
from backtester.sizers.optimization.solver import QuadraticProgram, zero_small


class MinCVaR(AllocatingSizer):
    """The fully invested book whose mean loss, over the window's worst bars, is least.

    That is the conditional value at risk, or expected shortfall. In a run, bets keep their scores'
    sides, and those on a forecast are long, unless `long_only=False`.

    Args:
        confidence: The share of bars that are not among the worst. Default 0.95.
        max_leverage: A cap on the sum of the absolute weights; None lifts it. The default, "auto",
            is 2 in a run that states neither `long_only` nor `net_exposure`.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None, which does not.
        **limits: Hard limits, as fractions of equity, by default only a net exposure of 1:
            `long_only`, `min_weight`, `max_weight`, `net_exposure`, `groups` and `equalities`.

    Example:
        >>> from backtester.sizers import MinCVaR
        >>> returns = [[-0.09, 0.03], [0.02, -0.02], [0.05, 0.01], [0.04, 0.02]]
        >>> MinCVaR(0.75).solve_returns(returns).round(4).tolist()
        [0.3125, 0.6875]
    """

    def __init__(
        self,
        confidence: float = 0.95,
        *,
        max_leverage: Leverage = "auto",
        window: int | None = None,
        half_life: float | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        super().__init__(window=window, half_life=half_life)
        hint = "For the worst 5% of bars it is 0.95."
        self.confidence = number("confidence", confidence, at_least=0.5, at_most=0.9999, hint=hint)
        self._set_invested_limits(limits, max_leverage)

    def _bets(self, decisions: Decisions, risk: RiskEstimate, moments: Moments) -> Floats:
        program = QuadraticProgram(
            self._least_variance(moments, decisions.views.legs), self.constraints
        )
        returns = past_returns(decisions, risk, moments.volatility)
        return least_cvar(program, returns, risk.probabilities / (1 - self.confidence))

    def _allocate(
        self, moments: Moments, legs: Legs | None, symbols: Sequence[str], constraints: Constraints
    ) -> Floats:
        """Of normal returns, the CVaR is a multiple of the volatility, less the mean."""
        normal = NormalDist()
        multiple = normal.pdf(normal.inv_cdf(self.confidence)) / (1 - self.confidence)
        objective = self._least_variance(moments, legs)
        objective = objective._replace(reward=moments.excess + moments.rate[:, None])
        return efficient_bets(
            objective, constraints, lambda mean, variance: (np.sqrt(variance) / multiple, mean**0)
        )

    def solve(self, mean: Any, cov: Any = None, rate: float = 0.0, current: Any = None) -> Any:
        """The weights if returns are normal. For a table of returns, use `solve_returns`.

        Args:
            mean: Each asset's expected return over the period of the loss. None is zero.
            cov: The covariance matrix of those returns. It must be given.
            rate: Not used, since no cash is held. Default 0.
            current: Not used. Default None.
        """
        if cov is None:
            raise ParameterError("solve takes a mean and a cov. For returns, use solve_returns.")
        return super().solve(mean, cov, rate, current)

    def solve_returns(self, returns: Any, probabilities: Any = None) -> Any:
        """The weights for a given distribution of returns, without a backtest.

        Args:
            returns: Simple returns, outcome × asset. A DataFrame gives a Series.
            probabilities: One for each outcome. The default, None, makes them equally likely.
        """
        outcomes, probabilities, labels = read_scenarios(returns, probabilities)
        ones = np.ones((1, outcomes.shape[1]))
        objective = Objective(ones > 0, np.diag(ones[0])[None], 0 * ones)
        program = QuadraticProgram(objective, self._constrain(symbols_of(labels, ones.size)))
        bets = least_cvar(program, outcomes.T[None], probabilities[None] / (1 - self.confidence))
        return self._labelled(zero_small(bets[0]), labels)


def past_returns(decisions: Decisions, risk: RiskEstimate, volatility: Floats) -> Floats:
    """Decision × view × bar: the window's returns, with a late listing's filled in."""
    probabilities, legs = risk.probabilities, decisions.views.legs
    bars = decisions.due[:, None] + np.arange(1 - probabilities.shape[1], 1)
    returns = decisions.bars.returns[bars.clip(min=0)]
    missing = np.isnan(returns)
    since_listing = probabilities[:, None] @ ~np.logical_and.accumulate(missing, axis=1)
    returns[missing] = 0.0
    mean = (probabilities[:, None] @ returns * reciprocal(since_listing))[:, 0]
    if legs is not None:
        mean = np.vecdot(mean[np.arange(len(mean))[:, None, None], legs.asset], legs.weight)
    unbiased = 1 - np.vecdot(probabilities, probabilities)[:, None]
    scale = volatility * np.sqrt(unbiased * reciprocal(np.vecdot(risk.deviations, risk.deviations)))
    shocks = risk.deviations * reciprocal(np.sqrt(probabilities))[:, None]
    return mean[..., None] + scale[..., None] * shocks  # type: ignore[no-any-return]
