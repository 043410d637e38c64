"""A `RawTable` from CSV or other delimited text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from threading import current_thread, main_thread
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from backtester.data.options import LoadOptions
from backtester.data.readers.header_detection import AMOUNT, Top, find_top, is_footer
from backtester.data.readers.table import Cells, RawRows, RawTable, is_text
from backtester.data.readers.vocabulary import CURRENCY, EVENT, LABELS, MISSING
from backtester.errors import DataError

SEPARATORS = "\t;|, "
PLAIN_NUMBER = re.compile(r"(-?\d+\.?\d*([eE][-+]?\d+)?)?")
PLAIN_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
# An empty line, a title, and a header without a corner cell, as in Kenneth French's files.
NEXT_TABLE = re.compile(rb"\n[ \r]*\n(?P<title> *[A-Za-z][^\n,]*)\n[ \r\n]*, *[A-Za-z<]")
HEAD = 4 << 20  # bytes in which a second table is looked for
BLOCK = 1 << 20  # bytes that one of Arrow's threads parses at a time
CUT_SHORT = (
    "the row ends before this column. If the file is cut short, fetch it again; otherwise "
    "complete or delete the row."
)


def read_delimited(content: bytes, name: str, symbol: str, options: LoadOptions) -> RawTable:
    """`content` is UTF-8. Python looks at its two ends, and Arrow parses the bars between them."""
    if content.find(b"\n", 0, HEAD) < 0:
        content = content.replace(b"\r", b"\n")
    separator, top = _find_top(content, name, options)
    table = RawTable(name, top.headers, [], symbol, top.row + 1, False, separator, top.levels)
    above = io.BytesIO(content)
    list(islice(_rows(above, separator), top.row))
    start, stop = above.tell(), len(content)
    if not table.headers[0] and (found := NEXT_TABLE.search(content, start, HEAD)):
        stop, title = found.start() + 1, found["title"].decode().strip()[:60]
        table.notes.append(f"Only the first table of {name} was read, which ends at {title!r}.")
    tail = max(start, content.rfind(b"\n", 0, max(stop - BLOCK, 0)) + 1)
    stop = _end_of_bars(content, tail, stop, table, top)
    table = _with_fitted_headers(table, top, options)
    table.columns = _parse(memoryview(content)[start:stop], table, top, options)
    if top.date_column is not None:
        _blank_repeated_headers(table, top.date_column)
    if options.dated and not content.endswith(b"\n", 0, stop):
        _refuse_cut_cell(content[tail:stop].split(b"\n")[-9:], table, options)
    return table


def split_rows(content: bytes, name: str) -> Iterator[RawRows]:
    """The rows of UTF-8 text by each separator that it holds, the commonest first."""
    text = content.decode()
    if "\0" in text[:4]:
        raise UnicodeError
    for separator in sorted(SEPARATORS, key=lambda mark: (mark == " ", -text.count(mark))):
        if separator == "," or separator in text:
            lines = io.StringIO(text.replace("\r\r\n", "\n").replace("\0", ""), newline=None)
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            yield RawRows(name, list(rows), separator)


def _rows(lines: io.BytesIO, separator: str) -> Iterator[list[str]]:
    return csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True)


def _split(line: bytes, separator: str) -> list[str]:
    return next(_rows(io.BytesIO(line), separator), None) or [""]


def _find_top(content: bytes, name: str, options: LoadOptions) -> tuple[str, Top]:
    """The separator is the one that yields a row with a date and an amount."""
    for separator in SEPARATORS:
        if separator == "," or content.find(separator.encode(), 0, 1 << 18) >= 0:
            top = find_top(_rows(io.BytesIO(content), separator), options)
            if top and (separator == "," or len(top.first_bar) > 1):
                return separator, top
    if b"\0" in content[:1000]:
        raise UnicodeError
    start = content[:60].decode(errors="ignore")
    found = f"it starts {start!r}" if start.strip() else "it is empty"
    if not options.dated:
        raise DataError(f"{name} has no table with a header and rows under it: {found}.")
    raise DataError(
        f"{name} has no row with a date and a number: {found}. It needs a header such as "
        "Date,Close, and then a row for each date."
    )


def _end_of_bars(content: bytes, start: int, end: int, table: RawTable, top: Top) -> int:
    while (cut := content.rfind(b"\n", start, end - 1) + 1) > 0:
        line = content[cut:end]
        previous = content[content.rfind(b"\n", 0, cut - 1) + 1 : cut]
        cut_short = not line.endswith(b"\n") and line.strip() and previous.startswith(line)
        row = _split(line, table.separator)
        if cut_short or not is_footer(row, top.date_column):
            break
        if any(map(str.strip, row)):
            table.remarks.append(f"skipped the footer {line.decode().strip()[:40]!r}")
        end = cut
    return end


def _parse(body: memoryview, table: RawTable, top: Top, options: LoadOptions) -> list[Cells]:
    """Arrow reads plain numbers and times. Anything else stays text, to be looked at closely."""
    text = [pa.string()] * len(table.headers)
    plain = text.copy()
    if options.dated and options.decimal != "," and table.separator == ",":
        for i, cell in enumerate(top.first_bar):
            if i == top.date_column and PLAIN_TIME.fullmatch(cell):
                plain[i] = pa.timestamp("s")
            elif i != top.date_column and options.field(table.headers[i]) not in LABELS:
                plain[i] = pa.float64() if PLAIN_NUMBER.fullmatch(cell) else pa.string()
    # Beside "1.234,50", the point in "1.234" marks thousands.
    has_commas = any("," in cell for cell in top.first_bar)
    for types in [text] if has_commas or plain == text else [plain, text]:
        with suppress(pa.ArrowInvalid):
            return _read(body, table.separator, types)
    return _read_ragged(bytes(body), table)


def _with_fitted_headers(table: RawTable, top: Top, options: LoadOptions) -> RawTable:
    """Give each cell of the first bar one header."""
    row, words, headers = top.first_bar, table.words, table.headers
    if len(row) == len(words):
        return table
    if any(headers[len(row) :]):
        raise table.error(0, len(row), CUT_SHORT)
    if any(row[len(words) :]):
        dates_named = options.field(headers[0]) in ("date", "time") or not headers[0]
        if dates_named or top.date_column or any(row[len(words) + 1 :]):
            raise _too_long(table, 0, row)
        words = [("",), *words]  # R writes no header above the names of its rows
    return replace(table, words=(words + [("",)] * len(row))[: len(row)])


def _too_long(table: RawTable, number: int, row: Sequence[str]) -> DataError:
    return table.error(
        number,
        len(table.headers) - 1,
        f"the row has {len(row)} cells, and the header has {len(table.headers)}. Put quotes around "
        f"any value that holds {table.separator!r}, or give every column a header.",
    )


def _read(body: memoryview, separator: str, types: list[Any]) -> list[Cells]:
    from pyarrow import csv as arrow

    names = list(map(str, range(len(types))))
    block = max(BLOCK, len(types) << 14)  # Arrow has a fixed cost for each column of each block
    # Threads cost a small file more than they save, and a folder's files have a thread each.
    in_parallel = len(body) > (block if current_thread() is main_thread() else 4 * BLOCK)
    # Not looking for quotes is quicker. A later one is no number, so the caller reads it as text.
    is_bare = pa.string() not in types and b'"' not in bytes(body[:4096])
    read = arrow.read_csv if in_parallel else arrow.open_csv  # which has the smaller fixed cost
    cells = read(
        pa.BufferReader(pa.py_buffer(body)),
        arrow.ReadOptions(column_names=names, block_size=block, use_threads=in_parallel),
        arrow.ParseOptions(
            delimiter=separator,
            quote_char=False if is_bare else '"',
            ignore_empty_lines=False,  # keeps rows' numbers
        ),
        arrow.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)), null_values=MISSING
        ),
    )
    return list((cells if in_parallel else cells.read_all()).columns)


def _read_ragged(body: bytes, table: RawTable) -> list[Cells]:
    """Rows of unequal length are fine where only empty cells make the difference."""
    width = len(table.headers)
    rows = []
    for number, row in enumerate(_rows(io.BytesIO(body), table.separator)):
        if not "".join(row).strip() or (len(row) == 2 < width and re.match(EVENT, row[1])):
            row = [""] * width
        if len(row) < width:
            raise table.error(number, len(row), CUT_SHORT)
        if "".join(row[width:]).strip():
            raise _too_long(table, number, row)
        rows.append(row[:width])
    return [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]


def _blank_repeated_headers(table: RawTable, date: int) -> None:
    """Downloads that were appended to one file each bring the header again."""
    if not table.headers[date] or not all(map(is_text, table.columns)):
        return
    again = pc.equal(table.columns[date], table.headers[date])
    if pc.any(again).as_py():
        for header, cells in zip(table.words, table.columns, strict=True):
            again = pc.and_(again, pc.equal(pc.utf8_trim_whitespace(cells), header[0]))
        table.columns = [pc.if_else(again, "", cells) for cells in table.columns]


def _refuse_cut_cell(lines: list[bytes], table: RawTable, options: LoadOptions) -> None:
    """A file cut inside its last cell still has every column, so compare that cell with others."""
    column = len(table.headers) - 1
    *others, last = [_split(line, table.separator)[-1].strip() for line in lines]
    field = options.field(table.headers[column])
    comparable = others and field not in LABELS and all(map(AMOUNT.fullmatch, others))
    if lines[-1].count(b'"') % 2 or (comparable and _seems_cut(last, others, field)):
        raise table.error(
            len(table.columns[0]) - 1,
            column,
            f"the file seems cut short at {last!r}. Fetch it again or, if that value is whole, "
            "end the file with a line break.",
        )


def _seems_cut(last: str, others: list[str], field: str | None) -> bool:
    last, *others = [re.sub(CURRENCY, "", cell).strip() for cell in (last, *others)]
    if last.isdigit() and all(map(str.isdigit, others)):  # volumes, which vary widely
        return 0 < 100 * int(last) < min(map(int, others)) > 10**5
    if field not in (None, "open", "high", "low", "close", "adj_close"):
        return not last and len(others) > 1
    places = [len(re.sub(r"^.*[.,]|^[^.,]*$", "", cell)) for cell in (*others, last)]
    padded = len(set(places[:-1])) == 1 and any(cell.endswith("0") for cell in others)
    whole = re.match(r"\d+(?=[.,])", others[-1])
    lost_digits = whole and last.isdigit() and 4 * int(last) < int(whole[0])
    return bool(not last or lost_digits or (padded and 1 < places[0] > places[-1]))
