"""Where the header, the bars and the footer are, in rows of text."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import NamedTuple

from backtester.data.options import LoadOptions
from backtester.data.readers.vocabulary import CURRENCY, LEVELS, plain

Row = Sequence[str]
Numbered = list[tuple[int, Row]]

MAX_TITLE_ROWS = 200

DATE = re.compile(
    r"""(?ix) (?:WORD(?:-feira)?,?\s)?
    (?: \d{1,4} [-/.\s]\s? \d{1,2} [-/.,\s]\s? \d{1,4}\.?
      | \d{1,4} (?:st|nd|rd|th|er)? [-/.\s]\s? (?:de\s)? WORD [-/.,\s]\s? (?:de\s)? \d{1,4}
      | WORD [-\s] \d{1,2}(?:st|nd|rd|th)? [-,\s]\s? \d{2,4}
      | \d{1,2} WORD \d{2,4} | \d{4}年\d+月(?:\d+日)?
      | \d{4}[-/M]\d\d | \d\d?[-/]\d{4} | \d{4}[-\s]WORD | WORD[-/\s]'?(?:de\s)?(?:\d\d){1,2}
      | \d{4}\W?Q[1-4] | Q[1-4]\W?\d{4}
      | (?:19|20)\d\d (?:0[1-9]|1[0-2]) (?:[0-3]\d)? | -?\d{9,19}(?:\.\d+)? )
    (?: \s?[rг]\. )? (?: [T,\s]+ \d[\d:.\s]* [-+\w:\s]* )?""".replace("WORD", r"[^\W\d_]{3,12}\.?")
)
AMOUNT = re.compile(rf"(?:{CURRENCY})?\s*[-+]?[.,]?\d[-+\d.,'’\seE]*(?:{CURRENCY}|[%KMB])?")
# The cells of an empty row, a rule, or a row of units under the header.
UNIT = re.compile(rf"[(\[]?(?:{CURRENCY}|[-=_:%]*|(?i:shares|units|[dmy]+[-/.][-/.dmy]+))[)\]]?")


class Top(NamedTuple):
    """The start of a table."""

    row: int  # of the first bar, from 0
    date_column: int | None
    first_bar: Row
    headers: list[tuple[str, ...]]
    levels: tuple[str, ...]


def find_top(rows: Iterable[Row], options: LoadOptions) -> Top | None:
    """The first bar is the first row with a date and an amount; the header is just above it.

    A title can hold a date and an amount too, so a known header soon after it takes its place.
    """
    above: Numbered = []
    first = None
    for number, cells in zip(range(MAX_TITLE_ROWS), rows, strict=False):
        if first and number > first.row + 20:
            break
        row = [cell.strip(" \t\xa0'\"") for cell in cells]
        if all(map(UNIT.fullmatch, row)) and (above or not any(map(str.isalpha, row))):
            continue
        top = (_first_bar if options.dated else _first_record)(number, row, above, options)
        if top is None:
            above.append((number, row))
            continue
        fields = {options.field(word) for words in top.headers for word in words}
        if not options.dated or fields & {"date", "close", "adj_close"}:
            return top
        first, above = first or top, []
    return first if options.dated else _first_of_words(above)


def _first_of_words(rows: Numbered) -> Top | None:
    """A table without a number, such as symbols and their sectors, is headed by its fullest row."""
    while rows and is_footer(rows[-1][1], None):
        rows = rows[:-1]
    # pandas leaves the first cell of a header empty.
    filled = [1 + sum(map(bool, cells[1:])) for _, cells in rows]
    rows = rows[filled.index(max(filled)) :] if rows else []
    if len(rows) < 2 or max(filled) < 2 or len({len(cells) for _, cells in rows}) > 1:
        return None
    if any(_has_amount(cells) for _, cells in rows):
        return None
    (_, header), (number, row) = rows[:2]
    return Top(number, None, row, [(cell,) for cell in header], ())


def is_footer(row: Row, date_column: int | None) -> bool:
    """Whether a row at the end is prose or a total. A damaged bar is neither."""
    first, *rest = [cell.strip() for cell in row if cell.strip()] or ["total"]
    is_total = plain(first) in ("total", "totals", "sum") and first != "SUM"  # which is a ticker
    if date_column is None:
        return is_total or (not rest and (first.count(" ") > 1 or not plain(first)))
    if not (date := _cell(row, date_column).strip()) and is_total:
        return True
    if any(AMOUNT.fullmatch(cell.strip()) for cell in row):
        return bool(re.match(r"\D+$|[^\W\d]{4}", date)) and not DATE.fullmatch(date)
    return not DATE.fullmatch(date) and not re.fullmatch(r"[-\d/.:\sT]*\d[-/.:\sT]*", date)


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _first_bar(number: int, row: Row, above: Numbered, options: LoadOptions) -> Top | None:
    column = _date_column(row, above[-1][1] if above else [], options)
    if column is None:
        return None
    while above and _is_bar(above, column, options):
        number = above.pop()[0]
    return Top(number, column, row, *_headers([row for _, row in above], len(row), options))


def _is_bar(above: Numbered, column: int, options: LoadOptions) -> bool:
    """Whether the last row is a bar without prices, or one under the header without a date."""
    row, upper = above[-1][1], above[-2][1] if len(above) > 1 else []
    under_header = len(upper) == len(row) and options.field(_cell(upper, column)) == "date"
    priced = all(AMOUNT.fullmatch(cell) for i, cell in enumerate(row) if i != column)
    cell = _cell(row, column)
    return bool(DATE.fullmatch(cell)) or (under_header and priced and not options.field(cell))


def _first_record(number: int, row: Row, above: Numbered, options: LoadOptions) -> Top | None:
    """Above the first amount, the header is the fullest row of words.

    Of several, it is the first that heads a column of symbols, or else the first.
    """
    if not above or not _has_amount(row):
        return None
    filled = [sum(map(bool, cells)) for _, cells in above]
    fullest = [i for i, count in enumerate(filled) if count == max(filled)]
    place = min(fullest, key=lambda i: "symbol" not in map(options.field, above[i][1]))
    header = above[place][1]
    index = not header[0]  # pandas leaves that cell empty
    if max(filled) + index < sum(map(bool, row)) or _has_amount(header):
        return None
    number, row = [*above, (number, row)][place + 1]
    return Top(number, None, row, [(_cell(header, i),) for i in range(len(row))], ())


def _has_amount(row: Row) -> bool:
    """Odds such as 5/2 count. The 1, 2, 3 of a header that numbers its columns do not."""
    amounts = [cell for cell in row if AMOUNT.fullmatch(cell) or re.fullmatch(r"\d+/\d+", cell)]
    counts = amounts == [str(n + 1) for n in range(len(amounts))]
    return bool(amounts) and not (counts and 1 < len(amounts) < sum(map(bool, row)))


def _date_column(row: Row, previous: Row, options: LoadOptions) -> int | None:
    """A column headed as the date comes first, since years or long codes may stand before it."""
    amounts = list(islice((i for i, cell in enumerate(row) if AMOUNT.fullmatch(cell)), 2))
    if not amounts:
        return None
    fields = dict(enumerate(map(options.field, previous[: len(row)])))
    named = [i for i, field in fields.items() if field == "date"]
    # A volume may be as long as a Unix time.
    others = (i for i, cell in enumerate(row) if fields.get(i) != "volume" or not cell.isdigit())
    candidates = chain(
        (i for i in named if DATE.fullmatch(row[i])),
        (i for i in named if row[i][:1].isdigit()),
        (i for i in others if DATE.fullmatch(row[i])),
    )
    column = next(candidates, None)
    return None if amounts == [column] else column


def _headers(
    above: list[Row], width: int, options: LoadOptions
) -> tuple[list[tuple[str, ...]], tuple[str, ...]]:
    # pandas writes the index's name on a row of its own, under a header of two levels.
    rows = [row for row in above if any(row[1:])]
    if not rows:
        return [(str(i + 1),) for i in range(width)], ()
    if len(rows) > 1 and _are_levels(rows[-2], rows[-1], options):
        upper, lower = ([_cell(row, i) for i in range(max(width, len(row)))] for row in rows[-2:])
        for i in range(1 + (plain(upper[0]) in LEVELS or bool(options.field(upper[0]))), width):
            upper[i] = upper[i] or upper[i - 1] * bool(_cell(lower, i))  # merged cells
        return [("date",), *zip(upper[1:], lower[1:], strict=False)], (upper[0], lower[0])
    return [(header,) for header in rows[-1]], ()


def _are_levels(upper: Row, lower: Row, options: LoadOptions) -> bool:
    """Whether one row names fields and the other symbols, rather than a title above a header."""
    has_close = [
        any(options.field(cell) in ("close", "adj_close") for cell in row[1:])
        for row in (upper, lower)
    ]
    named = [cell for cell in lower[1:] if cell]
    full = len(upper) >= len(lower) and all(upper[1:])
    spans = len(set(named)) < len(named) or (plain(upper[0]) in LEVELS and full)
    titled = plain(upper[0]) in LEVELS and plain(lower[0]) in LEVELS
    return any(has_close) and (spans or titled or has_close[0])
