"""The positions and the cash in a file, as a person types it or a broker exports it.

Each row of a table of positions is a position, cash, a total, or text without a number. Any other
is refused, so that no position is dropped.
"""

import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from backtester.data.readers.brokers import vocabulary as words
from backtester.data.readers.brokers.cells import CellReader, header_currency, own_currency
from backtester.data.readers.brokers.rows import TICKER, RowKinds, counted_rows, label_of, names_of
from backtester.data.readers.brokers.section_checks import check_columns, check_length, check_quotes
from backtester.data.readers.brokers.sections import Row, Subtable, cell_at, find_sections
from backtester.data.readers.files import find_file, read_grids
from backtester.data.readers.table import RawRows
from backtester.data.readers.vocabulary import CURRENCY, CURRENCY_CODES, plain
from backtester.data.wording import some
from backtester.errors import DataError


class Position(NamedTuple):
    where: str
    names: tuple[str, ...]  # those that its prices may go by
    shares: float  # negative for a short


class Balance(NamedTuple):
    label: str
    amount: float
    currency: str = ""


@dataclass
class Statement:
    positions: list[Position] = field(default_factory=list)
    balances: list[Balance] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_statement(
    path: str | os.PathLike[str],
    is_priced: Callable[[str], bool],
    decimal: str | None = None,
    encoding: str | None = None,
) -> Statement:
    """`is_priced` tells an asset named CASH or USD from cash, and a symbol from a heading."""
    grid, sections, notes = _find_grid(path, encoding)
    reader = StatementReader(grid, sections, is_priced, decimal)
    return Statement(*reader.read(), notes + list(reader.notes()))


def _find_grid(
    path: str | os.PathLike[str], encoding: str | None
) -> tuple[RawRows, list[Subtable], list[str]]:
    """The first separator, or the first sheet, that yields a table of positions."""
    found, first_row = [], None
    for grid in read_grids(find_file(path), encoding):
        first_row = first_row or next((row for row in grid.rows if any(row[1:])), None)
        sections = find_sections(grid)
        if _holding_sections(sections):
            found.append((grid, sections))
            if grid.separator:
                break
    if not found:
        has = f"It has {', '.join(filter(None, first_row))[:200]}." if first_row else ""
        raise DataError(f"{path} needs a column headed symbol and one headed shares. {has}".strip())
    left_out = [f"{grid.name} was left out: only one sheet is read." for grid, _ in found[1:]]
    return *found[0], left_out


def _holding_sections(sections: list[Subtable]) -> list[Subtable]:
    """The tables of positions or, in a file that has none, those of trades."""
    counted = [section for section in sections if section.counts_shares]
    titled = [section for section in counted if words.POSITION_SECTIONS.match(section.title)]
    named = [s for s in counted if not s.title or {"symbol", "value"} <= s.fields.keys()]
    return (
        titled
        or [section for section in named if not section.is_activity]
        or [section for section in counted if not section.title]
    )


