"""The peers' side of benchmarks/sweeps.py. Each is timed from closes to Sharpe ratios."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from peers.engine import faster_engine
from timing import median_time

CAPITAL, FEE = 100_000.0, 1e-4


def rsi_scores(close, periods):
    """Bar × period: 1 − 2·RSI, over log returns."""
    moves = np.diff(np.log(close), prepend=np.log(close[0]))
    gains, swings = np.maximum(moves, 0).cumsum(), np.abs(moves).cumsum()
    scores = np.zeros((len(close), len(periods)), order="F")
    for column, n in enumerate(periods):
        scores[n:, column] = 1 - 2 * (gains[n:] - gains[:-n]) / (swings[n:] - swings[:-n])
    return scores


def weights_every_bar(close, periods, levels, threads):
    """vectorbt's faster engine. It is called once for each of the `threads`."""
    import vectorbt as vbt

    first = max(periods)
    prices = pd.Series(close[first:], pd.date_range("1990", periods=len(close) - first))

    def sharpes(some, engine):
        scores = rsi_scores(close, some)[first:, :, None]
        weights = np.where(np.abs(scores) > levels, scores, 0.0).reshape(len(prices), -1)
        book = vbt.Portfolio.from_orders(
            prices,
            pd.DataFrame(weights, prices.index),
            size_type="targetpercent",
            fees=FEE,
            init_cash=CAPITAL,
            freq="D",
            engine=engine,
        )
        return book.sharpe_ratio(year_freq="252D").to_numpy()

    def run(engine):
        with ThreadPoolExecutor(threads) as pool:
            parts = pool.map(sharpes, np.array_split(periods, threads), [engine] * threads)
            return np.concatenate(list(parts))

    return faster_engine(run)


def entries_and_exits(close, periods, levels):
    """raptorbt's batch, which uses every core."""
    import raptorbt

    first = max(periods)
    prices, volume = close[first:], np.full(len(close) - first, 1e12)
    times = pd.bdate_range("1990", periods=len(prices)).as_unit("ns").asi8
    config = raptorbt.BacktestConfig(CAPITAL, FEE, periods_per_year=252, money_decimals=8)

    def run():
        items = []
        for score in rsi_scores(close, periods)[first:].T:
            exits = score < 0
            items += [raptorbt.BatchSingleItem("", score > level, exits) for level in levels]
        bars = times, prices, prices, prices, prices, volume
        results = raptorbt.batch_single_backtest(*bars, items, config)
        return np.array([result.metrics.sharpe_ratio for _, result in results])

    return median_time(run)
