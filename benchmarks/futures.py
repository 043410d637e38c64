"""Simulated futures: the top 2 of 5 by 12-month return, monthly, over 30 years of days.

`python benchmarks/futures.py coverage` checks the 90% band on markets with a known law instead.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.stats import norm
from timing import (
    in_peers,
    in_turns,
    median_time,
    print_header,
    print_ratio,
    print_row,
    random_walks,
    run_rows,
)

from backtester import BacktestWarning, Costs, simulate
from backtester.data import load
from backtester.rules import Withdrawals
from backtester.signals import Momentum, Rank

PRICES = load(random_walks(7560, 5))
LOOKBACK, TOP, FEE = 252, 2, 1e-4
TERMS = {"fill": "close", "costs": Costs(1e4 * FEE, 0, 0, 0), "cash_rate": 0, "progress": False}
PATHS, PEERS_PATHS = 1000, 50
WARM_UP = 3  # seconds, in which the workers start

warnings.simplefilter("ignore", BacktestWarning)


def rotation(paths, **options):
    signal = Rank(Momentum(LOOKBACK), top=TOP)
    return simulate(PRICES, signal, years=30, paths=paths, rebalance="monthly", **TERMS, **options)


def against_vectorbt(way):
    """Our time includes drawing the paths. The peer is handed them."""
    some, first = rotation(PEERS_PATHS), len(PRICES) - 1 - LOOKBACK
    closes = np.stack([some.prices(path).close[first:] for path in range(PEERS_PATHS)])
    decisions = some.prices(0).time.get_indexer(some.result(0).decisions) - first
    given = closes, decisions, LOOKBACK, TOP, FEE
    median_time(lambda: rotation(PATHS), WARM_UP)
    (ours, future), (theirs, expected) = in_turns(
        lambda: median_time(lambda: rotation(PATHS)), in_peers(f"peers.futures:{way}", *given)
    )
    # The peer pays fees on top of the target.
    np.testing.assert_allclose(future.outcomes["final_nominal"][:PEERS_PATHS], expected, rtol=5e-4)
    peer = f"vectorbt {way.replace('_', ' ')}, scaled from {PEERS_PATHS} paths"
    print_ratio(
        "1,000 futures, top 2 of 5 × 30 years", ours, peer, theirs * PATHS / PEERS_PATHS, 50
    )


def coverage(histories=50, sigma=0.16):
    """Each history's error in the mean is another quantile of its law, so fewer are needed."""
    print_header("History", "Horizon", "The band holds", "With a known mean")
    for past, ahead in (20, 30), (10, 10), (30, 5):
        random, truth, held = np.random.default_rng(0), norm(0, sigma * ahead**0.5), []
        dates = pd.date_range("1980", periods=12 * past + 1, freq="ME")
        for seed in range(histories):
            steps = random.normal(0, sigma / 12**0.5, 12 * past)
            steps += norm.ppf((seed + 0.5) / histories) * sigma / past**0.5 / 12 - steps.mean()
            close = pd.DataFrame({"A": np.exp(np.append(0, steps.cumsum()))}, dates)
            terms = {"years": ahead, "seed": seed, "capital": 1, "inflation": 0, **TERMS}
            for uncertain, paths in (True, 1000), (False, 200):
                future = simulate(close, {"A": 1}, paths=paths, uncertain_mean=uncertain, **terms)
                held.append(np.diff(truth.cdf(np.log(future.percentiles.loc[ahead, [5, 95]]))))
        shares = (f"{np.mean(held[first::2]):.1%}" for first in (0, 1))
        print_row(f"{past} years", f"{ahead} years", *shares)


def large_simulation():
    began = time.perf_counter()
    future = rotation(10_000, rules=[Withdrawals(2000, indexed=True)])
    assert len(future.final) == 10_000
    assert 0 < future.success_rate < 1
    return time.perf_counter() - began


def large_jobs():
    yield "10,000 futures with withdrawals, from cold, 5 × 30 years", "futures:large_simulation"


ROWS = [(against_vectorbt, "path_by_path"), (against_vectorbt, "in_one_call")]

if __name__ == "__main__":
    if sys.argv[1:] == ["coverage"]:
        coverage()
    else:
        run_rows(ROWS, sys.argv[1:])
