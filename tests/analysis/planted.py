"""Markets and signals whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from backtester import backtest
from backtester.analysis.bets import Bets
from backtester.analysis.fill_returns import FillReturns
from backtester.analysis.signal_alone import SignalAlone
from backtester.analysis.signal_book import SignalBook
from backtester.contracts import BlockSizer
from backtester.signals import Precomputed
from tests.markets import FREE

BARS = 2521  # ten years of returns
TIME = pd.bdate_range("2010-01-01", periods=BARS)
OPTIONS = FREE | {"cash_rate": 0}


class Geared(BlockSizer):
    def __init__(self, times):
        self.times = times

    def plan(self, decisions):
        return decisions.to_assets(self.times * decisions.views.score)


class Given(BlockSizer):
    def __init__(self, targets):
        self.targets = np.reshape(targets, (len(targets), -1))

    def plan(self, decisions):
        return self.targets[decisions.due]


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
    return backtest(prices_of(returns), scores_of(signal), Geared(times), **OPTIONS | options)


def book(signal, returns):
    """Filled at the close and without an account, for tests that need thousands."""
    signal, returns = (np.reshape(rows, (len(rows), -1)) for rows in (signal, returns))
    return SignalBook(signal, FillReturns(returns))


def bets(signal, targets, returns):
    return Bets(book(signal, returns), np.reshape(targets, (len(targets), -1)))


def alone(signal, returns):
    own = book(signal, returns)
    arrays = {"signal_bets": own.weights, "scheduled_bets": own.weights}
    arrays["signal_returns"] = own.returns.excess
    return SignalAlone(SimpleNamespace(signal_time=TIME, fill="close", **arrays), own)


def sized(signal, targets, returns, **options):
    """A run of one asset whose sizer holds `targets`, whatever the signal says."""
    return backtest(prices_of(returns), scores_of(signal), Given(targets), **OPTIONS | options)


def prices_of(returns):
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), TIME[: len(returns)]).add_prefix("A")


def scores_of(signal):
    scores = pd.DataFrame(signal, TIME[: len(signal)]).add_prefix("A")
    return Precomputed(scores, allow_lookahead=True)


def flipped(returns, rng):
    """Real tails, volatility clustering and correlation, with nothing to predict."""
    return (returns - returns.mean(axis=0)) * rng.choice([-1.0, 1.0], (len(returns), 1))
