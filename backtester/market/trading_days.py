"""Where each bar stands among its period's trading days.

Timestamps tell that for all but the last bars. For those, an exchange's calendar is asked.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from backtester.arrays import DAY, Flags, Ints
from backtester.data.cleaning.markets import CRYPTO, market_of
from backtester.data.cleaning.periods import THURSDAY, Period
from backtester.errors import ParameterError
from backtester.market.tape import Tape

Dates = NDArray[np.datetime64]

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


def has_reached(tape: Tape, first: int, period: Period, day: int, calendar: str | None) -> Flags:
    """For each bar from `first` on, whether its period's trading day `day` has closed.

    A period with too few days uses its last or, for a negative `day`, its first.
    """
    opened = period.first_day(period.number(tape.local[first : first + 1]))[0]
    begin = int(tape.local.searchsorted(opened)) if day > 0 else first
    dates = tape.local[begin:] // DAY
    is_new = np.append(True, dates[1:] != dates[:-1])
    days, row = dates[is_new], is_new.cumsum()[first - begin :] - 1
    numbers, places = period.number(days * DAY), np.arange(len(days))
    # Trading days from each day to the one that decides: negative once that is past.
    from_end, from_start = max(-day - 1, 0), np.full(len(days), period.days)
    to_go = numbers.searchsorted(numbers, side="right") - 1 - places - from_end
    if day > 0:
        before = places - numbers.searchsorted(numbers)
        if begin == 0:  # the data may begin in the middle of a period
            opened = period.first_day(numbers[:1])[0] // DAY
            before[numbers == numbers[0]] += np.busday_count(*as_dates([opened, days[0]]))
        from_start = day - 1 - before
    last_day = int(period.last_day(numbers[-1:])[0] // DAY)
    to_come = days_to_come(tape, last_day, from_end, calendar) if from_start[-1] > 0 else 1
    to_go[numbers == numbers[-1]] += to_come
    reached: Flags = np.minimum(to_go, from_start)[row] < closes_day(tape, first)
    return reached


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
    today, step = int(local[-1] // DAY), np.sort(np.diff(local[-6:])) // DAY
    if len(step) and (usual := int(step[len(step) // 2])) >= 5:  # bars of a week or more
        return (until - today + usual // 8) // usual
    coming = np.arange(today + 1, until + 1)
    if len(coming) > 2 * enough + 21:
        return len(coming) // 2
    seen = past_days(local)
    coming = coming[trading_weekdays(seen, tape.symbols)[(coming + THURSDAY) % 7]]
    names = {calendar} if calendar else calendars_of(tape.symbols)
    most_holidays = (1 if names == {NEW_YORK} else 7) + len(coming) // 6
    if not len(coming) or len(coming) - most_holidays > enough or not names:
        return len(coming)
    closed = holidays(frozenset(names))
    if not calendar and np.isin(seen, closed).any():  # these bars are not that exchange's
        return len(coming)
    return int(np.isin(coming, closed, invert=True).sum())


def past_days(local: Ints) -> Ints:
    """The days of the last year that have a bar."""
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


@cache
def calendars_of(symbols: tuple[str, ...]) -> set[str]:
    """None at all beside a coin, since then every day has a bar."""
    markets = {market_of(symbol) for symbol in symbols}
    if CRYPTO in markets:
        return set()
    return {CALENDARS.get(market.zone, NEW_YORK) if market else NEW_YORK for market in markets}


@cache
def holidays(calendars: frozenset[str]) -> Ints:
    """The days on which all of these exchanges are closed, other than weekends."""
    from exchange_calendars import get_calendar

    each = [set(get_calendar(name, "2021-06-01", "2021-06-30").day.holidays) for name in calendars]
    return np.array(sorted(set.intersection(*each)), "datetime64[D]").view("int64")


def checked_calendar(name: object) -> None:
    from exchange_calendars import get_calendar_names

    if name not in get_calendar_names():
        raise ParameterError(
            f'calendar must be a name in exchange_calendars, such as "XLON", not {name!r}.'
        )


def as_dates(days: list[int]) -> Dates:
    return np.array(days, "datetime64[D]")