class StatementReader:
    """Sorts the rows of the tables of positions, and reads their numbers."""

    def __init__(
        self,
        grid: RawRows,
        sections: list[Subtable],
        is_priced: Callable[[str], bool],
        decimal: str | None,
    ) -> None:
        self.grid, self.kinds = grid, RowKinds(is_priced)
        self.cells = CellReader(grid, sections, decimal)
        self.held = _holding_sections(sections)
        self.others = [section for section in sections if section not in self.held]
        self.last_row = max((max(s.rows, default=0) for s in sections), default=0)

    def read(self) -> tuple[list[Position], list[Balance]]:
        positions, balances = [], []
        for section in self.held:
            check_columns(self.grid, section)
            heading = section.heading
            for number, row in counted_rows(section):
                check_quotes(self.grid, number, row)
                if self.kinds.is_total(section, row):
                    heading = ""
                elif self.kinds.is_text(section, number, row):
                    heading = next(filter(None, row))
                elif balance := self._balance(section, number, row, heading):
                    balances.append(balance)
                else:
                    positions.append(self._position(section, number, row, heading))
        if not balances or self.held[0].title:  # else another table would only repeat them
            balances += self._other_balances()
        return positions, balances

    def notes(self) -> Iterator[str]:
        name = self.grid.name
        rows = [(section, row) for section in self.held for row in section.rows.values()]
        filled = [(section, row) for section, row in rows if section.cell(row, "quantity")]
        accounts = sorted({section.cell(row, "account") for section, row in filled} - {""})
        tables = [section for section in self.held if section.rows and not section.title]
        if len(accounts) > 1 or len(tables) > 1:
            kind = f"{len(tables)} tables of positions"
            kind = f"the accounts {some(accounts)}" if len(accounts) > 1 else kind
            yield f"{name} holds {kind}, which are added up. To trade one, delete the others' rows."
        dated = [s.cell(row, "symbol") for s, row in filled if s.is_activity or "date" in s.fields]
        if len(set(dated)) < len(dated):
            yield (
                f"The rows of {name} are added up as lots or trades, which is right only if none "
                "is missing and no split has followed."
            )
        if others := [str(s.number) for s in self.others if s.rows and not s.title]:
            yield f"No positions were taken from the table at row {some(others)} of {name}."
        if self.kinds.skipped:
            yield f"Row {some(self.kinds.skipped)} of {name} is text, and was skipped."
        currencies = sorted({own_currency(section, row) for section, row in filled} - {""})
        if len({*currencies, *map(header_currency, self.held)} - {""}) > 1:
            yield (
                f"{name} has positions in {some(currencies)}. Their prices must be loaded in "
                "the currency of the cash."
            )

    def _balance(self, section: Subtable, number: int, row: Row, heading: str) -> Balance | None:
        """A row that is called cash, or a money-market fund at a price of 1 that has no prices."""
        label, has_shares = label_of(section, row), bool(section.cell(row, "quantity"))
        described = " ".join(section.cell(row, name) for name in ("name", "kind"))
        named = words.CASH.fullmatch(label) or label in CURRENCY_CODES
        fund = words.MONEY_MARKET_SYMBOL.fullmatch(label) or words.MONEY_MARKET.search(
            f"{label} {described} {heading}"
        )
        if not (named or fund) or (
            self.kinds.has_prices(section, row) and (has_shares or not fund)
        ):
            return None
        check_length(self.grid, section, number, number == self.last_row)
        shares, price, value = (
            self.cells.field(section, number, name) for name in ("quantity", "price", "value")
        )
        if abs(price - 1) > 0.01 and has_shares:
            return None
        if not has_shares and math.isnan(value):
            value = self.cells.only_amount(section, number, row)
        if math.isnan(value):
            value = shares
        elif abs(shares - value) > 0.01 * abs(value) + 1 and not (named and shares in (0, 1)):
            return None
        currency = header_currency(section) or own_currency(section, row)
        if not currency and named:
            currency = "".join(set(re.findall(r"[A-Z]+", label)) & CURRENCY_CODES)
        if named and self.cells.side(section, number, row, 1) < 0:
            value = -abs(value)
        return Balance(label, value, currency)

    def _position(self, section: Subtable, number: int, row: Row, heading: str) -> Position:
        check_length(self.grid, section, number, number == self.last_row)
        where, names = f"{self.grid.name}, row {number}", names_of(section, row)
        shares = self.cells.field(section, number, "quantity")
        if math.isnan(shares):
            raise self.cells.empty(section, number)
        if shares and not names:
            raise DataError(f"{where} has shares but no symbol. Fill it in, or delete the row.")
        kinds = {plain(cell_at(row, i)) for i in section.fields.get("kind", [])}
        if shares and not kinds.isdisjoint(words.OPTIONS) and TICKER.fullmatch(names[0]):
            raise DataError(
                f"{where} is an option on {names[0]}, not its shares. Give it the symbol of its "
                "own prices, or delete the row."
            )
        if re.search(CURRENCY, cell := section.cell(row, "quantity")):
            raise DataError(f"{where}: {cell!r} is money. Give the number of shares.")
        shares = shares and self.cells.side(section, number, row, shares)
        if words.SHORT_HEADING.fullmatch(heading):
            shares = -abs(shares)
        is_trade = section.is_activity or "date" in section.fields  # a purchase is negative
        if (
            shares > 0
            and not is_trade
            and re.match(r"\D*[-−(]\D*0*[1-9]", section.cell(row, "value"))
        ):
            raise DataError(
                f"{where} has positive shares of negative value. Make the shares negative if it "
                "is a short, or else empty the value."
            )
        return Position(where, names, shares)

    def _other_balances(self) -> list[Balance]:
        """The cash that another table states: in the base currency if it can, else by currency."""
        found: dict[tuple[bool, int], list[tuple[Subtable, int, int]]] = {}
        for section in (section for section in self.others if not section.counts_shares):
            for number, row in section.rows.items():
                cells = set(map(plain, row))
                ranks = [rank for rank, word in enumerate(words.CASH_BALANCES) if word in cells]
                name = "balance" if "balance" in section.fields else "total" if ranks else ""
                if section.cell(row, name):
                    is_base = "currency" not in section.fields or cells & {*words.BASE_CURRENCY}
                    place = (section, number, section.fields[name][0])
                    found.setdefault((not is_base, min(ranks, default=0)), []).append(place)
        places = found[min(found)] if found else []
        return [
            Balance(f"row {n}", self.cells.number(s, n, column), own_currency(s, s.rows[n]))
            for s, n, column in places
        ]
