"""Any signal's views as means and covariances."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Decisions
from backtester.sizers.estimation.edge import Edge
from backtester.sizers.estimation.risk import RiskEstimate, covariance_of
from backtester.sizers.optimization.cost_model import CostModel


class Moments(NamedTuple):
    """The next bar's returns, by decision and view."""

    known: Flags
    excess: Floats  # over the cash rate
    rate: Floats  # by decision, for one bar
    volatility: Floats
    correlation: Floats | None
    side: Floats  # the score's sign

    @property
    def covariance(self) -> Floats:
        assert self.correlation is not None
        return covariance_of(self.volatility, self.correlation)


class Forecaster:
    """A signal's own mean and variance stand as given. A score's are learned from the past."""

    def __init__(self, assets: int, cost_model: CostModel | None = None) -> None:
        self.edge = Edge(assets, cost_model)

    def moments(
        self,
        decisions: Decisions,
        risk: RiskEstimate,
        correlation: Floats | None,
        with_means: bool = True,
    ) -> Moments:
        views, rate = decisions.views, decisions.bars.rate_per_bar[decisions.due]
        volatility = volatility_of(decisions, risk)
        if not with_means:
            excess = np.zeros(volatility.shape)
        elif views.mean is None:
            score = np.where(risk.known, views.score, 0.0)
            excess = self.edge.excess_means(decisions, score, volatility, correlation)
        else:
            excess = np.where(risk.known, views.mean - rate[:, None] * views.net, 0.0)
        return Moments(risk.known, excess, rate, volatility, correlation, views.side)


def volatility_of(decisions: Decisions, risk: RiskEstimate) -> Floats:
    variance = decisions.views.variance
    return risk.volatility if variance is None else np.sqrt(np.where(risk.known, variance, 1.0))
