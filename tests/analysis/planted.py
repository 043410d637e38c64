"""Markets and signals whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from backtester import backtest
from backtester.analysis.signal_alone import SignalAlone
from backtester.contracts import BlockSizer
from backtester.signals import Precomputed
from tests.markets import FREE

BARS = 2521  # ten years of returns
TIME = pd.bdate_range("2010-01-01", periods=BARS)


class Geared(BlockSizer):
    def __init__(self, times):
        self.times = times

    def plan(self, decisions):
        return decisions.to_assets(self.times * decisions.views.score)


def ar(rng, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=BARS + 500))[500:]


def stormy(rng, drift=0.0):
    """Returns of about 1% a bar, whose log volatility is AR(.98) with a deviation of .5."""
    return drift + 0.01 * np.exp(0.5 * ar(rng, 0.98) - 0.25) * rng.normal(size=BARS)


def with_edge(rng, edge=0.0006, holding=1):
    """A signal of ±1, and returns of 1% volatility that it predicts. Kelly is edge / 0.0001."""
    signal = rng.choice([-1.0, 1.0], BARS).repeat(holding)[:BARS]
    return signal, edge * np.roll(signal, 1) + rng.normal(0, 0.01, BARS)


def momentum(returns, bars):
    level = returns.cumsum()
    return level - np.append(np.zeros(bars), level[:-bars])


def volatility_target(returns):
    return 0.01 / np.sqrt(lfilter([0.06], [1, -0.94], returns**2, zi=[0.94e-4])[0])


def run(signal, returns, times=1.0, **options):
    prices = pd.DataFrame({"A": 100 * np.cumprod(1 + returns)}, TIME)
    scores = Precomputed(pd.DataFrame({"A": signal}, TIME), allow_lookahead=True)
    return backtest(prices, scores, Geared(times), **FREE | options)


def alone(signal, returns):
    """Without the account, for tests that need thousands."""
    arrays = {"signal_bets": signal[:, None], "signal_returns": returns[:, None]}
    return SignalAlone(
        SimpleNamespace(
            signal_time=TIME, signal_cash_returns=np.zeros(BARS), fill="close", **arrays
        )
    )
