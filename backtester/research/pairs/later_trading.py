"""A quick score for every pair of a screen: what its frozen spread earned afterwards."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import kernel, step
from backtester.contracts import Costs
from backtester.contracts.costs import BASIS_POINT
from backtester.errors import ParameterError
from backtester.models.engle_granger import MIN_BARS
from backtester.models.pair_theory import basket

FULL_BET = 2.0  # the z-score at which the whole account is in the basket


def costs_by_asset(costs: Costs, symbols: Sequence[str]) -> Floats:
    """Asset × (the share of a trade's value that it costs, the borrow fee)."""
    for name in ("commission_per_share", "min_commission", "impact_bps"):
        if costs.by_asset(name, symbols).any():
            raise ParameterError(
                f"A screen has no account, so it cannot charge {name}. Put it in slippage_bps, "
                "or use evaluate_pair on the pairs that you choose."
            )
    trading = costs.by_asset("commission_bps", symbols) + costs.by_asset("slippage_bps", symbols)
    return np.column_stack([trading * BASIS_POINT, costs.by_asset("borrow_fee", symbols)])


def trade_later(close: Floats, logs: Floats, years: Floats, fits: Records, costs: Floats) -> Floats:
    """Pair × (yearly return, Sharpe ratio) of leaning against the z-score, a close late.

    The prices are asset × time, and `years` is each bar's time.
    """
    scores = np.full((len(fits), 2), np.nan)
    trade_pairs(close, logs, years, fits, costs, scores)
    return scores


@kernel
def trade_pairs(
    close: Floats, logs: Floats, years: Floats, fits: Records, costs: Floats, scores: Floats
) -> None:
    for pair, fit in enumerate(fits):
        if np.isfinite(fit.statistic):
            bars, total, squares, span = trade(close, logs, years, fit, costs)
            if bars >= MIN_BARS:
                scores[pair, 0] = total / span
                scores[pair, 1] = total / np.sqrt((squares - total**2 / bars) * span)


@step
def trade(
    close: Floats, logs: Floats, years: Floats, fit: Record, costs: Floats
) -> tuple[int, float, float, float]:
    """The count, sum and sum of squares of the returns, and the years that they span."""
    on_y, on_x = basket(fit.beta)
    (trading_y, fee_y), (trading_x, fee_x) = costs[fit.y], costs[fit.x]
    y, x, log_y, log_x = close[fit.y], close[fit.x], logs[fit.y], logs[fit.x]
    alpha, beta, lean = fit.alpha, fit.beta, -1 / (FULL_BET * fit.deviation)
    bars, last = 0, -1
    ordered = held_y = held_x = total = squares = span = 0.0
    for bar in range(len(years)):
        spread = log_y[bar] - alpha - beta * log_x[bar]
        if np.isnan(spread):
            continue
        if last >= 0:
            elapsed = years[bar] - years[last]
            now_y, now_x = held_y * y[bar] / y[last], held_x * x[bar] / x[last]
            earned = now_y - held_y + now_x - held_x
            earned += elapsed * (fee_y * min(held_y, 0.0) + fee_x * min(held_x, 0.0))
            held_y, held_x = ordered * on_y, ordered * on_x
            earned -= trading_y * abs(held_y - now_y) + trading_x * abs(held_x - now_x)
            bars, span = bars + 1, span + elapsed
            total, squares = total + earned, squares + earned * earned
        ordered, last = min(max(lean * spread, -1.0), 1.0), bar
    return bars, total, squares, span
