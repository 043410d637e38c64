"""Which column holds what: one asset a table, wide, long, or with a header of two levels."""

import re
from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from backtester.data.options import LoadOptions
from backtester.data.readers.header_detection import DATE
from backtester.data.readers.numbers import holds_amounts
from backtester.data.readers.table import Cells, Table, as_text, is_number
from backtester.data.readers.vocabulary import (
    ADJUSTMENTS,
    BREAK,
    CURRENCY_CODES,
    FIELDS,
    INITIALS,
    LABELS,
    WEAK_CLOSES,
    field_of,
    plain,
)
from backtester.errors import DataError

Columns = dict[str, int]  # field: column

PARTS_OF_A_BAR = ("open", "high", "low", "volume", "dividends", "capital_gains", "splits")
NAME_THEM = "Name them: columns={'Its header': 'close', ...} (--columns 'Its header=close')."


class Layout(NamedTuple):
    labels: Columns  # date, time, symbol, currency
    assets: dict[str, Columns]  # under "" where the headers name no symbol


def find_layout(table: Table, options: LoadOptions) -> Layout:
    fields = _fields(table, options)
    found = _best_columns(table, fields, options)
    date = _date_column(table, found)
    rest = [i for i in range(len(fields)) if i != date and fields[i] != "ignore"]
    labels = {"date": date} | {f: i for f, i in found.items() if f in LABELS and i in rest}
    amounts = {f: i for f, i in found.items() if f not in LABELS and i in rest}
    unknown = [i for i in rest if not fields[i] and table.header(i)]
    weak = len(amounts) == 1 and table.header(*amounts.values()) in WEAK_CLOSES
    if weak and not options.columns and "symbol" not in labels:
        amounts = {} if any(holds_amounts(table.columns[i]) for i in unknown) else amounts
    if _has_close(amounts):
        _refuse_twins(table, [i for i in rest if fields[i]])
        _leave_out(table, unknown, "adj_close" in amounts)
        return Layout(labels, {"": amounts})
    # In a wide table TIME and stock may be assets.
    labels = {f: i for f, i in labels.items() if f == "date" or not _holds_prices(table, i)}
    rest = [i for i in rest if i not in labels.values() and _may_hold_amounts(table, i)]
    if not table.in_memory and all(table.header(i) == str(i + 1) for i in rest) and rest:
        return _headless(table, labels, rest)
    rest = [i for i in rest if not _repeats_dates(table, i, date)]
    assets = _compound(table, rest, options) or _wide(table, rest, fields, "symbol" in labels)
    if assets:
        return Layout(labels, assets)
    raise DataError(
        f"{table.name} has no column of closing prices that is known by its header, among "
        f"{[table.header(i) for i in range(len(fields))][:12]}. {NAME_THEM}"
    )


def _has_close(columns: Columns) -> bool:
    return "close" in columns or "adj_close" in columns


def _fields(table: Table, options: LoadOptions) -> list[str | None]:
    headers = [table.header(i) for i in range(len(table.headers))]
    initials = INITIALS if set("ohlc") <= set(map(str.lower, headers)) and len(headers) < 12 else {}
    return [
        None if len(words) > 1 else options.field(header) or initials.get(header.lower())
        for header, words in zip(headers, table.headers, strict=True)
    ]


def _best_columns(table: Table, fields: list[str | None], options: LoadOptions) -> Columns:
    def rank(column: int) -> tuple[int, int]:
        word = plain(table.header(column))
        return -1 if word in options.renamed else FIELDS.get(word, ("", 0))[1], column

    ranked = sorted((i for i, field in enumerate(fields) if field), key=rank, reverse=True)
    best = {str(fields[i]): i for i in ranked}
    return dict(sorted(best.items(), key=lambda pair: pair[1]))


def _leave_out(table: Table, columns: list[int], adjusted: bool) -> None:
    """Unknown columns are skipped, unless the returns may depend on them."""
    headers = [table.header(i) for i in columns]
    if headers:
        table.remarks.append(f"left out {', '.join(map(repr, headers[:8]))}")
    for column, header in zip(columns, headers, strict=True):
        twin = re.fullmatch(r"(.+)(\.\d+|_[xy])", header)  # as pandas renames a second Close
        if twin and field_of(twin[1]) in ("close", "adj_close"):
            doubt = "another asset's closes. Head each asset's column with its symbol"
        elif not adjusted and re.search(ADJUSTMENTS, plain(header)):
            doubt = (
                "an adjustment. Name it dividends, splits or adj_close in columns=, if it is one"
            )
        else:
            continue
        values = pc.unique(as_text(table.columns[column]))
        if len(values) > 1 and pc.any(pc.match_substring_regex(values, r"\d")).as_py():
            raise DataError(
                f"{table.name}: the column {header!r} may hold {doubt}, or leave it out with "
                f"--columns '{header}=ignore'."
            )


