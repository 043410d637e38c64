"""Tables that hold no prices, such as holdings, scores or a record of races."""

import os

import numpy as np
import pandas as pd

from backtester.arrays import DAY
from backtester.data.options import LoadOptions
from backtester.data.readers.columns import holds_dates
from backtester.data.readers.dates import NO_TIME, read_stamps
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.numbers import Amounts, holds_amounts
from backtester.data.readers.table import RawTable, as_text, respelled
from backtester.data.readers.vocabulary import FIELDS, plain
from backtester.errors import DataError

COMMENTS = ("comment", "comments", "note", "notes", "remark", "remarks")  # headers
WEIGHTS = ("weight", "weights", "targetweight", "target", "allocation")


def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The rows under a header in a CSV, Excel or Parquet file, indexed by their numbers there.

    A column whose filled cells are all amounts ("$1,200.50", "25%") is floats, with NaN where it is
    empty. Any other is text, with "".

    Args:
        path: The file, which may be zipped.
        decimal: The decimal mark, "." or ",". By default the numbers settle it.
        sheet: The name of a workbook's sheet. By default, the first with a table.
        encoding: Of text that is not UTF-8, UTF-16 or Windows-1252, which are recognised.

    Example:
        >>> from pathlib import Path
        >>> from tempfile import mkdtemp
        >>> from backtester.data import read_table
        >>> path = Path(mkdtemp(), "weights.csv")
        >>> _ = path.write_text("Symbol;Weight\\nSPY;60,5 %\\nTLT;39,5 %\\n")
        >>> read_table(path).to_dict("list")
        {'Symbol': ['SPY', 'TLT'], 'Weight': [0.605, 0.395]}
    """
    options = LoadOptions(decimal=decimal, sheet=sheet, encoding=encoding, dated=False)
    table = read_tables(find_file(path), options)[0]
    numeric = [i for i, cells in enumerate(table.columns) if holds_amounts(cells)]
    amounts = Amounts(table, numeric, decimal)
    columns = {}
    for i, cells in enumerate(table.columns):
        header = table.headers[i]
        if header in columns:
            raise DataError(f"{table.name} has two columns headed {header!r}. Keep one.")
        if header:
            values = amounts.read(i, "fraction") if i in numeric else as_text(cells).to_pandas()
            columns[header] = values
    frame = pd.DataFrame(columns)
    frame.index = pd.RangeIndex(table.first_row, table.first_row + len(frame), name="row")
    return frame[(frame.notna() & (frame != "")).any(axis=1)]


def read_fixed_weights(path: str | os.PathLike[str]) -> dict[str, float] | None:
    """The weights in a file of symbols without dates. None for any other file."""
    options = LoadOptions(dated=False)
    try:
        table = read_tables(find_file(path), options)[0]
    except DataError:
        return None
    symbol = _symbol_column(table, options)
    is_dated = "date" in map(options.field, table.headers) or any(map(holds_dates, table.columns))
    if symbol is None or is_dated:
        return None
    frame = read_table(path)
    numbers = frame.select_dtypes(float)
    named = [header for header in frame if plain(header) in WEIGHTS] or list(numbers)
    if len(named) != 1 or named[0] not in numbers:
        raise DataError(f"{table.name} needs one column of numbers, headed weight, by its symbols.")
    symbols, weights = frame[table.headers[symbol]], frame[named[0]]
    for row in frame.index[(symbols == "") | symbols.duplicated() | weights.isna()][:1]:
        raise DataError(f"{table.name}, row {row}: give each symbol one row, with its weight.")
    return dict(zip(symbols, weights, strict=True))


def _symbol_column(table: RawTable, options: LoadOptions) -> int | None:
    named = [i for i, header in enumerate(table.headers) if options.field(header) == "symbol"]
    of_words = [i for i in named if not holds_amounts(table.columns[i])]
    return min(of_words, key=lambda i: FIELDS[plain(table.headers[i])][1], default=None)


def read_dated(
    path: str | os.PathLike[str],
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A file's numbers as date × column, with NaN for an empty cell and 0.25 for "25%".

    Args:
        path: A CSV, Excel or Parquet file with a column of dates, which may be zipped. A column
            headed notes, comments or remarks is left out. A long table, of date, symbol and one
            number, gives a column for each symbol.
        dayfirst: Whether 01/02/2024 is in February. By default the dates settle it.
        decimal: The decimal mark, "." or ",". By default the numbers settle it.
        sheet: The name of a workbook's sheet. By default, the first with dates.
        encoding: Of text that is not UTF-8, UTF-16 or Windows-1252, which are recognised.

    Example:
        >>> from pathlib import Path
        >>> from tempfile import mkdtemp
        >>> from backtester.data import read_dated
        >>> path = Path(mkdtemp(), "scores.csv")
        >>> _ = path.write_text("Date,SPY\\nJan-24,1\\nFeb-24,-0.5\\n")
        >>> read_dated(path)
                    SPY
        2024-01-31  1.0
        2024-02-29 -0.5
    """
    options = LoadOptions(dayfirst=dayfirst, decimal=decimal, sheet=sheet, encoding=encoding)
    table = read_tables(find_file(path), options)[0]
    headers = table.headers
    dates = [i for i, header in enumerate(headers) if options.field(header) == "date"]
    date = min(dates, key=lambda i: FIELDS[plain(headers[i])][1], default=0)
    wanted = [i for i, h in enumerate(headers) if h and i != date and plain(h) not in COMMENTS]
    if (symbol := _symbol_column(table, options)) is not None and len(wanted) == 2:
        wanted.remove(symbol)
    if not wanted:
        raise DataError(f"{table.name} needs a header, as in date,SPY,TLT.")
    stamps, amounts = read_stamps(table, date, None, dayfirst), Amounts(table, wanted, decimal)
    values = np.column_stack([amounts.read(i, "fraction") for i in wanted])
    dated = stamps.wall != NO_TIME
    if (stray := ~dated & ~np.isnan(values).all(axis=1)).any():
        raise table.error(int(stray.argmax()), date, "the date is missing. Add it.")
    wall, offsets, _ = stamps.take(np.flatnonzero(dated))
    time = pd.DatetimeIndex(wall)
    if offsets is not None and (wall % DAY).any():  # a midnight is a date, in any zone
        if (offsets == NO_TIME).any():
            raise DataError(f"{table.name} has times with a UTC offset and without. Give all one.")
        time = pd.DatetimeIndex(wall - offsets, tz="UTC")
    if symbol is None:
        return pd.DataFrame(values[dated], time, [headers[i] for i in wanted])
    symbols = np.array(respelled(as_text(table.columns[symbol])))[dated]
    keys = pd.MultiIndex.from_arrays([time, symbols])
    for row in np.flatnonzero(dated)[keys.duplicated() | (symbols == "")][:1]:
        raise table.error(int(row), symbol, "give each symbol one row on a date.")
    return pd.Series(values[dated, 0], keys).unstack()
