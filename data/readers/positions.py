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

import pyarrow as pa

from backtester.data.readers import broker_vocabulary as words
from backtester.data.readers.files import find_file, read_grids
from backtester.data.readers.numbers import Amounts
from backtester.data.readers.section_checks import (
    check_columns,
    check_length,
    check_quotes,
    first_few,
)
from backtester.data.readers.sections import Row, Subtable, cell_at, find_sections, is_amount
from backtester.data.readers.table import Numeral, RawRows, RawTable
from backtester.data.readers.vocabulary import CURRENCY, CURRENCY_CODES, plain
from backtester.errors import DataError

TICKER = re.compile(r"[A-Z]{1,5}([-./][A-Z]{1,3})?")
PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]{1,2}|\.[0-9]{4,})?")
EITHER_MARK = re.compile(r"\D*\d{1,3}[.,]\d{3}\D*")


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
    path: str | os.PathLike[str], is_priced: Callable[[str], bool], decimal: str | None = None
) -> Statement:
    """`is_priced` tells an asset named CASH or USD from cash, and a symbol from a heading."""
    grid, sections, notes = _find_grid(path)
    reader = StatementReader(grid, sections, is_priced, decimal)
    return Statement(*reader.read(), notes + list(reader.notes()))


def _find_grid(path: str | os.PathLike[str]) -> tuple[RawRows, list[Subtable], list[str]]:
    """The first separator, or the first sheet, that yields a table of positions."""
    found, first_row = [], None
    for grid in read_grids(find_file(path)):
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
        self.grid, self.is_priced, self.decimal = grid, is_priced, decimal
        self.held = _holding_sections(sections)
        self.others = [section for section in sections if section not in self.held]
        self.skipped: list[str] = []  # rows with words where the shares should be
        self.last_row = max((max(s.rows, default=0) for s in sections), default=0)
        # Prices and values settle whether 1.200 shares are more than a thousand.
        self.other_numbers = [
            cell
            for section in self.held
            for row in section.rows.values()
            for name in ("quantity", "price", "value")
            if is_amount(cell := section.cell(row, name))
            and not (isinstance(cell, Numeral) or cell.isdigit() or EITHER_MARK.fullmatch(cell))
        ]

    def read(self) -> tuple[list[Position], list[Balance]]:
        positions, balances = [], []
        for section in self.held:
            check_columns(self.grid, section)
            heading = section.heading
            for number, row in self._rows(section):
                check_quotes(self.grid, number, row)
                if self._is_total(section, row):
                    heading = ""
                elif self._is_text(section, number, row):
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
            kind = f"the accounts {first_few(accounts)}" if len(accounts) > 1 else kind
            yield f"{name} holds {kind}, which are added up. To trade one, delete the others' rows."
        dated = [s.cell(row, "symbol") for s, row in filled if s.is_activity or "date" in s.fields]
        if len(set(dated)) < len(dated):
            yield (
                f"The rows of {name} are added up as lots or trades, which is right only if none "
                "is missing and no split has followed."
            )
        if others := [str(s.number) for s in self.others if s.rows and not s.title]:
            yield f"No positions were taken from the table at row {first_few(others)} of {name}."
        if self.skipped:
            yield f"Row {first_few(self.skipped)} of {name} is text, and was skipped."
        currencies = sorted({self._own_currency(section, row) for section, row in filled} - {""})
        if len({*currencies, *map(_header_currency, self.held)} - {""}) > 1:
            yield (
                f"{name} has positions in {first_few(currencies)}. Their prices must be loaded in "
                "the currency of the cash."
            )

    def _rows(self, section: Subtable) -> Iterator[tuple[int, Row]]:
        """Without the lots that a summary row already counts."""
        details = {plain(section.cell(row, "detail")) for row in section.rows.values()}
        for number, row in section.rows.items():
            if "summary" not in details or plain(section.cell(row, "detail")) != "lot":
                yield number, row

    def _names(self, section: Subtable, row: Row) -> tuple[str, ...]:
        """The symbol first. NA is a symbol, though elsewhere it marks an empty cell."""
        columns = [i for name in ("symbol", "isin") for i in section.fields.get(name, [])[:2]]
        cells = [row[i] for i in columns if i < len(row) and (cell_at(row, i) or row[i] == "NA")]
        parts = [part for cell in cells for part in re.split(r" [/|] ", cell)]
        return tuple(parts or filter(None, [section.cell(row, "name")]))

    def _label(self, section: Subtable, row: Row) -> str:
        return next(filter(None, [*self._names(section, row), *row]))

    def _has_prices(self, section: Subtable, row: Row) -> bool:
        return any(map(self.is_priced, self._names(section, row)))

    def _is_total(self, section: Subtable, row: Row) -> bool:
        """With shares, "Total Bond Market" is a fund."""
        pattern = words.TOTAL_ALONE if section.cell(row, "quantity") else words.TOTAL_OF
        labels = [self._label(section, row), *row[: not self._names(section, row)]]
        return any(map(pattern.fullmatch, labels)) and not self._has_prices(section, row)

    def _is_text(self, section: Subtable, number: int, row: Row) -> bool:
        """A heading or a footer. A symbol without its shares is neither."""
        label, filled = self._label(section, row), list(filter(None, row))
        first, *rest = re.split(r"[\s;,|]+", label)
        typed = self.is_priced(first) and len(rest) < 3 and any(map(is_amount, rest))
        if typed or self._has_prices(section, row) or TICKER.fullmatch(label):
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

    def _balance(self, section: Subtable, number: int, row: Row, heading: str) -> Balance | None:
        """A row that is called cash, or a money-market fund at a price of 1 that has no prices."""
        label, has_shares = self._label(section, row), bool(section.cell(row, "quantity"))
        described = " ".join(section.cell(row, name) for name in ("name", "kind"))
        named = words.CASH.fullmatch(label) or label in CURRENCY_CODES
        fund = words.MONEY_MARKET_SYMBOL.fullmatch(label) or words.MONEY_MARKET.search(
            f"{label} {described} {heading}"
        )
        if not (named or fund) or (self._has_prices(section, row) and (has_shares or not fund)):
            return None
        check_length(self.grid, section, number, number == self.last_row)
        shares, price, value = (
            self._field(section, number, name) for name in ("quantity", "price", "value")
        )
        if abs(price - 1) > 0.01 and has_shares:
            return None
        if not has_shares and math.isnan(value):
            value = self._only_amount(section, number, row)
        if math.isnan(value):
            value = shares
        elif abs(shares - value) > 0.01 * abs(value) + 1 and not (named and shares in (0, 1)):
            return None
        currency = _header_currency(section) or self._own_currency(section, row)
        if not currency and named:
            currency = "".join(set(re.findall(r"[A-Z]+", label)) & CURRENCY_CODES)
        if named and self._side(section, number, row, 1) < 0:
            value = -abs(value)
        return Balance(label, value, currency)

    def _only_amount(self, section: Subtable, number: int, row: Row) -> float:
        """Fidelity writes pending activity one column early, and Schwab no cash as "--"."""
        aside = section.fields.get("account", [])
        columns = [
            i
            for i, cell in enumerate(row)
            if is_amount(cell) and "%" not in cell and i not in aside
        ]
        if len(columns) == 1:
            return self._number(section, number, columns[0])
        if "--" in row:
            return 0.0
        raise self._empty(section, number)

    def _position(self, section: Subtable, number: int, row: Row, heading: str) -> Position:
        check_length(self.grid, section, number, number == self.last_row)
        where, names = f"{self.grid.name}, row {number}", self._names(section, row)
        shares = self._field(section, number, "quantity")
        if math.isnan(shares):
            raise self._empty(section, number)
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
        shares = shares and self._side(section, number, row, shares)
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

    def _side(self, section: Subtable, number: int, row: Row, shares: float) -> float:
        """The shares with their sign. A short may be marked by its side, its sign or both."""
        fields = section.fields
        for column in [*fields.get("side", []), *fields.get("kind", []), *fields["quantity"][1:]]:
            cell, is_side = cell_at(row, column), column in fields.get("side", [])
            side = words.SIDES.get(plain(cell)) if is_side or len(cell) > 1 else None
            if side == -1:
                return -abs(shares)
            if (side == 1 and shares < 0) or (is_side and cell and not side):
                fault = "contradicts the negative shares" if side else "is no side"
                raise DataError(
                    f"{self._place(section, number, column)}: {cell!r} {fault}. Write Long or "
                    "Short, Buy or Sell; or delete the column, and make shorts negative."
                )
        return shares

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
            Balance(f"row {n}", self._number(s, n, column), self._own_currency(s, s.rows[n]))
            for s, n, column in places
        ]

    def _own_currency(self, section: Subtable, row: Row) -> str:
        """From its column or, as at DEGIRO, from the start of a local value."""
        if re.fullmatch(r"[A-Z]{3}", stated := section.cell(row, "currency")):
            return stated
        named = {i for name in ("symbol", "name") for i in section.fields.get(name, [])}
        starts = (cell.split(" ")[0] for i, cell in enumerate(row) if i not in named)
        return next((start for start in starts if start in CURRENCY_CODES), "")

    def _field(self, section: Subtable, number: int, name: str) -> float:
        if not section.cell(section.rows[number], name):
            return math.nan
        return self._number(section, number, section.fields[name][0])

    def _number(self, section: Subtable, number: int, column: int) -> float:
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

    def _place(self, section: Subtable, number: int, column: int) -> str:
        return f"{self.grid.name}, row {number}, column {section.header[column]!r}"

    def _empty(self, section: Subtable, number: int) -> DataError:
        place = self._place(section, number, section.fields["quantity"][0])
        return DataError(
            f"{place} is empty. Give the shares or, for cash, its amount; or delete the row."
        )


def _header_currency(section: Subtable) -> str:
    """That of a column such as "Value in EUR", into which each row is converted."""
    header = section.cell(section.header, "value")
    found = words.IN_CURRENCY.search(header)
    return found[1] if found else ""
