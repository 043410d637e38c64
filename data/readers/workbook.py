"""A `RawTable` from each sheet of a workbook."""

import io
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from backtester.data.options import LoadOptions, check_cells
from backtester.data.readers.header_detection import find_top, is_footer
from backtester.data.readers.sparse_sheets import without_gaps
from backtester.data.readers.table import Cells, Numeral, RawRows, RawTable
from backtester.errors import DataError

Rows = list[list[Any]]


class Sheet(NamedTuple):
    name: str
    place: str  # what messages call it
    rows: Rows


def read_workbook(content: bytes, path: Path, options: LoadOptions) -> list[RawTable]:
    names, sheets = _sheets(content, path, options.sheet)
    tables = [table for sheet in sheets if (table := _table(sheet, options))]
    if not tables:
        wanted = f"named {options.sheet!r} " if options.sheet else ""
        holding = "dates and prices" if options.dated else "a header and rows under it"
        raise DataError(f"{path} has no sheet {wanted}with {holding}. Its sheets are {names}.")
    if len(tables) == 1 and not options.sheet:
        tables[0].symbol = path.stem
    return tables


def read_sheets(content: bytes, path: Path) -> list[RawRows]:
    return [
        RawRows(sheet.place, [list(map(_text, row)) for row in sheet.rows])
        for sheet in _sheets(content, path, None)[1]
    ]


def _sheets(content: bytes, path: Path, only: str | None) -> tuple[list[str], list[Sheet]]:
    """The names of all the sheets, and those that are wanted."""
    compacted = without_gaps(content, str(path)) if content.startswith(b"PK") else content
    caveat = "" if compacted is content else " without its long runs of empty rows"
    merged = path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(compacted)) as book:
            sheets = [
                Sheet(
                    name,
                    f"{path}, sheet {name!r}{caveat}",
                    _rows(book.get_sheet_by_name(name, load_merged_cells=merged), merged),
                )
                for name in book.sheet_names
                if only in (None, name)
            ]
            return book.sheet_names, sheets
    except CalamineError as error:
        raise OSError(error) from None


def _rows(sheet: CalamineSheet, merged: bool) -> Rows:
    """Rows without their empty ends, so that one stray far cell does not fill the memory."""
    check_cells(f"Sheet {sheet.name!r}", sheet.total_height, sheet.total_width)
    if sheet.start is None:
        return []
    margin: list[Any] = [""] * sheet.start[1]
    rows: Rows = []
    width = 0
    for row in sheet.iter_rows(preserve_errors=True):
        filled = len(row) - row.count("")
        if filled > width - row[:width].count(""):
            width = max(i for i, cell in enumerate(row) if cell != "") + 1
        rows.append(margin + row[:width] if filled else [])
        while width and filled and row[width - 1] == "":
            width -= 1
    # A cell merged down several rows, as pandas writes a symbol, holds for each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merged else ():
        for row in rows[top + 1 : bottom + 1]:
            row += [""] * (left - len(row))
            row[left : left + 1] = rows[top][left : left + 1] or [""]
    return rows


def _rectangle(rows: Rows) -> Rows:
    """Rows of one length. A run of empty columns to the right of the first cell becomes one."""
    columns = zip_longest(*filter(None, rows), fillvalue="")
    filled = {i for i, cells in enumerate(columns) if cells.count("") < len(cells)}
    kept = sorted({*range(min(filled, default=0)), *filled, *(i - 1 for i in filled if i)})
    blank, width = [""] * len(kept), max(kept, default=0) + 1

    def cut(row: list[Any]) -> list[Any]:
        return [row[i] if i < len(row) else "" for i in kept] if row else blank

    return [row if len(row) == len(kept) == width else cut(row) for row in rows]


def _table(sheet: Sheet, options: LoadOptions) -> RawTable | None:
    rows = _rectangle(sheet.rows)
    top = find_top((list(map(_text, row)) for row in rows), options)
    if top is None:
        return None
    while len(rows) > top.row + 1 and (
        rows[-1].count("") == len(rows[-1])
        or is_footer(list(map(_text, rows[-1])), top.date_column)
    ):
        rows.pop()
    columns = list(map(_column, zip(*rows[top.row :], strict=True)))
    return RawTable(sheet.place, top.headers, columns, sheet.name, top.row + 1, levels=top.levels)


def _column(cells: tuple[Any, ...]) -> Cells:
    kinds = list(map(type, cells))
    if kinds.count(float) + kinds.count(int) + cells.count("") == len(cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array(list(map(_text, cells)), pa.string())


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return Numeral.of(cell) if isinstance(cell, float) else str(cell)
