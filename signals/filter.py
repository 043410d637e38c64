"""One signal, only while another allows it."""

import numpy as np

from backtester.contracts import Bars, Views
from backtester.contracts.signal import AnySignal
from backtester.errors import ParameterError
from backtester.signals.adapters.combining import Combined


class Filter(Combined):
    """Keeps one signal only where another scores above zero.

    Args:
        signal: The signal to keep. A view with legs is kept where `when` passes all of them.
        when: The condition, as a signal.
        drop: By default, False, a rejected view scores zero and its share of the capital stays in
            cash. With True it is no view at all, and the others take its share.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI, Filter, Momentum
        >>> result = backtest(sample(), Filter(RSI(5), when=Momentum(200)))
    """

    def __init__(self, signal: AnySignal, when: AnySignal, drop: bool = False) -> None:
        super().__init__([signal, when])
        (self.signal, self.when), self.drop = self.parts, drop

    def on_block(self, bars: Bars, first: int) -> Views:
        views, when = self.views(bars, first)
        if when.legs:
            raise ParameterError("Filter's `when` must score assets, not views with legs.")
        test = when.score
        if views.legs:
            test = test[np.arange(len(test))[:, None, None], views.legs.asset].min(axis=2)
        kept = np.where(test > 0, 1.0, np.nan if self.drop else test * 0)
        if views.mean is None or views.variance is None:
            return views._replace(score=views.score * kept)
        cash = bars.rate_per_bar[first:, None] * views.net
        mean = np.where(kept == 1, views.mean, cash + views.mean * kept)
        return Views(views.score * kept, mean, views.variance + 0 * kept, views.legs)
