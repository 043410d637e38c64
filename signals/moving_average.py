"""The price against its average over calendar months."""

from backtester.contracts import Bars, BlockSignal, Views
from backtester.errors import whole


class MovingAverage(BlockSignal):
    """Scores how far each close is above its moving average, as a fraction of that average.

    The average is of one total-return close a month, this one included. On a month's last trading
    day those are the month-end closes. For an average of bars, use `Vectorized`.

    Args:
        months: How many closes are averaged. The default is 10.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Filter, Hold, MovingAverage
        >>> timing = Filter(Hold(), when=MovingAverage(months=10))
        >>> result = backtest(sample("JPM"), timing, rebalance="monthly")
        >>> result.targets.loc["2020-03-31"].tolist()
        [0.0]
    """

    def __init__(self, *, months: int = 10) -> None:
        self.months = whole("MovingAverage's months", months, at_least=2, at_most=1200)

    def on_block(self, bars: Bars, first: int) -> Views:
        close = bars.last_close[first:]
        # A sum of ratios is exact for a flat price, which must not pass for one above its average.
        ratios = sum((bars.months_ago(n, first) / close for n in range(self.months)), 0 * close)
        return Views(self.months / ratios - 1)
