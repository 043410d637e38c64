"""The total return: what a share becomes through its splits and reinvested dividends."""

import numpy as np

from backtester.arrays import Floats


def shares_held(
    close: Floats, dividends: Floats | None, splits: Floats | None, before: Floats | None = None
) -> Floats:
    """The shares at each close, time × asset, from one at the first bar or `before` ahead of it."""
    factors = np.ones(close.shape) if splits is None else np.array(splits)
    if dividends is not None:
        paid = dividends != 0
        factors[paid] *= 1 + dividends[paid] / close[paid]
    factors[0] = 1.0 if before is None else factors[0] * before
    return np.multiply.accumulate(factors, out=factors)
