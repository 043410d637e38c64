"""Times from cells, however they are spelled. One spelling holds for a whole column."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from backtester.arrays import DAY, Ints
from backtester.data.readers.month_names import in_english
from backtester.data.readers.table import Cells, RawTable, as_array, as_text, is_number
from backtester.data.readers.vocabulary import MISSING, ZONES

USUAL_UNIT = pd.DatetimeIndex(["2020-01-31"]).unit  # "us", or "ns" under pandas 2
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
NO_TIME = np.iinfo(np.int64).min  # NaT
SECOND = 10**9
HOUR = 3600 * SECOND

DAY_FIRST = ("%d-%m-%Y", "%d-%m-%y")
MONTH_FIRST = ("%m-%d-%Y", "%m-%d-%y")
YEAR_FIRST = "%y-%m-%d"
SHORT_MONTH = "%b-%y"
MONTHS = ("%Y-%m", "%m-%Y", "%b-%Y", "%Y-%b", SHORT_MONTH)
YEAR = "%Y"
DATES = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%b-%d-%y", *MONTHS, YEAR)

# Rewrites that leave only numbers and three-letter months, joined by hyphens.
TIDYING = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*", ""),
    (r"(?i)(\d)(st|nd|rd|th)\b", r"\1"),
    (r"([A-Za-z]{3})[A-Za-z]*", r"-\1-"),
    (r"^(\d{4})M?(\d\d)(\d\d)?$", r"\1-\2-\3"),
    (r"[-/.,'\s\pZ年月日]+", "-"),
)
PARTS = (
    r"(?s)^(?P<date>.*?)(?:[T,\s]+(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AaPp][Mm])?"
    r"|\d{6})\s*(?P<zone>[-+A-Z].*)?)?$"
)


class Stamps(NamedTuple):
    """Times as the clock on the wall showed them, in nanoseconds."""

    wall: Ints  # NO_TIME where the cell is empty
    offsets: Ints | None = None  # from UTC; NO_TIME where a row does not say
    zone: str | None = None

    def take(self, rows: Ints | slice) -> "Stamps":
        offsets = None if self.offsets is None else self.offsets[rows]
        return Stamps(self.wall[rows], offsets, self.zone)


def read_stamps(table: RawTable, date: int, time: int | None, dayfirst: bool | None) -> Stamps:
    """Read column `date`, with the time of day from column `time` if there is one."""
    try:
        stamps = _read_column(table, date, dayfirst)
    except (pa.ArrowInvalid, pd.errors.OutOfBoundsDatetime):
        raise table.error(0, date, "dates must lie between the years 1678 and 2261.") from None
    if time is None or (stamps.wall[stamps.wall != NO_TIME] % DAY).any():
        return stamps
    text = as_text(table.columns[time])
    if pc.max(pc.utf8_length(text)).as_py() in (3, 4):  # 930 and 1600, without seconds
        text = pc.replace_substring_regex(text, r"^(\d+)$", r"\100")
    clock = _each_distinct(text, _clock)
    _refuse_unread(table, time, text, clock, "a time of day")
    return stamps._replace(wall=np.where(stamps.wall == NO_TIME, NO_TIME, stamps.wall + clock))


def zone_name(zone: object) -> str | None:
    """Of a zone from zoneinfo or, under pandas 2, from pytz. A fixed offset has none."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def nanoseconds(index: pd.DatetimeIndex) -> Ints:
    """Since 1970, in UTC where there is a zone."""
    scaled = _scaled(*ticks_of(index))
    return index.as_unit("ns").to_numpy("M8[ns]").view(np.int64) if scaled is None else scaled


def _scaled(ticks: Ints, scale: int) -> Ints | None:
    """Several times quicker than pandas or Arrow, which check each. None if any may not fit."""
    fits = len(ticks) and max(-int(ticks.min()), int(ticks.max())) * scale < 2**63
    return ticks * scale if fits else None


def ticks_of(index: pd.DatetimeIndex) -> tuple[Ints, int]:
    """The times in the index's own unit, and the nanoseconds in that."""
    return index.asi8, NANOSECONDS[index.unit]


def _read_column(table: RawTable, column: int, dayfirst: bool | None) -> Stamps:
    cells = table.columns[column]
    if getattr(cells.type, "tz", None):
        index = pd.DatetimeIndex(cells.to_pandas())
        wall = nanoseconds(index.tz_localize(None))
        return Stamps(wall, wall - nanoseconds(index), zone_name(index.tz))
    if pa.types.is_timestamp(cells.type):
        scaled = _scaled(as_array(cells).view(np.int64), NANOSECONDS[cells.type.unit])
        if scaled is not None:
            return Stamps(scaled)
    if is_number(cells):
        cells = cells.cast(pa.decimal128(38, 9), safe=False)  # so that its text has no exponent
        cells = pc.replace_substring_regex(as_text(cells), r"\.0*$", "")
    else:
        with suppress(pa.ArrowException):
            _iso(cells[:1])  # a failed cast is slow, so try one cell first
            return Stamps(_iso(cells))
    text = as_text(cells)
    text = pc.if_else(pc.is_in(text, pa.array(MISSING)), "", text)
    if pc.all(pc.match_substring_regex(text, r"^(-?\d+(\.\d+)?)?$")).as_py():
        return _from_numbers(table, column, text)
    return _from_text(table, column, text, dayfirst)


