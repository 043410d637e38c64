"""What the cells of a column hold, and what to do with a column that is not read."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from backtester.arrays import Floats
from backtester.data.cleaning.non_prices import is_smooth
from backtester.data.options import LoadOptions, naming
from backtester.data.readers.header_detection import DATE
from backtester.data.readers.numbers import holds_amounts
from backtester.data.readers.table import Cells, RawTable, as_text, is_number
from backtester.data.readers.vocabulary import ADJUSTMENTS, field_of, plain
from backtester.data.wording import some
from backtester.errors import DataError

ColumnByField = dict[str, int]  # field: column


def has_close(columns: ColumnByField) -> bool:
    return "close" in columns or "adj_close" in columns


def close_of(columns: ColumnByField) -> int:
    return columns.get("close", columns.get("adj_close", 0))


def listed(table: RawTable, columns: Sequence[int], most: int = 8) -> str:
    return some([repr(table.headers[i]) for i in columns], most)


def is_named(table: RawTable, column: int, options: LoadOptions) -> bool:
    words = (table.headers[column], *table.words[column])
    return any(plain(word) in options.renamed for word in words)


def may_be_asset(table: RawTable, column: int, options: LoadOptions) -> bool:
    values = first_values(table.columns[column])
    if options.returns:
        return len(values) > 0
    return is_smooth(values, 0.15) and values[0] < 1e9  # larger ones are Unix times


def first_values(cells: Cells) -> Floats:
    """Enough of a column to see how it moves. The last mark in a cell is taken as decimal."""
    cells = (cells.drop_null() if cells[:1].null_count else cells)[:200]
    if not is_number(cells) and not holds_amounts(cells):
        return np.empty(0)
    values = rough_numbers(cells)
    return values[~np.isnan(values)]


def rough_numbers(cells: Cells) -> Floats:
    if is_number(cells):
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    texts = [cell.replace(",", ".") for cell in as_text(cells).to_pylist()]
    digits = [re.sub(r"[^-\d.]|(?<=.)-|\.(?=.*\.)", "", text) for text in texts]
    return np.array([float(cell) if cell.strip("-.") else np.nan for cell in digits])


def holds_dates(cells: Cells) -> bool:
    first = [] if is_number(cells) else as_text(cells[:20]).to_pylist()
    return any(DATE.fullmatch(cell) and not cell.replace(".", "", 1).isdigit() for cell in first)


def high_and_low(table: RawTable, four: list[int]) -> tuple[int, int] | None:
    """The columns that closely bracket the other two on every early row, if there are such."""
    values = np.array([rough_numbers(table.columns[i][:50]) for i in four])
    values = values[:, ~np.isnan(values).any(axis=0)]
    if not values.size:
        return None
    top, bottom = values.max(axis=0), values.min(axis=0)
    highs, lows = (values == top).mean(axis=1), (values == bottom).mean(axis=1)
    if min(highs.max(), lows.max()) < 0.9 or (top < 1.2 * bottom).mean() < 0.5:
        return None
    tie = np.array([0, 2e-3, 1e-3, 0])  # for the usual order
    high, low = int((highs + tie).argmax()), int((lows + tie[::-1]).argmax())
    return (four[high], four[low]) if high != low else None


def leave_out(table: RawTable, columns: list[int], like_assets: list[int], adjusted: bool) -> None:
    """Skip unknown columns, unless returns may depend on them. Note those `like_assets`."""
    headers = [table.headers[i] for i in columns]
    if headers:
        table.remarks.append(f"left out {listed(table, columns)}")
    note_possible_assets(table, like_assets)
    for column, header in zip(columns, headers, strict=True):
        twin = re.fullmatch(r"(.+)(\.\d+|_[xy])", header)  # as pandas renames a second Close
        if twin and field_of(twin[1]) in ("close", "adj_close"):
            doubt = "another asset's closes. Head each asset's column with its symbol"
        elif not adjusted and re.search(ADJUSTMENTS, plain(header)):
            doubt = (
                "an adjustment. Name it dividends, splits or adj_close in columns=, if it is one"
            )
        else:
            continue
        values = pc.unique(as_text(table.columns[column]))
        if len(values) > 1 and pc.any(pc.match_substring_regex(values, r"\d")).as_py():
            raise DataError(
                f"{table.name}: the column {header!r} may hold {doubt}, or leave it out with "
                f"{naming(header, 'ignore')}."
            )


def note_possible_assets(table: RawTable, columns: list[int]) -> None:
    if columns:
        table.notes.append(
            f"{table.name}: {listed(table, columns)} may hold other assets, but only the known "
            "columns were read. Name each as 'asset' or 'ignore' in columns= (--columns)."
        )
