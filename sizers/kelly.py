"""The bet that maximises long-run growth, or a fraction of it."""

from typing import Never

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Decisions, Legs
from backtester.errors import ParameterError, number
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.optimization.base import OptimisingSizer
from backtester.sizers.optimization.problem import Charges, Objective


class Kelly(OptimisingSizer):
    """Bets `fraction` × C⁻¹(m − r), or the best book within `max_leverage`; None lifts the cap.

    It shorts and borrows only where the edge outweighs the run's borrow fee and margin spread.
    A score's edge is learned net of the run's trading costs.
    """

    def __init__(
        self,
        fraction: float = 0.5,
        max_leverage: float | None = 2.0,
        *,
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
        self.max_leverage = max_leverage
        self.set_limits({}, max_leverage=max_leverage)

    def objective(self, moments: Moments, legs: Legs | None, per_year: Floats) -> Objective:
        return Objective(moments.known, moments.covariance / self.fraction, moments.excess, legs)

    def charges(self, decisions: Decisions, moments: Moments) -> Charges:
        borrow_fee, margin_spread = self.cost_model.financing(decisions)
        return Charges(borrow_fee, margin_spread, np.zeros(borrow_fee.shape))
