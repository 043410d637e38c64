"""`SignalTrades`: a signal's own orders and fills, which depend on prices alone."""

from bisect import bisect_left
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtester.arrays import Floats, Ints, Records


class Moment(IntEnum):
    """When in a bar something happened."""

    OPEN = 0
    ENTRY = 1  # inside the bar
    EXIT = 2  # inside the bar, after any entry
    CLOSE = 3
    DECISION = 4  # at the close, once the signal has seen it


class TradeEvent(IntEnum):
    """The kinds of line in the log. Those from `FILL` on are fills."""

    ORDER = 0  # placed
    LAPSED = 1  # the order expired, or was withdrawn
    MOVED = 2  # the trade's stop or target
    MAX_BARS = 3  # the trade ran out of time, so the next order closes it
    FILL = 4  # of the order
    STOP_LOSS = 5
    TRAILING_STOP = 6
    TAKE_PROFIT = 7
    SESSION_END = 8  # of a trade that is held only by day, or only overnight


class Pending(IntEnum):
    """The order that stands for an asset at a close."""

    NONE = 0
    MARKET = 1  # it fills as the run's `fill` says
    RESTING = 2  # it waits for a price, or for a time of day


# Prices are on the scale of `bars.close`, sizes are in units, and NaN is none.
TRADE_LOG = np.dtype(
    [
        ("bar", "i8"),
        ("asset", "i4"),
        ("moment", "i2"),
        ("event", "i2"),
        ("price", "f8"),  # of a fill; for an order, the price at which it is expected to fill
        ("before", "f8"),  # the trade's size
        ("after", "f8"),  # for an order, the size that it asks for
        ("stop_price", "f8"),  # from then on; for an order, if it fills at `price`
        ("target_price", "f8"),
    ],
    align=True,
)


class SignalTrades(NamedTuple):
    """What `Views` carries for a signal that enters and exits. Tables are time × asset.

    The account makes each fill of the log, at the weight that the sizer gave its order.
    """

    bars: range | Ints  # the number of each row's bar
    wanted: Floats  # the units held once the standing order fills, which is the signal's score
    held: Floats  # the units held at the close, before that order
    pending: NDArray[np.int8]
    log: Records  # in order of bar and moment. It may cover more bars than the rows do
    open: Records  # by asset: the trade and its order, as they stood after the log's last bar

    def take(self, rows: Any) -> "SignalTrades":
        bars = self.bars[rows] if isinstance(rows, slice) else np.asarray(self.bars)[rows]
        tables = bars, self.wanted[rows], self.held[rows], self.pending[rows]
        return SignalTrades(*tables, self.log, self.open)

    def lines(self) -> Records:
        """The log from the first row's bar to the last's."""
        bars = self.log["bar"]  # `searchsorted` would first copy it
        return self.log[bisect_left(bars, self.bars[0]) : bisect_left(bars, self.bars[-1] + 1)]

    @property
    def has_own_prices(self) -> bool:
        """Whether it trades anywhere but where a change of score would."""
        return bool(
            (self.pending == Pending.RESTING).any() or (self.log["event"] > TradeEvent.FILL).any()
        )
