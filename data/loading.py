"""`load`: from whatever a user has to `Prices`."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from backtester.data.cleaning.adjustments import to_major_units, total_return
from backtester.data.cleaning.alignment import check_bar_lengths
from backtester.data.cleaning.history import PriceHistory, checked
from backtester.data.cleaning.jumps import check_jumps
from backtester.data.cleaning.non_prices import refuse_non_prices
from backtester.data.cleaning.splits import state_splits
from backtester.data.currency import in_currency
from backtester.data.options import LoadOptions, StatedSplits
from backtester.data.prices import Prices
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.crsp import crsp_columns, read_crsp
from backtester.data.readers.fast_path import clean_closes, clean_wide_file
from backtester.data.readers.files import File, find_files, read_tables
from backtester.data.readers.layout import find_layout
from backtester.data.readers.returns import read_returns
from backtester.data.readers.table import RawTable, from_arrow, from_frame
from backtester.data.readers.vocabulary import RATES, field_of, plain
from backtester.errors import DataError, ParameterError, refuse_unknown

Source: TypeAlias = (
    "Prices | pd.DataFrame | pd.Series[Any] | str | os.PathLike[str] "
    "| Sequence[Source] | Mapping[str, Source]"
)


class RateError(DataError):
    """The table holds interest rates, which `load_rate` reads."""


def load(
    source: Source,
    *,
    columns: Mapping[str, str] | None = None,
    adjusted: bool | None = None,
    returns: bool | str | None = None,
    splits: StatedSplits | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    accept_jumps: bool | Collection[str] = False,
    timezone: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    currency: str | None = None,
    fx: Any = None,
    quoted_in: str | Mapping[str, str] | None = None,
    trim_to_fx: bool = False,
) -> Prices:
    """Read prices, so that a holding earns its total return exactly once.

    Most sources need no option. Where one is ambiguous, the error names the option to give.

    Args:
        source: A CSV, Excel, Parquet or zip file, a folder, a pattern, a DataFrame, a Series or an
            Arrow table; or a list of those, or a dict of them by symbol.
        columns: What unknown headers mean, as in `{"Loppu": "close", "Memo": "ignore"}`. By
            default, only known headers are read.
        adjusted: True if the closes include splits and dividends, and False if they leave
            dividends out. By default, the source's other columns decide.
        returns: How the source writes returns, if it holds them in place of prices: True or
            "fraction" (0.02), "percent" (2), "gross" (1.02) or "log". Each asset then starts at
            100, one bar before its first return. By default, values that look like returns are
            refused; False reads them as prices.
        splits: Splits that the source does not list, as in `{"AAPL": {"2020-08-31": 4}}`: by
            symbol and ex-date, the new shares for an old one, or text such as "3:2". A ratio of 1
            says that the move on that date is real. None by default.
        accept_jumps: True, or the symbols whose hundredfold and split-sized moves are all real.
            False by default, which refuses them.
        dayfirst: Whether 01/02/2024 is in February. By default, the other dates decide.
        decimal: The decimal mark, "." or ",". By default, the numbers decide.
        timezone: The zone of intraday times that state none, such as "America/New_York". By
            default they stay without one.
        sheet: The one sheet of a workbook to read. By default, every sheet with prices.
        encoding: The encoding of text, such as "cp1252". By default it is recognised.
        currency: The account's, such as "EUR". Prices and dividends are converted to it as of
            each bar. By default nothing is converted.
        fx: Units of `currency` for one of an asset's own: a Series for all assets, a dict by
            currency or symbol, or a file such as the ECB's. None by default.
        quoted_in: The currency of prices that state none, such as "USD" or "GBp", or a dict by
            symbol. By default it follows from the symbol, and a note says so.
        trim_to_fx: Whether to leave out bars from before the first exchange rate and after the
            last. False by default, which refuses them.

    Raises:
        DataError: The source is unreadable, ambiguous or wrong. The message says where.

    Example:
        >>> from backtester.data import load, sample
        >>> closes = sample("KO", "PEP").close
        >>> load(closes, adjusted=True).symbols
        ('KO', 'PEP')
        >>> returns = closes.pct_change().dropna()
        >>> load(returns, returns=True).close.iloc[0].tolist()
        [100.0, 100.0]
    """
    if currency is None and (fx is not None or quoted_in is not None):
        raise ParameterError("Name the account's currency too, as in currency='EUR' (--currency).")
    if isinstance(source, Prices) and splits is None and currency is None:
        return source
    is_plain = all(option is None for option in (columns, timezone, returns, splits, currency))
    is_plain = is_plain and adjusted in (None, True, False)
    if is_plain and isinstance(source, pd.DataFrame) and (prices := clean_closes(source, adjusted)):
        return prices
    options = LoadOptions(
        columns,
        adjusted,
        dayfirst,
        decimal,
        accept_jumps,
        timezone,
        sheet,
        encoding,
        returns,
        splits,
    )
    if is_plain and isinstance(source, str | os.PathLike):
        return _load_path(source, options)
    named = options.stated_splits
    histories = read_source(source, options)
    if currency is not None:
        histories = in_currency(histories, currency, fx, quoted_in, bool(trim_to_fx))
    prices = combine(histories)
    refuse_unknown(named, prices.symbols, "splits= (--splits)")
    return prices


def _load_path(path: str | os.PathLike[str], options: LoadOptions) -> Prices:
    files = find_files(path)
    if len(files) > 1:
        return combine(_read_files(files, options, None))
    tables = read_tables(files[0], options)
    prices = clean_wide_file(tables[0], options.adjusted) if len(tables) == 1 else None
    return prices or combine(_read_sheets(files[0], tables, options, None))


def combine(histories: Sequence[PriceHistory]) -> Prices:
    distinct: dict[str, PriceHistory] = {}
    for history in histories:
        first = distinct.setdefault(history.symbol, history)
        if first is not history and not _same_bars(first, history):
            raise DataError(
                f"{first.origin.source} and {history.origin.source} hold different prices for "
                f"{history.symbol}. Keep one, join them into one table, or give each a name: "
                "load({'A': ..., 'B': ...})."
            )
    if not distinct:
        raise DataError("There is nothing to load: name at least one file, folder or table.")
    check_bar_lengths(list(distinct.values()))
    return Prices.from_histories(list(distinct.values()))


def read_source(
    source: object, options: LoadOptions, symbol: str | None = None
) -> list[PriceHistory]:
    """Each asset's checked bars. `symbol` names the source, which must then hold one asset."""
    if isinstance(source, str | os.PathLike):
        histories = _read_files(find_files(source), options, symbol)
    elif isinstance(source, Prices):
        histories = source.histories()
        for history in histories:
            if (symbol or history.symbol) in options.stated_splits:
                history.symbol = symbol or history.symbol
                history.origin.notes = list(history.origin.notes)  # the source keeps its own
                _check_moves(history, options)
    elif isinstance(source, Mapping):
        histories = [h for key, one in source.items() for h in read_source(one, options, str(key))]
    elif isinstance(source, pd.DataFrame | pd.Series) or hasattr(source, "__arrow_c_stream__"):
        histories = _read_table(_in_memory(source, symbol), options, symbol)
    elif isinstance(source, Iterable) and not isinstance(source, bytes | np.ndarray):
        if hasattr(source, "read"):
            raise DataError("load() takes the path of a file, not an open file.")
        histories = [history for one in source for history in read_source(one, options)]
    else:
        raise DataError(
            f"Prices cannot be read from {type(source).__name__!r}. Give a path, or a DataFrame "
            "with dates as its index."
        )
    if symbol is None:
        return histories
    if len(histories) != 1:
        raise DataError(f"{symbol} must name one asset, but its source holds {len(histories)}.")
    return [replace(histories[0], symbol=symbol)]


