"""The fast path of `load`, for a table of closes that needs no cleaning.

It raises no errors. It returns None for a doubtful table, which the general reader then handles.
"""

import math

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.arrays import DAY, Floats, Ints, read_only
from backtester.compiled import kernel
from backtester.data.cleaning.alignment import bar_length
from backtester.data.cleaning.history import SHORTEST_DAY, Origin, PriceHistory
from backtester.data.cleaning.jumps import TENFOLD
from backtester.data.cleaning.markets import currency_notes, markets_of
from backtester.data.cleaning.non_prices import may_be_gross_returns, non_price_kind
from backtester.data.cleaning.periods import needs_redating
from backtester.data.cleaning.splits import SMALLEST_MOVE, split_notes, suspected_splits
from backtester.data.options import MAX_CELLS
from backtester.data.prices import Prices, Quotes
from backtester.data.readers.dates import USUAL_UNIT, ticks_of
from backtester.data.readers.table import RawTable, as_array
from backtester.data.readers.vocabulary import is_ticker, plain
from backtester.memory import allocate

BLOCK = 1 << 16  # values worked on at once, so that they stay in the processor's cache
FEW_COLUMNS = 12  # so few may be the parts of one bar, under unknown headers


def clean_wide_file(table: RawTable, adjusted: bool | None) -> Prices | None:
    """A file's dates and many columns of plain numbers, checked at once and not asset by asset."""
    if len(table.columns) <= 1 + FEW_COLUMNS or table.notes or table.levels:
        return None
    dates, *closes = table.columns
    first, *symbols = table.headers
    if plain(first) not in ("", "date") or dates.type != pa.timestamp("s") or dates.null_count:
        return None
    if not all(map(str.isupper, symbols)) or any(cells.type != pa.float64() for cells in closes):
        return None
    chunks = [chunk for cells in closes for chunk in getattr(cells, "chunks", [cells])]
    values = as_array(pa.chunked_array(chunks)).reshape(len(closes), len(dates))
    if np.isnan(values[:, np.isnan(values[0])]).all(axis=0).any():  # an empty row is no bar
        return None
    time = pd.DatetimeIndex(dates.to_numpy(zero_copy_only=False)).as_unit(USUAL_UNIT)
    return clean_closes(pd.DataFrame(values.T, time, symbols, copy=False), adjusted)


def clean_closes(frame: pd.DataFrame, adjusted: bool | None) -> Prices | None:
    time = frame.index
    labels = frame.columns.array.to_numpy(object).tolist() if frame.columns.nlevels == 1 else []
    symbols = tuple(map(str, labels))
    if not isinstance(time, pd.DatetimeIndex) or not 0 < len(time) * len(symbols) <= MAX_CELLS:
        return None
    if not all(map(is_ticker, symbols)) or len(set(symbols)) < len(symbols):
        return None
    instants = _rising_instants(time)
    if instants is None:
        return None
    daily = len(time) == 1 or instants[1] - instants[0] >= SHORTEST_DAY
    if daily and (time.tz is not None or not _are_dates(instants)):
        return None
    is_dense = len(instants) > 31 and instants.item(31) - instants.item(0) < 62 * DAY
    if daily and not is_dense and needs_redating(instants):  # only weekly or longer bars can
        return None
    if (copied := _checked_copy(frame.values, instants, daily)) is None:
        return None
    close, doubtful, has_gaps = copied
    notes: tuple[str, ...] = ()
    for asset in doubtful:
        if (own := _notes_on(close[:, asset], symbols[asset], instants, daily, adjusted)) is None:
            return None
        notes += tuple(own)
    markets = markets_of(symbols)
    exchanges = {symbol: market.close for symbol, market in markets.items() if daily}
    notes += tuple(currency_notes(markets))
    prices = Prices.from_arrays(time, symbols, Quotes(close), adjusted, notes, exchanges)
    prices.instants, prices.has_gaps = instants, has_gaps
    return prices


