"""The tables in a broker's export, which may hold several among its titles and footers."""

from dataclasses import dataclass, field
from functools import cached_property

from backtester.data.readers.brokers import vocabulary as words
from backtester.data.readers.header_detection import AMOUNT
from backtester.data.readers.table import Numeral, RawRows
from backtester.data.readers.vocabulary import MISSING, plain

Row = list[str]


@dataclass
class Subtable:
    """A header and the rows under it."""

    number: int  # of the header's row, from 1
    header: Row
    heading: str  # the row above the header, if it is one cell
    rows: dict[int, Row] = field(default_factory=dict)  # by their numbers

    @cached_property
    def fields(self) -> dict[str, list[int]]:
        """Each field's columns, the best first."""
        known = [(words.field_of(header), i) for i, header in enumerate(self.header)]
        fields: dict[str, list[int]] = {}
        for (name, _), column in sorted((found, i) for found, i in known if found):
            fields.setdefault(name, []).append(column)
        if "amount" in fields:
            is_shares = "quantity" not in fields and {"price", "value"} <= fields.keys()
            fields.setdefault("quantity" if is_shares else "value", fields.pop("amount"))
        return fields

    @cached_property
    def tag_column(self) -> int | None:
        """Where each row says whether it is a header, data or a total, if the rows do."""
        return next((i for i, cell in enumerate(self.header[:2]) if cell.lower() == "header"), None)

    @property
    def title(self) -> str:
        return "" if self.tag_column is None else self.header[1 - self.tag_column]

    @property
    def counts_shares(self) -> bool:
        return "quantity" in self.fields and bool({"symbol", "isin", "name"} & self.fields.keys())

    @property
    def is_activity(self) -> bool:
        return "activity" in self.fields or any(
            plain(header) in words.ACTIVITY_SIDES for header in self.header
        )

    def cell(self, row: Row, name: str) -> str:
        """A row's cell in a field's best column, or "" if it has none or says that it has none."""
        return cell_at(row, self.fields[name][0]) if name in self.fields else ""


def find_sections(grid: RawRows) -> list[Subtable]:
    """A table runs from its header to the next. Rows above the first header are titles."""
    sections: list[Subtable] = []
    above: Row = []
    for number, row in _content(grid):
        column = sections[-1].tag_column if sections else None
        tag = "" if column is None else cell_at(row, column).lower()
        if tag != "data" and _is_header(row):
            sections.append(Subtable(number, row, above[0] if len(above) == 1 else ""))
        elif sections and tag not in ("total", "subtotal", "notes"):
            sections[-1].rows[number] = row
        above = list(filter(None, row))
    return sections


def cell_at(row: Row, column: int) -> str:
    return row[column] if column < len(row) and row[column] not in MISSING else ""


def is_amount(cell: str) -> bool:
    return isinstance(cell, Numeral) or bool(AMOUNT.fullmatch(cell.lstrip("+-−(").rstrip(")")))


def _content(grid: RawRows) -> list[tuple[int, Row]]:
    """The numbered rows, trimmed, without the empty ones and a flex query's framing records."""
    trimmed = ([c if isinstance(c, Numeral) else c.strip() for c in row] for row in grid.rows)
    rows = [(number, row) for number, row in enumerate(trimmed, 1) if any(row)]
    if not rows or rows[0][1][0] != "BOF":
        return rows
    codes = {cell_at(row, 1) for _, row in rows if row[0] == "BOS"}
    return [
        (number, row)
        for number, row in rows
        if row[0] not in words.FRAMING or (row[0] == "EOS" and cell_at(row, 1) not in codes)
    ]  # EOS is also a fund's symbol


def _is_header(row: Row) -> bool:
    """Tagged as one, or without a number and with the words of two fields."""
    if len(row) > 1 and "header" in (row[0].lower(), row[1].lower()):
        return True
    if any(map(is_amount, row)):
        return False
    return len({found[0] for found in map(words.field_of, row) if found}) > 1
