"""What a change in a score, which has no units, adds to an expected return."""

import numpy as np

from backtester.arrays import Floats, Records, for_kernel
from backtester.compiled import kernel
from backtester.contracts import Decisions
from backtester.models.growth import prior_bars
from backtester.sizers.estimation.matrices import Matrices, covariance_of, diagonal, solve
from backtester.sizers.estimation.paper_account import PaperAccount

MAX_SCORE = 4.0  # in standard deviations: the slope was not learned on anything larger
CASH_LIKE = 0.2  # of the views' mean volatility
ROUNDING = 1e-12  # of a score: a smaller change is none

POOL = np.dtype([("squares", "f8"), ("count", "f8"), ("paid", "f8")])  # of all views so far
VIEW = np.dtype([("mean", "f8"), ("count", "f8")])  # of its scores so far
POSITION = np.dtype([("weight", "f8"), ("z_score", "f8")])


class Edge:
    """Regresses returns, less the equilibrium's, on the z-score: online, one slope for all views.

    A paper account bets Kelly on a slope of one, and the slope is what that earned over what it
    expected. This is generalised least squares, so ten assets that move as one count as one
    observation. The slope is never negative.
    """

    def __init__(self, assets: int) -> None:
        self.pool, self.views = np.zeros(1, POOL), np.zeros(assets, VIEW)
        self.paper, self.positions = PaperAccount(assets), np.zeros(assets, POSITION)

    def sharpe_ratios(
        self,
        decisions: Decisions,
        score: Floats,
        risk: tuple[Floats, Matrices | None],
        equilibrium: Floats,
        trading: Floats,
    ) -> tuple[Floats, Floats]:
        """What the score adds to each view's Sharpe ratio for one bar, before and after costs.

        `risk` is the volatility and the correlation. `trading` is the cost of a unit traded.
        """
        volatility, correlation = risk
        z_scores, mute_weight = self.z_scores(score, volatility)
        if not (self.pool["squares"][0] or z_scores.any()):  # no score has ever changed
            return z_scores, z_scores
        kelly = z_scores
        if correlation is not None and score.shape[1] > 1:
            correlation = covariance_of(mute_weight, correlation)  # a muted view is no hedge either
            diagonal(correlation)[:] = 1.0
            kelly = solve(correlation, z_scores)
        weights, paid = for_kernel(decisions.to_assets(kelly / volatility)), np.empty(len(score))
        add_costs(self.pool, self.positions, weights, decisions.to_assets(z_scores), trading, paid)
        expected = np.vecdot(kelly, z_scores), np.vecdot(kelly, equilibrium)
        earned, bars, variance, premium = self.paper.follow(decisions, weights, *expected)

        prior = prior_bars(decisions.bars.bars_per_year[decisions.due])
        # The prior counts as bars of the usual variance. That of one unmuted view is the least,
        # or a record of muted views alone would give a huge slope for the others.
        per_unit = 1 / (variance + prior * np.maximum(variance / np.maximum(bars, 1), 1))
        net = np.maximum(earned - premium - paid, 0) * per_unit
        gross = np.where(net > 0, net + paid * per_unit, 0.0)
        return gross[:, None] * z_scores, net[:, None] * z_scores

    def z_scores(self, score: Floats, volatility: Floats) -> tuple[Floats, Floats]:
        if (added := score.shape[1] - len(self.views)) > 0:  # a signal with legs may add views
            self.views = np.append(self.views, np.zeros(added, VIEW))
        z_scores, mute_weight = np.zeros(score.shape), np.zeros(score.shape)
        scores = for_kernel(score), for_kernel(volatility)
        standardise_scores(self.pool, self.views, *scores, z_scores, mute_weight)
        return z_scores, mute_weight


@kernel
def standardise_scores(
    pools: Records,
    views: Records,
    scores: Floats,
    volatility: Floats,
    z_scores: Floats,
    mute_weight: Floats,
) -> None:
    """Each score less its own mean so far, over the pooled root mean square of those differences.

    A view that is almost cash is muted. A T-bill fund's Sharpe ratio is its yield, or the bounce
    between bid and ask, over next to no risk, and would pass for an edge in every other asset.
    """
    pool = pools[0]
    for decision in range(len(scores)):
        count = total_volatility = 0.0
        for place in range(scores.shape[1]):
            score, view = scores[decision, place], views[place]
            if not np.isnan(score):
                view.count += 1
                view.mean += (score - view.mean) / view.count
                total_volatility += volatility[decision, place]
                count += 1
                if abs(score - view.mean) > ROUNDING * abs(score):
                    z_scores[decision, place] = score - view.mean
                    pool.squares += (score - view.mean) ** 2
                    pool.count += 1
        size, quiet = np.sqrt(pool.squares / pool.count), CASH_LIKE * total_volatility / count
        for place in range(scores.shape[1]):
            if not np.isnan(scores[decision, place]):
                mute_weight[decision, place] = min(volatility[decision, place] / quiet, 1.0) ** 4
            if z_scores[decision, place]:
                clipped = min(max(z_scores[decision, place] / size, -MAX_SCORE), MAX_SCORE)
                z_scores[decision, place] = clipped * mute_weight[decision, place]


@kernel
def add_costs(
    pools: Records,
    positions: Records,
    weights: Floats,
    z_scores: Floats,
    trading: Floats,
    paid: Floats,
) -> None:
    """Fill `paid` with the costs before each decision, of turning over as much as the scores did.

    The rest of the paper account's trading follows the risk estimates, and is not the signal's.
    """
    pool = pools[0]
    for decision in range(len(paid)):
        book_cost = size = change = 0.0
        for asset in range(len(positions)):
            last, weight = positions[asset], weights[decision, asset]
            z_score = z_scores[decision, asset]
            book_cost += trading[decision, asset] * (abs(last.weight) + abs(weight))
            size += abs(last.z_score) + abs(z_score)
            change += abs(z_score - last.z_score)
            last.weight, last.z_score = weight, z_score
        paid[decision] = pool.paid
        pool.paid += book_cost * change / size if change else 0.0
