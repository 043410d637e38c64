"""When to decide: the values of `rebalance=`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.periods import MONTH, QUARTER, WEEK, YEAR, Period
from backtester.data.readers.dates import nanoseconds
from backtester.data.wording import counted
from backtester.errors import DataError, ParameterError, number, one_of, whole
from backtester.market.columns import Column
from backtester.market.dated import dates_of
from backtester.market.listings import late_first_prices
from backtester.market.tape import Tape
from backtester.market.trading_days import checked_calendar, closes_day, latest_reached, quiet_until

__all__ = ["Bands", "Monthly", "Quarterly", "Weekly", "Yearly"]

NO_BARS = np.arange(0)


class Schedule:
    """Chooses the rebalance bars. It keeps no state, so any number of runs can share one."""

    waits_for_change = False  # of its bars, only those on which a view changes are decided

    def due(self, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
        """The rebalance bars from `first` to `stop`, of a schedule that began on bar `anchor`.

        The anchor is always one. So is the first price of an asset whose first cells are blank.
        """
        bars = self.bars(tape, anchor, first, stop)
        if len(bars) >= stop - first:
            return bars
        late = late_first_prices(tape.instants, tape.first_priced, first) if tape.has_gaps else []
        extra = [bar for bar in (anchor, *late) if first <= bar < stop]
        return np.union1d(bars, extra) if extra else bars

    def bars(self, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
        """The bars that the schedule itself names."""
        raise NotImplementedError

    def interval(self, bars_per_year: Floats) -> Floats | float:
        """The usual number of bars from one decision to the next."""
        raise NotImplementedError

    def for_warmup(self) -> "Schedule":
        """The schedule on which a sizer learns before the account opens."""
        return self

    @property
    def bands(self) -> tuple[float, float]:
        """The absolute and the relative drift that the accountant allows. Zeros turn that off."""
        return 0.0, 0.0

    @property
    def label(self) -> str | int:
        """A plain value for `result.assumptions`."""
        return next((name for name, named in NAMED.items() if named == self), repr(self))


@dataclass(frozen=True)
class EveryBars(Schedule):
    count: int

    def bars(self, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
        return np.arange(first + (anchor - first) % self.count, stop, self.count)

    def interval(self, bars_per_year: Floats) -> float:
        return self.count

    @property
    def label(self) -> str | int:
        return self.count if self.count > 1 else "bar"


@dataclass(frozen=True)
class Once(Schedule):
    def bars(self, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
        return NO_BARS

    def interval(self, bars_per_year: Floats) -> Floats:
        return bars_per_year

    def for_warmup(self) -> Schedule:
        return Monthly(day=1)  # a single decision would teach the sizer nothing


class Conditional(Schedule):
    """Looks at every close, and trades only at those that meet a condition."""

    def bars(self, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
        return np.arange(first, stop)

    def interval(self, bars_per_year: Floats) -> Floats:
        """It is not known beforehand, so a month is assumed."""
        return np.maximum(bars_per_year / 12, 1)


@dataclass(frozen=True)
class OnChange(Conditional):
    """A view is traded only when its score changes, and its shares are held in between."""

    waits_for_change = True


@dataclass(frozen=True)
class Bands(Conditional):
    """Sends the whole book back to its targets at any close where a weight has left its band.

    An asset's band is the narrower of the two. The defaults are the 5/25 rule.

    Args:
        absolute: A fraction of equity, on each side of the target, or None. The default is 0.05.
        relative: A fraction of the target, on each side of it, or None. The default is 0.25.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.schedules import Bands
        >>> run = backtest(sample(), {"KO": 0.6, "PEP": 0.4}, rebalance=Bands(0.02), fill="close")
        >>> bool((run.weights["KO"] - 0.6).abs().max() <= 0.02), len(run.decisions) < 100
        (True, True)
    """

    absolute: float | None = 0.05
    relative: float | None = 0.25

    def __post_init__(self) -> None:
        if self.absolute is self.relative is None:
            raise ParameterError("Bands needs absolute= or relative=.")
        hint = "It is a fraction: 0.05 is 5%. None leaves that band out."
        for name, width in vars(self).items():
            if width is not None:
                number(f"Bands' {name}", width, above=0, at_most=1, hint=hint)

    @property
    def bands(self) -> tuple[float, float]:
        return float(self.absolute or np.inf), float(self.relative or np.inf)


class Progress(Column):
    """A schedule's `progress` on the bars of one tape."""

    quiet_until = -(2**63)  # a local time before which it cannot change, which keeps a stream quick


