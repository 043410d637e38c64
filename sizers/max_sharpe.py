"""The tangency portfolio."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, Ints
from backtester.contracts import Bars, Decisions, Legs
from backtester.errors import BacktestError, ParameterError, number, one_of
from backtester.market.calendar import bar_name
from backtester.models.equilibrium import MARKET_SHARPE, checked_market_sharpe
from backtester.sizers.estimation.base import SINGULAR
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.risk import RiskEstimate, covariance_of, diagonal
from backtester.sizers.optimization.cvar import least_cvar
from backtester.sizers.optimization.efficient import efficient_bets
from backtester.sizers.optimization.inputs import read_scenarios, symbols_of
from backtester.sizers.optimization.invested import AllocatingSizer, Leverage, RiskSplittingSizer, WeightLimits, cash_like, take, without_costs
from backtester.sizers.optimization.limits import LimitOptions, by_symbol, is_labelled
from backtester.sizers.optimization.problem import NET_EXPOSURE, Constraints, Objective
from backtester.sizers.optimization.risk_budgeting import bet_volatilities, inverse, within_limits
from backtester.sizers.optimization.solver import zero_small

LARGEST_BOOK = 200.0  # in gross exposure: beyond it, the Sharpe ratio is taken to have no maximum


class MaxSharpe(AllocatingSizer):
    """The fully invested book with the highest expected Sharpe ratio.

    Its means are `Kelly`'s. A constant score has only the market's, so `Hold()` gives equal weights:
    use `Drift` for past returns, or `Expected` for your own. Bets keep their scores' sides; under a
    forecast, or in `solve`, they may be short unless `long_only=True`. In a run, a T-bill fund
    counts as cash, and cash is held while no book is expected to beat it.

    Args:
        max_leverage: A cap on the sum of the absolute weights. Default 2; None lifts it.
        market_sharpe: The annual Sharpe ratio expected of equal weights in the listed assets,
            before any of their returns are seen. Only scores use it. Default 0.4.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None, which does not.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.
        **limits: Hard limits, as fractions of equity, by default only a net exposure of 1:
            `long_only`, `min_weight`, `max_weight`, `net_exposure`, `groups` and `equalities`.

    Example:
        >>> from backtester.sizers import MaxSharpe
        >>> MaxSharpe().solve([0.08, 0.03], [[0.04, 0], [0, 0.01]], rate=0.02).round(2).tolist()
        [0.6, 0.4]
    """

    needs_means = True

    def __init__(
        self,
        *,
        max_leverage: float | None = 2.0,
        market_sharpe: float = MARKET_SHARPE,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        super().__init__(window=window, half_life=half_life, shrinkage=shrinkage)
        self.market_sharpe = checked_market_sharpe(market_sharpe)
        self._set_invested_limits(limits, max_leverage)

    def _allocate(
        self, moments: Moments, legs: Legs | None, symbols: Sequence[str], constraints: Constraints
    ) -> Floats:
        objective = self._least_variance(moments, legs)._replace(reward=moments.excess)
        # The ratio is highest where the risk tolerance is the book's variance over its mean.
        bets = efficient_bets(objective, constraints, lambda mean, variance: (variance, mean))
        bets[np.abs(bets).sum(axis=1) > LARGEST_BOOK] = np.nan
        return bets

    def _bets(self, decisions: Decisions, risk: RiskEstimate, moments: Moments) -> Floats:
        legs = decisions.views.legs
        if legs is None:
            moments = as_cash(moments, cash_like(decisions, moments))
        bets = super()._bets(decisions, risk, moments)
        is_losing = (np.vecdot(bets, moments.excess) <= 0) & bets.any(axis=1)
        if len(rows := np.flatnonzero(is_losing)):
            safest = without_costs(take(self._least_variance(moments, legs), rows), self.constraints)
            if "net_exposure" not in self.limits:
                safest.problem.sums["lower"][:, NET_EXPOSURE] = 0.0
            bets[rows] = safest.solve_all()
            day = bar_name(decisions.bars.until(int(decisions.due[rows[0]]) + 1).now)
            self.notes.setdefault(
                "losing",
                f"Where no book was expected to beat cash, first on {day}, MaxSharpe held cash, or "
                "the least risk that its limits allow.",
            )
        return bets

    def _solve(self, moments: Moments, symbols: Sequence[str], held: Floats) -> Floats:
        weights = super()._solve(moments, symbols, held)
        if np.isnan(weights).any() and self.max_leverage is None:
            raise BacktestError(
                "The Sharpe ratio has no maximum: it rises with leverage. Give MaxSharpe a "
                "max_leverage, or long_only=True."
            )
        if weights @ moments.excess[0] <= 0:
            raise BacktestError(
                f"No weights within the limits of {self!r} are expected to earn more than the rate, "
                f"{moments.rate[0]:g}. The rate must be in the units of mean."
            )
        return weights


def as_cash(moments: Moments, is_cash: Flags) -> Moments:
    """Without their premium or correlations, so that they are held only to meet a limit.

    Cash does not change a Sharpe ratio, so the noise in a T-bill fund's estimates would decide it.
    """
    assert moments.correlation is not None
    correlation = covariance_of(1.0 - is_cash, moments.correlation)
    diagonal(correlation)[:] = 1.0
    return moments._replace(excess=moments.excess * ~is_cash, correlation=correlation)
