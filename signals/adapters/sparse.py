"""Views on a few bars only, from signals that need no state to give them."""

from backtester.arrays import Ints
from backtester.contracts import Bars, BlockSignal, Views


def views_at(signal: BlockSignal, bars: Bars, rows: Ints) -> Views | None:
    """What `on_block` gives on these rising `rows`, or None if it must be asked on every bar.

    A signal offers this with a method `_views_at`. A subclass does not inherit the offer, since it
    may have changed the scores.
    """
    offer = vars(type(signal)).get("_views_at")
    return offer(signal, bars, rows) if offer else None
