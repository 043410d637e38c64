"""The arrays on which a signal's trades are followed. Prices are on the scale of `bars.close`."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtester.arrays import Flags, Floats, Records

EXITS = ("stop_loss", "trailing_stop", "take_profit")
NEXT, CLOSE, NEXT_CLOSE = range(3)  # places in `config.FILLS`
HOLDS = (None, "day", "overnight")
ANY_TIME, DAY, OVERNIGHT = range(3)
NO_FLAGS, NO_LEVELS = np.empty((0, 0), bool), np.empty((0, 0))

# What an entry asks for. NaN, or a `max_bars` of 0, is not stated.
TERMS = [
    ("limit", "f8"),
    ("stop", "f8"),
    ("expires", "i8"),
    *((name, "f8") for name in EXITS),  # each a distance in price, or minus a fraction of it
    ("max_bars", "i8"),
    ("hold", "i8"),
]
# A request with a `size` enters. One with a `fraction` exits, or moves the exits to its prices.
REQUEST = np.dtype([("size", "f8"), ("fraction", "f8"), *TERMS], align=True)
NO_REQUEST = np.array((0, 0, np.nan, np.nan, 1, np.nan, np.nan, np.nan, 0, ANY_TIME), REQUEST)

TRADE = np.dtype(
    [
        ("asset", "i8"),
        ("size", "f8"),  # in units; 0 if flat
        ("entry_price", "f8"),
        ("last_price", "f8"),
        ("stop_price", "f8"),
        ("target_price", "f8"),
        ("trail", "f8"),  # the trailing stop's distance
        ("is_trailing", "i8"),  # whether it, and not the stop loss, set `stop_price`
        ("entered", "i8"),  # the first bar at whose close it was held, plus its holidays since
        ("bar_limit", "i8"),  # the `max_bars` in force
        ("session", "i8"),  # the `hold` in force
        ("close", "f8"),  # the last one
        ("idle_until", "i8"),  # the next bar at which `Trades` must look at it
        ("fault", "i8"),  # why its order cannot be valid
        # The standing order.
        ("side", "f8"),  # 1 to buy, −1 to sell, and 0 without one
        ("wanted", "f8"),  # the size that it leads to
        ("is_priced", "i8"),
        ("placed", "i8"),  # its bar, plus the asset's holidays since
        ("order_price", "f8"),  # at which it is expected to fill
        ("order_stop", "f8"),  # and the exits that would follow
        ("order_target", "f8"),
        *TERMS,
    ],
    align=True,
)
PRICES = ("entry_price", "last_price", "stop_price", "target_price", "trail", "close")
FLAT = np.array(tuple(np.nan if name in PRICES else 0 for name in TRADE.names or ()), TRADE)

CURSOR = np.dtype(
    [
        ("fill", "i8"),
        ("first", "i8"),  # the block's first bar
        ("row", "i8"),  # of the block: the bar that is being followed
        ("decides", "i8"),  # whether its prices are done with, so that its decision comes next
        ("lines", "i8"),  # written to the log
    ],
    align=True,
)
LINES_A_BAR = 11  # the most that one asset can write


class Fault(IntEnum):
    NONE = 0
    NO_PRICE = 1
    STOP_SIDE = 2
    DISTANCE = 3
    EXIT_SIDE = 4
    OVERNIGHT_ORDER = 5
    SIZE = 6


class BlockPrices(NamedTuple):
    """One block's bars, time × asset. What the data lacks has no rows."""

    open: Floats
    high: Floats
    low: Floats
    close: Floats
    eligible: Flags
    ends_day: Flags  # for the bar before the block, and then for each of its own


class Output(NamedTuple):
    """As in `SignalTrades`."""

    wanted: Floats
    held: Floats
    pending: NDArray[np.int8]
    log: Records


class Conditions(NamedTuple):
    """The tables of `Trades` on one block, time × asset. One that is not given has no rows."""

    enter: Flags = NO_FLAGS
    exit: Flags = NO_FLAGS
    short: Flags = NO_FLAGS
    cover: Flags = NO_FLAGS
    limit: Floats = NO_LEVELS
    stop: Floats = NO_LEVELS
    stop_loss: Floats = NO_LEVELS
    trailing_stop: Floats = NO_LEVELS
    take_profit: Floats = NO_LEVELS
