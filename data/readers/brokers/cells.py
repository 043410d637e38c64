"""The numbers, signs and currencies in the cells of a table of positions."""

import math
import re

import pyarrow as pa

from backtester.data.readers.brokers import vocabulary as words
from backtester.data.readers.brokers.sections import Row, Subtable, cell_at, is_amount
from backtester.data.readers.numbers import Amounts
from backtester.data.readers.table import Numeral, RawRows, RawTable
from backtester.data.readers.vocabulary import CURRENCY_CODES
from backtester.errors import DataError

PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]{1,2}|\.[0-9]{4,})?")
EITHER_MARK = re.compile(r"\D*\d{1,3}[.,]\d{3}\D*")


class CellReader:
    """Reads a row by its number, so that each error names its place."""

    def __init__(self, grid: RawRows, sections: list[Subtable], decimal: str | None) -> None:
        self.grid, self.decimal = grid, decimal
        # The file's other amounts settle whether 1.200 shares are more than a thousand.
        self.other_numbers = [
            cell
            for section in sections
            for row in section.rows.values()
            for name in ("quantity", "price", "value", "total", "balance")
            if is_amount(cell := section.cell(row, name))
            and not (isinstance(cell, Numeral) or cell.isdigit() or EITHER_MARK.fullmatch(cell))
        ]

    def field(self, section: Subtable, number: int, name: str) -> float:
        if not section.cell(section.rows[number], name):
            return math.nan
        return self.number(section, number, section.fields[name][0])

    def number(self, section: Subtable, number: int, column: int) -> float:
        cell = section.rows[number][column]
        if isinstance(cell, Numeral) or PLAIN_NUMBER.fullmatch(cell):
            return float(cell)
        headers: list[tuple[str, ...]] = [(cell_at(section.header, column),), ("",)]
        cells = [pa.array([cell]), pa.array(self.other_numbers[:200], pa.string())]
        table = RawTable(self.grid.name, headers, cells, "", number, False, self.grid.separator)
        amounts = Amounts(table, (0, 1), self.decimal)
        amounts.mend = "Correct it."
        value = float(amounts.read(0, "quantity")[0])
        if not math.isfinite(value):
            raise table.error(0, 0, f"{cell!r} is not a finite number. Correct it.")
        return value

    def only_amount(self, section: Subtable, number: int, row: Row) -> float:
        """Fidelity writes pending activity one column early, and Schwab no cash as "--"."""
        aside = section.fields.get("account", [])
        columns = [
            i
            for i, cell in enumerate(row)
            if is_amount(cell) and "%" not in cell and i not in aside
        ]
        if len(columns) == 1:
            return self.number(section, number, columns[0])
        if "--" in row:
            return 0.0
        raise self.empty(section, number)

    def side(self, section: Subtable, number: int, row: Row, shares: float) -> float:
        """The shares with their sign. A short may be marked by its side, its sign or both."""
        fields = section.fields
        for column in [*fields.get("side", []), *fields.get("kind", []), *fields["quantity"][1:]]:
            cell, is_side = cell_at(row, column), column in fields.get("side", [])
            side = words.side_of(cell) if is_side or cell[1:2].isalpha() else None
            if side == -1:
                return -abs(shares)
            if (side == 1 and shares < 0) or (is_side and cell and not side):
                fault = "contradicts the negative shares" if side else "is no side"
                raise DataError(
                    f"{self.place(section, number, column)}: {cell!r} {fault}. Write Long or "
                    "Short, Buy or Sell; or delete the column, and make shorts negative."
                )
        return shares

    def place(self, section: Subtable, number: int, column: int) -> str:
        return f"{self.grid.name}, row {number}, column {section.header[column]!r}"

    def empty(self, section: Subtable, number: int) -> DataError:
        place = self.place(section, number, section.fields["quantity"][0])
        return DataError(
            f"{place} is empty. Give the shares or, for cash, its amount; or delete the row."
        )


def own_currency(section: Subtable, row: Row) -> str:
    """From its column or, as at DEGIRO, from the start of a local value."""
    if re.fullmatch(r"[A-Z]{3}", stated := section.cell(row, "currency")):
        return stated
    named = {i for name in ("symbol", "name") for i in section.fields.get(name, [])}
    starts = (cell.split(" ")[0] for i, cell in enumerate(row) if i not in named)
    return next((start for start in starts if start in CURRENCY_CODES), "")


def header_currency(section: Subtable) -> str:
    """That of a column such as "Value in EUR", into which each row is converted."""
    header = section.cell(section.header, "value")
    found = words.IN_CURRENCY.search(header)
    return found[1] if found else ""