class CalendarSchedule(Schedule):
    """Decides on each bar where `progress` rises. The tape keeps that, so it is worked out once."""

    def bars(self, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
        known = tape.outside.get(self)
        if not isinstance(known, Progress) or tape.length <= 2:  # one bar shows no spacing
            known = tape.outside[self] = Progress(self.progress(tape, 0))
        elif first == len(known.rows) == tape.length - 1 and tape.local[-1] < known.quiet_until:
            known.append(known.rows[-1:])
            return NO_BARS
        elif len(known.rows) < tape.length:
            known.append(self.progress(tape, len(known.rows)))
            known.quiet_until = self.quiet_until(tape, int(known.rows[-1]))
        before = max(first - 1, 0)
        passed = known.rows[before:stop]
        return before + 1 + np.flatnonzero(passed[1:] > passed[:-1])

    def progress(self, tape: Tape, first: int) -> Ints:
        """A count for each bar from `first` on."""
        raise NotImplementedError

    def quiet_until(self, tape: Tape, progress: int) -> int:
        return Progress.quiet_until


@dataclass(frozen=True, repr=False)
class Periodic(CalendarSchedule):
    """Decides at the close of one trading day in each calendar period."""

    day: int = -1
    calendar: str | None = None
    period: ClassVar[Period]

    def __post_init__(self) -> None:
        most = self.period.days
        if not whole(f"{type(self).__name__}'s day", self.day, at_least=-most, at_most=most):
            raise ParameterError("There is no day 0. The first is 1, and the last is -1.")
        if self.calendar is not None:
            checked_calendar(self.calendar)

    def __repr__(self) -> str:
        calendar = f", calendar={self.calendar!r}" if self.calendar else ""
        return f"{type(self).__name__}(day={self.day}{calendar})"

    def progress(self, tape: Tape, first: int) -> Ints:
        """For each bar, the number of the latest period whose day has come.

        It also rises on a new period's first bar if the market closed without warning.
        """
        return latest_reached(tape, first, self.period, self.day, self.calendar)

    def quiet_until(self, tape: Tape, progress: int) -> int:
        return quiet_until(tape, progress, self.period, self.day, self.calendar)

    def interval(self, bars_per_year: Floats) -> Floats:
        return bars_per_year / self.period.per_year


class Weekly(Periodic):
    """Decides once a week. Weeks run from Monday to Sunday.

    Args:
        day: The trading day of the week: 1 is the first, and the default, -1, is the last.
        calendar: The name in exchange_calendars, such as "XLON", that tells of holidays after the
            last bar. The default, None, follows the symbols' suffixes, and is otherwise "XNYS".

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.schedules import Weekly
        >>> from backtester.signals import Hold
        >>> backtest(sample()["KO"], Hold(), rebalance=Weekly(day=2)).decisions[-1].day_name()
        'Wednesday'
    """

    period = WEEK


class Monthly(Periodic):
    """Decides once a month.

    Args:
        day: The trading day of the month: 1 is the first, and the default, -1, is the last.
        calendar: The name in exchange_calendars, such as "XLON", that tells of holidays after the
            last bar. The default, None, follows the symbols' suffixes, and is otherwise "XNYS".

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.schedules import Monthly
        >>> from backtester.signals import Hold
        >>> run = backtest(sample()["KO"], Hold(), rebalance=Monthly(day=-2), end="2021-05")
        >>> str(run.decisions[-1].date())
        '2021-05-27'
    """

    period = MONTH


class Quarterly(Periodic):
    """Decides once a calendar quarter.

    Args:
        day: The trading day of the quarter: 1 is the first, and the default, -1, is the last.
        calendar: The name in exchange_calendars, such as "XLON", that tells of holidays after the
            last bar. The default, None, follows the symbols' suffixes, and is otherwise "XNYS".

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.schedules import Quarterly
        >>> from backtester.signals import Hold
        >>> run = backtest(sample()["KO"], Hold(), rebalance=Quarterly(day=1), end="2021-08")
        >>> str(run.decisions[-1].date())
        '2021-07-01'
    """

    period = QUARTER


class Yearly(Periodic):
    """Decides once a calendar year.

    Args:
        day: The trading day of the year: 1 is the first, and the default, -1, is the last.
        calendar: The name in exchange_calendars, such as "XLON", that tells of holidays after the
            last bar. The default, None, follows the symbols' suffixes, and is otherwise "XNYS".

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.schedules import Yearly
        >>> from backtester.signals import Hold
        >>> run = backtest(sample()["KO"], Hold(), rebalance=Yearly(day=1), end="2021")
        >>> str(run.decisions[-1].date())
        '2021-01-04'
    """

    period = YEAR


@dataclass(frozen=True, eq=False)
class OnDates(CalendarSchedule):
    """Decides at the first close on or after each time. A date stands for its day's last close."""

    times: pd.DatetimeIndex

    def progress(self, tape: Tape, first: int) -> Ints:
        """For each bar, how many of the times have come."""
        times, now = self.times, tape.local[first:]
        if times.is_normalized:
            now = now - DAY * ~closes_day(tape, first)
        elif times.tz and tape.zone:
            times = times.tz_convert(tape.zone)
        return nanoseconds(times.tz_localize(None)).searchsorted(now, side="right")

    def interval(self, bars_per_year: Floats) -> Floats:
        years = (self.times[-1] - self.times[0]) / pd.Timedelta(days=365.25)
        return np.maximum(bars_per_year * (years / (len(self.times) - 1) if years else 1), 1)

    @property
    def label(self) -> str:
        return f"on {counted(len(self.times), 'given date')}"


PERIODIC = {kind.period.name: kind for kind in (Weekly, Monthly, Quarterly, Yearly)}
NAMED: dict[str, Schedule] = {
    "bar": EveryBars(1),
    **{name: kind() for name, kind in PERIODIC.items()},
    "once": Once(),
    "on_change": OnChange(),
}


def as_schedule(rebalance: Any) -> Schedule:
    """From a schedule, its name, a number of bars or a list of dates."""
    if isinstance(rebalance, Schedule):
        return rebalance
    if isinstance(rebalance, type) and issubclass(rebalance, Periodic | Bands):
        return as_schedule(rebalance())
    if isinstance(rebalance, str):
        if rebalance not in NAMED:
            raise ParameterError(
                f"rebalance must be one of {', '.join(map(repr, NAMED))}, a number of bars, a list "
                f"of dates or a schedule such as Monthly(day=5), not {rebalance!r}."
            )
        return NAMED[rebalance]
    if isinstance(rebalance, Iterable):
        return on_dates(list(rebalance))
    return EveryBars(whole("rebalance, as a number of bars,", rebalance))


def on_dates(dates: list[Any]) -> OnDates:
    try:
        if not all(isinstance(one, str | date | np.datetime64 | pd.Period) for one in dates):
            raise DataError
        times = dates_of(pd.Index(dates), "rebalance")
        return OnDates(times.as_unit("ns").unique().sort_values())
    except ValueError:
        raise ParameterError(
            f'rebalance, as a list, must hold dates such as "2024-01-31", not {dates!r:.60}.'
        ) from None


def checked_interval(name: str, every: object) -> str | int:
    """A period's name or a number of bars, as `period_starts` takes."""
    if isinstance(every, str):
        return one_of(name, every, PERIODIC)
    return whole(f"{name}, as a number of bars,", every)


def period_starts(every: str | int, tape: Tape, anchor: int, first: int, stop: int) -> Ints:
    """The first bar of each new period, among bars from `first` to `stop` that follow `anchor`."""
    if isinstance(every, int):
        return EveryBars(every).bars(tape, anchor, first, stop)
    numbers = PERIODIC[every].period.number(tape.local[first - 1 : stop])
    return first + np.flatnonzero(np.diff(numbers))
