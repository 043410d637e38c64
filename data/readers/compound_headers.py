"""Headers that name both a symbol and a field, on two rows or joined in one."""

import re
from collections.abc import Mapping

from backtester.data.cleaning.non_prices import is_smooth
from backtester.data.options import LoadOptions, naming
from backtester.data.readers.columns import (
    ColumnByField,
    close_of,
    first_values,
    has_close,
    is_named,
    leave_out,
    listed,
    may_be_asset,
    note_possible_assets,
)
from backtester.data.readers.table import RawTable
from backtester.data.readers.vocabulary import (
    BREAK,
    CURRENCY_CODES,
    LABELS,
    PARTS_OF_A_BAR,
    RETURN_WORDS,
    plain,
)
from backtester.errors import DataError


def two_level_assets(
    table: RawTable, columns: list[int], options: LoadOptions
) -> dict[str, ColumnByField]:
    """Headers such as ("Close", "SPY"). The level is chosen as a whole, since LOW is a ticker."""
    pairs = {i: table.words[i] for i in columns if len(table.words[i]) == 2}
    level = max((0, 1), key=lambda k: _names_fields([p[k] for p in pairs.values()], options))
    named = {i: (pair[1 - level], options.field(pair[level])) for i, pair in pairs.items()}
    assets = {s: own for s, own in _by_symbol(table, named).items() if has_close(own)}
    chosen = {s: own for s, own in assets.items() if is_named(table, close_of(own), options)}
    lost = [i for i, (symbol, field) in named.items() if symbol not in assets and field != "ignore"]
    if assets and lost and not chosen:
        word = table.words[lost[0]][level]
        raise DataError(
            f"{table.name} has a header of two rows, with no close for {listed(table, lost)}. "
            "Give it one row of symbols, or name the word that marks the closes to read, as in "
            f"{naming(word, 'close')}."
        )
    assets = chosen or assets
    used = {column for found in assets.values() for column in found.values()}
    own = [i for i in columns if assets and _is_asset(table, i, options)]
    if assets and (others := [i for i in columns if i not in used and i not in own]):
        table.remarks.append(f"left out {listed(table, others)}")
        unpaired = [i for i in others if i not in pairs and may_be_asset(table, i, options)]
        note_possible_assets(table, unpaired)
    return assets | {table.headers[i]: {"close": i} for i in own}


def joined_assets(
    table: RawTable, columns: list[int], options: LoadOptions
) -> dict[str, ColumnByField]:
    """Headers that join a symbol and a field: Close_SPY, SPY.Close, or SPY Volume beside SPY.

    A field counts only if its symbol has a close. Otherwise it is part of a name, as in High Yield.
    """
    split = {i: _split_header(table.headers[i], options) for i in columns}
    bare = {symbol: i for i, (symbol, field) in split.items() if not field}
    closed = {symbol for symbol, field in split.values() if field in ("close", "adj_close")}
    named = {
        i: (symbol, field)
        for i, (symbol, field) in split.items()
        if field and (symbol in closed or (symbol in bare and _is_part(table, i, field)))
    }
    is_paired = any(field == "adj_close" and symbol in bare for symbol, field in named.values())
    if len(named) == len(closed) and 2 * len(named) <= len(columns) and not is_paired:
        return {}  # a wide table, in which a name may happen to hold such a word: Gold Price
    assets = _by_symbol(table, named)
    for symbol in assets.keys() & bare.keys():
        assets[symbol].setdefault("close", bare[symbol])
    used = {*named, *(column for own in assets.values() for column in own.values())}
    rest = [i for i in columns if i not in used and table.headers[i]]
    # Among whole bars, a column without a field is an extra. Among closes, it is another asset.
    has_bars = any(assets[symbol].keys() - {"close", "adj_close"} for symbol in closed)
    for i in rest:
        header = table.headers[i]
        is_extra = has_bars or (options.field(header) in PARTS_OF_A_BAR and not header.isupper())
        if _is_asset(table, i, options) or (
            not is_extra and closed.isdisjoint(re.split(BREAK, header))
        ):
            assets[header] = {"close": i}
    if len(rest) > len(named) and has_bars and not any(_is_asset(table, i, options) for i in rest):
        return {}  # mostly unknown headers, so the few that fit may be chance
    rest = [i for i in rest if table.headers[i] not in assets]
    others = [i for i in rest if may_be_asset(table, i, options)]
    leave_out(table, rest, others, all("adj_close" in own for own in assets.values()))
    if len(assets) == 1 and assets.keys() < CURRENCY_CODES:  # "Close USD"
        return {"": assets.popitem()[1]}
    return dict(sorted(assets.items(), key=lambda asset: min(asset[1].values())))


def _is_asset(table: RawTable, column: int, options: LoadOptions) -> bool:
    return options.field(table.headers[column]) == "asset"


def _is_part(table: RawTable, column: int, field: str) -> bool:
    """Beside US, a column headed US Dividend or US Vol that moves like a price is another fund."""
    values = first_values(table.columns[column])
    if field == "ignore" and not re.search(RETURN_WORDS, table.headers[column]):  # US Market Cap
        return True
    return field in ("open", "high", "low") or not (is_smooth(values) and (values % 1).any())


def _by_symbol(
    table: RawTable, named: Mapping[int, tuple[str, str | None]]
) -> dict[str, ColumnByField]:
    assets: dict[str, ColumnByField] = {}
    for column, (symbol, field) in named.items():
        if field in assets.setdefault(symbol, {}):
            raise DataError(f"{table.name} has two columns of {symbol}'s {field}. Keep one.")
        if field and field not in (*LABELS, "ignore", "asset"):
            assets[symbol][field] = column
    return assets


def _names_fields(words: list[str], options: LoadOptions) -> tuple[bool, int]:
    fields = list(map(options.field, words))
    return "close" in fields or "adj_close" in fields, sum(map(bool, fields))


def _split_header(header: str, options: LoadOptions) -> tuple[str, str | None]:
    cuts = [(header[: m.start()], header[m.end() :]) for m in re.finditer(BREAK, header)]
    readings = [(a, b) for cut in cuts for a, b in (cut, cut[::-1]) if options.field(b)]
    readings = [(a, b) for a, b in readings if plain(b) != "value"]  # as in Large Value
    if not readings or options.field(header) == "asset":
        return header, None
    # The longest wins, so that "Adj Close_SPY" is not the close of "Adj".
    symbol, word = max(readings, key=lambda reading: len(plain(reading[1])))
    return symbol.strip("()' "), options.field(word)
