"""What a row of a table of positions is called, and whether it is a total or mere text."""

import re
from collections.abc import Callable, Iterator

from backtester.data.readers.brokers import vocabulary as words
from backtester.data.readers.brokers.sections import Row, Subtable, cell_at, is_amount
from backtester.data.readers.vocabulary import plain

TICKER = re.compile(r"[A-Z]{1,5}([-./][A-Z]{1,3})?")


def counted_rows(section: Subtable) -> Iterator[tuple[int, Row]]:
    """Without the lots that a summary row already counts."""
    details = {plain(section.cell(row, "detail")) for row in section.rows.values()}
    for number, row in section.rows.items():
        if "summary" not in details or plain(section.cell(row, "detail")) != "lot":
            yield number, row


def names_of(section: Subtable, row: Row) -> tuple[str, ...]:
    """The symbol first. NA is a symbol, though elsewhere it marks an empty cell."""
    columns = [i for name in ("symbol", "isin") for i in section.fields.get(name, [])[:2]]
    cells = [row[i] for i in columns if i < len(row) and (cell_at(row, i) or row[i] == "NA")]
    parts = [part for cell in cells for part in re.split(r" [/|] ", cell)]
    return tuple(parts or filter(None, [section.cell(row, "name")]))


def label_of(section: Subtable, row: Row) -> str:
    return next(filter(None, [*names_of(section, row), *row]))


class RowKinds:
    """`is_priced` says whether the account has prices under a name."""

    def __init__(self, is_priced: Callable[[str], bool]) -> None:
        self.is_priced = is_priced
        self.skipped: list[str] = []  # rows with words where the shares should be

    def has_prices(self, section: Subtable, row: Row) -> bool:
        return any(map(self.is_priced, names_of(section, row)))

    def is_total(self, section: Subtable, row: Row) -> bool:
        """With shares, "Total Bond Market" is a fund."""
        pattern = words.TOTAL_ALONE if section.cell(row, "quantity") else words.TOTAL_OF
        labels = [label_of(section, row), *row[: not names_of(section, row)]]
        return any(map(pattern.fullmatch, labels)) and not self.has_prices(section, row)

    def is_text(self, section: Subtable, number: int, row: Row) -> bool:
        """A heading or a footer. A symbol without its shares is neither."""
        label, filled = label_of(section, row), list(filter(None, row))
        first, *rest = re.split(r"[\s;,|]+", label)
        typed = self.is_priced(first) and len(rest) < 3 and any(map(is_amount, rest))
        if typed or self.has_prices(section, row) or TICKER.fullmatch(label):
            return False
        if len(filled) == 1:
            return filled[0] != section.cell(row, "quantity") or not is_amount(filled[0])
        if any(map(is_amount, row)) or words.CASH.fullmatch(label):
            return False
        if section.cell(row, "quantity"):
            if not rest:
                return False
            self.skipped.append(str(number))
        return True