def _holds_dates(cells: Cells) -> bool:
    first = [] if is_number(cells) else as_text(cells[:20]).to_pylist()
    return any(DATE.fullmatch(cell) and not cell.replace(".", "", 1).isdigit() for cell in first)


def _repeats_dates(table: Table, column: int, date: int) -> bool:
    """Series pasted side by side bring their own dates, which must agree row by row."""
    if not _holds_dates(table.columns[column]):
        return False
    own, first = (as_text(table.columns[i]) for i in (column, date))
    own, first = (pc.replace_substring_regex(t, r" 00:00:00[.0]*$", "") for t in (own, first))
    row = pc.index(pc.and_(pc.not_equal(own, first), pc.not_equal(own, "")), True).as_py()
    if row >= 0:
        raise table.error(
            row,
            column,
            f"this second column of dates has {own[row].as_py()!r} beside {first[row].as_py()!r}. "
            "Save each series with its own dates as a file or sheet of its own.",
        )
    return True


def _date_column(table: Table, found: Columns) -> int:
    named = found.pop("date", None)
    for column, cells in enumerate(table.columns):
        is_stamp = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
        if is_stamp and (named is None or (column == 0 and not table.header(0))):
            return column
    if named is not None:
        return named
    for column, cells in enumerate(table.columns):
        if (is_number(cells) and column != found.get("time")) or column == found.get("volume"):
            continue
        if any(DATE.fullmatch(cell) for cell in as_text(cells[:20]).to_pylist()):
            return column
    if "time" in found:
        return found["time"]
    raise DataError(
        f"{table.name} has no dates. Give it a DatetimeIndex or a column of dates, or name that "
        "column: columns={'Its header': 'date'} (--columns 'Its header=date')."
    )


def _holds_prices(table: Table, column: int) -> bool:
    cells = table.columns[column]
    if table.in_memory and pa.types.is_floating(cells.type):
        return True
    return any(re.fullmatch(r"\d+[.,]\d+", cell) for cell in as_text(cells[-20:]).to_pylist())


def _may_hold_amounts(table: Table, column: int) -> bool:
    cells = table.columns[column]
    if plain(table.header(column)) in ("", "index"):  # row numbers, or after a last separator
        first = as_text(cells[:3]).to_pylist()
        if not any(first) or first in (["0", "1", "2"][: len(first)], ["1", "2", "3"]):
            return False
    if table.in_memory or is_number(cells):
        return True
    text = as_text(cells)
    words = pc.sum(pc.match_substring_regex(text, r"^[^\d]*\pL{3}[^\d]*$"), min_count=0).as_py()
    if words and not pc.any(pc.match_substring_regex(text, r"\d")).as_py():
        table.remarks.append(f"left out {table.header(column)!r}, which holds no number")
        return False
    return True


def _refuse_twins(table: Table, columns: list[int]) -> None:
    counts = Counter(plain(table.header(i)) if field_of(table.header(i)) else i for i in columns)
    for word, count in counts.items():
        twins = [table.columns[i] for i in columns if count > 1 and plain(table.header(i)) == word]
        if any(not twin.equals(twins[0]) for twin in twins):
            raise DataError(f"{table.name} has {count} different columns named {word!r}. Keep one.")


def _compound(table: Table, columns: list[int], options: LoadOptions) -> dict[str, Columns]:
    """Headers that name a field and a symbol: ("Close", "SPY"), Close_SPY, SPY.Close."""
    pairs = {i: table.headers[i] for i in columns if len(table.headers[i]) == 2}
    if pairs:  # LOW and OPEN are tickers too, so the level is chosen as a whole
        level = max((0, 1), key=lambda k: _names_fields([p[k] for p in pairs.values()], options))
        named = {i: (pair[1 - level], options.field(pair[level])) for i, pair in pairs.items()}
    else:
        named = {i: _split_header(table.header(i), options) for i in columns}
        if not all(field for _, field in named.values()) and len(columns) < 3:
            return {}
    assets: dict[str, Columns] = {}
    for column, (symbol, field) in named.items():
        if field and field not in LABELS and field != "ignore":
            if field in assets.setdefault(symbol, {}):
                raise DataError(f"{table.name} has two columns of {symbol}'s {field}. Keep one.")
            assets[symbol][field] = column
    priced = {symbol: found for symbol, found in assets.items() if _has_close(found)}
    if priced and not pairs and 2 * sum(map(len, priced.values())) <= len(columns):
        return {}  # a wide table in which one name happens to hold such a word
    if priced and pairs and len(priced) < len(assets):
        raise DataError(f"{table.name} has no close for {sorted(set(assets) - set(priced))}.")
    if pairs or not priced:
        return priced
    others = {table.header(i): i for i, (_, field) in named.items() if not field}
    if all(found.keys() <= {"close", "adj_close"} for found in priced.values()):
        for header in [h for h in others if h and priced.keys().isdisjoint(re.split(BREAK, h))]:
            priced[header] = {"close": others.pop(header)}  # Gold Price, Oil Price, SPY
    _leave_out(table, list(others.values()), all("adj_close" in f for f in priced.values()))
    if len(priced) == 1 and priced.keys() < CURRENCY_CODES:  # "Close USD"
        return {"": priced.popitem()[1]}
    return priced