def _rising_instants(time: pd.DatetimeIndex) -> Ints | None:
    ticks, scale = ticks_of(time)
    in_range = -(2**63) < int(ticks[0]) * scale <= int(ticks[-1]) * scale < 2**63
    instants = allocate(ticks.shape, np.int64)
    is_rising = in_range and _scale_rising(read_only(ticks.ravel()), scale, instants)
    return read_only(instants) if is_rising else None


@kernel
def _scale_rising(ticks: Ints, scale: int, instants: Ints) -> bool:
    """Write the times in nanoseconds. Return whether each is later than the last."""
    instants[0], later, falls = ticks[0] * scale, ticks[1:], 0
    for bar in range(len(later)):
        instants[bar + 1] = later[bar] * scale
        falls += later[bar] <= ticks[bar]
    return not falls


@kernel
def _are_dates(instants: Ints) -> bool:
    for instant in instants:  # noqa: SIM110 (kernels have no generators)
        if instant % DAY:
            return False
    return True


@kernel
def _are_calm(before: Floats, after: Floats) -> bool:
    """Whether no price is missing, and no move is as large as the smallest split."""
    calm = 0
    for cell in range(len(after)):
        old, new = before[cell], after[cell]
        calm += (new < old * SMALLEST_MOVE) & (old < new * SMALLEST_MOVE)
    return calm == len(after)


@np.errstate(all="ignore")
def _checked_copy(
    values: Floats, instants: Ints, daily: bool
) -> tuple[Floats, list[int], bool] | None:
    """A copy, if every price is positive and finite, in one unit, on bars of one length.

    With it come the columns that need a closer look, and whether any price is missing. A run of
    prices is valid if it starts at a valid price and no move in it is tenfold.
    """
    if values.dtype.kind not in "fiu":
        return None
    close: Floats = allocate(values.shape)
    close[0] = values[0]
    gaps = not _are_prices(close[0])
    doubtful: set[int] = set()
    step = max(BLOCK // values.shape[1], 64)
    for bar in range(1, len(close), step):
        block = close[bar - 1 : bar + step]
        block[1:] = values[bar : bar + step]
        if _are_calm(block[:-1].ravel(), block[1:].ravel()):
            continue
        moves = block[1:] / block[:-1]
        if _any_beyond(moves, SMALLEST_MOVE):
            if _any_beyond(moves, TENFOLD):
                return None
            large = (moves > SMALLEST_MOVE) | (moves < 1 / SMALLEST_MOVE)
            doubtful.update(np.flatnonzero(large.any(axis=0)).tolist())
        gaps = gaps or math.isnan(moves.min())
    if gaps and not _valid_gaps(close, instants, daily):
        return None
    if not close[-1].min() > 1.5:
        doubtful.update(np.flatnonzero(may_be_gross_returns(close)).tolist())
    return read_only(close), sorted(doubtful), gaps


def _notes_on(
    close: Floats, symbol: str, instants: Ints, daily: bool, adjusted: bool | None
) -> list[str] | None:
    """The notes on a doubtful column, or None if it may have to be refused."""
    rows = np.flatnonzero(~np.isnan(close))
    bars = PriceHistory(symbol, instants[rows], {"close": close[rows]}, rows, Origin(""), daily)
    if non_price_kind(bars.fields["close"], symbol):
        return None
    found = [] if adjusted else list(suspected_splits(bars.fields, bars.instants))
    if found and (not daily or any(suspect.clear for suspect in found)):
        return None
    return split_notes(bars, found)


def _are_prices(values: Floats) -> bool:
    return bool(0 < values.min() <= values.max() < np.inf)


def _any_beyond(moves: Floats, factor: float) -> bool:
    least, most = np.fmin.reduce(moves, None, initial=1), np.fmax.reduce(moves, None, initial=1)
    return bool(least < 1 / factor or most > factor)


def _valid_gaps(close: Floats, instants: Ints, daily: bool) -> bool:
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
    across = (first[1:] / last[:-1])[asset[1:] == asset[:-1]]
    if not _are_prices(first) or _any_beyond(across, SMALLEST_MOVE):
        return False
    paces = {bar_length(part, daily) for part in np.array_split(instants, 8)}
    return len(paces - {None}) < 2
