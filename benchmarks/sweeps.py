"""Sweeps of 50 RSI lookbacks × 20 thresholds on 3,500 bars, in wall time with all cores free."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from loky import get_reusable_executor
from timing import (
    in_peers,
    median_time,
    race,
    random_walks,
    run_rows,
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
WARM_UP = 2  # seconds, in which the workers start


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
    """The peers pay fees on top of the target, and count the opening bar as a return."""
    median_time(sharpes(build), WARM_UP)
    theirs = in_peers(f"peers.sweeps:{function}", CLOSE["A0"].to_numpy(), *GRID.values(), *options)
    race(f"1,000 settings, {work}", sharpes(build), peer, theirs, target, atol=2e-3)


def against_vectorbt(peer, threads):
    against("weights every bar", weights, peer, "weights_every_bar", 10, threads)


def against_raptorbt():
    against("entries and exits", entries, "raptorbt", "entries_and_exits", 3)


def against_executor(work, build, grid, name, executor, target):
    ours, theirs = sharpes(build, grid), sharpes(build, grid, executor)
    median_time(ours, WARM_UP)
    race(work, ours, name, lambda: median_time(theirs), target)


def scaling(work, build, grid):
    with ThreadPoolExecutor(1) as core:
        against_executor(f"{work}, {os.cpu_count()} cores", build, grid, "one core", core, 1.7)


def against_loky():
    """Our dispatcher, and loky's own executor with its workers already started."""
    median_time(sharpes(weights, GRID, loky := get_reusable_executor()), WARM_UP)
    against_executor("1,000 settings, our dispatcher", weights, GRID, "loky's executor", loky, 1.1)


def large_sweep():
    began = time.perf_counter()
    grid = {"period": range(5, 505), "level": np.arange(200) / 400}
    swept = sweep(CLOSE, weights, grid, **TERMS)
    assert swept.table["deflated_sharpe"].count() == 100_000
    assert 0 <= swept.overfitting_probability <= 1
    return time.perf_counter() - began


def large_jobs():
    yield "Sweep of 100,000 settings, from cold, 1 × 3,500", "sweeps:large_sweep"


ROWS = [
    (against_vectorbt, "vectorbt", 1),
    (against_vectorbt, "vectorbt, split among threads", os.cpu_count()),
    (against_raptorbt,),
    (scaling, "1,000 settings", weights, GRID),
    (scaling, "10,000 settings", weights, GRID | {"period": np.arange(5, 505)}),
    (scaling, "100 settings of a Python signal", Trend, {"lookback": range(5, 105)}),
    (against_loky,),
]

if __name__ == "__main__":
    run_rows(ROWS, sys.argv[1:])