def _iso(cells: Cells) -> Ints:
    return as_array(cells.cast(pa.timestamp("ns"))).view(np.int64)


def _from_numbers(table: RawTable, column: int, text: Cells) -> Stamps:
    """2024, 20240105, 20240105093000, a spreadsheet's day number, or Unix time in any unit."""
    values = np.asarray(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()))
    if np.isnan(values).all():
        return Stamps(np.full(len(values), NO_TIME))
    size = float(np.nanmedian(np.abs(values)))
    periods = r"^(1[7-9]\d\d|2[01]\d\d|\d{4}\.\d\d|\d\d?\.\d{4})?$"  # 2024, 2024.01, 01.2024
    if pc.all(pc.match_substring_regex(text, periods)).as_py() or any(
        18 * 10**digits <= size < 22 * 10**digits for digits in (4, 6)
    ):
        days = pc.replace_substring_regex(text, r"^(\d{8})\.0+$", r"\1")  # as pandas writes floats
        return _from_text(table, column, days, None)
    if any(19 * 10**digits <= size < 21 * 10**digits for digits in (10, 12)):
        spaced = pc.replace_substring_regex(pc.utf8_rpad(text, 14, "0"), r"^(\d{8})", r"\1 ")
        return _from_text(table, column, pc.if_else(pc.equal(text, ""), "", spaced), None)
    if 10_000 < size < 80_000:
        seconds = np.round((values - 25_569) * 86_400)  # day 25,569 is 1970-01-01
        return Stamps(nanoseconds(pd.to_datetime(seconds, unit="s")))
    if size < 1e8:
        row = int(np.argmax(~np.isnan(values)))
        raise table.error(row, column, f"{text[row].as_py()!r} is not a date. Write 2024-01-31.")
    # Binance changed from milliseconds to microseconds in mid-history.
    thousands = np.searchsorted([1e11, 1e14, 1e17], np.abs(values)).clip(int(size > 1e11))
    microseconds = np.round(values * 1e6 / 1000.0**thousands)
    table.remarks.append("Unix times")
    wall = nanoseconds(pd.to_datetime(microseconds, unit="us"))
    return Stamps(wall, np.zeros_like(wall))


def _from_text(table: RawTable, column: int, text: Cells, dayfirst: bool | None) -> Stamps:
    date, clock, zone = _parts(text)
    days = _each_distinct(date, lambda names: _days(names, dayfirst, table, column, date))
    _refuse_unread(table, column, text, days, "a date of 1678 to 2261, spelled like the others")
    clocks = _each_distinct(clock, _clock)
    _refuse_unread(table, column, text, clocks, "a time that exists")
    offsets = _each_distinct(zone, lambda names: np.array(list(map(_offset, names.to_pylist()))))
    _refuse_unread(table, column, zone, offsets, "a known UTC offset, such as -05:00")
    wall = np.where(days == NO_TIME, NO_TIME, days + clocks)
    return Stamps(wall, None if (offsets == NO_TIME).all() else offsets)


def _parts(text: Cells) -> list[Cells]:
    """Each cell's date, clock and zone."""
    if pc.all(
        pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d([-+Z]|$)")
    ).as_py():
        spans = ((0, 10), (11, 19), (19, 99))  # ten times as fast as capturing
        return [pc.utf8_slice_codeunits(text, start, stop) for start, stop in spans]
    parts = pc.extract_regex(text, PARTS)
    return [pc.struct_field(parts, name) for name in ("date", "clock", "zone")]


def _each_distinct(text: Cells, parse: Callable[[Cells], Ints]) -> Ints:
    """A million minutes have few dates and fewer clocks."""
    distinct = pc.unique(text)
    places: Ints = np.asarray(pc.index_in(text, distinct))
    return parse(distinct)[places]


def _refuse_unread(table: RawTable, column: int, text: Cells, read: Ints, wanted: str) -> None:
    unread = (read == NO_TIME) & np.asarray(pc.not_equal(text, ""))
    if unread.any():
        row = int(unread.argmax())
        problem = f"{text[row].as_py()[:40]!r} is not {wanted}. Correct or delete the row."
        raise table.error(row, column, problem)


