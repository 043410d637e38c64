"""The DLM and the screen of pairs against statsmodels, on 3,500 bars and one core."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from timing import (
    in_turns,
    median_time,
    print_ratio,
    race,
    random_walks,
    run_rows,
)

from backtester import screen_pairs
from backtester.data import load
from backtester.models import DLM

BARS = 3500


def dlm():
    """Both filter a regression. They agree where neither lets its coefficients drift."""
    from statsmodels.regression.recursive_ls import RecursiveLS

    y, x = np.log(random_walks(BARS, 2).to_numpy() / 100).T
    model = RecursiveLS(y, np.column_stack([np.ones(BARS), x]))

    def ours():
        return DLM(regressors=1, discount=1, covariance=1e8).filter(y, x).mean[60:]

    def theirs():  # the bare filter, without a results object
        return model.ssm.filter().filtered_state.T[60:]

    race("DLM, one pair", ours, "statsmodels", lambda: median_time(theirs), 5, atol=1e-5)


def screen(lags, sampled, formation=1):
    """We test both directions of each pair. statsmodels tests one, of a sample of the pairs."""
    from statsmodels.tsa.stattools import coint

    close = random_walks(BARS, 100)
    prices, logs = load(close), {symbol: np.log(close[symbol].to_numpy()) for symbol in close}
    setting = {} if lags is None else {"maxlag": lags, "autolag": None}
    with ThreadPoolExecutor(1) as core:
        ours = partial(screen_pairs, prices, formation, lags=lags, executor=core, progress=False)
        rows = (table := ours()).iloc[:: len(table) // sampled]
        pairs = list(zip(rows["y"], rows["x"], strict=True))
        formed = slice(round(formation * BARS))

        def theirs():
            return [coint(logs[y][formed], logs[x][formed], **setting)[:2] for y, x in pairs]

        (our_time, _), (their_time, tests) = in_turns(
            lambda: median_time(ours), lambda: median_time(theirs)
        )
    np.testing.assert_allclose(rows[["statistic", "p_value"]], tests, rtol=0, atol=1e-8)
    work = f"Screen of {len(table):,} pairs, {'lags by AIC' if lags is None else f'{lags} lag'}"
    work += ", and each one's later trades" * (formation < 1)
    peer = f"statsmodels, scaled from {len(pairs)} pairs"
    print_ratio(work, our_time, peer, their_time * len(table) / len(pairs), 20)


def large_screen():
    prices = load(random_walks(BARS, 500))
    began = time.perf_counter()
    screen_pairs(prices, progress=False)
    return time.perf_counter() - began


def large_jobs():
    yield "Screen of all pairs, lags by AIC, 500 × 3,500", "pairs:large_screen"


ROWS = [
    (dlm,),
    (screen, 1, 450),
    (screen, None, 15),
    (screen, None, 15, 0.7),
]

if __name__ == "__main__":
    run_rows(ROWS, sys.argv[1:])
