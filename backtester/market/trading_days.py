"""Where each bar stands among its period's trading days.

Timestamps tell that for all but the last bars. For those, an exchange's calendar is asked.
"""

from functools import cache, lru_cache

import numpy as np

from backtester.arrays import DAY, Flags, Ints
from backtester.data.cleaning.markets import CRYPTO, market_of
from backtester.data.cleaning.periods import THURSDAY, Period
from backtester.errors import ParameterError
from backtester.market.calendar import LONG_BAR, usual_gap
from backtester.market.tape import Tape

NEW_YORK = "XNYS"
CALENDARS = {  # by the exchange's time zone
    "America/Toronto": "XTSE",
    "America/Sao_Paulo": "BVMF",
    "America/Mexico_City": "XMEX",
    "Europe/London": "XLON",
    "Europe/Berlin": "XETR",
    "Europe/Lisbon": "XLIS",
    "Europe/Helsinki": "XHEL",
    "Europe/Zurich": "XSWX",
    "Europe/Stockholm": "XSTO",
    "Europe/Copenhagen": "XCSE",
    "Europe/Oslo": "XOSL",
    "Asia/Tokyo": "XTKS",
    "Asia/Seoul": "XKRX",
    "Asia/Hong_Kong": "XHKG",
    "Asia/Shanghai": "XSHG",
    "Asia/Singapore": "XSES",
    "Asia/Taipei": "XTAI",
    "Asia/Kolkata": "XBOM",
    "Asia/Jerusalem": "XTAE",
    "Australia/Sydney": "XASX",
    "Pacific/Auckland": "XNZE",
    "Africa/Johannesburg": "XJSE",
}
RECENT = 366 * DAY  # the bars that show which weekdays trade, and whether a calendar fits


def latest_reached(tape: Tape, first: int, period: Period, day: int, calendar: str | None) -> Ints:
    """For each bar from `first` on, the latest period whose trading day `day` has closed.

    A period with too few days uses its last or, for a negative `day`, its first.
    """
    earliest, latest = period.number(tape.local[[first, -1]]).tolist()
    numbers = np.arange(earliest, latest + 2)
    edges = period.first_day(numbers)
    begin = int(tape.local.searchsorted(edges[0])) if day > 0 else first
    dates = tape.local[begin:] // DAY
    days = dates[np.append(True, dates[1:] != dates[:-1])] if tape.is_intraday else dates
    places = days.searchsorted(edges // DAY)
    from_end = places[1:] + min(day, -1)  # each period's deciding day, as a place among `days`
    from_start = places[:-1] + (day - 1 if day > 0 else period.days)
    if day > 0 and begin == 0:  # the data may begin in the middle of a period
        from_start[0] -= np.busday_count(*np.array([edges[0] // DAY, days[0]], "datetime64[D]"))
    if from_start[-1] >= len(days):
        from_end[-1] += days_to_come(tape, int(edges[-1] // DAY) - 1, max(-day - 1, 0), calendar)
    else:
        from_end[-1] = from_start[-1]
    counts = places[1:] - places[:-1]
    deciding, number = np.minimum(from_end, from_start).repeat(counts), numbers[:-1].repeat(counts)
    if not tape.is_intraday:
        return (number - (deciding > np.arange(len(days))))[first - begin :]
    row = days.searchsorted(dates[first - begin :])
    reached: Ints = number[row] - (deciding[row] >= row + closes_day(tape, first))
    return reached


def quiet_until(tape: Tape, reached: int, period: Period, day: int, calendar: str | None) -> int:
    """The time before which no new bar can change `latest_reached`, which is `reached` now."""
    number = period.number(tape.local[-1:])
    end = int(period.first_day(number + 1)[0])
    if reached == number[0]:
        return end
    if day > 0 or usual_gap(tape.local[-6:]) >= LONG_BAR:
        return int(tape.local[-1])
    closures = 3 if not calendar and calendars_of(tape.symbols) == {NEW_YORK} else 12  # in days
    return end - (closures + (1 if day == -1 else 3 - 2 * day)) * DAY


def closes_day(tape: Tape, first: int) -> Flags:
    """Whether each bar from `first` on is its day's last. The latest is judged by earlier days."""
    local = tape.local
    closes = np.ones(tape.length - first, bool)
    if tape.is_intraday:
        closes[:-1] = np.diff(local[first:] // DAY) > 0
        midnights = local[-1] - local[-1] % DAY - DAY * np.arange(8)
        ends = local.searchsorted(midnights)
        usual = local[ends[ends > 0] - 1] % DAY
        closes[-1] = len(usual) > 0 and local[-1] % DAY >= usual.max()
    return closes


def days_to_come(tape: Tape, until: int, enough: int, calendar: str | None) -> int:
    """The trading days after the last bar, up to day `until`. Exact unless it is over `enough`."""
    local = tape.local
    today, step = int(local[-1] // DAY), usual_gap(local[-6:])
    if step >= LONG_BAR:
        return ((until - today) * DAY + step // (8 * DAY) * DAY) // step
    coming = np.arange(today + 1, until + 1)
    if len(coming) > 2 * enough + 21:
        return len(coming) // 2
    seen = past_days(tape)
    coming = coming[trading_weekdays(seen, tape.symbols)[(coming + THURSDAY) % 7]]
    names = {calendar} if calendar else calendars_of(tape.symbols)
    most_holidays = (1 if names == {NEW_YORK} else 7) + len(coming) // 6
    if not len(coming) or len(coming) - most_holidays > enough or not names:
        return len(coming)
    closed = holidays(frozenset(names))
    if not calendar and not closed.isdisjoint(seen.tolist()):  # these bars are not that exchange's
        return len(coming)
    return len(set(coming.tolist()) - closed)


def past_days(tape: Tape) -> Ints:
    """The days of the last year that have a bar."""
    local = tape.local
    if not tape.is_intraday:
        return local[local.searchsorted(local[-1] - RECENT) :] // DAY
    days = np.arange((local[-1] - RECENT) // DAY, local[-1] // DAY + 2)
    had: Ints = days[:-1][np.diff(local.searchsorted(days * DAY)) > 0]
    return had


def trading_weekdays(seen: Ints, symbols: tuple[str, ...]) -> Flags:
    """Monday to Sunday. A weekday trades if it did in at least half of the weeks seen."""
    counts = np.bincount((seen + THURSDAY) % 7, minlength=7)
    trades: Flags = 2 * counts >= counts.max()
    if seen[-1] - seen[0] < 14:
        trades[:5] = True
        trades[5:] |= any(market_of(symbol) is CRYPTO for symbol in symbols)
    return trades


@lru_cache(maxsize=16)
def calendars_of(symbols: tuple[str, ...]) -> set[str]:
    """The exchanges of these symbols. None beside a coin, since then every day has a bar."""
    markets = {market_of(symbol) for symbol in symbols}
    if CRYPTO in markets:
        return set()
    return {CALENDARS.get(market.zone, NEW_YORK) if market else NEW_YORK for market in markets}


@cache
def holidays(calendars: frozenset[str]) -> set[int]:
    """The days on which all of these exchanges are closed, other than weekends."""
    from exchange_calendars import get_calendar

    each = [set(get_calendar(name, "2021-06-01", "2021-06-30").day.holidays) for name in calendars]
    return set(np.array(list(set.intersection(*each)), "datetime64[D]").view("int64").tolist())


def checked_calendar(name: object) -> None:
    from exchange_calendars import get_calendar_names

    if name not in get_calendar_names():
        raise ParameterError(
            f'calendar must be a name in exchange_calendars, such as "XLON", not {name!r}.'
        )
