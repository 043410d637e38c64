"""Assets against each other."""

import numpy as np
import pandas as pd

from backtester.contracts import Bars, Views
from backtester.contracts.signal import AnySignal
from backtester.errors import whole
from backtester.signals.adapters.combining import Combined


class Rank(Combined):
    """Spreads the views evenly from −1, the lowest score, to +1.

    With `top` or `bottom` the rest have no view, and those that tie for the last place all get in.

    Args:
        signal: The signal whose views are ranked.
        top: How many of the highest score +1. The default is None.
        bottom: How many of the lowest score −1. The default is None.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum, Rank
        >>> result = backtest(sample(), Rank(Momentum(126), top=3), rebalance="monthly")
        >>> int((result.targets.iloc[-1] > 0).sum())
        3
    """

    def __init__(
        self, signal: AnySignal, top: int | None = None, bottom: int | None = None
    ) -> None:
        super().__init__([signal])
        self.signal = self.parts[0]
        self.top = None if top is None else whole("Rank's top", top)
        self.bottom = None if bottom is None else whole("Rank's bottom", bottom)

    def on_block(self, bars: Bars, first: int) -> Views:
        (views,) = self.views(bars, first)
        scores = pd.DataFrame(views.score)
        if self.top is None and self.bottom is None:
            count = (~np.isnan(views.score)).sum(axis=1, keepdims=True)
            spread = (2 * scores.rank(axis=1).to_numpy() - count - 1) / np.maximum(count - 1, 1)
            return Views(spread, legs=views.legs)
        longs = scores.rank(axis=1, method="min", ascending=False).to_numpy() <= (self.top or 0)
        shorts = scores.rank(axis=1, method="min").to_numpy() <= (self.bottom or 0)
        return Views(np.where(longs | shorts, 1.0 * longs - shorts, np.nan), legs=views.legs)
