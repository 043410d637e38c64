"""What a screened pair's frozen spread earned afterwards, as the accountant books it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, Record
from backtester.compiled import kernel
from backtester.contracts import Costs, RunConfig
from backtester.data.prices import Quotes
from backtester.engine.account import Account
from backtester.engine.blocks import NO_GROUPS, Block
from backtester.errors import ParameterError
from backtester.market.calendar import YEAR
from backtester.market.tape import Tape
from backtester.models.engle_granger import MIN_BARS
from backtester.models.pair_theory import basket
from backtester.models.screening import LogPrices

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
    own = {symbol: costs.per_asset[symbol] for symbol in symbols if symbol in costs.per_asset}
    return costs if len(own) == len(costs.per_asset) else replace(costs, per_asset=own)


class LaterBars(NamedTuple):
    """The bars after the formation period. Total-return prices are asset × time."""

    symbols: list[str]
    instants: Ints
    close: Floats
    logs: LogPrices
    config: RunConfig


class LaterTrading:
    """Trades one pair after another on one tape, since making one costs more than the accounting.

    A pair that lacks some bars leaves old prices after its last, where its equity is not read.
    """

    def __init__(self, later: LaterBars) -> None:
        self.later, size = later, len(later.instants)
        self.times, self.close = later.instants.copy(), np.ones((size, 2))
        self.targets = np.zeros((size, 2))
        self.common: Callable[[Floats], Floats] | None = None  # for pairs without their own costs

    def score(self, fit: Record, deviation: float = math.nan) -> tuple[float, float]:
        """The annual return and Sharpe ratio of trading against the z-score, a close late.

        Given the `deviation` of the gap between the two prices, the rule is Gatev's instead.
        """
        later, times, close, targets = self.later, self.times, self.close, self.targets
        if len(times) <= MIN_BARS or not math.isfinite(fit["statistic"]):
            return math.nan, math.nan
        bars = lay_out(later.instants, later.close, later.logs.logs, fit, times, close, targets)
        if not math.isnan(deviation):
            gatev_targets(close[:bars], deviation, targets)
        if bars <= MIN_BARS:
            return math.nan, math.nan
        equity = self.accountant(later.symbols[fit["y"]], later.symbols[fit["x"]])(targets)
        return annual_figures(equity[:bars], (times.item(bars - 1) - times.item(0)) / YEAR)

    def accountant(self, *symbols: str) -> Callable[[Floats], Floats]:
        """A function from the pair's targets to its equity."""
        config, size = self.later.config, len(self.times)
        is_common = config.costs.per_asset.keys().isdisjoint(symbols)
        if is_common and self.common:
            return self.common
        config = config._replace(costs=costs_of(config.costs, symbols))
        tape = Tape(symbols, None, config)
        tape.append(self.times, Quotes(self.close), np.zeros(size))
        block = Block(range(size), None, self.targets, NO_GROUPS)
        rerun = Account(tape, config, 0, 1.0).rerunner(block)
        if is_common:
            self.common = rerun
        return rerun


@kernel
def lay_out(
    instants: Ints,
    prices: Floats,
    logs: Floats,
    fit: Record,
    times: Ints,
    close: Floats,
    targets: Floats,
) -> int:
    """Write the time, closes and target weights of each bar that both legs have, and count them."""
    (on_y, on_x), y, x, bars = basket(fit.beta), fit.y, fit.x, 0
    lean = -1 / (FULL_BET * fit.deviation)
    for bar in range(len(instants)):
        spread = logs[y, bar] - fit.alpha - fit.beta * logs[x, bar]
        if not np.isnan(spread):
            bet = min(max(lean * spread, -1.0), 1.0)
            times[bars] = instants[bar]
            close[bars, 0], close[bars, 1] = prices[y, bar], prices[x, bar]
            targets[bars, 0], targets[bars, 1] = bet * on_y, bet * on_x
            bars += 1
    return bars


@kernel
def gatev_targets(close: Floats, deviation: float, targets: Floats) -> None:
    """Open when the prices, each from 1, are two deviations apart, and close when they cross."""
    side = 0.0
    for bar in range(len(close)):
        gap = close[bar, 0] / close[0, 0] - close[bar, 1] / close[0, 1]
        side *= side * gap < 0
        side = -np.sign(gap) if abs(gap) > FULL_BET * deviation else side
        targets[bar, 0], targets[bar, 1] = side / 2, -side / 2


@kernel
def annual_figures(equity: Floats, years: float) -> tuple[float, float]:
    """The mean return a year, and the Sharpe ratio."""
    total = squares = 0.0
    for bar in range(1, len(equity)):
        earned = equity[bar] / equity[bar - 1] - 1
        total, squares = total + earned, squares + earned * earned
    return total / years, total / np.sqrt((squares - total**2 / (len(equity) - 1)) * years)
