"""The peer's side of benchmarks/futures.py, from each path's closes to its final equity."""

import numpy as np
import pandas as pd
from timing import best_time

from peers.engine import CAPITAL


def rotation(closes, decisions, lookback, top, fee):
    """The fastest of vectorbt's two engines, each with a call for every path or one for all."""
    import vectorbt

    def finals(paths, engine):
        weights = np.full(paths.shape, np.nan)
        ranks = (-paths[:, decisions] / paths[:, decisions - lookback]).argsort().argsort()
        weights[:, decisions] = (ranks < top) / top
        close, size = (pd.DataFrame(np.hstack(x[:, lookback:])) for x in (paths, weights))
        portfolio = vectorbt.Portfolio.from_orders(
            close,
            size,
            size_type="targetpercent",
            fees=fee,
            init_cash=CAPITAL,
            group_by=np.arange(len(paths)).repeat(paths.shape[2]),
            cash_sharing=True,
            call_seq="auto",
            engine=engine,
        )
        return np.ravel(portfolio.final_value())

    def run(calls, engine):
        return np.concatenate([finals(paths, engine) for paths in np.array_split(closes, calls)])

    ways = [(calls, engine) for calls in (1, len(closes)) for engine in ("rust", "numba")]
    return min((best_time(lambda way=way: run(*way)) for way in ways), key=lambda timed: timed[0])
