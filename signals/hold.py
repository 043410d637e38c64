"""Own everything."""

import numpy as np

from backtester.arrays import Ints
from backtester.contracts import Bars, BlockSignal, Views


class Hold(BlockSignal):
    """Scores 1 for each listed asset, which leaves every decision to the sizer.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> backtest(sample()[["KO", "PEP"]], Hold()).targets.iloc[-1].tolist()
        [0.5, 0.5]
    """

    def on_block(self, bars: Bars, first: int) -> Views:
        return Views(np.where(np.isnan(bars.last_close[first:]), np.nan, 1.0))

    def _views_at(self, bars: Bars, rows: Ints) -> Views:
        return Views(np.where(np.isnan(bars.last_close.take(rows, axis=0)), np.nan, 1.0))
