"""The engine beside the fastest peer on each job, from a DataFrame to the final equity.

Without costs the answers must agree to rounding. With them they differ a little, since the peers
pay the fee on top of the target and we size after it.
"""

import sys
from functools import cache, partial

import numpy as np
from timing import (
    PEERS_PYTHON,
    in_fresh_process,
    in_peers,
    print_row,
    race,
    random_walks,
    random_weights,
    run_rows,
)

from backtester import Costs, Stream, backtest
from backtester.signals import RSI, Momentum, Precomputed, Rank
from backtester.sizers import AsWeights, FixedWeights

BASIS_POINT = 1e-4


@cache
def terms(fee):
    return {"fill": "close", "costs": Costs(fee / BASIS_POINT, 0, 0, 0), "cash_rate": 0}


def final(close, signal, sizer, fee):
    return backtest(close, signal, sizer, **terms(fee)).equity.iloc[-1]


def rsi(bars):
    close = random_walks(bars, 1)
    _, free = in_peers("peers.engine:rsi", bars, 0)()
    np.testing.assert_allclose(final(close, RSI(20), None, 0), free, rtol=1e-9)
    ours = partial(final, close, RSI(20), None, BASIS_POINT)
    theirs = in_peers("peers.engine:rsi", bars, BASIS_POINT)
    race(f"RSI as the weight, 1 × {bars:,}", ours, "vectorbt", theirs, 10, rtol=2e-3)


def given_weights_once(bars, assets, fee):
    close = random_walks(bars, assets)
    return final(close, Precomputed(random_weights(close)), AsWeights(), fee)


def given_weights(bars, assets):
    close, fee = random_walks(bars, assets), 5 * BASIS_POINT
    weights = random_weights(close)
    (ours, our_peak), (theirs, their_peak) = (
        in_fresh_process("engine:given_weights_once", bars, assets, 0),
        in_fresh_process("peers.engine:given_weights_once", bars, assets, 0, python=PEERS_PYTHON),
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-10)
    race(
        f"Given weights, {assets} × {bars:,}",
        lambda: final(close, Precomputed(weights), AsWeights(), fee),
        "vectorbt",
        in_peers("peers.engine:given_weights", bars, assets, fee),
        30,
        rtol=2e-3,
    )
    if assets > 100:
        ratio = f"{their_peak / our_peak:.2g}×"
        print_row(
            "The same, peak memory",
            f"{our_peak:.0f} MB",
            "vectorbt",
            f"{their_peak:.0f} MB",
            ratio,
            "2×",
        )


def rotation(bars, assets):
    close, signal = random_walks(bars, assets), Rank(Momentum(months=12), top=2)

    def final_of(fee):
        options = {"rebalance": "monthly", "start": "1991-01-31", **terms(fee)}
        return backtest(close, signal, **options).equity.iloc[-1]

    _, free = in_peers("peers.engine:rotation", bars, assets, 0)()
    np.testing.assert_allclose(final_of(0), free, rtol=1e-10)
    work = f"The top 2 by 12-month return, monthly, {assets} × {bars:,}"
    theirs = in_peers("peers.engine:rotation", bars, assets, BASIS_POINT)
    race(work, lambda: final_of(BASIS_POINT), "vectorbt", theirs, 10, rtol=2e-3)


def rising(bars):
    return bars.close[-1] > bars.close[-21]


def rising_number(bars):
    """On numbers, as raptorbt's side is written. NumPy takes longer to compare arrays of one."""
    return bars.close[-1, 0] > bars.close[-21, 0]


rising.warmup = rising_number.warmup = 21


def equal_shares(close):
    return FixedWeights(dict.fromkeys(close, 0.9 / close.shape[1]))


def if_rising(forecast, portfolio):
    return (forecast.score > 0) * (0.9 / len(forecast.score))


def python_signal(bars, assets, target):
    close = random_walks(bars, assets)
    theirs = in_peers("peers.engine:momentum", bars, assets, BASIS_POINT)
    size = f"{assets} × {bars:,}"
    jobs = [(f"A Python signal, {size}", rising, equal_shares(close), target)]
    jobs += [(f"A Python sizer, {size}", Momentum(20), if_rising, 5)] * (assets > 1)
    jobs += [("The same, on numbers", rising_number, equal_shares(close), target)] * (assets == 1)
    for work, signal, sizer, wanted in jobs:
        ours = partial(final, close, signal, sizer, BASIS_POINT)
        race(work, ours, "raptorbt", theirs, wanted, rtol=2e-3)


def pushes(bars, assets):
    close = random_walks(bars, assets)
    rows = list(zip(close.index, close.to_numpy(), strict=True))

    def push_all():
        stream = Stream(close.columns, rising, equal_shares(close), **terms(BASIS_POINT))
        for time, row in rows:
            stream.push(time, row)
        return stream.equity

    theirs = in_peers("peers.engine:momentum_in_backtrader", bars, assets, BASIS_POINT)
    work = f"A stream, bar by bar, {assets} × {bars:,}"
    race(work, push_all, "backtrader", theirs, 20, rtol=2e-3)


ROWS = [
    (rsi, 3500),
    (rsi, 1_000_000),
    (given_weights, 3500, 7),
    (given_weights, 5000, 500),
    (rotation, 7560, 5),
    (python_signal, 3500, 7, 10),
    (python_signal, 100_000, 1, 15),
    (pushes, 3500, 7),
]

if __name__ == "__main__":
    run_rows(ROWS, sys.argv[1:])
