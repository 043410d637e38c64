"""The tangency portfolio."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Decisions, Legs
from backtester.errors import BacktestError
from backtester.market.calendar import bar_name
from backtester.models.equilibrium import MARKET_SHARPE, checked_market_sharpe
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.optimization.efficient import efficient_bets
from backtester.sizers.optimization.invested import AllocatingSizer, cash_like
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import NET_EXPOSURE, Constraints
from backtester.sizers.optimization.solver import QuadraticProgram

LARGEST_BOOK = 200.0  # in gross exposure: beyond it, the Sharpe ratio is taken to have no maximum


class MaxSharpe(AllocatingSizer):
    """The fully invested book with the highest expected Sharpe ratio.

    Its means are `Kelly`'s. A constant score has only the market's, so `Hold()` gives equal
    weights: use `Drift` for past returns, or `Expected` for your own. In a run, bets keep their
    scores' sides, and those on a forecast are long, unless `long_only=False`. A T-bill fund that no
    limit names is left out, and cash is held while no book is expected to beat it.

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
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        max_leverage: float | None = 2.0,
        market_sharpe: float = MARKET_SHARPE,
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
            moments = self._without_cash(decisions, moments)
        bets = super()._bets(decisions, risk, moments)
        is_losing = (np.vecdot(bets, moments.excess) <= 0) & bets.any(axis=1)
        if len(rows := np.flatnonzero(is_losing)):
            safest = QuadraticProgram(
                self._least_variance(moments, legs).take(rows), self.constraints
            )
            if "net_exposure" not in self.limits:
                safest.problem.sums["lower"][:, NET_EXPOSURE] = 0.0
            bets[rows] = safest.solve_all()
            day = bar_name(decisions.bars.time[decisions.due[rows[0]]])
            self.notes.setdefault(
                "losing",
                f"Where no book was expected to beat cash, first on {day}, MaxSharpe held cash, or "
                "the least risk that its limits allow.",
            )
        return bets

    def _without_cash(self, decisions: Decisions, moments: Moments) -> Moments:
        """Cash does not change a Sharpe ratio, so noise would decide a T-bill fund's weight."""
        symbols = decisions.bars.symbols
        is_cash = cash_like(decisions, moments) & ~np.isin(
            symbols, self.hard_limits.named_symbols()
        )
        for _, asset in np.argwhere(is_cash & (moments.side != 0))[:1]:
            self.notes.setdefault(
                "left out",
                f"MaxSharpe left out {symbols[asset]} while it was nearly cash, which does not "
                "change a Sharpe ratio. A limit that names it keeps it in.",
            )
        return moments._replace(known=moments.known & ~is_cash)

    def _solve(self, moments: Moments, symbols: Sequence[str], held: Floats) -> Floats:
        weights = super()._solve(moments, symbols, held)
        if np.isnan(weights).any() and self.max_leverage is None:
            raise BacktestError(
                "The Sharpe ratio has no maximum: it rises with leverage. Give MaxSharpe a "
                "max_leverage, or long_only=True."
            )
        if weights @ moments.excess[0] <= 0:
            raise BacktestError(
                f"No weights that {self!r} allows are expected to earn more than the "
                f"rate, {moments.rate[0]:g}. The rate must be in the units of mean."
            )
        return weights
