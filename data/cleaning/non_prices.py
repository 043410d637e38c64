"""Columns that would load as an asset, but hold returns or volumes."""

import re

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.data.cleaning.history import PriceHistory
from backtester.data.options import AS_RETURNS, naming
from backtester.data.readers.vocabulary import RETURN_WORDS

SAMPLE = 500  # bars that are enough to tell
LAG = 8


def refuse_non_prices(bars: PriceHistory) -> None:
    """Refuse a lone column whose values are not those of a price."""
    if bars.fields.keys() != {"close"} or not len(bars.rows):
        return
    header, values = bars.origin.headers["close"], bars.fields["close"]
    if kind := non_price_kind(values, header):
        raise bars.error(
            int(np.argmax(values <= 0)),
            "close",
            f"{bars.symbol} looks like {kind}, not prices. "
            + f"{AS_RETURNS} " * ("returns" in kind)
            + f"To leave the column out, pass {naming(header, 'ignore')}."
            + " If it does hold prices, pass returns=False (--returns no)."
            * bool(values.min() > 0),
        )


def non_price_kind(values: Floats, header: str = "") -> str | None:
    """What the values are, if they are no prices. A price wanders; the others stay at a level."""
    values = values[:SAMPLE]
    least, most = values.min(), values.max()
    if least < 0 and np.count_nonzero(values < 0) > 0.2 * len(values):
        return "returns or changes"
    if re.search(RETURN_WORDS, header):
        is_index = least > 0 and (most > 10 or is_smooth(values, 0.03))
        if not is_index or most < 0.5:
            return "returns"
    if "volume" in header.lower() and not is_smooth(values):  # in thousands or millions
        return "volumes"
    if len(values) < 30 or not 0 < least <= most < np.inf:
        return None
    near_one = abs(values[-1] - 1) < 0.5 and abs(values.mean() - 1) < 0.05
    if not near_one and (most < 10_000 or is_smooth(values)):
        return None
    logs = np.log(values)
    step = np.diff(logs).std()
    if step < 0.002:  # a money-market fund or a pegged currency
        return None
    # The variance ratio is 1 for a random walk, and 1 / LAG for independent values.
    ratio = ((logs[LAG:] - logs[:-LAG]).std() / step) ** 2 / LAG
    if near_one:  # independent values also differ from their neighbours as much as from the rest
        return "gross returns" if 0.05 < ratio < 0.25 and step > 1.2 * logs.std() else None
    is_count = not (values % 1).any()
    return "volumes" if 0.05 < ratio < (0.4 if is_count else 0.25 * (len(values) > 100)) else None


def may_be_gross_returns(close: Floats) -> Flags:
    """A quick screen of a table's columns: those that step as far as they stray from 1."""
    near_one: Flags = ~(close[-1] > 1.5)
    gaps = close[:SAMPLE, near_one] - 1
    near_one[near_one] = ~(2 * ((gaps[1:] - gaps[:-1]) ** 2).sum(0) < (gaps**2).sum(0))
    return near_one


def is_smooth(values: Floats, typical_move: float = 0.1) -> bool:
    """Whether the values are positive, and most differ little from the one before, as prices do."""
    if not len(values) or not 0 < values.min() <= values.max() < np.inf:
        return False
    large = np.abs(np.diff(np.log(values))) > typical_move
    return bool(2 * np.count_nonzero(large) <= len(large))
