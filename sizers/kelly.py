"""The bet that maximises long-run growth, or a fraction of it."""

from typing import Never

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Decisions, Legs
from backtester.errors import ParameterError, number
from backtester.models.equilibrium import MARKET_SHARPE, checked_market_sharpe
from backtester.sizers.estimation.equilibrium import Borrower
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.optimization.base import OptimisingSizer
from backtester.sizers.optimization.idle import IdleSpells
from backtester.sizers.optimization.problem import Charges, Objective

SMALLEST_BET = 0.02  # in gross exposure at full Kelly; less counts as no bet


class Kelly(OptimisingSizer):
    """Bets `fraction` × C⁻¹(m − r), or the best book within `max_leverage`.

    A score's mean is its share of the market's premium, plus the edge that the score has shown
    after costs. A bet keeps its score's sign. It shorts and borrows only where the expected return
    outweighs the run's borrow fee and margin spread.

    Args:
        fraction: The share of the growth-optimal bet. Default 0.5, half Kelly.
        max_leverage: A cap on the sum of the absolute weights. Default 2; None lifts it.
        market_sharpe: The annual Sharpe ratio expected of equal weights in the listed assets,
            before any of their returns are seen. Only scores use it. Default 0.4.
        long_only: True never shorts. False lets a bet go against its score, as a hedge. The
            default, None, keeps to the scores' signs, and leaves a signal's own forecast free.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None. With neither this nor a
            `window`, each variance is half that of five windows and half the last month's or so.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.
        **limits: None is taken: `ConstrainedKelly` has them.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import Kelly
        >>> sizer = Kelly(0.25)
        >>> result = backtest(sample()[["JPM", "KO"]], Hold(), sizer, rebalance="monthly")
        >>> last = result.targets.iloc[-1]  # with no news in the scores, it holds the market
        >>> round(float(last["JPM"] / last["KO"]), 6)
        1.0
    """

    blends_recent = True

    def __init__(
        self,
        fraction: float = 0.5,
        max_leverage: float | None = 2.0,
        *,
        market_sharpe: float = MARKET_SHARPE,
        long_only: bool | None = None,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Never,
    ) -> None:
        if limits:
            raise ParameterError(
                f"Kelly has no option {min(limits)!r}. For limits and a turnover penalty, use "
                "ConstrainedKelly."
            )
        super().__init__(window=window, half_life=half_life, shrinkage=shrinkage)
        self.fraction = number("fraction", fraction, above=0, at_most=10, hint="Half Kelly is 0.5.")
        self.max_leverage, self.long_only = max_leverage, long_only
        self.market_sharpe = checked_market_sharpe(market_sharpe)
        self._set_limits({}, max_leverage=max_leverage, long_only=long_only)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.idle = IdleSpells(SMALLEST_BET * self.fraction)
        cap = self.hard_limits.max_leverage or np.inf
        self.forecaster.borrower = Borrower(self.fraction, self.cost_model.margin_spread, cap)

    def objective(self, moments: Moments, legs: Legs | None, per_year: Floats) -> Objective:
        risk = moments.covariance / self.fraction
        return Objective(moments.known, risk, moments.excess, legs, moments.required_side)

    def _review(self, batch: Decisions, moments: Moments, weights: Floats) -> None:
        self.idle.record(batch, moments, weights)
        self.notes.pop("idle", None)
        if note := self.idle.note(type(self).__name__, batch):
            self.notes["idle"] = note

    def _charges(self, decisions: Decisions, moments: Moments) -> Charges:
        borrow_fee, margin_spread = self.cost_model.financing(decisions)
        return Charges(borrow_fee, margin_spread, np.zeros(borrow_fee.shape))
