"""Which assets belonged to an index or a universe, and when."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from backtester.arrays import Flags
from backtester.data.options import LoadOptions
from backtester.data.readers.dates import NO_TIME, read_stamps
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.records import COMMENTS
from backtester.data.readers.table import RawTable, as_text, from_frame, respelled
from backtester.data.readers.vocabulary import MISSING, field_of, plain
from backtester.errors import DataError

# Headers, as `plain` writes them.
SYMBOLS = {"symbol", "symbols", "ticker", "tickers", "permno", "members", "constituents"}
STARTS = {"start", "startdate", "from", "added", "dateadded", "add", "mbrstartdt"}
ENDS = {"end", "enddate", "ending", "to", "thru", "until", "mbrenddt"}
ENDS |= {"removed", "dateremoved", "remove"}
DATES = {"asof", "asofdate", "effectivedate", "rebalancedate", "month", "quarter", "year"}
FLAGS = {"member", "ismember", "inindex", "inuniverse", "membership", "weight"}
CHANGES = {"action", "change", "event", "type"}
NO_END = r"(?i)^(present|current|now|ongoing|-+)$|^9999|\D9999$"
SYMBOL = r"""[^,;\s\[\](){}'"]+"""  # in a list, which may be as Python prints one
WORDS = dict.fromkeys(("true", "yes", "y", "x"), "1")
WORDS |= dict.fromkeys(("false", "no", "n", *map(str.lower, MISSING)), "0")


def read_membership(source: pd.DataFrame | str | PathLike[str], **options: Any) -> pd.DataFrame:
    """A table, date × symbol, that is above zero for members, as `universe=` takes it.

    Args:
        source: A file or a DataFrame. It has that layout, or lists all the members on each date,
            or has a row for each spell of membership: its symbol, its first day and its last.
        **options: `load`'s options for reading a file, such as `dayfirst` and `encoding`.

    Example:
        >>> import pandas as pd
        >>> from backtester.data import read_membership
        >>> spells = pd.DataFrame({"symbol": ["KO"], "start": ["01/02/2020"], "end": [""]})
        >>> read_membership(spells, dayfirst=True)["KO"].to_dict()
        {Timestamp('2020-02-01 00:00:00'): 1}
    """
    reading = LoadOptions(**options, dated=False)
    if isinstance(source, pd.DataFrame):
        is_dated = isinstance(source.index, pd.DatetimeIndex | pd.PeriodIndex)
        if is_dated and all(kind.kind in "biuf" for kind in source.dtypes):
            return source
        texts = source.apply(lambda cells: cells.map(joined) if cells.dtype == object else cells)
        table = from_frame(texts, "The universe", in_memory=True)
    else:
        table = read_tables(find_file(source), reading)[0]
    headers = list(map(plain, table.headers))
    symbol, start, end, flag, change = (
        next((i for i, header in enumerate(headers) if header in words), None)
        for words in (SYMBOLS, STARTS, ENDS, FLAGS, CHANGES)
    )
    if symbol is not None and start is not None and end is not None:
        return from_spells(table, symbol, start, end, reading.dayfirst)
    if (start, end, change) != (None, None, None):
        raise DataError(
            f"{table.name} seems to list changes of membership. Give each spell a row, under the "
            "headers symbol, start and end, or list all the members on each date."
        )
    dated = [i for i, header in enumerate(table.headers) if field_of(header) == "date"]
    date = [*dated, *(i for i, word in enumerate(headers) if word in DATES), 0][0]
    time = dates_in(table, date, reading.dayfirst)
    if symbol is not None:
        listed = pd.Series(texts_in(table, symbol).str.findall(SYMBOL).to_numpy(), time)
        members = (listed if flag is None else listed[flags_in(table, flag)]).explode().dropna()
        symbols = np.array(respelled(pa.array(members.to_numpy(), pa.string())))
        return (
            members.groupby([members.index, symbols])
            .size()
            .unstack()
            .reindex(time.dropna().unique())
        )
    assets = [i for i, word in enumerate(headers) if word and i != date and word not in COMMENTS]
    cells = np.array([flags_in(table, i) for i in assets]).reshape(len(assets), len(time))
    return pd.DataFrame(cells.T, time, [table.headers[i] for i in assets])[time.notna()]


def from_spells(
    table: RawTable, symbol: int, start: int, end: int, dayfirst: bool | None
) -> pd.DataFrame:
    starts = dates_in(table, start, dayfirst)
    has_no_end = pc.match_substring_regex(as_text(table.columns[end]), NO_END)
    table.columns[end] = pc.if_else(has_no_end, None, table.columns[end])
    ends = dates_in(table, end, dayfirst, may_be_empty=True)
    if (backward := ends < starts).any():
        raise table.error(int(backward.argmax()), end, "it ends before it starts.")
    is_over = ends < pd.Timestamp("2262")  # false where it is empty
    symbols = respelled(as_text(table.columns[symbol]))
    for row in np.flatnonzero(starts.notna() & (np.array(symbols) == ""))[:1]:
        raise table.error(int(row), symbol, "the symbol is missing. Add it.")
    joins = pd.DataFrame({"date": starts, "symbol": symbols, "change": 1})
    leaves = joins[is_over].assign(date=ends[is_over] + pd.Timedelta(days=1), change=-1)
    changes = pd.concat([joins, leaves]).groupby(["date", "symbol"])["change"].sum()
    return changes.unstack(fill_value=0).cumsum()


def joined(cell: Any) -> Any:
    """A collection of members as text. NumPy's own would leave out the middle of a long one."""
    if isinstance(cell, Mapping):
        cell = [symbol for symbol, weight in cell.items() if weight]
    return ",".join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell


def texts_in(table: RawTable, column: int) -> pd.Series:
    return pd.Series(as_text(table.columns[column]).to_pylist(), dtype=str)


def flags_in(table: RawTable, column: int) -> Flags:
    texts = texts_in(table, column)
    # Only the sign counts, so a weight's decimal mark need not be known.
    digits = texts.str.lower().replace(WORDS).str.replace(r"(?<=\d)[,.]|\s*%$", "", regex=True)
    values = pd.to_numeric(digits, errors="coerce")
    if (unread := values.isna().to_numpy()).any():
        row = int(unread.argmax())
        raise table.error(row, column, f"{texts[row]!r} is not 1 for a member, or 0 or empty.")
    return values.to_numpy() > 0


def dates_in(
    table: RawTable, column: int, dayfirst: bool | None, may_be_empty: bool = False
) -> pd.DatetimeIndex:
    if may_be_empty and not texts_in(table, column).str.len().any():
        return pd.DatetimeIndex(np.full(len(table.columns[column]), NO_TIME))
    wall = read_stamps(table, column, None, dayfirst).wall
    for row in np.flatnonzero((wall == NO_TIME) & (not may_be_empty)).tolist():
        if any(as_text(cells[row : row + 1])[0].as_py() for cells in table.columns):
            raise table.error(row, column, "the date is missing. Add it.")
    return pd.DatetimeIndex(wall)
