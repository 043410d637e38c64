"""Which assets are listed on each bar, judged from the past alone."""

import numpy as np

from backtester.arrays import DAY, Flags, Floats, Ints, Records
from backtester.compiled import kernel

# An asset counts as delisted only after both of these have passed without a price.
SILENT_DAYS = 14
SILENT_INTERVALS = 3

NEVER = 2**62  # the first bar of an asset that has had no price

LISTING = np.dtype([("first", "i8"), ("last", "i8"), ("prices", "i8")], align=True)


@kernel
def track_listings(instants: Ints, close: Floats, listings: Records, listed: Flags) -> None:
    """Fill `listed` for the last bars of the history, carrying on from `listings`."""
    first = len(close) - len(listed)
    for bar in range(first, len(close)):
        now = instants[bar]
        for asset in range(len(listings)):
            listing = listings[asset]
            if not np.isnan(close[bar, asset]):
                listing.first = listing.first if listing.prices else now
                listing.last = now
                listing.prices += 1
            silence = now - listing.last
            alive = listing.prices > 0
            if alive and silence >= SILENT_DAYS * DAY:
                usual = (now - instants[0]) / bar  # the clock's, until the asset has its own
                if listing.prices > 1:
                    usual = (listing.last - listing.first) / (listing.prices - 1)
                alive = silence < SILENT_INTERVALS * usual
            listed[bar - first, asset] = alive


@kernel
def carry(close: Floats, listed: Flags, last: Floats) -> None:
    """Fill `last` with each listed asset's latest close. On entry, row 0 has the previous bar's."""
    for bar in range(len(close)):
        for asset in range(close.shape[1]):
            price, before = close[bar, asset], last[max(bar - 1, 0), asset]
            last[bar, asset] = before if np.isnan(price) and listed[bar, asset] else price


def late_first_prices(instants: Ints, first_priced: Ints, first: int) -> list[int]:
    """The bars, from `first` on, of first prices so early that the cells before them are a gap."""
    stop = max(int(instants.searchsorted(instants[0] + SILENT_DAYS * DAY)), SILENT_INTERVALS)
    if first >= stop:
        return []
    return [bar for bar in first_priced.tolist() if max(first, 1) <= bar < stop]
