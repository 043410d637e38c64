"""A `Table` from each sheet of a workbook."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from backtester.data.options import Options, check_cells
from backtester.data.readers.header_detection import find_top, is_footer
from backtester.data.readers.table import Cells, Table
from backtester.errors import DataError


def read_workbook(path: Path, options: Options) -> list[Table]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names, merged = book.sheet_names, path.suffix.lower() != ".ods"
            sheets = {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=merged), merged)
                for name in names
                if options.sheet in (None, name)
            }
    except CalamineError as error:
        raise OSError(error) from None
    tables = [t for name, rows in sheets.items() if (t := _table(rows, path, name, options))]
    if not tables:
        wanted = f"named {options.sheet!r} " if options.sheet else ""
        holding = "dates and prices" if options.dated else "numbers under a header"
        raise DataError(f"{path} has no sheet {wanted}with {holding}. Its sheets are {names}.")
    if len(tables) == 1 and not options.sheet:
        tables[0].symbol = path.stem
    return tables


def _rows(sheet: CalamineSheet, merged: bool) -> list[list[Any]]:
    """A cell merged down several rows, as pandas writes a symbol, holds for each of them."""
    check_cells(f"Sheet {sheet.name!r}", sheet.total_height, sheet.total_width)
    rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merged else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _table(rows: list[list[Any]], path: Path, sheet: str, options: Options) -> Table | None:
    top = find_top((list(map(_text, row)) for row in rows), options)
    if top is None:
        return None
    while len(rows) > top.row + 1 and is_footer(list(map(_text, rows[-1])), top.date_column):
        rows.pop()
    columns = list(map(_column, zip(*rows[top.row :], strict=True)))
    name = f"{path}, sheet {sheet!r}"
    return Table(name, top.headers, columns, sheet, top.row + 1, levels=top.levels)


def _column(cells: tuple[Any, ...]) -> Cells:
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array(list(map(_text, cells)), pa.string())


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
