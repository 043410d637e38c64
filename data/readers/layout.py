"""Which column holds what: one asset a table, wide, long, or with compound headers."""

import re
from collections import Counter
from itertools import combinations
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from backtester.data.cleaning.non_prices import is_smooth
from backtester.data.options import AS_RETURNS, LoadOptions, naming
from backtester.data.readers.columns import (
    ColumnByField,
    close_of,
    first_values,
    has_close,
    high_and_low,
    holds_dates,
    is_named,
    leave_out,
    listed,
    may_be_asset,
)
from backtester.data.readers.compound_headers import joined_assets, two_level_assets
from backtester.data.readers.header_detection import DATE
from backtester.data.readers.headerless import headerless_fields
from backtester.data.readers.table import RawTable, as_text, is_number
from backtester.data.readers.vocabulary import (
    AMBIGUOUS_CLOSES,
    ASSET_NAMES,
    FIELDS,
    INITIALS,
    LABELS,
    PARTS_OF_A_BAR,
    ROW_NUMBERS,
    field_of,
    plain,
)
from backtester.errors import DataError

FieldByColumn = dict[int, str | None]  # column: field

NEARLY_A_NUMBER = r"^\PL*(\pL{1,3}\PL*)?\d\PL*(\pL{1,3}\PL*)?$"  # perhaps with a currency


class TableLayout(NamedTuple):
    labels: ColumnByField  # date, time, symbol, currency
    assets: dict[str, ColumnByField]  # under "" where the headers name no symbol


def find_layout(table: RawTable, options: LoadOptions) -> TableLayout:
    fields = _fields(table, options)
    found = _best_columns(table, fields, options)
    date = _date_column(table, found)
    if ignored := [i for i, field in enumerate(fields) if field == "ignore"]:
        table.remarks.append(f"left out {listed(table, ignored)}")
    rest = [i for i, field in enumerate(fields) if i != date and field != "ignore"]
    found = {field: i for field, i in found.items() if i in rest and field != "asset"}
    labels = {"date": date} | {field: i for field, i in found.items() if field in LABELS}
    amounts = {field: i for field, i in found.items() if field not in LABELS}
    own = {i: fields[i] for i in rest}
    layout = _one_set_of_fields(table, own, labels, amounts, options) or _several_assets(
        table, own, labels, options
    )
    if layout.assets:
        return layout
    has_returns = any(field_of(table.headers[i]) == "return" for i in ignored)
    raise DataError(
        f"{table.name} has no column of {'returns' if options.returns else 'closing prices'} that "
        f"is known by its header, among {listed(table, range(len(fields)), 80)}. Name it: "
        f"{naming('Its header', 'close')}. If each column is an asset, name one such as High or "
        "Volume as 'asset' or 'ignore'." + (f" {AS_RETURNS}" if has_returns else "")
    )


def _one_set_of_fields(
    table: RawTable,
    fields: FieldByColumn,
    labels: ColumnByField,
    amounts: ColumnByField,
    options: LoadOptions,
) -> TableLayout | None:
    """The layout of one asset's bars or of a long table, if the headers name a close."""
    if not has_close(amounts):
        return None
    close = close_of(amounts)
    unknown = [i for i, field in fields.items() if not field and table.headers[i]]
    settled = is_named(table, close, options) or "symbol" in labels
    others = [] if settled else [i for i in unknown if may_be_asset(table, i, options)]
    if (
        others
        and (len(amounts) == 1 or options.returns)
        and _is_one_of_several(table, close, others)
    ):
        return None
    if "high" in amounts:  # beside whole bars, a column without a ticker is an indicator
        others = [i for i in others if table.headers[i].isupper()]
    _refuse_twins(table, [i for i, field in fields.items() if field])
    used = {*labels.values(), *amounts.values()}
    if spare := [
        i for i, field in fields.items() if field not in (None, "asset") and i not in used
    ]:
        table.remarks.append(f"left out {listed(table, spare)}")
    leave_out(table, unknown, others, "adj_close" in amounts)
    named = {table.headers[i]: {"close": i} for i, field in fields.items() if field == "asset"}
    return TableLayout(labels, {"": amounts} | named)


def _several_assets(
    table: RawTable, fields: FieldByColumn, labels: ColumnByField, options: LoadOptions
) -> TableLayout:
    # In a wide table TIME and stock may be assets.
    labels = {f: i for f, i in labels.items() if f == "date" or not _holds_prices(table, i)}
    rest = [i for i in fields if i not in labels.values() and _may_hold_amounts(table, i)]
    if not table.in_memory and all(table.headers[i] == str(i + 1) for i in rest) and rest:
        return TableLayout(labels, {"": headerless_fields(table, labels, rest, options)})
    rest = [i for i in rest if not _repeats_dates(table, i, labels["date"])]
    if any(len(table.words[i]) == 2 for i in rest):
        assets = two_level_assets(table, rest, options)
    else:
        assets = joined_assets(table, rest, options)
    return TableLayout(labels, assets or _wide(table, rest, fields, "symbol" in labels))


def _is_one_of_several(table: RawTable, close: int, others: list[int]) -> bool:
    """Whether the only known header names an asset like the others: Value beside Growth."""
    header = table.headers[close]
    if plain(header) in AMBIGUOUS_CLOSES and header not in ASSET_NAMES:
        raise DataError(
            f"{table.name}: {header!r} may be an asset like {listed(table, others)}, or the one "
            f"column to read. To read them all, pass {naming(header, 'asset')}. To read it "
            f"alone, pass {naming(header, 'close')}."
        )
    return header in ASSET_NAMES


