"""Entries, exits and brackets, from loaded prices and given conditions to the final equity."""

import numpy as np
from timing import (
    best_time,
    crossings,
    in_peers,
    in_turns,
    print_ratio,
    print_row,
    random_bars,
    random_walks,
)

from backtester import Costs, Enter, Exit, backtest, sweep
from backtester.data import load
from backtester.rules import TrailingStop
from backtester.signals import Trades
from backtester.sizers import FixedWeights

TERMS = {"fill": "close", "costs": Costs(1, 0, 0, 0), "cash_rate": 0}
GRID = {"stop": np.linspace(0.01, 0.05, 40), "target": np.linspace(0.02, 0.1, 25)}


def race(work, ours, peer, theirs, target, tolerance):
    (our_time, answer), (their_time, expected) = in_turns(
        lambda: best_time(ours), lambda: in_peers(*theirs)[0]
    )
    np.testing.assert_allclose(answer, expected, rtol=tolerance)
    print_ratio(work, our_time, peer, their_time, target)


def bracket(count, stop, peer):
    bars = random_bars(count)
    prices, conditions = load(bars), crossings(bars["close"])

    def ours():
        signal = Trades(*conditions, stop_loss=stop, take_profit=2 * stop)
        return backtest(prices, signal, **TERMS).equity.iloc[-1]

    theirs = f"peers.trades:{peer}_bracket", count, stop, 2 * stop
    race(f"Entries, exits, a stop and a target, 1 × {count:,}", ours, peer, theirs, 2, 1e-3)


def brackets(count):
    bars = random_bars(count)
    prices, conditions = load(bars), crossings(bars["close"])

    def build(stop, target):
        return Trades(*conditions, stop_loss=stop, take_profit=target)

    def ours():
        table = sweep(prices, build, GRID, progress=False, **TERMS).table
        return 100_000 * (1 + table["total_return"].to_numpy())

    theirs = "peers.trades:vectorbt_brackets", count, *GRID.values()
    race(f"A sweep of 1,000 brackets, 1 × {count:,}", ours, "vectorbt", theirs, 2, 1e-3)


def rise(bars):
    close, trade = bars.close, bars.trade
    now, then = close[-1, 0], close[-21, 0]
    if not trade.side[0]:
        return Enter() if now > then else None
    if now < then or now < 0.98 * trade.entry_price[0] or trade.bars_held[0] >= 10:
        return Exit()
    return None


rise.warmup = 21


def python_signal(count):
    """backtrader counts its shares at the deciding close, so its answer is a little apart."""
    prices = load(random_bars(count))
    sizer = FixedWeights({prices.symbols[0]: 0.9})

    def ours():
        return backtest(prices, rise, sizer, costs=Costs.none(), cash_rate=0).equity.iloc[-1]

    work = f"A Python signal that reads its trade, 1 × {count:,}"
    race(work, ours, "backtrader", ("peers.trades:backtrader", count), 20, 5e-3)
    race(work, ours, "backtesting.py", ("peers.trades:backtesting_py", count), 3, 1e-4)


def growth_with_assets(name, rules):
    def seconds(assets):
        close = random_walks(3500, assets)
        prices, signal = load(close), Trades(*crossings(close), stop_loss=0.02, take_profit=0.04)
        return best_time(lambda: backtest(prices, signal, rules=rules, cash_rate=0).equity)[0]

    few, many = seconds(20), seconds(200)
    ratio = f"{many / few:.3g} times as long"
    print_row(name, f"{many * 1e3:.3g} ms", "20 assets", f"{few * 1e3:.3g} ms", ratio, "10 times")


def main():
    bracket(3500, 0.02, "raptorbt")
    bracket(1_000_000, 0.001, "vectorbt")
    brackets(3500)
    python_signal(3500)
    growth_with_assets("Brackets on 200 assets", [])
    growth_with_assets("The same, with a rule", [TrailingStop(0.03)])


if __name__ == "__main__":
    main()
