"""What a screened pair's frozen spread earned afterwards, as the accountant books it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records, for_kernel
from backtester.compiled import kernel, step, summing_kernel
from backtester.contracts import Costs, RunConfig
from backtester.data.prices import Quotes
from backtester.engine.account import NO_LEDGER, NO_TOTALS, NO_WEIGHTS, Account
from backtester.engine.accountant import run_bars
from backtester.engine.blocks import NO_GROUPS, Block
from backtester.engine.state import Journal, Run
from backtester.errors import ParameterError
from backtester.market.calendar import YEAR
from backtester.market.tape import Tape
from backtester.models.engle_granger import MIN_BARS
from backtester.models.pair_theory import basket
from backtester.registers import take_out

FULL_BET = 2.0  # the z-score at which the whole account is in the basket


def refuse_costs_by_size(costs: Costs, symbols: Sequence[str]) -> None:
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


def costs_of(costs: Costs, symbols: Sequence[str]) -> Costs:
    """Without the other assets' own costs."""
    return replace(
        costs, per_asset={s: costs.per_asset[s] for s in symbols if s in costs.per_asset}
    )


class LaterBars(NamedTuple):
    """The bars after the formation period. Total-return prices are asset × time."""

    instants: Ints
    close: Floats
    logs: Floats


class PairBars(NamedTuple):
    """One pair after another is written here, since a tape for each costs more than its accounting.

    A pair that lacks some bars leaves old prices after its last, where its equity is not read.
    """

    instants: Ints
    close: Floats
    targets: Floats
    equity: Floats


def later_figures(
    later: LaterBars, symbols: Sequence[str], config: RunConfig, fits: Records, deviations: Floats
) -> Floats:
    """Pair × (annual return, Sharpe ratio) of trading against the z-score, a close late.

    Where `deviations` has that of the gap between the two prices, the rule is Gatev's instead.
    """
    figures, size = np.full((len(fits), 2), np.nan), len(later.instants)
    if size <= MIN_BARS:
        return figures
    later = LaterBars(for_kernel(later.instants, np.int64), *map(for_kernel, later[1:]))
    pair = PairBars(later.instants.copy(), np.ones((size, 2)), np.zeros((size, 2)), np.empty(size))

    def account_for(*legs: str) -> Any:
        """The accountant's loop, bound to `pair`, at these assets' costs or the common ones."""
        own = config._replace(costs=costs_of(config.costs, legs))
        tape = Tape(legs or ("y", "x"), None, own)
        tape.append(pair.instants, Quotes(pair.close), np.zeros(size))
        journal = Journal(0, pair.equity, NO_TOTALS, NO_WEIGHTS, NO_LEDGER)
        block = Block(range(size), None, pair.targets, NO_GROUPS)
        return Account(tape, own, 0, 1.0).loop(block, journal)

    has_own_costs = np.array([symbol in config.costs.per_asset for symbol in symbols])
    is_apart = has_own_costs[fits["y"]] | has_own_costs[fits["x"]]
    state, book, run = account_for().args
    rows = np.flatnonzero(~is_apart)
    trade_pairs(later, fits, deviations, rows, pair, state, book.copy(), book, run, figures)
    for row in np.flatnonzero(is_apart).tolist():
        if bars := lay_out(later, fits[row], deviations[row], pair):
            account_for(symbols[fits["y"][row]], symbols[fits["x"][row]])()
            figures[row] = annual_figures(pair, bars)
    return figures


@kernel
def trade_pairs(
    later: LaterBars,
    fits: Records,
    deviations: Floats,
    rows: Ints,
    pair: PairBars,
    opening: Records,
    flat: Records,
    book: Records,
    run: Run,
    figures: Floats,
) -> None:
    """Open the same account afresh for each of these pairs."""
    if len(book) != 2:  # told this, the compiler unrolls the accountant's loops over the assets
        return
    for row in rows:
        bars = lay_out(later, fits[row], deviations[row], pair)
        if bars:
            book[0], book[1] = flat[0], flat[1]
            account = take_out(opening)
            run_bars(None, None, account[0], book, run)
            figures[row, 0], figures[row, 1] = annual_figures(pair, bars)


@kernel
def lay_out(later: LaterBars, fit: Record, deviation: float, pair: PairBars) -> int:
    """Write each bar that both legs have, with its targets. Return their count, or 0 if too few."""
    if not np.isfinite(fit.statistic):
        return 0
    (on_y, on_x), lean, bars = basket(fit.beta), -1 / (FULL_BET * fit.deviation), 0
    y, x, log_y, log_x = (
        later.close[fit.y],
        later.close[fit.x],
        later.logs[fit.y],
        later.logs[fit.x],
    )
    alpha, beta = fit.alpha, fit.beta
    for bar in range(len(y)):
        spread = log_y[bar] - alpha - beta * log_x[bar]
        if not np.isnan(spread):
            bet, row = min(max(lean * spread, -1.0), 1.0), np.uint64(bars)
            pair.instants[row] = later.instants[bar]
            pair.close[row, 0], pair.close[row, 1] = y[bar], x[bar]
            pair.targets[row, 0], pair.targets[row, 1] = bet * on_y, bet * on_x
            bars += 1
    if not np.isnan(deviation):
        gatev_targets(pair.close[:bars], deviation, pair.targets)
    return bars if bars > MIN_BARS else 0


@step
def gatev_targets(close: Floats, deviation: float, targets: Floats) -> None:
    """Open when the prices, each from 1, are two deviations apart, and close when they cross."""
    side, per_y, per_x = 0.0, 1 / close[0, 0], 1 / close[0, 1]
    for bar in range(len(close)):
        gap = close[bar, 0] * per_y - close[bar, 1] * per_x
        side *= side * gap < 0
        side = -np.sign(gap) if abs(gap) > FULL_BET * deviation else side
        targets[bar, 0], targets[bar, 1] = side / 2, -side / 2


@summing_kernel
def annual_figures(pair: PairBars, bars: int) -> tuple[float, float]:
    """The mean return a year, and the Sharpe ratio, up to any ruin."""
    years, total, squares, count = (pair.instants[bars - 1] - pair.instants[0]) / YEAR, 0.0, 0.0, 1
    while count < bars - 1 and pair.equity[count] > 0:
        count += 1
    before, after = pair.equity[:count], pair.equity[1:]
    for bar in range(count):
        earned = after[bar] / before[bar] - 1
        total, squares = total + earned, squares + earned * earned
    return total / years, total / np.sqrt((squares - total**2 / count) * years)
