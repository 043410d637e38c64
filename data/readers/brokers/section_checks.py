"""Refusals of a table of positions whose shape leaves its rows in doubt."""

from backtester.data.readers.brokers import vocabulary as words
from backtester.data.readers.brokers.sections import Row, Subtable, cell_at, is_amount
from backtester.data.readers.table import RawRows
from backtester.data.readers.vocabulary import plain
from backtester.data.wording import some
from backtester.errors import DataError


def check_columns(grid: RawRows, section: Subtable) -> None:
    """Refuse columns that repeat, that hold several days, or that may mark shorts."""
    name, rows = grid.name, section.rows.values()
    for columns in (section.fields.get("symbol", []), section.fields["quantity"]):
        if len(columns) > 1 and len({plain(section.header[i]) for i in columns[:2]}) == 1:
            header = section.header[columns[0]]
            raise DataError(f"{name} has two columns headed {header!r}. Keep one.")
    if len(days := sorted({section.cell(row, "as_of") for row in rows} - {""})) > 1:
        raise DataError(f"{name} has positions of {some(days)}. Keep the rows of one day.")
    known = {column for columns in section.fields.values() for column in columns}
    for column in sorted(set(range(len(section.header))) - known):
        unsigned = [r for r in rows if section.cell(r, "quantity")[:1].isdigit()]
        cells = {plain(cell_at(row, column)) for row in unsigned} - {""}
        sides = cells <= words.SIDES.keys() and any(words.SIDES[cell] < 0 for cell in cells)
        marks = {cell for cell in cells if cell.strip("0")} - {"no", "n", "false"}
        if sides or (marks and words.SHORT_HEADER.search(section.header[column])):
            mend = "Head it side" if sides else "Make their shares negative, and delete it,"
            raise DataError(
                f"{name}: the column {section.header[column] or column + 1!r} may mark "
                f"shorts. {mend} if it does, or else delete it."
            )


def check_quotes(grid: RawRows, number: int, row: Row) -> None:
    """A quote that is not closed takes the following rows into its cell."""
    separator = grid.separator.strip(" ")
    for line in (line for cell in row if separator for line in cell.split("\n")[1:]):
        if separator in line and any(map(is_amount, line.split(separator))):
            raise DataError(
                f"{grid.name}, row {number} opens a quote that it does not close. Close "
                "or delete the quote."
            )


def check_length(grid: RawRows, section: Subtable, number: int, is_last: bool) -> None:
    row = section.rows[number]
    where, width = f"{grid.name}, row {number}", len(section.header)
    if any(row[width:]):
        raise DataError(
            f"{where} has {len(row)} cells, and the header has {width}. Put quotes around any "
            f"value that holds {grid.separator!r}, or give every column a header."
        )
    if not is_last or not grid.separator:
        return
    others = [len(other) for other in section.rows.values() if other is not row]
    cut = len(row) < min(others, default=width) and any(section.header[len(row) :])
    if cut and not any(map(words.CASH.fullmatch, [row[0], section.cell(row, "symbol")])):
        raise DataError(
            f"{where} ends early. If the file is cut short, fetch it again; otherwise "
            "complete the row."
        )
