"""Numbers from cells, however they are spelled."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from backtester.arrays import Floats
from backtester.data.options import AS_RETURNS
from backtester.data.readers.table import Cells, RawTable, as_array, as_text, is_number
from backtester.data.readers.vocabulary import CURRENCY, EVENT, MISSING, MULTIPLES
from backtester.errors import DataError

SPELLINGS = {
    ".": r"^[-+]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$",
}
SAMPLE = 2000  # cells of a column that may settle the decimal mark before all are asked


class Amounts:
    """Reads the `wanted` columns of a table. One decimal mark holds for all of them."""

    mend = "Correct it, or empty the cell if the value is missing."

    def __init__(self, table: RawTable, wanted: Iterable[int], decimal: str | None) -> None:
        self.table = table
        self.texts = {
            i: as_text(table.columns[i]) for i in wanted if not is_number(table.columns[i])
        }
        self.stated_decimal = decimal

    def read(self, column: int, field: str) -> Floats:
        if column not in self.texts:
            values = _floats(self.table.columns[column])
            return values.copy() if self.table.in_memory else values  # the user may change theirs
        text = _without_blanks(self.texts[column])
        try:
            if self.decimal == ".":
                return _floats(text)
            if not pc.any(pc.match_substring(text, ".")).as_py():
                return _floats(pc.replace_substring(text, ",", "."))
        except pa.ArrowInvalid:
            pass
        if field == "open":
            text = pc.replace_substring_regex(text, EVENT, "")
        if field == "splits":  # "4:1", "4-for-1"
            new = self._parse(pc.replace_substring_regex(text, r"[-\s]*([:/]|for).*", ""), column)
            old = self._parse(pc.replace_substring_regex(text, r"^.*?([:/]|for-?|$)", ""), column)
            return new / np.where(old > 0, old, 1.0)
        if field == "volume":
            scale = np.ones(len(text))
            for letter, multiple in MULTIPLES.items():
                ends = pc.ends_with(text, letter, ignore_case=True).fill_null(False)
                scale[np.asarray(ends)] = multiple
            return scale * self._parse(pc.utf8_rtrim(text, "KMBTkmbt"), column)
        if field not in ("rate", "fraction"):
            return self._parse(text, column)
        values = self._parse(pc.utf8_rtrim(text, "%"), column)
        percent = np.asarray(pc.ends_with(text, "%").fill_null(False)) & (field == "fraction")
        return np.where(percent, values / 100, values)

    def currencies(self, column: int) -> Cells | None:
        """Each cell's currency sign, if the column has any."""
        text = self.texts.get(column)
        if text is None or not pc.any(pc.match_substring_regex(text[:SAMPLE], CURRENCY)).as_py():
            return None
        return pc.struct_field(pc.extract_regex(text, f"(?P<sign>{CURRENCY})"), "sign")

    @cached_property
    def decimal(self) -> str:
        if self.stated_decimal:
            return self._stated_unless_ruled_out(self.stated_decimal)
        for size in (SAMPLE, None):
            cells = {i: _without_units(text[:size]) for i, text in self.texts.items()}
            lead = sum(
                _count(c, SPELLINGS["."]) - _count(c, SPELLINGS[","]) for c in cells.values()
            )
            if lead:
                self.table.remarks += ["decimal commas"] * (lead < 0)
                return "." if lead > 0 else ","
        # Where semicolons separate, a point is as likely to mark thousands.
        doubtful = r"^\d+[.,]\d{3}$" if self.table.separator == ";" else r"^\d+,\d{3}$"
        for column, text in cells.items():
            row = pc.index(pc.match_substring_regex(text, doubtful), True).as_py()
            if row >= 0:
                raise self.table.error(
                    row,
                    column,
                    f"{text[row].as_py()!r} could have a decimal mark or a thousands mark. Say "
                    "which mark is decimal: decimal='.' or decimal=',' (--decimal).",
                )
        return "."

    def _stated_unless_ruled_out(self, stated: str) -> str:
        """One option serves all of a command's files, and only some may need it."""
        cells = [_without_units(text[:SAMPLE]) for text in self.texts.values()]
        marked = [text.filter(pc.match_substring_regex(text, "[.,]")) for text in cells]
        fits = {mark: sum(_count(text, SPELLINGS[mark]) for text in marked) for mark in ".,"}
        other = "," if stated == "." else "."
        return other if fits[other] > 2 * fits[stated] else stated

    def _parse(self, text: Cells, column: int) -> Floats:
        digits = _without_blanks(_digits(text))
        row = pc.index(pc.match_substring_regex(digits, SPELLINGS[self.decimal]), False).as_py()
        if row >= 0:
            raise self._not_a_number(row, column)
        digits = pc.replace_substring(digits, "," if self.decimal == "." else ".", "")
        return _floats(pc.replace_substring(digits, ",", "."))

    def _not_a_number(self, row: int, column: int) -> DataError:
        cell = self.texts[column][row].as_py()
        mark = " with a decimal " + ("point" if self.decimal == "." else "comma")
        problem = f"{cell[:40]!r} is not a number{mark * (',' in cell or '.' in cell)}."
        mend = AS_RETURNS if cell.endswith("%") and self.mend is Amounts.mend else self.mend
        return self.table.error(row, column, f"{problem} {mend}")


def holds_amounts(cells: Cells) -> bool:
    """Whether every filled cell is a number. With a leading zero, as in 0700, it is a name."""
    if is_number(cells):
        return True
    digits = _digits(pc.utf8_rtrim(_without_blanks(as_text(cells)), "%")).drop_null()
    return _count(digits, "|".join(SPELLINGS.values())) == len(digits) and not _count(
        digits, r"^0\d"
    )


def _floats(cells: Cells) -> Floats:
    if cells.type != pa.float64():
        cells = cells.cast(pa.float64(), safe=False)
    return as_array(cells)


def _without_blanks(text: Cells) -> Cells:
    return pc.if_else(
        pc.is_in(pc.ascii_lower(text), pa.array(list(map(str.lower, MISSING)))), None, text
    )


def _without_units(text: Cells) -> Cells:
    return _digits(pc.utf8_rtrim(text, "%KMBTkmbt"))


def _digits(text: Cells) -> Cells:
    """Drop currency signs and the spaces that group thousands, and put any minus first."""
    signs = rf"^([-+]?)(?:{CURRENCY})?[\s\pZ]*|[\s\pZ]*(?:{CURRENCY})?$"
    text = pc.replace_substring_regex(text, r"^(?:\((.*)\)|(.*\d)-|−(.*))$", r"-\1\2\3")
    text = pc.replace_substring_regex(text, signs, r"\1")
    return pc.replace_substring_regex(text, r"[\pZ'’](\d{3})", r"\1")


def _count(text: Cells, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(text, pattern), min_count=0).as_py())
