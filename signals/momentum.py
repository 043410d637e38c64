"""Buy what has risen."""

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.compiled import kernel
from backtester.contracts import Bars, BlockSignal, Views
from backtester.errors import whole


class Momentum(BlockSignal):
    """Scores each asset's trailing total return.

    Args:
        lookback: The length of that return, in the asset's own bars. The default is 20.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum
        >>> result = backtest(sample(), Momentum(126), rebalance="monthly")
    """

    def __init__(self, lookback: int = 20) -> None:
        self.lookback = whole("Momentum's lookback", lookback, at_most=100_000)
        self.warmup = self.lookback + 1

    def start(self, bars: Bars) -> None:
        self.windows = np.zeros((len(bars.symbols), self.lookback + 1))
        self.counts = np.zeros(len(bars.symbols), np.int64)

    def on_block(self, bars: Bars, first: int) -> Views:
        close = bars.close[first:]
        score = np.empty(close.shape)
        trailing_returns(close, bars.last_close[first:], self.windows, self.counts, score)
        return Views(score)


@kernel
def trailing_returns(
    close: Floats, last_close: Floats, windows: Floats, counts: Ints, score: Floats
) -> None:
    """Each asset keeps a ring of its own closes, so another's calendar cannot shorten it."""
    size = windows.shape[1]
    for bar in range(len(close)):
        for asset in range(len(counts)):
            if np.isnan(last_close[bar, asset]):  # not listed: begin afresh if it comes back
                counts[asset] = 0
            elif not np.isnan(close[bar, asset]):
                windows[asset, counts[asset] % size] = close[bar, asset]
                counts[asset] += 1
            oldest = windows[asset, counts[asset] % size] if counts[asset] >= size else np.nan
            score[bar, asset] = last_close[bar, asset] / oldest - 1
