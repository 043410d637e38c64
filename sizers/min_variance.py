"""The minimum-variance portfolio."""

from typing import Unpack

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Legs
from backtester.errors import ParameterError, number
from backtester.models.equilibrium import MARKET_SHARPE, checked_market_sharpe
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.matrices import dense
from backtester.sizers.optimization.invested import InvestedSizer, Leverage
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import Objective


class MinVariance(InvestedSizer):
    """The fully invested book of least variance, over the views with a non-zero score.

    Each is held on its score's side, so `Hold()` gives the long-only portfolio. Under a signal's
    own forecasts, in `solve`, or with `long_only=False`, the weights sum to one and may be short.

    Args:
        target_return: The expected return to reach: annual in a run, and in the units of `mean` in
            `solve`. Default None.
        target_strength: How far the expected return moves towards the target, from 0 to 1.
            Default 1, which is all the way.
        max_leverage: A cap on the sum of the absolute weights; None lifts it. The default, "auto",
            is 2 with a target, or in a run that states neither `long_only` nor `net_exposure`.
        turnover_penalty: The weight on half the squared change from the weights held, in units of
            one bar's variance: on daily bars, try 1e-4 to 1e-2. Default 0.
        market_sharpe: The annual Sharpe ratio expected of equal weights in the listed assets,
            before any of their returns are seen. Only a target on scores uses it.
            Default 0.4.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None, which does not.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.
        **limits: Hard limits, as fractions of equity, by default only a net exposure of 1:
            `long_only`, `min_weight`, `max_weight`, `net_exposure`, `groups`, `equalities` and
            `max_turnover`. `long_only=False` lets a bet go against its score, as a hedge.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import MinVariance
        >>> sizer = MinVariance()
        >>> result = backtest(sample()[["JPM", "KO"]], Hold(), sizer, rebalance="monthly")
        >>> last = result.targets.iloc[-1]
        >>> bool(last["KO"] > last["JPM"] >= 0), round(float(last.sum()), 6)
        (True, 1.0)
    """

    def __init__(
        self,
        *,
        target_return: float | None = None,
        target_strength: float = 1.0,
        max_leverage: Leverage = "auto",
        turnover_penalty: float = 0.0,
        market_sharpe: float = MARKET_SHARPE,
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
        self.target_return, self.needs_means = target_return, target_return is not None
        self.target_strength = number("target_strength", target_strength, at_least=0, at_most=1)
        self.market_sharpe = checked_market_sharpe(market_sharpe)
        self._set_invested_limits(limits, max_leverage, turnover_penalty)

    def objective(self, moments: Moments, legs: Legs | None, per_year: Floats) -> Objective:
        plain = self._least_variance(moments, legs)
        known, covariance, budget = plain.known, plain.risk, plain.budget
        assert budget is not None
        if self.target_return is None:
            return plain
        # Capital that a basket leaves idle earns the cash rate.
        mean = (moments.excess + moments.rate[:, None] * budget) * known
        target = self.target_return / per_year
        if self.target_strength == 1:
            return plain._replace(target=(mean, target))
        pull = self._target_penalty(plain, mean, budget * known)[:, None] * mean
        risk = dense(covariance) + pull[:, :, None] * mean[:, None, :]
        return plain._replace(risk=risk, reward=pull * target[:, None])

    def _target_penalty(self, plain: Objective, mean: Floats, budget: Floats) -> Floats:
        """The weight κ on the squared miss that closes `target_strength` of the gap."""
        both = plain.known[:, :, None] & plain.known[:, None, :]
        covariance = np.where(both, dense(plain.risk), np.eye(both.shape[1]))
        sides = np.stack([mean, budget], axis=2)
        (mm, mb), (_, bb) = (sides.mT @ np.linalg.solve(covariance, sides)).transpose(1, 2, 0)
        spread = mm - mb**2 / np.maximum(bb, 1e-300)  # how far the means differ, in units of risk
        odds = self.target_strength / (1 - self.target_strength)
        return odds / np.where(spread > 1e-12 * mm, spread, np.inf)
