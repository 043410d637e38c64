"""The same volatility from every view, correlations aside."""

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Decisions
from backtester.sizers.estimation.base import EstimatingSizer
from backtester.sizers.estimation.forecaster import volatility_of
from backtester.sizers.estimation.risk import RiskEstimate


class InverseVolatility(EstimatingSizer):
    """Splits the capital by 1/volatility, long or short by the score's sign."""

    def targets(self, decisions: Decisions, risk: RiskEstimate) -> Floats:
        side = decisions.views.side * risk.known
        bets = side * self.shares_of_risk(side, risk) / volatility_of(decisions, risk)
        gross = np.abs(bets).sum(axis=1, keepdims=True)
        return decisions.to_assets(bets / np.where(gross > 0, gross, 1))

    def shares_of_risk(self, side: Floats, risk: RiskEstimate) -> Floats:
        """Each bet's own volatility, up to a common factor."""
        return np.ones(side.shape)
