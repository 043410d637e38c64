"""From a table to each asset's bars, as the source states them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from backtester.arrays import DAY, Flags, Floats, Ints
from backtester.data.cleaning.history import (
    NO_EVENT,
    Origin,
    PriceHistory,
    distinct,
    exchange_dates,
    intraday_instants,
    looks_daily,
)
from backtester.data.cleaning.markets import check_currencies, exchange_of, zone_of
from backtester.data.options import LoadOptions
from backtester.data.readers.columns import ColumnByField, close_of
from backtester.data.readers.dates import HOUR, NO_TIME, Stamps, read_stamps
from backtester.data.readers.layout import TableLayout
from backtester.data.readers.numbers import Amounts
from backtester.data.readers.table import Cells, RawTable, as_text, by_name
from backtester.data.readers.vocabulary import HEADER_CURRENCY, PRICE_ONLY_CLOSES, plain
from backtester.errors import DataError

SNAPSHOT_HEADERS = {"price", "marketcap", "totalvolume"}


class AssetCells(NamedTuple):
    """The cells of one asset."""

    symbol: str
    columns: ColumnByField
    rows: Ints
    fields: dict[str, Floats]
    stamps: Stamps


def read_histories(
    table: RawTable, layout: TableLayout, options: LoadOptions, *, daily: bool | None = None
) -> list[PriceHistory]:
    """`daily` is for a source that states the length of its bars."""
    if not len(table.columns[0]):
        raise DataError(f"{table.name} has no rows.")
    labels = layout.labels
    stamps = read_stamps(table, labels["date"], labels.get("time"), options.dayfirst)
    wanted = [column for columns in layout.assets.values() for column in columns.values()]
    amounts = Amounts(table, wanted, options.decimal)
    parts = list(_parts(table, layout, amounts, stamps))
    undated = stamps.wall == NO_TIME
    rows = stamps.take(np.flatnonzero(~undated)) if undated.any() else stamps
    long, rows_are_days = "symbol" in labels, looks_daily(rows.wall)
    if daily is None:
        # Daily bars of two exchanges, joined by instant, look intraday until they are told apart.
        apart = [
            p.stamps.wall for p in parts if len(p.rows) > 1 and (long or rows.offsets is not None)
        ]
        daily = all(map(looks_daily, apart)) if apart else rows_are_days
    histories = [_history(table, part, daily, options) for part in parts]
    clock = None
    if daily and _holds_snapshots(table, labels["date"]):
        for history, part in zip(histories, parts, strict=True):
            history.instants = history.instants - DAY * (part.stamps.wall % DAY < HOUR)
            history.origin.remarks.append("a price at midnight is the close of the day before")
    elif table.in_memory and not long and daily == rows_are_days:
        clock = distinct(_instants(rows, histories[0].symbol, daily, table, options))
    for history, part in zip(histories, parts, strict=True):
        history.clock, history.origin.currency = clock, _currency(table, labels, amounts, part)
    return histories


def _holds_snapshots(table: RawTable, date: int) -> bool:
    """Whether each time is the instant of its price, as at CoinGecko, and not its bar's date."""
    headers = {plain(header).rstrip("s") for header in table.headers}
    return plain(table.headers[date]).startswith("snap") or headers >= SNAPSHOT_HEADERS


def _parts(
    table: RawTable, layout: TableLayout, amounts: Amounts, stamps: Stamps
) -> Iterator[AssetCells]:
    for name, columns in layout.assets.items():
        fields = {field: amounts.read(column, field) for field, column in columns.items()}
        used = _normalise_events(fields)
        for field in (fields.keys() & {"close", "adj_close"}) or fields.keys() - NO_EVENT.keys():
            used = used | ~np.isnan(fields[field])
        if (undated := used & (stamps.wall == NO_TIME)).any():
            raise table.error(
                int(undated.argmax()), layout.labels["date"], "the date is missing. Fill it in."
            )
        (kept,) = used.nonzero()
        groups = {name or table.symbol: kept}
        if "symbol" in layout.labels and not name:
            groups = _rows_by_symbol(table, layout.labels["symbol"], kept)
        for symbol, rows in groups.items():
            is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)  # a view needs no copy
            picked = slice(rows[0], rows[-1] + 1) if is_run else rows
            own = {field: values[picked] for field, values in fields.items()}
            yield AssetCells(symbol, columns, rows, own, stamps.take(picked))


def _normalise_events(fields: dict[str, Floats]) -> Flags:
    """Spell "no event" one way, and return the rows that have one."""
    if "capital_gains" in fields:  # Yahoo mostly counts a fund's gains inside its dividend
        gains = np.nan_to_num(fields.pop("capital_gains"))
        paid = np.nan_to_num(fields.get("dividends", 0 * gains))
        fields["dividends"] = np.where(paid >= gains, paid, paid + gains)
    eventful = np.zeros(len(next(iter(fields.values()))), dtype=bool)
    for field, none in NO_EVENT.items():
        if field in fields:
            values = fields[field]
            fields[field] = np.where(np.isnan(values) | (values == 0), none, values)
            eventful |= fields[field] != none
    return eventful


def _rows_by_symbol(table: RawTable, column: int, rows: Ints) -> dict[str, Ints]:
    cells = as_text(table.columns[column]).take(rows)
    symbols, codes = by_name(cells)
    if not any(symbols):
        return {table.symbol: rows}
    if "" in symbols:
        raise table.error(
            rows[np.argmax(codes == symbols.index(""))], column, "the symbol is missing."
        )
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(symbols, groups, strict=True))


def _instants(
    stamps: Stamps, symbol: str, daily: bool, table: RawTable, options: LoadOptions
) -> Ints:
    if daily:
        return exchange_dates(stamps, symbol)
    return intraday_instants(stamps, options.timezone, table.name)


def _history(table: RawTable, part: AssetCells, daily: bool, options: LoadOptions) -> PriceHistory:
    headers = {field: table.headers[column] for field, column in part.columns.items()}
    origin = Origin(table.name, headers, list(table.remarks), list(table.notes))
    if plain(headers.get("close", "")) in PRICE_ONLY_CLOSES:
        origin.includes_dividends = False
    elif set(table.levels) == {"Price", "Ticker"}:
        origin.includes_dividends = True  # yfinance adjusts, or else adds an adjusted close
    instants = _instants(part.stamps, part.symbol, daily, table, options)
    history = PriceHistory(
        part.symbol, instants, part.fields, part.rows + table.first_row, origin, daily
    )
    if daily:
        origin.exchange = exchange_of(part.stamps)
    elif part.stamps.offsets is None:
        history.zone = options.timezone
    else:
        history.zone = zone_of(part.stamps) or "UTC"
    return history


def _currency(
    table: RawTable, labels: ColumnByField, amounts: Amounts, part: AssetCells
) -> str | None:
    """From a column of its own, the signs on the closes, or their header."""
    close = close_of(part.columns)
    cells: Cells | None = amounts.currencies(close)
    if "currency" in labels:
        cells = as_text(table.columns[labels["currency"]])
    if cells is None:
        in_header = HEADER_CURRENCY.search(table.headers[close])
        return in_header[1] if in_header else None
    own = cells.take(pa.array(part.rows))
    stated = [currency for currency in pc.unique(own).to_pylist() if currency]
    first_rows = [part.rows[pc.index(own, currency).as_py()] for currency in stated]
    places = [f"{table.name}, row {table.first_row + row}" for row in first_rows]
    check_currencies(dict(zip(places, stated, strict=True)))
    return stated[0] if stated else None