def finish(history: PriceHistory, options: LoadOptions) -> PriceHistory:
    """From bars as their source states them to bars that can be traded on."""
    history = checked(history)
    if not history.origin.from_returns:
        history = total_return(history, options.adjusted)
    _check_moves(history, options)
    to_major_units(history)
    return history


def _check_moves(history: PriceHistory, options: LoadOptions) -> None:
    stated = state_splits(history, options.stated_splits.get(history.symbol, {}))
    if len(stated) or not (history.origin.from_returns and history.origin.split_adjusted):
        check_jumps(history, stated, options.accepts_jumps(history.symbol))


def _in_memory(source: Any, symbol: str | None) -> RawTable:
    name = f"The table of {symbol}" if symbol else "The table"
    if isinstance(source, pd.Series):
        unnamed = source.name is None or source.index.nlevels > 1
        source = source.to_frame("close" if unnamed else source.name)
    if isinstance(source, pd.DataFrame):
        return from_frame(source, name, in_memory=True)
    return from_arrow(pa.table(source), name, in_memory=True)


def _read_files(files: list[File], options: LoadOptions, symbol: str | None) -> list[PriceHistory]:
    if len(files) == 1:
        return _read_file(files[0], options, symbol)
    pool = ThreadPoolExecutor(min(pa.cpu_count(), 8))  # Arrow parses without the GIL
    try:
        read = pool.map(lambda file: _read_file(file, options, None), files)
        return [history for histories in read for history in histories]
    finally:
        pool.shutdown(cancel_futures=True)


