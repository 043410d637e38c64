"""Views on a few bars only, from signals that need no state to give them."""

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.contracts import Bars, BlockSignal, Views
from backtester.market.months import months_ago


def views_at(signal: BlockSignal, bars: Bars, rows: Ints) -> Views | None:
    """What `on_block` gives on these rising `rows`, or None if it must be asked on every bar.

    A signal offers this with a method `_views_at`. A subclass does not inherit the offer, since it
    may have changed the scores.
    """
    offer = vars(type(signal)).get("_views_at")
    return offer(signal, bars, rows) if offer else None


def closes_months_before(bars: Bars, rows: Ints, months: int) -> Floats:
    """`bars.months_ago(months)` on these `rows`."""
    earlier = months_ago(bars._tape, months)[rows] if months else rows
    closes = bars.last_close.take(earlier, axis=0)
    closes[earlier < 0] = np.nan
    return closes
