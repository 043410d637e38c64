"""Bars of a week or more. Each stands for its period, and is dated when that ends."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.history import NO_EVENT, PriceHistory, distinct
from backtester.data.cleaning.markets import CRYPTO, market_of
from backtester.errors import DataError

THURSDAY = 3  # the weekday of 1970-01-01, counting from Monday
REDATED = "each bar is dated at its period's end"


class Period(NamedTuple):
    name: str
    months: int  # 0 for a week
    days: int  # at most
    per_year: int

    def number(self, times: Ints) -> Ints:
        """The period that each local time is in, counted from 1970."""
        if not self.months:
            return (times // DAY + THURSDAY) // 7
        months: Ints = times.view("datetime64[ns]").astype("datetime64[M]").view("int64")
        return months // self.months

    def first_day(self, numbers: Ints) -> Ints:
        if not self.months:
            return (numbers * 7 - THURSDAY) * DAY
        return (numbers * self.months).view("datetime64[M]").astype("datetime64[ns]").view("int64")

    def last_day(self, numbers: Ints) -> Ints:
        return self.first_day(numbers + 1) - DAY


WEEK = Period("weekly", 0, 7, 52)
MONTH = Period("monthly", 1, 31, 12)
QUARTER = Period("quarterly", 3, 92, 4)
YEAR = Period("yearly", 12, 366, 1)
PERIODS = (WEEK, MONTH, QUARTER, Period("half-yearly", 6, 184, 2), YEAR)


def period_of(dates: Ints) -> Period | None:
    """The period of which these dates have one each, but for holes and a few repeats."""
    gaps = np.sort(np.diff(dates[:32]))
    if len(gaps) < 2 or (usual := gaps[(len(gaps) - 1) // 2] / DAY) < 6:
        return None
    period = min(PERIODS, key=lambda period: abs(period.days - usual))
    if abs(period.days - usual) > 1 + period.days / 10:
        return None
    if period.months and len(gaps) > 3 and gaps[0] == gaps[-1]:
        return None  # a fixed step, such as 30 days, drifts through the calendar
    return period if fits(dates, period) else None


def fits(dates: Ints, period: Period) -> bool:
    steps = np.diff(period.number(dates))
    drifts = (steps[1:] * steps[:-1] == 0) & (steps[1:] + steps[:-1] > 1)  # two in one, then none
    return bool(np.count_nonzero(steps == 0) <= 1 + len(dates) // 20 and not drifts.any())


def period_ends(dates: Ints, period: Period, weekends: bool = False) -> Ints:
    """The day on which each bar is known. A date in its period's last days stands.

    Any other becomes the last day of its month, quarter or year, or the Friday of its week (the
    Sunday, with `weekends`). An unfinished last bar keeps its date, or is dated today.
    """
    numbers = period.number(dates)
    ends, starts = period.last_day(numbers), period.first_day(numbers)
    if period.months:
        month = MONTH.number(dates)
        opens = dates - MONTH.first_day(month) < 4 * DAY
        closes = MONTH.last_day(month) - dates <= 4 * DAY
        if closes.mean() <= 0.5:  # otherwise the periods may be fiscal ones
            closes = ends - dates <= 4 * DAY
        if opens.mean() > 0.5 and (period is QUARTER or (month % 12 < 11).any()):
            ends = np.where(opens, MONTH.last_day(month + period.months - 1), ends)
    else:
        opens, closes = dates == starts, dates - starts >= THURSDAY * DAY
        # Vendors date a week by its start or its end. Midweek dates are those of sampled closes.
        closes |= 10 * np.count_nonzero((dates - starts)[:-1] == 2 * DAY) > len(dates)
        ends = ends if weekends else ends - 2 * DAY
    if len(dates) > 1 and (numbers[-1] == numbers[-2] or (closes[-2] and not opens[-1])):
        closes[-1] = True
    ends = np.where(closes, dates, ends)
    if dates[-1] <= (today := pd.Timestamp.today().normalize().value):
        ends[-1] = min(ends[-1], today)
    return np.minimum.accumulate(ends[::-1])[::-1]


def needs_redating(dates: Ints) -> bool:
    """Whether these are bars of a week or more, not yet one a period and dated at its end."""
    period = period_of(dates)
    if period is None:
        return False
    return bool(
        (period_ends(dates, period) != dates).any() or not np.diff(period.number(dates)).all()
    )


def on_period_ends(assets: Sequence[PriceHistory]) -> Sequence[PriceHistory]:
    """Give assets with bars of a week or more one bar a period, all under the same date."""
    if not (priced := [bars for bars in assets if len(bars.rows)]):
        return assets
    longest = max(priced, key=lambda bars: len(bars.rows))
    period = period_of(longest.instants) if longest.daily else None
    if period is None or not all(
        bars.daily and period_of(bars.instants) in (period, None) and fits(bars.instants, period)
        for bars in priced
    ):
        return assets
    dated = {bars.symbol: at_own_ends(bars, period, priced) for bars in priced}
    refuse_overlap(dated.values(), period)
    dates = distinct(np.concatenate([bars.instants for bars in dated.values()]))
    numbers = period.number(dates)
    for bars in dated.values():
        bars.instants = dates[numbers.searchsorted(period.number(bars.instants), "right") - 1]
    moved = [
        bars for bars in priced if not np.array_equal(bars.instants, dated[bars.symbol].instants)
    ]
    for bars in moved:
        remarks = [*bars.origin.remarks, REDATED]
        dated[bars.symbol].origin = replace(dated[bars.symbol].origin, remarks=remarks)
    return [replace(dated.get(b.symbol, b), clock=None) for b in assets] if moved else assets


def at_own_ends(bars: PriceHistory, period: Period, others: Sequence[PriceHistory]) -> PriceHistory:
    dates = bars.instants
    if period is WEEK and on_sundays(dates) and REDATED not in bars.origin.remarks:
        opens_week = sundays_open_weeks(bars, others)
        dates = dates + DAY * opens_week * ((dates // DAY + THURSDAY) % 7 == 6)
    ends = period_ends(dates, period, weekends=market_of(bars.symbol) is CRYPTO)
    firsts = np.flatnonzero(np.diff(period.number(ends), prepend=-(2**62)))
    lasts = np.append(firsts[1:], len(ends)) - 1
    fields = {name: merged(name, values, firsts, lasts) for name, values in bars.fields.items()}
    return replace(bars, instants=ends[lasts], fields=fields, rows=bars.rows[lasts])


def merged(name: str, values: Floats, firsts: Ints, lasts: Ints) -> Floats:
    """One value for each period. A repeated row updates its bar, and adds nothing twice."""
    if name in NO_EVENT:
        restated = values == np.roll(values, 1, axis=0)
        restated[firsts] = False
        combine = np.add if name == "dividends" else np.multiply
        return combine.reduceat(np.where(restated, NO_EVENT[name], values), firsts)
    if name in ("high", "low", "volume"):
        return (np.fmin if name == "low" else np.fmax).reduceat(values, firsts)
    return values[firsts if name == "open" else lasts]


def on_sundays(dates: Ints) -> bool:
    return bool(((dates // DAY + THURSDAY) % 7 == 6).mean() > 0.5)


def sundays_open_weeks(bars: PriceHistory, others: Sequence[PriceHistory]) -> bool:
    """Sunday ends the week at Stooq and in pandas, and opens it at Investing.com and MetaTrader.

    Those two are known by their headers. Otherwise, returns that plainly follow another asset's
    by a week tell.
    """
    if {"Vol.", "<TICKVOL>"} & set(bars.origin.headers.values()):
        return True
    own = weekly_returns(bars)
    for other in [other for other in others if not on_sundays(other.instants)][:8]:
        theirs = weekly_returns(other)
        both = pd.concat([theirs, own, own.set_axis(own.index + 1)], axis=1).dropna()
        if len(both) > 8 and (both.std() > 0).all():
            same, later = both.corr().iloc[0, 1:]
            if abs(later - same) > min(4 / len(both) ** 0.5, 0.9):
                return bool(later > same)
    return False


def weekly_returns(bars: PriceHistory) -> pd.Series:
    return (
        pd.Series(bars.fields["close"], WEEK.number(bars.instants))
        .groupby(level=0)
        .last()
        .pct_change()
    )


def refuse_overlap(assets: Iterable[PriceHistory], period: Period) -> None:
    """Quarters or years that end in different months are different periods."""
    phases = {
        int(np.median(MONTH.number(bars.instants[:-1]) % period.months)): bars
        for bars in assets
        if period.months > 1 and len(bars.rows) > 2
    }
    if len(phases) > 1:
        ends = " and ".join(
            f"one of {bars.symbol}'s ends on {bars.when(-2)}" for bars in phases.values()
        )
        raise DataError(
            f"These {period.name} bars cover different months: {ends}. Use monthly or daily bars."
        )
