"""What each screened pair earned afterwards.

Weights are set on every bar, so each bar's return follows from that bar alone. That closed form
takes a tenth of the accountant's time, and a test holds the two equal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backtester.arrays import DAY, Floats, Record, Records
from backtester.compiled import step, summing_kernel
from backtester.contracts import Costs
from backtester.errors import ParameterError
from backtester.market.calendar import YEAR
from backtester.models.engle_granger import MIN_BARS
from backtester.models.pair_theory import basket

FULL_BET = 2.0  # the z-score at which the whole account is in the basket
YEARS, SPREAD, BET, Y, X = range(5)  # the rows of the work array


def costs_by_asset(costs: Costs, symbols: Sequence[str]) -> Floats:
    """Asset × (the cost of trading, the annual borrow fee), as fractions."""
    table = costs.resolve(symbols)
    by_size = {
        "commission_per_share": table.per_contract,
        "min_commission": table.minimum,
        "impact_bps": table.impact,
    }
    for name in (name for name, charges in by_size.items() if charges.any()):
        raise ParameterError(
            f"A screen has no capital, so it cannot charge {name}. Put it in slippage_bps, "
            "or use evaluate_pair on the pairs that you choose."
        )
    return np.column_stack([table.commission + table.slippage, table.borrow_fee])


class LaterBars(NamedTuple):
    """The bars after the formation period. Total-return prices are asset × time."""

    years: Floats
    close: Floats
    logs: Floats
    costs: Floats

    def score(self, fits: Records, deviations: Floats) -> Floats:
        """Pair × (annual return, Sharpe ratio). Given `deviations`, the rule is Gatev's."""
        scores = np.full((len(fits), 2), np.nan)
        trade_pairs(self, fits, deviations, np.zeros((5, len(self.years) + 1)), scores)
        return scores


@summing_kernel
def trade_pairs(
    later: LaterBars, fits: Records, deviations: Floats, work: Floats, scores: Floats
) -> None:
    for row in range(len(fits)):
        fit = fits[row]
        years, y, x = shared_bars(later, fit, work)
        bars = len(years)
        if bars <= MIN_BARS or not np.isfinite(fit.statistic):
            continue
        bets = work[BET, 1 : bars + 1]  # a place late, as they are filled
        if not len(deviations):
            lean = -1 / (FULL_BET * fit.deviation)
            for bar in range(bars):
                bets[bar] = min(max(lean * work[SPREAD, bar], -1.0), 1.0)
        else:
            gatev_bets(y, x, deviations[row], bets)
        weights = basket(1.0 if len(deviations) else fit.beta)
        scores[row, 0], scores[row, 1] = annual_figures(
            years, y, x, work[BET], weights, later.costs[fit.y], later.costs[fit.x]
        )


@step
def shared_bars(later: LaterBars, fit: Record, work: Floats) -> tuple[Floats, Floats, Floats]:
    """The times and closes of the bars that both legs have. It writes their spread too."""
    log_y, log_x, y, x = (
        later.logs[fit.y],
        later.logs[fit.x],
        later.close[fit.y],
        later.close[fit.x],
    )
    spread, alpha, beta, total = work[SPREAD], fit.alpha, fit.beta, 0.0
    for bar in range(len(y)):
        spread[bar] = log_y[bar] - alpha - beta * log_x[bar]
        total += spread[bar]
    if not np.isnan(total):
        return later.years, y, x
    bars = 0
    for bar in range(len(y)):
        work[YEARS, bars], work[Y, bars], work[X, bars] = later.years[bar], y[bar], x[bar]
        spread[bars] = spread[bar]
        bars += not np.isnan(spread[bar])
    return work[YEARS, :bars], work[Y, :bars], work[X, :bars]


@step
def gatev_bets(y: Floats, x: Floats, deviation: float, bets: Floats) -> None:
    """Open when the prices, each from 1, are two deviations apart, and close when they cross."""
    side = 0.0
    for bar in range(len(bets)):
        gap = y[bar] / y[0] - x[bar] / x[0]
        side *= side * gap < 0
        bets[bar] = side = -np.sign(gap) if abs(gap) > FULL_BET * deviation else side


@step
def annual_figures(
    years: Floats,
    y: Floats,
    x: Floats,
    bets: Floats,
    weights: tuple[float, float],
    costs_y: Floats,
    costs_x: Floats,
) -> tuple[float, float]:
    """The mean return a year, and the Sharpe ratio."""
    (on_y, on_x), bars = weights, len(years)
    (cost_y, fee_y), (cost_x, fee_x) = (costs_y[0], costs_y[1]), (costs_x[0], costs_x[1])
    total = squares = 0.0
    for bar in range(bars - 1):
        held_y, held_x = bets[bar] * on_y, bets[bar] * on_x
        next_y, next_x = bets[bar + 1] * on_y, bets[bar + 1] * on_x
        worth_y, worth_x = held_y * y[bar + 1] / y[bar], held_x * x[bar + 1] / x[bar]
        fees = max(-held_y, 0.0) * fee_y + max(-held_x, 0.0) * fee_x
        fees *= (years[bar + 1] - years[bar]) * (YEAR / (365 * DAY))
        equity = 1 + worth_y - held_y + worth_x - held_x - fees
        # The new weights are of the equity left after costs.
        pay_y = cost_y if next_y * equity > worth_y else -cost_y
        pay_x = cost_x if next_x * equity > worth_x else -cost_x
        equity = (equity + pay_y * worth_y + pay_x * worth_x) / (
            1 + pay_y * next_y + pay_x * next_x
        )
        total, squares = total + (equity - 1), squares + (equity - 1) ** 2
    span = years[bars - 1] - years[0]
    return total / span, total / np.sqrt((squares - total**2 / (bars - 1)) * span)
