"""What a screened pair's frozen spread earned afterwards, as the accountant books it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, Record
from backtester.compiled import kernel
from backtester.contracts import Costs, RunConfig
from backtester.data.prices import Quotes
from backtester.engine.account import Account
from backtester.engine.blocks import NO_GROUPS
from backtester.errors import ParameterError
from backtester.market.calendar import YEAR
from backtester.market.tape import Tape
from backtester.models.engle_granger import MIN_BARS
from backtester.models.pair_theory import basket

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
    logs: Floats
    config: RunConfig

    def score(self, fit: Record, deviation: float = math.nan) -> tuple[float, float]:
        """The annual return and Sharpe ratio of trading against the z-score, a close late.

        Given the `deviation` of the gap between the two prices, the rule is Gatev's instead.
        """
        size = len(self.instants)
        if size <= MIN_BARS or not math.isfinite(fit["statistic"]):
            return math.nan, math.nan
        times, (close, targets) = np.empty(size, np.int64), np.empty((2, size, 2))
        bars = lay_out(self.instants, self.close, self.logs, fit, times, close, targets)
        if not math.isnan(deviation):
            gatev_targets(close[:bars], deviation, targets)
        if bars <= MIN_BARS:
            return math.nan, math.nan
        symbols = self.symbols[fit["y"]], self.symbols[fit["x"]]
        config = self.config._replace(costs=costs_of(self.config.costs, symbols))
        tape = Tape(symbols, None, config)
        tape.append(times[:bars], Quotes(close[:bars]), np.zeros(bars))
        account = Account(tape, config, 0, 1.0)
        account.advance(bars, np.arange(bars), targets[:bars], NO_GROUPS)
        return annual_figures(account.equity(), float(times[bars - 1] - times[0]) / YEAR)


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
