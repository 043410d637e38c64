"""From a score, which has no units, to an expected return."""

from typing import Any

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records, for_kernel
from backtester.compiled import kernel, step
from backtester.contracts import Decisions
from backtester.sizers.estimation.risk import covariance_of, diagonal
from backtester.sizers.optimization.cost_model import CostModel

PRIOR_SHARPE = 0.5  # the deviation of a prior on the strategy's annual Sharpe ratio, about zero
MAX_SCORE = 4.0  # in trailing sizes: the slope was not learned on anything larger
CASH_LIKE = 0.2  # of the views' mean volatility

RECORD = np.dtype(
    [
        ("squares", "f8"),  # of the scores so far
        ("scores", "f8"),  # their count, zeros aside
        ("bar", "i8"),  # the next to learn from
        ("ordered", "f8"),  # the return that the latest decision expects, at a slope of one
        ("expected", "f8"),  # the same, of the decision now held
        ("promised", "f8"),  # the sum of that over the bars
        ("earned", "f8"),
        ("paid", "f8"),  # for trading
        ("bars", "f8"),
    ],
    align=True,
)
PAPER = np.dtype([(name, "f8") for name in ("ordered", "held", "price", "scaled_score")])


class Edge:
    """Regresses excess returns on the score, online: one slope for all views, no intercept.

    It keeps the record of a paper account that bets Kelly on a slope of one, and fills when the
    real one would. The slope is what that earned over what it promised. This is generalised least
    squares, so ten assets that move as one count as one observation, not ten. The cost of following
    the score's changes counts against it, whichever way round the score is used.
    """

    def __init__(self, assets: int, cost_model: CostModel | None) -> None:
        self.record, self.paper = np.zeros(1, RECORD), np.zeros(assets, PAPER)
        self.cost_model = cost_model

    def excess_means(
        self, decisions: Decisions, score: Floats, volatility: Floats, correlation: Floats | None
    ) -> Floats:
        """The posterior mean excess return of each view. `score` is zero for no view."""
        sharpe, mute_weight = np.empty(score.shape), np.empty(score.shape)
        scale_scores(self.record, for_kernel(score), for_kernel(volatility), sharpe, mute_weight)
        kelly: Any = sharpe
        if correlation is not None and score.shape[1] > 1:
            correlation = covariance_of(mute_weight, correlation)  # a muted view is no hedge either
            diagonal(correlation)[:] = 1.0
            kelly = np.linalg.solve(correlation, sharpe[..., None])[..., 0]
        bets, expected = decisions.to_assets(kelly / volatility), np.vecdot(kelly, sharpe)

        bars, slopes = decisions.bars, np.empty(len(score))
        at_close = bars.config.fill == "close"
        prior_bars = bars.bars_per_year[decisions.due] / PRIOR_SHARPE**2
        market = (bars.close if at_close else bars.first_price, bars.cash_returns, at_close)
        trading = self.cost_model.trading(decisions) if self.cost_model else np.zeros(bets.shape)
        orders = (decisions.due, for_kernel(bets), decisions.to_assets(sharpe), trading, expected)
        learn_slopes(self.record, self.paper, market, orders, prior_bars, slopes)
        return slopes[:, None] * sharpe * volatility


@kernel
def scale_scores(
    records: Records, scores: Floats, volatility: Floats, scaled: Floats, mute_weight: Floats
) -> None:
    """Each score over the root mean square so far, and muted on a view that is almost cash.

    A T-bill fund's Sharpe ratio is its yield, or the bounce between bid and ask, over next to no
    risk. Pooled in full, it would pass for an edge in every other asset.
    """
    record = records[0]
    for decision in range(len(scores)):
        views = total_volatility = 0.0
        for view in range(scores.shape[1]):
            score = scores[decision, view]
            if score != 0:
                record.squares += score * score
                total_volatility += volatility[decision, view]
                views += 1
        record.scores += views
        size, quiet = np.sqrt(record.squares / record.scores), CASH_LIKE * total_volatility / views
        for view in range(scores.shape[1]):
            score, relative_volatility = scores[decision, view], volatility[decision, view] / quiet
            clipped = min(max(score / size, -MAX_SCORE), MAX_SCORE)
            mute_weight[decision, view] = min(relative_volatility, 1.0) ** 4 if views else 1.0
            scaled[decision, view] = clipped * mute_weight[decision, view] if score else 0.0


@kernel
def learn_slopes(
    records: Records,
    paper: Records,
    market: tuple[Floats, Floats, bool],
    orders: tuple[Ints, Floats, Floats, Floats, Floats],
    prior_bars: Floats,
    slopes: Floats,
) -> None:
    (prices, cash_returns, at_close), (due, bets, scaled_scores, trading, expected) = market, orders
    record = records[0]
    for decision in range(len(due)):
        for bar in range(record.bar, due[decision] + 1):
            earn(record, paper, prices[bar], cash_returns[bar])
            fill(record, paper, prices[bar])
        record.bar = due[decision] + 1
        shrinkage_factor = record.bars / (record.bars + prior_bars[decision])
        kept = np.copysign(max(abs(record.earned) - record.paid, 0.0), record.earned)
        slopes[decision] = shrinkage_factor * kept / record.promised if record.bars else 0.0

        record.ordered = expected[decision]
        order(record, paper, bets[decision], scaled_scores[decision], trading[decision])
        if at_close:
            fill(record, paper, prices[due[decision]])


@step
def order(
    record: Record, paper: Records, bets: Floats, scaled_scores: Floats, trading: Floats
) -> None:
    """Pay to turn over as large a share of the book as the scores have changed by.

    The rest of the paper account's trading chases the risk estimates, and is not the signal's.
    """
    book_cost = size = change = 0.0
    for asset in range(len(paper)):
        position = paper[asset]
        book_cost += trading[asset] * (abs(position.ordered) + abs(bets[asset]))
        size += abs(position.scaled_score) + abs(scaled_scores[asset])
        change += abs(scaled_scores[asset] - position.scaled_score)
        position.ordered, position.scaled_score = bets[asset], scaled_scores[asset]
    record.paid += book_cost * change / size if change else 0.0


@step
def earn(record: Record, paper: Records, prices: Floats, cash_return: float) -> None:
    """Book the return from the last fill to this one."""
    traded = False
    for asset in range(len(paper)):
        position = paper[asset]
        if position.held and not np.isnan(prices[asset]):
            record.earned += position.held * (prices[asset] / position.price - 1 - cash_return)
            traded = True
    if traded and record.expected > 0:
        record.promised += record.expected
        record.bars += 1


@step
def fill(record: Record, paper: Records, prices: Floats) -> None:
    """Fill the latest orders, wherever there is a price."""
    for asset in range(len(paper)):
        position = paper[asset]
        if not np.isnan(prices[asset]):
            position.held, position.price = position.ordered, prices[asset]
            record.expected = record.ordered
