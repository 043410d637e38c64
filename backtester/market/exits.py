"""A position's stop and target through one bar's prices, for a signal's trades and for the rules.

`levels` has `stop_price`, `target_price`, `trail` and `is_trailing`. A `side` is 1 for a long
position and −1 for a short one, and NaN is no level.
"""

import numpy as np

from backtester.arrays import Record
from backtester.compiled import step
from backtester.market.intrabar import touches, trades_through

Path = tuple[float, float, float, float]


@step
def worst_path(side: float, bar: Path, entry: float) -> Path:
    """From the open, or from an `entry` inside the `bar`, to the worse extreme and the better."""
    start, low, high, close = bar
    worse, better = (low, high) if side > 0 else (high, low)
    if side * (entry - start) <= 0:
        better = close  # the better extreme may have come before the entry
    return start if np.isnan(entry) else entry, worse, better, close


@step
def exit_along(
    levels: Record, side: float, path: tuple[float, ...], on_touch: bool
) -> tuple[float, bool]:
    """The price at which the position is closed, or NaN, and whether that is at its target.

    A price that runs through a level fills there. A path that begins past one fills at its start.
    """
    for turn in range(len(path)):
        level, is_target = level_reached(levels, side, path[turn], on_touch)
        if not np.isnan(level):
            return level if turn else path[0], is_target
        follow_with_stop(levels, side, path[turn])
    return np.nan, False


@step
def level_reached(levels: Record, side: float, price: float, on_touch: bool) -> tuple[float, bool]:
    """The target must be traded through, unless it fills `on_touch`."""
    if touches(-side, levels.stop_price, price):
        return levels.stop_price, False
    target = levels.target_price
    is_reached = touches(side, target, price) if on_touch else trades_through(-side, target, price)
    return target if is_reached else np.nan, True


@step
def follow_with_stop(levels: Record, side: float, price: float) -> None:
    stop = price - side * distance(levels.trail, price)
    if not (np.isnan(stop) or side * (stop - levels.stop_price) <= 0):
        levels.stop_price, levels.is_trailing = stop, True


@step
def distance(term: float, price: float) -> float:
    """`term` is a distance in price, or minus a fraction of the price."""
    return -term * price if term < 0 else term
