"""`backtest`: from prices, a signal and a sizer to a `Result`."""

from collections.abc import Sequence
from typing import Any

from backtester.contracts import Costs
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.data import load
from backtester.rules import Rule
from backtester.run.options import Options, RateSource, When
from backtester.run.result import Result
from backtester.run.setup import Stage


def backtest(
    prices: Any,
    signal: AnySignal,
    sizer: AnySizer | None = None,
    *,
    fill: str = Options.fill,
    rebalance: str | int = Options.rebalance,
    costs: Costs = Options.costs,
    cash_rate: RateSource = Options.cash_rate,
    capital: float = Options.capital,
    start: When = None,
    end: When = None,
    benchmark: Any = None,
    rules: Sequence[Rule] = (),
    bars_per_year: float | None = None,
) -> Result:
    """Trade `signal`, sized by `sizer`, through `prices`.

    Args:
        prices: `Prices`, or anything that `load` takes.
        signal: What is expected: a `Signal`, or a function of `bars`.
        sizer: How much to bet: a `Sizer`, or a function. The default is `Proportional()`.
        fill: "next" trades at the first price after a decision, "close" at the close that made it.
        rebalance: "bar", "weekly", "monthly", "quarterly", "yearly", "once", or a count of bars.
        costs: Commission, slippage, margin spread and borrow fee.
        cash_rate: An annual fraction, a Series of them by date, or a file of T-bill rates.
        capital: The opening cash.
        start: The account opens here at the earliest. Earlier bars warm the signal and sizer up.
        end: The last date. The default is where most assets' data ends.
        benchmark: A symbol, or prices. The default is all the assets, in equal weights.
        rules: Stops, whole shares, deposits and the like, from `backtester.rules`.
        bars_per_year: In place of the count that the data shows.
    """
    options = Options(
        fill, rebalance, costs, cash_rate, capital, start, end, benchmark, rules, bars_per_year
    )
    stage = Stage.of(load(prices), options)
    clock = stage.clock(signal, sizer)
    clock.run(stage.first, stage.stop)
    return stage.result(clock)
