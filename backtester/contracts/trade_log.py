"""`SignalTrades`: a signal's own orders and fills, which depend on prices alone."""

from bisect import bisect_left
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtester.arrays import Flags, Floats, Ints, Records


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
    MADE_ROOM = 9  # a fallback was sold, to pay for an entry that filled on this bar


class Pending(IntEnum):
    """The order that stands for an asset at a close."""

    NONE = 0
    MARKET = 1  # it fills as the run's `fill` says
    RESTING = 2  # it waits for a price, or for a time of day


class Resize(IntEnum):
    """When a part is traded to its weight, apart from any orders of its own."""

    NEVER = 0
    ON_SCHEDULE = 1
    NOW = 2  # it depends on a trade that has just been entered or left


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


class Parts(NamedTuple):
    """The positions that several signals hold in one account, which trades their sum.

    Each signal has a column for each asset, and they stand side by side: column `c` is of asset
    `c % assets`. One without orders of its own holds a single unit, whose weight may change.
    """

    bets: Floats  # time × column: the default sizer's weights. A sizer may write its own here
    resize: NDArray[np.int8]  # time × column
    has_orders: Flags  # by column

    def take(self, rows: Any) -> "Parts":
        return Parts(self.bets[rows], self.resize[rows], self.has_orders)


class SignalTrades(NamedTuple):
    """What `Views` carries for a signal that enters and exits. Tables are time × asset.

    The account makes each fill of the log, at the weight that the sizer gave its order. With
    `parts`, each "asset" here is one of their columns.
    """

    bars: range | Ints  # the number of each row's bar
    wanted: Floats  # the units held once the standing order fills, which is the signal's score
    held: Floats  # the units held at the close, before that order
    pending: NDArray[np.int8]
    log: Records  # in order of bar and moment. It may cover more bars than the rows do
    open: Records  # by asset: the trade and its order, as they stood after the log's last bar
    parts: Parts | None = None

    def take(self, rows: Any) -> "SignalTrades":
        bars = self.bars[rows] if isinstance(rows, slice) else np.asarray(self.bars)[rows]
        tables = bars, self.wanted[rows], self.held[rows], self.pending[rows]
        return SignalTrades(*tables, self.log, self.open, self.parts and self.parts.take(rows))

    def lines(self) -> Records:
        """The log from the first row's bar to the last's."""
        bars, first, last = self.log["bar"], self.bars[0], self.bars[-1]
        if not len(bars) or first <= bars.item(0) <= bars.item(-1) <= last:
            return self.log
        # `searchsorted` would first copy the bars.
        return self.log[bisect_left(bars, first) : bisect_left(bars, last + 1)]

    @property
    def position(self) -> Floats:
        """The units held once any market order fills. A resting order may never do so."""
        return np.where(self.pending == Pending.RESTING.value, self.held, self.wanted)
