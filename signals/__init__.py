"""Signals: what is expected. One a file."""

from typing import TYPE_CHECKING

from backtester.lazy import lazy_exports

if TYPE_CHECKING:
    from backtester.signals.basket import Basket
    from backtester.signals.blend import Blend
    from backtester.signals.drift import Drift
    from backtester.signals.expected import Expected
    from backtester.signals.fallback import Fallback
    from backtester.signals.filter import Filter
    from backtester.signals.hold import Hold
    from backtester.signals.momentum import Momentum
    from backtester.signals.moving_average import MovingAverage
    from backtester.signals.neutral import Neutral
    from backtester.signals.pairs_spread import PairsSpread
    from backtester.signals.precomputed import Precomputed
    from backtester.signals.rank import Rank
    from backtester.signals.rolling_pairs import RollingPairs
    from backtester.signals.rsi import RSI
    from backtester.signals.sleeves import Sleeves
    from backtester.signals.trades import Trades
    from backtester.signals.vectorized import Vectorized
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "RSI",
    "Basket",
    "Blend",
    "Drift",
    "Expected",
    "Fallback",
    "Filter",
    "Hold",
    "Momentum",
    "MovingAverage",
    "Neutral",
    "PairsSpread",
    "Precomputed",
    "Rank",
    "RollingPairs",
    "Sleeves",
    "Trades",
    "Vectorized",
]
