"""`RawTable`: the cells of a file, a sheet or a DataFrame, before they are given a meaning."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from backtester.arrays import Ints
from backtester.data.options import check_cells
from backtester.errors import DataError

Cells = Any  # an Arrow array; pyarrow has no types


@dataclass
class RawTable:
    name: str  # what messages call it
    words: list[tuple[str, ...]]  # each header's, one a level
    columns: list[Cells]
    symbol: str = "asset"  # for an asset that the cells do not name
    first_row: int = 1  # the number that the user's editor gives the first row of cells
    in_memory: bool = False  # then rows without a price are the user's clock, and stay
    separator: str = ""
    levels: tuple[str, ...] = ()  # the names of the header's levels
    remarks: list[str] = field(default_factory=list)  # how it was read
    notes: list[str] = field(default_factory=list)  # what a reader of any result should know

    @cached_property
    def headers(self) -> list[str]:
        return [" ".join(words).strip() for words in self.words]

    def error(self, row: int, column: int, problem: str) -> DataError:
        header = repr(self.headers[column]) if self.headers[column] else column + 1
        return DataError(f"{self.name}, row {self.first_row + row}, column {header}: {problem}")


class Numeral(str):
    """The text of a cell that was stored as a number, so that its decimal mark is a point."""

    @classmethod
    def of(cls, number: float) -> "Numeral":
        return cls(str(number).removesuffix(".0"))


class RawRows(NamedTuple):
    """Every row of a file or a sheet as text, with its titles, headers and footers."""

    name: str
    rows: list[list[str]]
    separator: str = ""  # "" for a sheet


def to_grid(table: RawTable) -> RawRows:
    columns = [
        map(Numeral if is_number(cells) else str, as_text(cells).to_pylist())
        for cells in table.columns
    ]
    return RawRows(table.name, [table.headers, *map(list, zip(*columns, strict=True))])


def from_frame(frame: pd.DataFrame, name: str, **known: Any) -> RawTable:
    check_cells(name, *frame.shape)
    headers = [_words(label) for label in frame.columns]
    columns = [_cells(column) for _, column in frame.items()]
    for level in reversed(range(frame.index.nlevels)):
        labels = frame.index.get_level_values(level)
        if labels.name is not None or labels.dtype.kind != "i":  # else they only count the rows
            unnamed = "symbol" if frame.index.nlevels > 1 and labels.dtype.kind == "O" else ""
            headers.insert(0, _words(labels.name or unnamed))
            columns.insert(0, _cells(labels))
    levels = tuple(str(level or "") for level in frame.columns.names)
    return RawTable(name, headers, columns, levels=levels, **known)


def from_arrow(cells: Any, name: str, **known: Any) -> RawTable:
    if cells.schema.pandas_metadata:  # it knows the index and the header's levels
        return from_frame(cells.to_pandas(), name, **known)
    check_cells(name, *cells.shape)
    return RawTable(name, [(header,) for header in cells.column_names], cells.columns, **known)


def as_array(cells: Cells) -> NDArray[Any]:
    """Chunks are joined by Arrow, whose memory pool is quicker than fresh memory."""
    whole = cells.combine_chunks() if getattr(cells, "num_chunks", 1) > 1 else cells
    return np.asarray(whole.to_numpy(zero_copy_only=False))


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_number(cells: Cells) -> bool:
    kind, types = cells.type, pa.types
    is_usual = types.is_floating(kind) or types.is_integer(kind)
    return bool(is_usual or types.is_decimal(kind) or types.is_null(kind))


def as_text(cells: Cells) -> Cells:
    """Trimmed text, with "" for an empty cell."""
    if not is_text(cells):
        try:
            cells = cells.cast(pa.string())
        except pa.ArrowException:
            cells = pa.array(map(str, cells.to_pylist()), pa.string())
    return pc.utf8_trim(cells.fill_null(""), " \t\r\n\xa0\u202f'\"")


def by_name(text: Cells) -> tuple[list[str], Ints]:
    """The distinct names, and each cell's place among them.

    `spy` and `SPY` are one name, under the commoner spelling.
    """
    counts = pc.value_counts(text)
    spellings = counts.field("values").to_pylist()
    keys = [unicodedata.normalize("NFKC", name).upper().rstrip(".\0") for name in spellings]
    usual = {keys[i]: spellings[i] for i in np.argsort(counts.field("counts"), kind="stable")}
    places, names = pd.factorize(pd.Index(keys))
    return [usual[key] for key in names], places[
        np.asarray(pc.index_in(text, counts.field("values")))
    ]


def respelled(text: Cells) -> list[str]:
    names, places = by_name(text)
    return [names[place] for place in places]


def _words(label: object) -> tuple[str, ...]:
    words = label if isinstance(label, tuple) else (label,)
    return tuple(w for w in map(str, words) if w and not w.startswith("Unnamed: ")) or ("",)


def _cells(values: "pd.Series[Any] | pd.Index[Any]") -> Cells:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).end_time.floor("D")  # when its close is known
    elif values.dtype.kind in "Oc":  # Arrow would give stamps of several zones the first one's
        values = values.astype("str")
    return pa.array(values, from_pandas=True)
