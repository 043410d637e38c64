"""The distance between two price paths (Gatev, Goetzmann and Rouwenhorst, 2006)."""

import numpy as np

from backtester.arrays import Floats, Ints, for_kernel
from backtester.compiled import summing_kernel
from backtester.models.engle_granger import MIN_BARS, copy_shared_bars

EDGE = 0.05  # of the bars, at each end, in which a pair must have a price


def distances(close: Floats, pairs: Ints) -> Floats:
    """Pair × (root mean square, standard deviation) of the gap between two prices, each from 1.

    `close` is asset × time. Paths drift apart with time, so a pair that does not span the period
    would seem close. It is NaN.
    """
    found = np.full((len(pairs), 2), np.nan)
    measure_gaps(
        for_kernel(close), for_kernel(pairs, np.int64), np.empty((2, close.shape[1])), found
    )
    return found


@summing_kernel
def measure_gaps(close: Floats, pairs: Ints, series: Floats, found: Floats) -> None:
    edge = 1 + int(EDGE * close.shape[1])
    for row in range(len(pairs)):
        y, x = close[pairs[row, 0]], close[pairs[row, 1]]
        spans = copy_shared_bars(y[:edge], x[:edge], series) * copy_shared_bars(
            y[-edge:], x[-edge:], series
        )
        bars = copy_shared_bars(y, x, series)
        if spans and bars >= MIN_BARS:
            per_y, per_x, total, squares = 1 / series[0, 0], 1 / series[1, 0], 0.0, 0.0
            for bar in range(bars):
                gap = series[0, bar] * per_y - series[1, bar] * per_x
                total, squares = total + gap, squares + gap * gap
            found[row, 0] = np.sqrt(squares / bars)
            found[row, 1] = np.sqrt(max(squares / bars - (total / bars) ** 2, 0.0))
