"""Which column holds what, in a file without a header."""

from dataclasses import replace

import numpy as np

from backtester.data.cleaning.non_prices import is_smooth
from backtester.data.options import LoadOptions
from backtester.data.readers.columns import ColumnByField, high_and_low, holds_dates, rough_numbers
from backtester.data.readers.dates import read_stamps
from backtester.data.readers.table import RawTable, as_text
from backtester.errors import DataError


def headerless_fields(
    table: RawTable, labels: ColumnByField, columns: list[int], options: LoadOptions
) -> ColumnByField:
    """Without a header, only a lone close or the usual order of a bar is safe to assume.

    A column of times is added to `labels`.
    """
    if len(columns) > 1 and all(holds_dates(table.columns[i]) for i in columns[-2:]):
        raise DataError(f"{table.name} has its dates along a row. Transpose it: one row a bar.")
    if ":" in as_text(table.columns[columns[0]][:1])[0].as_py():
        labels["time"] = columns.pop(0)
    if len(columns) == 1:
        return {"close": columns[0]}
    # Of six numbers, the fifth may be an adjusted close.
    if len(columns) >= 4 and len(columns) != 6 and _in_usual_order(table, labels, columns, options):
        table.remarks.append("no header: read as open, high, low, close, volume")
        fields = ("open", "high", "low", "close", "volume")
        return dict(zip(fields, columns, strict=False))
    raise DataError(
        f"{table.name} has no header, and its columns are not clearly open, high, low, close and "
        "volume. Add a header, or name the columns by number, as in "
        "columns={'1': 'date', '2': 'close'} (--columns 1=date,2=close)."
    )


def _in_usual_order(
    table: RawTable, labels: ColumnByField, columns: list[int], options: LoadOptions
) -> bool:
    """An open lies near the previous close, which tells the two apart. A volume is no price."""
    if high_and_low(table, columns[:4]) != (columns[1], columns[2]):
        return False
    first, last, *fifth = (
        rough_numbers(table.columns[i][:500]) for i in (columns[0], *columns[3:5])
    )
    if fifth and (fifth[0] % 1 > 0).any() and is_smooth((fifth[0] / last)[last > 0], 0.002):
        return False
    unremarked = replace(table, remarks=[])
    wall = read_stamps(unremarked, labels["date"], labels.get("time"), options.dayfirst).wall
    order = np.argsort(wall[:500], kind="stable")
    first, last = first[order], last[order]
    usual, reverse = (np.nansum(np.abs(a[1:] - b[:-1])) for a, b in ((first, last), (last, first)))
    return bool(usual <= 1.1 * reverse)