def _fields(table: RawTable, options: LoadOptions) -> list[str | None]:
    headers = table.headers
    initials = INITIALS if set("ohlc") <= set(map(str.lower, headers)) and len(headers) < 12 else {}
    fields = [
        None if len(words) > 1 else options.field(header) or initials.get(header.lower())
        for header, words in zip(headers, table.words, strict=True)
    ]
    for i, header in enumerate(headers):
        if fields[i] == "ignore" and field_of(header) == "return":
            values = first_values(table.columns[i])  # Total Return may be the level of an index
            if is_smooth(values) and values.min() > 2 and not is_named(table, i, options):
                fields[i] = None
    return _among_returns(headers, fields, options) if options.returns else fields


def _among_returns(
    headers: list[str], fields: list[str | None], options: LoadOptions
) -> list[str | None]:
    """A wide table of returns has no bars, so Value, High and Dividend are assets' names in it."""
    amounts = [i for i, field in enumerate(fields) if field not in (*LABELS, "ignore")]
    closes = [plain(headers[i]) for i in amounts if fields[i] == "close"]
    is_named = any(word in options.renamed or field_of(word) == "return" for word in closes)
    if is_named or "symbol" in fields or sum(bool(headers[i]) for i in amounts) < 2:
        return fields
    return ["asset" if field and i in amounts else field for i, field in enumerate(fields)]


def _best_columns(table: RawTable, fields: list[str | None], options: LoadOptions) -> ColumnByField:
    def rank(column: int) -> tuple[int, int]:
        word = plain(table.headers[column])
        field, place = FIELDS.get(word, ("", 0))
        return -2 if word in options.renamed else -1 if field == "return" else place, column

    ranked = sorted((i for i, field in enumerate(fields) if field), key=rank, reverse=True)
    best = {str(fields[i]): i for i in ranked}
    return dict(sorted(best.items(), key=lambda pair: pair[1]))


def _repeats_dates(table: RawTable, column: int, date: int) -> bool:
    """Series pasted side by side bring their own dates, which must agree row by row."""
    if not holds_dates(table.columns[column]):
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


def _date_column(table: RawTable, found: ColumnByField) -> int:
    named = found.pop("date", None)
    for column, cells in enumerate(table.columns):
        is_stamp = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
        if is_stamp and (named is None or (column == 0 and not table.headers[0])):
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


def _holds_prices(table: RawTable, column: int) -> bool:
    cells = table.columns[column]
    if table.in_memory and pa.types.is_floating(cells.type):
        return True
    return any(re.fullmatch(r"\d+[.,]\d+", cell) for cell in as_text(cells[-20:]).to_pylist())


def _may_hold_amounts(table: RawTable, column: int) -> bool:
    cells = table.columns[column]
    if plain(table.headers[column]) in ROW_NUMBERS:  # or the cells after a last separator
        first = as_text(cells[:3]).to_pylist()
        if not any(first) or first in (["0", "1", "2"][: len(first)], ["1", "2", "3"]):
            return False
    header = table.headers[column]
    if not header and len(cells) > 2 and pc.sum(pc.not_equal(as_text(cells), "")).as_py() < 2:
        table.remarks.append(f"left out column {column + 1}, which has no header")  # a stray note
        return False
    is_part_of_date = field_of(header) == "date" and not header.isupper()
    if is_part_of_date and not (first_values(cells) % 1).any():  # Year
        table.remarks.append(f"left out {header!r}")
        return False
    if table.in_memory or is_number(cells):
        return True
    text = as_text(cells)
    words = pc.sum(pc.match_substring_regex(text, r"\pL{3}"), min_count=0).as_py()
    if words and not pc.any(pc.match_substring_regex(text, NEARLY_A_NUMBER)).as_py():
        table.remarks.append(f"left out {table.headers[column]!r}, which holds no number")
        return False
    return True


def _refuse_twins(table: RawTable, columns: list[int]) -> None:
    counts = Counter(plain(table.headers[i]) if field_of(table.headers[i]) else i for i in columns)
    for word, count in counts.items():
        twins = [table.columns[i] for i in columns if count > 1 and plain(table.headers[i]) == word]
        if any(not twin.equals(twins[0]) for twin in twins):
            raise DataError(f"{table.name} has {count} different columns named {word!r}. Keep one.")


def _wide(
    table: RawTable, columns: list[int], fields: FieldByColumn, long: bool
) -> dict[str, ColumnByField]:
    """One column of closes an asset, unless the columns look like the parts of one bar."""
    headers = [table.headers[i] for i in columns]
    parts = [table.headers[i] for i in columns if fields[i] in PARTS_OF_A_BAR]
    tickers = all(part.isupper() and len(part) < 6 for part in parts)  # LOW, OPEN, DIV
    unsaid = "asset" not in fields.values()
    is_quote = unsaid and {"bid", "ask"} <= set(map(plain, headers))
    if long or len(parts) > 2 or not tickers or is_quote:
        return {}
    if unsaid and not table.in_memory and len(columns) <= 12 and not all(map(str.isupper, headers)):
        fours = (columns[i : i + 5] for i in range(len(columns) - 3))
        if any(high_and_low(table, list(c)) for five in fours for c in combinations(five, 4)):
            return {}
    for header, count in Counter(headers).items():
        if count > 1 or (not header and len(headers) > 1):
            raise DataError(
                f"{table.name}: each column needs a symbol of its own as its header, but "
                f"{count} {'is' if count == 1 else 'are'} headed {header!r}."
            )
    return {header: {"close": column} for header, column in zip(headers, columns, strict=True)}
