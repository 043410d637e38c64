"""Sweeps of 50 RSI lookbacks × 20 thresholds on 3,500 bars, in wall time with all cores free."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from loky import get_reusable_executor
from timing import (
    best_time,
    in_peers,
    in_turns,
    print_ratio,
    random_walks,
)

from backtester import Costs, Signal, sweep
from backtester.data import load
from backtester.signals import RSI
from backtester.sizers import EntryExit, Threshold

CLOSE = random_walks(3500, 1)
GRID = {"period": np.arange(5, 55), "level": np.arange(20) / 40}
TERMS = {
    "fill": "close",
    "costs": Costs(1, 0, 0, 0),
    "cash_rate": 0,
    "bars_per_year": 252,
    "progress": False,
}
WARM_UP = 4  # seconds, in which the workers start


def weights(period, level):
    return RSI(period), Threshold(level)


def entries(period, level):
    return RSI(period), EntryExit(level, long_only=True)


class Trend(Signal):
    def __init__(self, lookback):
        self.warmup = lookback + 1

    def on_bar(self, bars):
        return bars.close[-1] / bars.close[-self.warmup] - 1


def sharpes(build, grid=GRID, executor=None):
    prices = load(CLOSE)
    return lambda: sweep(prices, build, grid, executor=executor, **TERMS).table["sharpe"]


def against(work, build, peer, function, target, *options):
    (ours, answer), (theirs, expected) = in_turns(
        lambda: best_time(sharpes(build), WARM_UP),
        lambda: in_peers(function, CLOSE["A0"].to_numpy(), *GRID.values(), *options)[0],
    )
    # The peers pay fees on top of the target, and count the opening bar as a return.
    np.testing.assert_allclose(answer, expected, atol=2e-3)
    print_ratio(f"1,000 settings, {work}", ours, peer, theirs, target)


def scaling(work, build, grid):
    with ThreadPoolExecutor(1) as core:
        (ours, answer), (alone, expected) = in_turns(
            lambda: best_time(sharpes(build, grid), WARM_UP),
            lambda: best_time(sharpes(build, grid, core), WARM_UP),
        )
    assert answer.equals(expected)
    print_ratio(f"{work}, {os.cpu_count()} cores", ours, "one core", alone, 1.7)


def against_loky():
    """Our dispatcher, and loky's own executor with its workers already started."""
    loky = get_reusable_executor()
    (ours, answer), (theirs, expected) = in_turns(
        lambda: best_time(sharpes(weights), WARM_UP),
        lambda: best_time(sharpes(weights, GRID, loky), WARM_UP),
    )
    assert answer.equals(expected)
    print_ratio("1,000 settings, our dispatcher", ours, "loky's executor", theirs, 1.1)


def large_sweep():
    began = time.perf_counter()
    grid = {"period": range(5, 505), "level": np.arange(200) / 400}
    swept = sweep(CLOSE, weights, grid, **TERMS)
    assert swept.table["deflated_sharpe"].count() == 100_000
    assert 0 <= swept.overfitting_probability <= 1
    return time.perf_counter() - began


def main():
    for peer, threads in ("vectorbt", 1), ("vectorbt, split among threads", os.cpu_count()):
        against("weights every bar", weights, peer, "peers.sweeps:weights_every_bar", 10, threads)
    against("entries and exits", entries, "raptorbt", "peers.sweeps:entries_and_exits", 2)
    against_loky()
    scaling("1,000 settings", weights, GRID)
    scaling("10,000 settings", weights, GRID | {"period": np.arange(5, 505)})
    scaling("100 settings of a Python signal", Trend, {"lookback": range(5, 105)})


def large_jobs():
    yield "Sweep of 100,000 settings, from cold, 1 × 3,500", "sweeps:large_sweep"


if __name__ == "__main__":
    main()
