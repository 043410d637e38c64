"""The peer's side of benchmarks/futures.py, from each path's closes to its final equity."""

import numpy as np
import pandas as pd
from peers.engine import CAPITAL, faster_engine


def final_values(close, weights, fee, groups, engine):
    import vectorbt

    portfolio = vectorbt.Portfolio.from_orders(
        close,
        weights,
        size_type="targetpercent",
        fees=fee,
        init_cash=CAPITAL,
        group_by=groups,
        cash_sharing=True,
        call_seq="auto",
        engine=engine,
    )
    return np.ravel(portfolio.final_value())


def path_by_path(closes, decisions, lookback, top, fee):
    """A backtest of each path, with the signal in pandas."""

    def final(path, engine):
        close = pd.DataFrame(path)
        ranks = close.pct_change(lookback).iloc[decisions].rank(axis=1, ascending=False)
        weights = ((ranks <= top) / top).reindex(close.index)
        return final_values(close[lookback:], weights[lookback:], fee, True, engine)[0]

    return faster_engine(lambda engine: [final(path, engine) for path in closes])


def in_one_call(closes, decisions, lookback, top, fee):
    """All the paths side by side, with the signal in NumPy."""

    def finals(engine):
        weights = np.full(closes.shape, np.nan)
        ranks = (-closes[:, decisions] / closes[:, decisions - lookback]).argsort().argsort()
        weights[:, decisions] = (ranks < top) / top
        tables = (pd.DataFrame(np.hstack(each[:, lookback:])) for each in (closes, weights))
        return final_values(*tables, fee, np.arange(len(closes)).repeat(closes.shape[2]), engine)

    return faster_engine(finals)
