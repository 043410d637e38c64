"""Any signal's views as means and covariances."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Decisions
from backtester.models.equilibrium import MARKET_SHARPE
from backtester.sizers.estimation.edge import Edge
from backtester.sizers.estimation.equilibrium import Borrower, Equilibrium
from backtester.sizers.estimation.matrices import Matrices, covariance_of
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.estimation.units import UnitsCheck


class Moments(NamedTuple):
    """The next bar's returns, by decision and view."""

    known: Flags
    excess: Floats  # over the cash rate, less the cost of following a score
    before_costs: Floats  # the same, without that cost
    rate: Floats  # by decision, for one bar
    volatility: Floats
    correlation: Matrices | None
    side: Floats  # the score's sign
    keeps_sides: bool = False  # whether each bet must have that sign, or be zero

    @property
    def covariance(self) -> Matrices:
        assert self.correlation is not None
        return covariance_of(self.volatility, self.correlation)

    @property
    def required_side(self) -> Floats | None:
        return self.side if self.keeps_sides else None


class Forecaster:
    """A signal's own mean and variance stand as given, and may be used to hedge.

    A score's mean is the equilibrium's plus the score's learned edge. Unless `hedges`, a bet on it
    must keep its sign.
    """

    def __init__(
        self, assets: int, market_sharpe: float = MARKET_SHARPE, hedges: bool = False
    ) -> None:
        self.equilibrium, self.edge = Equilibrium(assets, market_sharpe), Edge(assets)
        self.hedges, self.exits, self.check_units = hedges, ExitRate(), UnitsCheck()
        self.borrower: Borrower | None = None

    def risk_only(
        self, decisions: Decisions, risk: RiskEstimate, correlation: Matrices | None
    ) -> Moments:
        """With means of zero."""
        views, rate = decisions.views, decisions.bars.rate_per_bar[decisions.due]
        known, zeros = risk.known & ~np.isnan(views.score), np.zeros(views.score.shape)
        volatility, keeps_sides = volatility_of(decisions, risk), views.mean is None
        keeps_sides &= not self.hedges
        return Moments(known, zeros, zeros, rate, volatility, correlation, views.side, keeps_sides)

    def moments(
        self,
        decisions: Decisions,
        risk: RiskEstimate,
        correlation: Matrices | None,
        trading: Floats,
    ) -> Moments:
        """`trading` is the cost of a trade as a fraction of its value, decision × asset."""
        moments, views = self.risk_only(decisions, risk, correlation), decisions.views
        known, volatility = moments.known, moments.volatility
        if views.mean is not None:
            self.check_units(decisions, risk)
            excess = np.where(known, views.mean - moments.rate[:, None] * views.net, 0.0)
            return moments._replace(excess=excess, before_costs=excess)

        market = self.equilibrium.estimate(decisions, risk, correlation)
        sharpe = market.sharpe_ratios * known
        score = np.where(known, views.score, np.nan)
        gross, net = self.edge.sharpe_ratios(
            decisions, score, (volatility, correlation), sharpe, trading
        )
        premium = promised = sharpe * volatility
        if self.borrower:  # this term shapes the bets, but is left out of the reported forecast
            rate = self.borrower.zero_beta_rate(market, decisions.bars.bars_per_year[decisions.due])
            beta = market.loadings * volatility * market.leverage
            premium = premium + np.where(known, rate * (views.net - beta), 0.0)
        side = np.sign(premium) if self.hedges else moments.side * known
        round_trips = 2 * cost_by_view(decisions, trading) * self.exits.per_bar(decisions, side)
        premium_after_costs = premium - side * np.clip(side * premium, 0, round_trips)
        return moments._replace(
            excess=premium_after_costs + net * volatility,
            before_costs=promised + gross * volatility,
        )


class ExitRate:
    """How often the scores have left a side. Each exit makes the premium pay for a round trip."""

    def __init__(self) -> None:
        self.last_side, self.last_bar, self.totals = np.zeros(0), 0, np.zeros((1, 2))

    def per_bar(self, decisions: Decisions, side: Floats) -> Floats:
        """Decision × 1: the exits so far, over the bars for which sides were held."""
        sides = np.zeros((len(side) + 1, max(side.shape[1], len(self.last_side))))
        sides[0, : len(self.last_side)], sides[1:, : side.shape[1]] = self.last_side, side
        held, totals = sides[:-1] != 0, np.concatenate([self.totals, np.empty((len(side), 2))])
        totals[1:, 0] = (held & (sides[1:] != sides[:-1])).sum(axis=1)
        totals[1:, 1] = held.sum(axis=1) * (
            decisions.due - np.append(self.last_bar, decisions.due[:-1])
        )
        totals = totals.cumsum(axis=0)[1:]
        self.last_side, self.last_bar, self.totals = sides[-1], decisions.due[-1], totals[-1:]
        return totals[:, :1] / np.maximum(totals[:, 1:], 1)  # type: ignore[no-any-return]


def cost_by_view(decisions: Decisions, trading: Floats) -> Floats:
    legs = decisions.views.legs
    if legs is None:
        return trading
    by_leg = trading[np.arange(len(trading))[:, None, None], legs.asset]
    return np.vecdot(by_leg, np.abs(legs.weight))  # type: ignore[no-any-return]


def volatility_of(decisions: Decisions, risk: RiskEstimate) -> Floats:
    variance = decisions.views.variance
    if variance is None:
        return risk.volatility
    return np.sqrt(np.where(risk.known, variance, 1.0))
