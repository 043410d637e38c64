"""Every signal and sizer, for the tests that all of them must pass.

One that is added to the package is picked up here. If it needs arguments, give it a line.
"""

import numpy as np

from backtester import BlockSignal, Forecast, Signal, Sizer, signals, sizers
from tests.markets import walks


class Streak(Signal):
    """A user's signal, with state."""

    warmup = 3

    def __init__(self):
        self.mood = 0.0

    def on_bar(self, bars):
        self.mood = 0.8 * self.mood + np.nan_to_num(np.sign(bars.returns[-1]))
        return np.where(bars.listed[-1], self.mood / 5, np.nan)


def spread(bars):
    """A user's forecast, with legs."""
    gap = np.log(bars["A"].last_close / bars["B"].last_close)[-10:]
    return Forecast([0.05 * (gap.mean() - gap[-1])], [1e-4], legs=[{"A": 0.5, "B": -0.5}])


class Reversal(BlockSignal):
    """A user's block signal."""

    def on_block(self, bars, first):
        return -10 * bars.returns[first:]


class Cautious(Sizer):
    """A user's sizer, which reads all that it is offered."""

    def size(self, forecast, portfolio):
        bets = np.tanh(forecast.mean / forecast.variance) / 4
        return bets if forecast.legs else (np.nan_to_num(bets) + portfolio.weights) / 2


ARGUMENTS = {
    "Basket": (signals.Momentum(5), ["B", "A"]),
    "Blend": ([signals.RSI(5), Streak(), spread], [0.5, 0.3, 0.01]),
    "Fallback": (signals.Filter(signals.Hold(), signals.Momentum(months=[1, 2])), "A"),
    "Expected": ({"A": 0.2, "C": -0.05}, 0.5),
    "Filter": (signals.Drift(), signals.Momentum(10)),
    "Neutral": (signals.Momentum(5), {"one": ["A", "C"], "two": ["B", "D", "E"]}, True, 20),
    "PairsSpread": ("B", "A"),
    "Precomputed": (np.sin(walks(200, 5, 9).iloc[::3]) / 5,),
    "Rank": (signals.Momentum(5), 2, 1),
    "RollingPairs": (100, 20, 2),
    "Sleeves": ({"fixed": (0.5, {"A": 0.6, "B": 0.4}), "pair": (0.5, spread, Cautious())},),
    "Trades": (lambda close: close > close.shift(2), lambda close: close < close.shift(3)),
    "Vectorized": (lambda close: close / close.shift(4) - 1, 5),
    "FixedWeights": ({"A": 0.6, "B": 0.4},),
    "VolatilityTarget": (sizers.Proportional(),),
}
KEYWORDS = {
    "MovingAverage": {"months": 3},
    "Trades": {"limit": lambda close: 0.998 * close, "stop_loss": 0.02, "lookback": 4},
}
NEEDS_STOPS = {"RiskPerTrade"}  # tests/signals/test_trades.py has it


def built_in(package):
    return {
        name: getattr(package, name)(*ARGUMENTS.get(name, ()), **KEYWORDS.get(name, {}))
        for name in package.__all__
        if name not in NEEDS_STOPS
    }


SIGNALS = built_in(signals) | {"class": Streak(), "function": spread, "block": Reversal()}
SIZERS = built_in(sizers) | {"class": Cautious()}
