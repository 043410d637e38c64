"""Entries, exits and brackets, from loaded prices and given conditions to the final equity."""

import sys

import numpy as np
from timing import (
    crossings,
    duration,
    in_peers,
    in_turns,
    print_row,
    race,
    random_bars,
    random_walks,
    run_rows,
    warm_time,
)

from backtester import Costs, Enter, Exit, backtest, sweep
from backtester.data import load
from backtester.rules import Taxes, TrailingStop
from backtester.signals import Momentum, Trades
from backtester.sizers import EqualWeight, FixedWeights

TERMS = {"fill": "close", "costs": Costs(1, 0, 0, 0), "cash_rate": 0}
GRID = {"stop": np.linspace(0.01, 0.05, 40), "target": np.linspace(0.02, 0.1, 25)}


def bracket(count, stop, peer):
    bars = random_bars(count)
    prices, conditions = load(bars), crossings(bars["close"])

    def ours():
        signal = Trades(*conditions, stop_loss=stop, take_profit=2 * stop)
        return backtest(prices, signal, **TERMS).equity.iloc[-1]

    theirs = in_peers(f"peers.trades:{peer}_bracket", count, stop, 2 * stop)
    race(f"Entries, exits, a stop and a target, 1 × {count:,}", ours, peer, theirs, 2, rtol=1e-3)


def brackets(count):
    bars = random_bars(count)
    prices, conditions = load(bars), crossings(bars["close"])

    def build(stop, target):
        return Trades(*conditions, stop_loss=stop, take_profit=target)

    def ours():
        table = sweep(prices, build, GRID, progress=False, **TERMS).table
        return 100_000 * (1 + table["total_return"].to_numpy())

    theirs = in_peers("peers.trades:vectorbt_brackets", count, *GRID.values())
    race(f"A sweep of 1,000 brackets, 1 × {count:,}", ours, "vectorbt", theirs, 2, rtol=1e-3)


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
    race(work, ours, "backtrader", in_peers("peers.trades:backtrader", count), 20, rtol=5e-3)
    race(work, ours, "backtesting.py", in_peers("peers.trades:backtesting_py", count), 3, rtol=1e-4)


def growth_with_assets(name, rules):
    def timing(assets):
        close = random_walks(3500, assets)
        prices, signal = load(close), Trades(*crossings(close), stop_loss=0.02, take_profit=0.04)
        return lambda: warm_time(lambda: backtest(prices, signal, rules=rules, cash_rate=0).equity)

    print_growth(name, timing(200), "20 assets", timing(20), 10)


def cost_of_taxes(rebalance):
    prices = load(random_walks(5040, 7))

    def timing(*rules):
        def run():
            return backtest(prices, Momentum(), EqualWeight(), rebalance=rebalance, rules=rules)

        return lambda: warm_time(run)

    work = f"Taxes, 7 × 5,040, rebalance={rebalance}"
    print_growth(work, timing(Taxes(0.32, 0.15)), "no rule", timing(), 2)


def print_growth(work, larger, name, smaller, most):
    """Two jobs of our own, whose answers are not meant to agree."""
    (large, _), (small, _) = in_turns(larger, smaller)
    bound = f"at most {most} times" + ", missed" * (large > most * small)
    ratio = f"{large / small:.3g} times as long"
    print_row(work, duration(large), name, duration(small), ratio, bound)


ROWS = [
    (bracket, 3500, 0.02, "raptorbt"),
    (bracket, 1_000_000, 0.001, "vectorbt"),
    (brackets, 3500),
    (python_signal, 3500),
    (growth_with_assets, "Brackets on 200 assets", []),
    (growth_with_assets, "The same, with a rule", [TrailingStop(0.03)]),
    (cost_of_taxes, "monthly"),
    (cost_of_taxes, "bar"),
]

if __name__ == "__main__":
    run_rows(ROWS, sys.argv[1:])
