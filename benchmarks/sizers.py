"""The optimising sizers against the peers, and their time and memory on large problems."""

import os
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits
from timing import (
    TURNS,
    in_peers,
    in_turns,
    median_time,
    print_ratio,
    random_walks,
    run_rows,
    warm_time,
)

from backtester import Costs, backtest
from backtester.data import load
from backtester.signals import Drift, Hold
from backtester.sizers import (
    HRP,
    ConstrainedKelly,
    EmpiricalKelly,
    Kelly,
    MaxSharpe,
    MinCVaR,
    MinVariance,
    RiskParity,
)

WINDOW, PENALTY = 252, 1e-3
FRICTIONLESS = {"costs": Costs.none(), "cash_rate": 0, "fill": "close", "bars_per_year": 252}
LARGE = {
    "Kelly": (Drift(), Kelly()),
    "Kelly on a score": (Hold(), Kelly()),
    "ConstrainedKelly": (Drift(), ConstrainedKelly(max_weight=0.05, turnover_penalty=PENALTY)),
    "EmpiricalKelly": (Drift(), EmpiricalKelly()),
    "MinVariance, long only": (Hold(), MinVariance(long_only=True)),
    "RiskParity": (Hold(), RiskParity()),
    "MinCVaR": (Hold(), MinCVaR()),
    "MaxSharpe": (Drift(), MaxSharpe()),
}


def market(bars, assets):
    """Random walks of unequal volatility about a common one, so that limits bind."""
    logs = np.log(random_walks(bars, assets + 1) / 100)
    betas, sizes = np.random.default_rng(1).uniform(0.5, 1.5, (2, assets))
    return 100 * np.exp(logs.iloc[:, 1:] * sizes + logs.iloc[:, :1].to_numpy() * betas)


def compare(work, close, signal, sizer, every, peer, function, setting, target, turns=TURNS):
    prices = load(close, adjusted=True)

    def run():
        result = backtest(prices, signal, sizer, rebalance=every, **FRICTIONLESS)
        return result.targets.to_numpy()[::every], result.equity.iloc[-1] / result.capital

    (ours, (weights, growth)), (theirs, (their_weights, their_growth)) = in_turns(
        lambda: warm_time(run, clock=time.process_time),
        in_peers(f"peers.sizers:{function}", close.to_numpy(), WINDOW, setting),
        turns=turns,
    )
    np.testing.assert_allclose(weights[: len(their_weights)], their_weights, atol=1e-3)
    np.testing.assert_allclose(growth, their_growth, rtol=1e-3)
    print_ratio(work, ours, peer, theirs, target)


def least_variance(assets, every):
    sizer = MinVariance(long_only=True, window=WINDOW, shrinkage=0)
    bars = f"{every} bars" if every > 1 else "bar"
    work = f"Long-only minimum variance, {assets} × 3,500, every {bars}"
    peer = "SLSQP + vectorbt", "least_variance", every
    compare(work, market(3500, assets), Hold(), sizer, every, *peer, target=10)


def penalised_kelly():
    """One turn, since the peer's takes 20 s."""
    kelly = Drift(), ConstrainedKelly(turnover_penalty=PENALTY, window=WINDOW, shrinkage=0)
    work = "Kelly with a turnover penalty, 7 × 3,500"
    peer = "cvxportfolio", "penalised_kelly", PENALTY
    compare(work, market(3500, 7), *kelly, 1, *peer, target=50, turns=1)


def against_skfolio(name, sizer, function, target):
    close = market(3500, 20).rename(columns=lambda name: f"A{name[1:]:0>2}")  # HRP sorts by name
    work = f"{name}, 20 × 3,500, every 21 bars"
    compare(work, close, Hold(), sizer, 21, "skfolio", function, 21, target)


def risk_parity_against_least_variance():
    prices = load(market(1260, 500), adjusted=True)

    def timed(sizer):
        def run():
            return backtest(prices, Hold(), sizer, rebalance="monthly").targets.iloc[-1].to_numpy()

        return lambda: median_time(run, clock=time.process_time)

    (ours, weights), (theirs, _) = in_turns(timed(RiskParity()), timed(MinVariance()))
    assert weights.min() > 0
    np.testing.assert_allclose(weights.sum(), 1)
    print_ratio("RiskParity, monthly, 500 × 1,260", ours, "our MinVariance", theirs, 0.5)


def twenty_years_of_500_assets(name):
    prices = load(market(5040, 500), adjusted=True)
    backtest(load(market(60, 3), adjusted=True), *LARGE[name])
    start = time.perf_counter()
    result = backtest(prices, *LARGE[name], rebalance="monthly")
    assert result.weights.abs().sum(axis=1).max() > 0.5
    assert not any("solver" in note for note in result.notes)
    return time.perf_counter() - start


def large_jobs():
    for name in LARGE:
        yield f"{name}, monthly, 500 × 5,040", "sizers:twenty_years_of_500_assets", name


ROWS = [
    (least_variance, 7, 1),
    (least_variance, 100, 21),
    (penalised_kelly,),
    (against_skfolio, "HRP", HRP(window=WINDOW, shrinkage=0), "hierarchical", 20),
    (against_skfolio, "Minimum CVaR", MinCVaR(window=WINDOW), "least_cvar", 10),
    (risk_parity_against_least_variance,),
]

if __name__ == "__main__":
    # One core each: BLAS's idle threads spin, which would count against the peers' CPU time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1)
    run_rows(ROWS, sys.argv[1:])
