"""Shortening the empty runs in a workbook's sheets, before it is opened.

calamine allocates every cell up to a sheet's farthest, so one stray cell would take gigabytes.
"""

import io
import re
from zipfile import ZipFile

from backtester.data.options import MAX_BYTES, check_bytes, check_cells

LONGEST_GAP = 100  # rows or columns
SHEET = re.compile(r"content\.xml|xl/worksheets/[^/]+\.xml")
# An OpenDocument sheet counts its empty rows and cells.
REPEATS = re.compile(rb'(number-rows-repeated="|number-columns-repeated="(?=\d+"[^>]*/>))\d{4,}')


def without_gaps(content: bytes, name: str) -> bytes:
    """An .xlsx or .ods workbook with long empty runs shortened, or itself if it has none."""
    with ZipFile(io.BytesIO(content)) as book:
        check_bytes(name, sum(info.file_size for info in book.infolist()), MAX_BYTES)
        compacted = {
            part: xml
            for part in filter(SHEET.fullmatch, book.namelist())
            if (xml := _compacted(book.read(part), part, name))
        }
        if not compacted:
            return content
        with ZipFile(copy := io.BytesIO(), "w") as packed:
            for part in book.namelist():
                packed.writestr(part, compacted.get(part) or book.read(part))
    return copy.getvalue()


def _compacted(xml: bytes, part: str, name: str) -> bytes | None:
    return _compacted_ods(xml) if part == "content.xml" else _compacted_xlsx(xml, name)


def _compacted_ods(xml: bytes) -> bytes | None:
    """The runs after the last value cost nothing."""
    end = xml.rfind(b"office:value-type")
    compacted, count = REPEATS.subn(rb"\g<1>%d" % LONGEST_GAP, xml[:end])
    return compacted + xml[end:] if count else None


def _compacted_xlsx(xml: bytes, name: str) -> bytes | None:
    """None if the sheet has fewer cells, empty ones too, than its XML has bytes."""
    rows = {0, *map(int, re.findall(rb' r="(\d{1,9})"', xml))}
    columns = {26, *map(_number, set(re.findall(rb' r="([A-Z]{2,3})\d', xml)))}
    if max(rows) * max(columns) <= len(xml):
        return None
    new_rows, new_columns = _renumbered(rows), _renumbered(columns)
    check_cells(name, max(new_rows.values()), max(new_columns.values()))
    first_moved = min((row for row in rows if new_rows[row] != row), default=10**9)

    def move(found: re.Match[bytes]) -> bytes:
        column, row = _number(found[1]), int(found[2])
        return b' r="%s%d"' % (_letters(new_columns.get(column, column)), new_rows.get(row, row))

    digits = len(str(first_moved))  # so that few other cells match
    return re.sub(rb' r="([A-Z]{2,3}|[A-Z]?(?=\d{%d}))(\d{1,9})"' % digits, move, xml)


def _renumbered(used: set[int]) -> dict[int, int]:
    """The new number of each row or column."""
    new, last = {0: 0}, 0
    for number in sorted(used):
        new[number], last = new[last] + min(number - last, 1 + LONGEST_GAP), number
    return new


def _number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return 26 * _number(letters[:-1]) + letters[-1] - 64 if letters else 0


def _letters(number: int) -> bytes:
    return _letters((number - 1) // 26) + bytes([65 + (number - 1) % 26]) if number else b""
