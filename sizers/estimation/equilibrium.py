"""What each view is expected to earn for its share of the market's risk."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, read_only
from backtester.contracts import Decisions
from backtester.models.equilibrium import posterior_sharpe
from backtester.sizers.estimation.matrices import Matrices, times
from backtester.sizers.estimation.paper_account import PaperAccount
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.estimation.window import estimate_risk


class MarketEstimate(NamedTuple):
    """For one bar, by decision."""

    sharpe: Floats  # decision × 1
    leverage: Floats  # decision × 1: the exposure that gives the market unit volatility
    loadings: Floats  # decision × view: the correlation with the market

    @property
    def sharpe_ratios(self) -> Floats:
        """Each view's expected excess return over its volatility."""
        return self.sharpe * self.loadings


class Borrower(NamedTuple):
    """A Kelly bettor, for whom capital beyond the equity has a price or a limit."""

    fraction: float
    margin_spread: float  # a year
    max_leverage: float

    def zero_beta_rate(self, market: MarketEstimate, per_year: Floats) -> Floats:
        """Decision × 1: what a unit of capital is worth over cash, to a holder of the market.

        Where capital is scarce, the means S·C·u favour whatever has the highest beta. Adding this
        rate times one less the beta makes the market the best book again (Black, 1972).
        """
        with np.errstate(divide="ignore"):
            volatility = 1 / market.leverage
        exposure = min(self.max_leverage, 1.0)
        rate = volatility * (market.sharpe - exposure * volatility / self.fraction)
        most = self.margin_spread / per_year[:, None] if self.max_leverage > 1 else np.inf
        return np.clip(rate, 0, most)


class Equilibrium:
    """The means S·C·u, where u is equal weights at unit volatility and S is their Sharpe ratio.

    S starts at the annual `market_sharpe`, and is updated by what u earns.
    """

    def __init__(self, assets: int, market_sharpe: float) -> None:
        self.market_sharpe, self.paper = market_sharpe, PaperAccount(assets)

    def estimate(
        self, decisions: Decisions, risk: RiskEstimate, correlation: Matrices | None
    ) -> MarketEstimate:
        if correlation is None or decisions.views.legs is not None:
            weights, loadings = market_from_returns(decisions, risk)
        else:
            weights, loadings = market_from_covariance(risk.volatility, risk.known, correlation)
        ones = np.ones(len(weights))
        earned, bars, _, _ = self.paper.follow(decisions, weights, ones, ones)
        per_year = decisions.bars.bars_per_year[decisions.due]
        sharpe: Floats = posterior_sharpe(self.market_sharpe, earned, bars, per_year)
        return MarketEstimate(sharpe[:, None], weights.sum(axis=1, keepdims=True), loadings)


def market_from_covariance(
    volatility: Floats, known: Flags, correlation: Matrices
) -> tuple[Floats, Floats]:
    """The market's weights at unit volatility, and each asset's correlation with it.

    They come from the matrix that the sizer inverts, so its best book is exactly the market.
    """
    exposure = volatility * known
    covariance = times(correlation, exposure)
    volatility = np.sqrt(np.vecdot(covariance, exposure))[:, None]
    volatility[~(volatility > 0)] = np.inf
    return known / volatility, covariance / volatility


def market_from_returns(decisions: Decisions, risk: RiskEstimate) -> tuple[Floats, Floats]:
    """The same for any views, from the market's own past returns."""
    bars, due = decisions.bars, decisions.due
    weighting = risk.weighting
    if decisions.views.legs is not None:  # their risk is the window's alone, so the market's is too
        weighting = weighting._replace(earlier=0)
    rows = slice(max(due[0] - len(weighting.weights) - weighting.earlier, 0), due[-1] + 1)
    listed = bars.listed[rows] & bars.eligible[rows]
    returns = np.where(listed, bars.returns[rows], np.nan)
    series = np.nansum(returns, axis=1) / np.maximum(listed.sum(axis=1), 1)
    series[np.isnan(returns).all(axis=1)] = np.nan
    wanted = np.ones((len(due), 1), bool)
    market = estimate_risk(read_only(series[:, None]), due - rows.start, wanted, weighting)
    members = listed[due - rows.start] * market.known
    weights = members / np.maximum(members.sum(axis=1, keepdims=True), 1) / market.volatility
    return weights, (risk.deviations @ market.deviations.mT)[..., 0]