def _names_fields(words: list[str], options: LoadOptions) -> tuple[bool, int]:
    fields = list(map(options.field, words))
    return "close" in fields or "adj_close" in fields, sum(map(bool, fields))


def _split_header(header: str, options: LoadOptions) -> tuple[str, str | None]:
    cuts = [(header[: m.start()], header[m.end() :]) for m in re.finditer(BREAK, header)]
    readings = [(a, b) for cut in cuts for a, b in (cut, cut[::-1]) if options.field(b)]
    if not readings:
        return header, None
    # The longest wins, so that "Adj Close_SPY" is not the close of "Adj".
    symbol, word = max(readings, key=lambda reading: len(plain(reading[1])))
    return symbol.strip("()' "), options.field(word)


def _headless(table: Table, labels: Columns, columns: list[int]) -> Layout:
    """Without a header, only a lone close or the usual order of a bar is safe to assume."""
    if len(columns) > 1 and all(_holds_dates(table.columns[i]) for i in columns[-2:]):
        raise DataError(f"{table.name} has its dates along a row. Transpose it: one row a bar.")
    if ":" in as_text(table.columns[columns[0]][:1])[0].as_py():
        labels["time"] = columns.pop(0)
    if len(columns) == 1:
        return Layout(labels, {"": {"close": columns[0]}})
    if len(columns) >= 4 and _high_and_low(table, columns[:4]) == (columns[1], columns[2]):
        table.remarks.append("no header: read as open, high, low, close, volume")
        # A sixth number may be the volume, after an adjusted close.
        if len(columns) != 6:
            fields = ("open", "high", "low", "close", "volume")
            return Layout(labels, {"": dict(zip(fields, columns, strict=False))})
    raise DataError(
        f"{table.name} has no header. Add one, or name the columns by number: "
        "columns={'1': 'date', '5': 'close'} (--columns 1=date,5=close)."
    )


def _wide(
    table: Table, columns: list[int], fields: list[str | None], long: bool
) -> dict[str, Columns]:
    """One column of closes an asset, unless the columns look like the parts of one bar."""
    headers = [table.header(i) for i in columns]
    parts = [table.header(i) for i in columns if fields[i] in PARTS_OF_A_BAR]
    tickers = all(part.isupper() and len(part) < 6 for part in parts)  # LOW, OPEN, DIV
    if long or len(parts) > 2 or not tickers or {"bid", "ask"} <= set(map(plain, headers)):
        return {}
    if not table.in_memory and len(columns) <= 12 and not all(map(str.isupper, headers)):
        fours = (columns[i : i + 5] for i in range(len(columns) - 3))
        if any(_high_and_low(table, list(c)) for five in fours for c in combinations(five, 4)):
            return {}
    for header, count in Counter(headers).items():
        if count > 1 or (not header and len(headers) > 1):
            raise DataError(
                f"{table.name}: each column needs a symbol of its own as its header, but "
                f"{count} {'is' if count == 1 else 'are'} headed {header!r}."
            )
    return {header: {"close": column} for header, column in zip(headers, columns, strict=True)}


def _high_and_low(table: Table, four: list[int]) -> tuple[int, int] | None:
    """The columns that closely bracket the other two on every early row, if there are such."""
    texts = [as_text(table.columns[i][:50]).to_pylist() for i in four]
    # Only the order of the values matters here, so the last mark is taken as decimal.
    digits = [[re.sub(r"[^\d.]|\.(?=.*\.)", "", c.replace(",", ".")) for c in t] for t in texts]
    values = np.array([[float(c) if c.strip(".") else np.nan for c in t] for t in digits])
    values = values[:, ~np.isnan(values).any(axis=0)]
    if not values.size:
        return None
    top, bottom = values.max(axis=0), values.min(axis=0)
    highs, lows = (values == top).mean(axis=1), (values == bottom).mean(axis=1)
    if min(highs.max(), lows.max()) < 0.9 or (top < 1.2 * bottom).mean() < 0.5:
        return None
    tie = np.array([0, 2e-3, 1e-3, 0])  # for the usual order
    high, low = int((highs + tie).argmax()), int((lows + tie[::-1]).argmax())
    return (four[high], four[low]) if high != low else None
