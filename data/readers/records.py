"""Tables that hold no prices, such as holdings, scores or a record of races."""

import os

import numpy as np
import pandas as pd

from backtester.arrays import DAY
from backtester.data.options import LoadOptions
from backtester.data.readers.dates import NO_TIME, read_stamps
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.numbers import Amounts, holds_amounts
from backtester.data.readers.table import as_text
from backtester.data.readers.vocabulary import FIELDS, plain
from backtester.errors import DataError

COMMENTS = ("comment", "comments", "note", "notes", "remark", "remarks")  # headers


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
            headed notes, comments or remarks is left out.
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
    return pd.DataFrame(values[dated], time, [headers[i] for i in wanted])
