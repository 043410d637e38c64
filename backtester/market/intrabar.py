"""Where an order fills within a bar. A `side` is 1 to buy and −1 to sell, and NaN is no price."""

import numpy as np

from backtester.arrays import Record
from backtester.compiled import step

TOLERANCE = 1e-13  # prices that differ by this fraction are equal


@step
def bar_path(
    start: float, low: float, high: float, close: float, last_price: float
) -> tuple[float, float, float, float]:
    """Open, low, high and close. A missing open is as near the last price as the range allows."""
    low, high = np.fmin(np.fmin(close, start), low), np.fmax(np.fmax(close, start), high)
    if np.isnan(start):
        start = np.minimum(np.maximum(last_price, low), high)
    return start, low, high, close


@step
def touches(side: float, stop: float, price: float) -> bool:
    """Whether this price sets off a stop order."""
    return bool(side * (price - stop) >= -TOLERANCE * price)


@step
def trades_through(side: float, limit: float, price: float) -> bool:
    """Whether this price fills a limit order. At the limit itself, others may be ahead of it."""
    return bool(side * (limit - price) > TOLERANCE * price)


@step
def price_at_gap(order: Record, price: float) -> float:
    """The open, if it is past the order's `stop` and `limit`. A stop that is set off is cleared."""
    if touches(order.side, order.stop, price):
        order.stop = np.nan
    is_through = np.isnan(order.limit) or trades_through(order.side, order.limit, price)
    return float(price) if np.isnan(order.stop) and is_through else np.nan


@step
def price_inside(order: Record, start: float, low: float, high: float, close: float) -> float:
    """A stop fills at its price when it is touched, and a limit when it is traded through.

    Either fills at the `start` if that is already past it, as it is with closes alone.
    """
    side = order.side
    cheapest, dearest = (low, high) if side > 0 else (high, low)
    if not np.isnan(order.stop):
        if not touches(side, order.stop, dearest):
            return np.nan
        price = start if side * start > side * order.stop else float(order.stop)
        order.stop = np.nan
        if not side * (price - order.limit) > TOLERANCE * close:
            return price
        cheapest = close  # the only price that is sure to have come after the stop
    elif trades_through(side, order.limit, start):
        return start
    return float(order.limit) if trades_through(side, order.limit, cheapest) else np.nan
