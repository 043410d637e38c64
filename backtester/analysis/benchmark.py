"""What a run is measured against."""

import numpy as np

from backtester.arrays import Floats, for_kernel
from backtester.compiled import kernel


def equal_weight_growth(marks: Floats) -> Floats:
    """One unit spread equally, at every close and for free, over the assets that have a mark."""
    growth = np.zeros(len(marks))
    average_returns(for_kernel(marks), np.array(marks[0]), growth[1:])
    growth += 1
    return growth.cumprod(out=growth)


def one_series(marks: Floats) -> Floats:
    """The marks of one asset that would make the same benchmark."""
    return np.where(np.isnan(marks).all(axis=1), np.nan, equal_weight_growth(marks))


def equal_weight_returns(marks: Floats) -> Floats:
    returns = np.empty(len(marks) - 1)
    average_returns(for_kernel(marks), np.array(marks[0]), returns)
    return returns


def between_marks(returns: Floats, marks: Floats, compound: bool = True) -> Floats:
    """Join each bar's return with the next ones, up to a bar on which the benchmark has a mark."""
    if not np.isnan(marks[:, 0]).any():
        return returns
    marked = np.flatnonzero(~np.isnan(marks).all(axis=1))
    if len(marked) == len(marks) or len(marked) < 2:
        return returns if len(marked) == len(marks) else np.full(1, np.nan)
    if compound:
        return np.multiply.reduceat(1 + returns[: marked[-1]], marked[:-1]) - 1
    return np.add.reduceat(returns[: marked[-1]], marked[:-1])


@kernel
def average_returns(marks: Floats, last: Floats, returns: Floats) -> None:
    """An asset that has a mark again after a halt brings its move across it."""
    for bar in range(len(returns)):
        total, listed = 0.0, 0
        for asset in range(marks.shape[1]):
            earned = marks[bar + 1, asset] / last[asset] - 1
            total += 0.0 if np.isnan(earned) else earned
            listed += not (np.isnan(marks[bar, asset]) and np.isnan(earned))
            if not np.isnan(marks[bar + 1, asset]):
                last[asset] = marks[bar + 1, asset]
        returns[bar] = total / max(listed, 1)
