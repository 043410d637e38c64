"""Tables that hold no prices, such as holdings, scores or a record of races."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.arrays import DAY
from backtester.data.options import Options
from backtester.data.readers.dates import NO_TIME, read_stamps
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.numbers import Amounts, holds_amounts
from backtester.data.readers.table import as_text
from backtester.errors import DataError


def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = Options.encoding,
) -> pd.DataFrame:
    """The rows under a header in a CSV, Excel or Parquet file, indexed by their numbers there.

    A column whose filled cells are all amounts ("$1,200.50", "25%") is floats, with NaN where it is
    empty. Any other is text, with "". The options are those of `load`.
    """
    options = Options(decimal=decimal, sheet=sheet, encoding=encoding, dated=False)
    table = read_tables(find_file(Path(path)), options)[0]
    numeric = [i for i, cells in enumerate(table.columns) if holds_amounts(cells)]
    amounts = Amounts(table, numeric, decimal)
    columns = {}
    for i, cells in enumerate(table.columns):
        header = table.header(i)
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
    encoding: str = Options.encoding,
) -> pd.DataFrame:
    """A file's numbers by date, with NaN for an empty cell. The options are those of `load`."""
    options = Options(dayfirst=dayfirst, decimal=decimal, sheet=sheet, encoding=encoding)
    table = read_tables(find_file(Path(path)), options)[0]
    headers = [table.header(i) for i in range(len(table.columns))]
    date = next((i for i, header in enumerate(headers) if options.field(header) == "date"), 0)
    wanted = [i for i, header in enumerate(headers) if header and i != date]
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
