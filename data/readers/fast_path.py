"""The short way in, for a DataFrame of closes with which nothing is wrong.

It only ever says yes. Whatever it doubts goes the long way, which explains or mends it.
"""

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints, read_only
from backtester.data.cleaning.alignment import bar_length
from backtester.data.cleaning.history import SHORTEST_DAY
from backtester.data.cleaning.jumps import TENFOLD
from backtester.data.cleaning.markets import currency_notes, markets_of
from backtester.data.options import MAX_CELLS
from backtester.data.prices import Prices, Quotes
from backtester.data.readers.dates import ticks_of
from backtester.data.readers.vocabulary import is_ticker

BLOCK = 1 << 16  # values worked on at once, so that they stay in the processor's cache


def clean_closes(frame: pd.DataFrame, adjusted: bool | None) -> Prices | None:
    time = frame.index
    labels = np.asarray(frame.columns.array).tolist() if frame.columns.nlevels == 1 else []
    symbols = tuple(map(str, labels))
    if not isinstance(time, pd.DatetimeIndex) or not 0 < len(time) * len(symbols) <= MAX_CELLS:
        return None
    if not all(map(is_ticker, symbols)) or len(set(symbols)) < len(symbols):
        return None
    instants = _rising_instants(time)
    if instants is None:
        return None
    daily = len(time) == 1 or instants[1] - instants[0] >= SHORTEST_DAY
    if daily and (time.tz is not None or (instants // DAY * DAY != instants).any()):
        return None
    close = _sound_copy(frame.values, instants, daily)
    if close is None:
        return None
    markets = markets_of(symbols)
    exchanges = {symbol: market.close for symbol, market in markets.items() if daily}
    notes = tuple(currency_notes(markets))
    prices = Prices.from_arrays(time, symbols, Quotes(close), adjusted, notes, exchanges)
    prices.instants = instants
    return prices


def _rising_instants(time: pd.DatetimeIndex) -> Ints | None:
    ticks, scale = ticks_of(time)
    in_range = -(2**63) < int(ticks[0]) * scale <= int(ticks[-1]) * scale < 2**63
    if not in_range or not (ticks[1:] > ticks[:-1]).all():
        return None
    return read_only(ticks * scale)


@np.errstate(all="ignore")
def _sound_copy(values: Floats, instants: Ints, daily: bool) -> Floats | None:
    """A copy, if every price is positive and finite, in one unit, on bars of one length.

    A run of prices is sound if it starts at a sound price and no move in it is wild.
    """
    if values.dtype.kind not in "fiu":
        return None
    close: Floats = np.empty(values.shape)
    close[0] = values[0]
    gaps = not _are_prices(close[0])
    step = max(BLOCK // values.shape[1], 64)
    for bar in range(1, len(close), step):
        block = close[bar - 1 : bar + step]
        block[1:] = values[bar : bar + step]
        moves = block[1:] / block[:-1]
        if _any_wild(moves):
            return None
        gaps = gaps or bool(np.isnan(moves.min()))
    return None if gaps and not _sound_gaps(close, instants, daily) else read_only(close)


def _are_prices(values: Floats) -> bool:
    return bool(0 < values.min() <= values.max() < np.inf)


def _any_wild(moves: Floats) -> bool:
    least, most = np.fmin.reduce(moves, None, initial=1), np.fmax.reduce(moves, None, initial=1)
    return bool(least < 1 / TENFOLD or most > TENFOLD)


def _sound_gaps(close: Floats, instants: Ints, daily: bool) -> bool:
    """Look at where each run of prices starts and stops."""
    bars, assets = close.shape
    priced = np.zeros((bars + 2, assets), bool)
    np.equal(close, close, out=priced[1:-1])
    bar, asset = np.divmod(np.flatnonzero(priced[1:] != priced[:-1]), assets)
    order = np.argsort(asset.astype(np.min_scalar_type(assets)), kind="stable")
    start, stop, asset = bar[order[::2]], bar[order[1::2]], asset[order[::2]]
    # An asset that is seldom priced on two bars running may have longer bars, or none.
    if (np.bincount(asset, stop - start, assets) <= 2 * np.bincount(asset, None, assets)).any():
        return False
    first, last = close[start, asset], close[stop - 1, asset]
    if not _are_prices(first) or _any_wild((first[1:] / last[:-1])[asset[1:] == asset[:-1]]):
        return False
    paces = {bar_length(part, daily) for part in np.array_split(instants, 8)}
    return len(paces - {None}) < 2