def _read_file(path: File, options: LoadOptions, symbol: str | None) -> list[PriceHistory]:
    return _read_sheets(path, read_tables(path, options), options, symbol)


def _read_sheets(
    path: File, tables: list[RawTable], options: LoadOptions, symbol: str | None
) -> list[PriceHistory]:
    if len(tables) > 1:
        named = [s for t in tables for s in find_layout(t, options).assets if s]
        if len(set(named)) < len(named):
            tables.sort(key=lambda t: {"adj_close": 0, "close": 1}.get(str(field_of(t.symbol)), 2))
            tables[0].notes.append(
                f"The sheets of {path.name} repeat assets, so only {tables[0].symbol!r} was read. "
                "Choose another with sheet= (--sheet)."
            )
            del tables[1:]
    histories = [history for table in tables for history in _read_table(table, options, symbol)]
    if not any(len(history.rows) for history in histories):
        raise DataError(f"{path} holds no prices: every close is empty.")
    return histories


def _read_table(table: RawTable, options: LoadOptions, symbol: str | None) -> list[PriceHistory]:
    if not table.columns or not len(table.columns[0]):
        raise DataError(f"{table.name} is empty.")
    if crsp := crsp_columns(table, options):
        histories = read_crsp(table, crsp, options)
    elif options.returns:
        histories = read_returns(table, find_layout(table, options), options)
    else:
        histories = _read_prices(table, options, symbol)
    if symbol and len(histories) == 1:
        histories[0].symbol = symbol
    for history in histories:
        history.origin.in_memory = table.in_memory
    return [finish(history, options) for history in histories]


def _read_prices(table: RawTable, options: LoadOptions, symbol: str | None) -> list[PriceHistory]:
    layout = find_layout(table, options)
    _refuse_rates(table, [symbol or name or table.symbol for name in layout.assets])
    histories = read_histories(table, layout, options)
    if options.returns is None:
        for history in histories:
            refuse_non_prices(history)
    return histories


def _refuse_rates(table: RawTable, symbols: list[str]) -> None:
    for symbol in symbols:
        if plain(symbol) in RATES:
            raise RateError(
                f"{table.name}: {symbol} is an interest rate, not a price. Give it as cash_rate= "
                "(--cash-rate), or read it with backtester.data.load_rate."
            )


def _same_bars(a: PriceHistory, b: PriceHistory) -> bool:
    return (
        np.array_equal(a.instants, b.instants)
        and a.fields.keys() == b.fields.keys()
        and all(np.array_equal(v, b.fields[name], equal_nan=True) for name, v in a.fields.items())
    )
