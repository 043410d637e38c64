"""A user's dates, and dated rows joined to the bars as of when they were known."""

import re
from datetime import date, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.arrays import DAY, Floats, Ints, read_only
from backtester.compiled import kernel
from backtester.data.readers.dates import NO_TIME, nanoseconds, ticks_of
from backtester.errors import DataError, ParameterError
from backtester.market.calendar import bar_name
from backtester.memory import copy_of

When = str | date | np.datetime64 | int | None

ISO_DATE = re.compile(r"\d{4}(-\d\d?(-\d\d?([ T].+)?)?)?")


class DatedRows:
    """A private copy of a table of numbers, in order of time. `keeps_flags` leaves booleans be."""

    def __init__(
        self, table: pd.DataFrame | pd.Series, name: str, keeps_flags: bool = False
    ) -> None:
        time, values = table.index, table.values
        self.set_time(time if isinstance(time, pd.DatetimeIndex) else dates_of(time, name))
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            try:
                values = table.to_numpy(dtype=float, na_value=np.nan)  # several times slower
            except (TypeError, ValueError) as error:
                raise DataError(f"{name} must hold numbers only: {error}.") from None
        if not are_rising(self.ticks):
            order = np.argsort(self.ticks)
            time, values = dates_of(self.time, name)[order], values[order]
            if time.has_duplicates:
                twice = bar_name(time[time.duplicated()][0])
                raise DataError(f"{name} has two rows dated {twice}. Keep one.")
            self.set_time(time)
        kind = bool if keeps_flags and values.dtype.kind == "b" else float
        self.values: NDArray[Any] = copy_of(values, kind).reshape(len(values), -1)

    def set_time(self, time: pd.DatetimeIndex) -> None:
        ticks, self.scale = ticks_of(time)
        self.time, self.ticks = time, read_only(np.ascontiguousarray(ticks))

    @property
    def stamps(self) -> Ints:
        """The times in nanoseconds."""
        return nanoseconds(self.time)

    def known(self, instants: Ints, zone: tzinfo | None, intraday: bool) -> Floats:
        """The latest row at each instant, or NaN."""
        latest = self.latest(instants, zone, intraday)
        if isinstance(latest, slice):
            return self.values[latest]
        return np.where(latest[:, None] < 0, np.nan, self.values[latest])

    def changes(self, instants: Ints, zone: tzinfo | None, intraday: bool) -> tuple[Ints, Floats]:
        """The bars on which a new row takes effect, and those rows."""
        latest = self.latest(instants, zone, intraday)
        if isinstance(latest, slice):
            return np.arange(len(instants)), self.values[latest]
        bars = np.flatnonzero(np.diff(latest, prepend=-1))
        return bars, self.values[latest[bars]]

    def latest(self, instants: Ints, zone: tzinfo | None, intraday: bool) -> Ints | slice:
        """Each instant's row, or −1. A slice where the rows are the very same times.

        A time without a zone is local. Within a day, that day's own figure is not yet known.
        """
        ticks, own_zone = self.ticks, self.time.tz
        if own_zone and not zone:
            ticks = read_only(ticks_of(self.time.tz_localize(None))[0])
        elif zone and not own_zone:
            instants = nanoseconds(pd.DatetimeIndex(instants, tz=zone).tz_localize(None))
        if intraday and self.are_dates:
            instants = instants - DAY
        if (begin := find_run(ticks, self.scale, read_only(instants.view()))) >= 0:
            return slice(begin, begin + len(instants))
        return ticks.searchsorted(instants // self.scale, side="right") - 1

    @cached_property
    def are_dates(self) -> bool:
        is_at_midnight = self.time.tz or not self.ticks.item(0) * self.scale % DAY
        return bool(is_at_midnight and self.time.is_normalized)  # which reads every row


@kernel
def are_rising(ticks: Ints) -> bool:
    """False too if there are none, or one is missing."""
    rises = 0
    for row in range(len(ticks) - 1):
        rises += ticks[row] < ticks[row + 1]
    return rises == len(ticks) - 1 and bool(ticks[0] != NO_TIME)


@kernel
def find_run(ticks: Ints, scale: int, instants: Ints) -> int:
    """The row from which `ticks`, of `scale` nanoseconds each, are these instants. Or else −1."""
    begin = np.searchsorted(ticks, instants[0] // scale)
    run, matches = ticks[begin : begin + len(instants)], 0
    for row in range(len(run)):
        matches += run[row] * scale == instants[row]
    return int(begin) if matches == len(instants) else -1


def dates_of(index: pd.Index, name: str) -> pd.DatetimeIndex:
    if isinstance(index, pd.PeriodIndex):  # what a month brought is known only at its end
        return index.to_timestamp(how="end").floor("D" if index.freqstr[0] not in "hms" else "s")
    if not len(index):
        raise DataError(f"{name} has no rows.")
    try:
        if not isinstance(index, pd.DatetimeIndex):
            if index.dtype.kind in "iufb":
                raise ValueError("it is numbered")
            index = pd.to_datetime(index, format="ISO8601")
        if index.hasnans:
            raise ValueError("a date is missing")
    except (TypeError, ValueError) as error:
        cause = str(error).split(". ")[0]
        raise DataError(f"{name} must be indexed by date, as in 2024-01-31 ({cause}).") from None
    return index


def span_of(start: When, end: When, zone: tzinfo | None) -> tuple[int, int]:
    """The first and last instant from `start` to `end`, for bars in this zone. None is no limit."""
    first = -(2**63) + 1 if start is None else instant_of("start", start, zone)
    return first, 2**63 - 1 if end is None else instant_of("end", end, zone)


def instant_of(name: str, when: When, zone: tzinfo | None) -> int:
    """A year, a month or a date stands for all of its bars. A time without a zone is local."""
    text = str(when).strip()
    try:
        if not ISO_DATE.fullmatch(text):
            raise ValueError
        moment = pd.Timestamp(text)
        if name == "end" and ":" not in text:
            moment = pd.Period(text).end_time
    except ValueError:
        raise ParameterError(f"{name} must be a date such as 2020-01-31, not {when!r}.") from None
    if not 1677 < moment.year < 2262:  # beyond any bar
        return 2**63 - 1 if moment.year > 2000 else -(2**63) + 1
    if not (zone and moment.tz):
        moment = moment.tz_localize(None).tz_localize(zone, True, "shift_forward")
    return moment.value