def _days(names: Cells, dayfirst: bool | None, table: RawTable, column: int, cells: Cells) -> Ints:
    """Read dates by the spelling that fits most of them."""
    tidy = in_english(_without_quarters(names))
    for pattern, replacement in TIDYING:
        tidy = pc.replace_substring_regex(tidy, pattern, replacement)
    tidy = pc.utf8_trim(tidy, "-").to_pandas()
    spellings = [*DATES, *DAY_FIRST * (dayfirst is not False), *MONTH_FIRST * (not dayfirst)]
    spellings += [YEAR_FIRST] * (dayfirst is None)
    readings = _best_readings(tidy, list(_best_readings(tidy[:: len(tidy) // 40 + 1], spellings)))
    if dayfirst is not None:  # one option serves all of a command's files; only some may need it
        stated = max((int((days != NO_TIME).sum()) for days in readings.values()), default=0)
        if 3 * stated < 2 * (tidy != "").sum():
            readings = _best_readings(tidy, [*readings, *(MONTH_FIRST if dayfirst else DAY_FIRST)])
    if YEAR_FIRST in readings:  # 24-01-05, 24-01-08 are days apart read one way, years the other
        spans = {key: np.ptp(days[days != NO_TIME] // DAY) for key, days in readings.items()}
        if min(spans, key=spans.__getitem__) == YEAR_FIRST:
            return readings[YEAR_FIRST]
        del readings[YEAR_FIRST]
    if not readings:
        return np.full(len(names), NO_TIME)
    (spelling, days), *others = readings.items()
    for _, other in others:
        if (days != other).any():
            name = names[int((days != other).argmax())]
            raise table.error(
                pc.index(cells, name).as_py(),
                column,
                f"{name.as_py()!r} could be day-first or month-first, and the other dates do not "
                "settle it. Say which: dayfirst=True or False (--dayfirst or --monthfirst).",
            )
    if spelling == SHORT_MONTH and _may_lack_years(days):
        row = pc.index(pc.not_equal(cells, ""), True).as_py()
        raise table.error(
            row,
            column,
            f"{cells[row].as_py()!r} could end in a day or in a year. Write the dates in full, as "
            "in 2024-01-31.",
        )
    table.remarks += ["day-first dates"] * (spelling in DAY_FIRST)
    table.remarks += ["month-first dates"] * (spelling in MONTH_FIRST)
    return days


def _without_quarters(names: Cells) -> Cells:
    """2024Q1 and Q1 2024 become their last month, 2024-3."""
    for n in range(1, 5) if "Q" in "".join(names[:3].to_pylist()) else ():
        quarter = rf"^(\d{{4}})\W?Q{n}$|^Q{n}\W?(\d{{4}})$"
        names = pc.replace_substring_regex(names, quarter, rf"\1\2-{3 * n}")
    return names


def _may_lack_years(months: Ints) -> bool:
    """Whether Jan-14, Jan-15 could be days. Months that follow each other could not."""
    months = months[months != NO_TIME]
    numbers = pd.DatetimeIndex(months).year % 100
    steps = np.abs(np.diff(months // DAY))
    return bool(((numbers > 0) & (numbers < 32)).all() and len(steps) and np.median(steps) > 300)


def _best_readings(dates: "pd.Series[str]", spellings: list[str]) -> dict[str, Ints]:
    readings = {spelling: _read_as(dates, spelling) for spelling in spellings}
    fits = {spelling: int((days != NO_TIME).sum()) for spelling, days in readings.items()}
    most = max([1, *fits.values()])
    return {spelling: days for spelling, days in readings.items() if fits[spelling] == most}


def _read_as(dates: "pd.Series[str]", spelling: str) -> Ints:
    days = pd.DatetimeIndex(pd.to_datetime(dates, format=spelling, errors="coerce", cache=False))
    days = pd.DatetimeIndex(days.where((days.year > 1677) & (days.year < 2262)))
    if "%y" in spelling:  # prices are from the past, so 62 is 1962
        past = days.year <= pd.Timestamp.now().year + 1
        days = pd.DatetimeIndex(days.where(past, days - pd.DateOffset(years=100)))
    if spelling in (*MONTHS, YEAR):  # a period's price is known at its end
        end = pd.offsets.YearEnd(0) if spelling == YEAR else pd.offsets.MonthEnd(0)
        days = pd.DatetimeIndex(days + end)
    return nanoseconds(days)


def _clock(names: Cells) -> Ints:
    """Time since midnight, from 9:30, 09:30:00.5, 4:00 PM or 093000."""
    names = pc.if_else(
        pc.match_substring_regex(names, r"^\d*$"), pc.utf8_lpad(names, 6, "0"), names
    )
    pattern = r"(?i)^(\d\d?):?(\d\d)(?::?(\d\d(?:\.\d+)?))?\s*([ap]m)?$"
    parts = names.to_pandas().str.replace(",", ".").str.extract(pattern)
    hour, minute, second = parts[0].astype(float), parts[1].astype(float), parts[2].astype(float)
    half = parts[3].str.lower()
    hour = hour.where(half.isna(), hour % 12 + 12 * (half == "pm"))
    seconds = (3600 * hour + 60 * minute + second.fillna(0)).to_numpy()
    valid = (seconds <= 86_400) & (minute < 60) & ~(second >= 60)
    return np.where(valid, np.round(np.nan_to_num(seconds) * SECOND).astype(np.int64), NO_TIME)


def _offset(name: str) -> int:
    if name in ZONES:
        return ZONES[name] * HOUR
    found = re.fullmatch(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?", name)
    if not found:
        return NO_TIME
    return int(f"{found[1]}1") * (int(found[2]) * HOUR + int(found[3] or 0) * 60 * SECOND)
