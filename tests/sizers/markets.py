"""Markets and signals with a known truth."""

import warnings

import numpy as np
import pandas as pd

from backtester import Costs, Forecast, backtest
from backtester.data import load
from backtester.errors import BacktestWarning

FRICTIONLESS = {"costs": Costs.none(), "fill": "close", "bars_per_year": 252}


def random_returns(bars, assets, seed=0):
    """Daily returns with a common factor and unequal volatilities."""
    rng = np.random.default_rng(seed)
    common = rng.normal(3e-4, 0.007, (bars, 1)) * rng.uniform(0.5, 1.5, assets)
    own = rng.normal(0, 0.007, (bars, assets)) * rng.uniform(0.5, 2, assets)
    return pd.DataFrame(common + own, columns=[f"A{asset}" for asset in range(assets)])


def closes_of(returns):
    """Closes, one more than the returns, so that bar t's return is row t − 1."""
    returns = pd.DataFrame(returns)
    growth = np.vstack([np.ones(returns.shape[1]), 1 + returns.to_numpy()])
    time = pd.date_range("2010-01-04", periods=len(growth) * 7 // 5 + 7)
    time = time[time.day_of_week < 5][: len(growth)]
    return pd.DataFrame(100 * growth.cumprod(axis=0), time, returns.columns.astype(str))


def run(closes, signal, sizer, **options):
    """A backtest whose notes are left for the test to read."""
    with warnings.catch_warnings(action="ignore", category=BacktestWarning):
        prices = load(closes, adjusted=True) if isinstance(closes, pd.DataFrame) else closes
        return backtest(prices, signal, sizer, **{"cash_rate": 0} | options)


def forecasting(mean, variance, legs=None):
    """A signal that says the same on every bar."""
    return lambda bars: Forecast(mean, variance, legs=legs)


def noted(result, words):
    return any(words in note for note in result.notes)


def trades(result):
    return result.ledger[result.ledger.event == "trade"]
