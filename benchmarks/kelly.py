"""Half Kelly against the same signal traded plainly: python benchmarks/kelly.py [PRICES ...].

Each source of prices gives 20 random universes. The default is the bundled sample.
"""

import sys
import warnings

import numpy as np
import pandas as pd

from backtester import backtest
from backtester.data import load, sample
from backtester.errors import BacktestWarning
from backtester.signals import RSI, Drift, Hold, Momentum, Rank, Vectorized
from backtester.sizers import Kelly, Proportional

WARM_UP = 260  # bars, so that every run on a universe has the same dates
SIGNALS = {
    "Hold()": Hold(),
    "Momentum(252)": Momentum(252),
    "Top 2 by Momentum(126)": Rank(Momentum(126), top=2),
    "Above the 200-day mean": Vectorized(lambda close: close > close.rolling(200).mean(), 200),
    "RSI()": RSI(),
    "Drift()": Drift(),
}


def universes(prices, count, seed=0):
    """Of 3 to 10 assets each, over the dates on which they all have prices."""
    rng, close = np.random.default_rng(seed), prices.adjusted_close
    for _ in range(count):
        size = rng.integers(3, min(close.shape[1], 10) + 1)
        yield load(close[rng.choice(close.columns, size, replace=False)].dropna(), adjusted=True)


def figures(prices, signal):
    """Monthly, with the default costs and T-bill cash. Growth is in logs, a year."""
    options = {"rebalance": "monthly", "start": prices.time[WARM_UP]}
    plain, kelly = (backtest(prices, signal, z, **options) for z in (Proportional(), Kelly()))
    cone = kelly.cone
    years = (cone.index[-1] - cone.index[0]).days / 365.25
    return {
        "plain Sharpe": plain.metrics.sharpe,
        "Kelly's Sharpe": kelly.metrics.sharpe,
        "promised": cone["expected"].iloc[-1] / years,
        "earned": cone["realised"].iloc[-1] / years,
    }


def table(sources, count):
    """The mean figures of each signal, and of all."""
    every = [prices for source in sources for prices in universes(source, count)]
    with warnings.catch_warnings(action="ignore", category=BacktestWarning):
        means = {
            name: pd.DataFrame(figures(prices, signal) for prices in every).mean()
            for name, signal in SIGNALS.items()
        }
    return pd.DataFrame(means).assign(All=lambda rows: rows.mean(axis=1)).T


if __name__ == "__main__":
    print(table([load(source) for source in sys.argv[1:]] or [sample()], 20).round(3))
