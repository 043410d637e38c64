"""The price level, as it was known at each close: the values of `inflation=`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.history import Origin
from backtester.data.cleaning.markets import foreign_currency
from backtester.data.consumer_prices import IndexLevels, bundled_index, read_index
from backtester.data.options import LoadOptions
from backtester.data.rates import load_rate
from backtester.data.readers.dates import nanoseconds
from backtester.errors import DataError, number, options_go_to
from backtester.market.calendar import YEAR

LATEST = 2**62  # a time after any bar


class Inflation:
    """Nothing is worked out until a rule or a reader asks for the price level."""

    stated: float | str  # for the result's assumptions: the rate, or its name

    def for_assets(self, symbols: tuple[str, ...], origins: Mapping[str, Origin]) -> "Inflation":
        """That of an account which trades these assets."""
        return self

    def levels(self, times: Ints, bars: Ints) -> Floats:
        """The price level, on any scale, at these `bars` of the local `times`. NaN if unknown."""
        raise NotImplementedError

    def since(self, times: Ints, first: int, bars: Ints) -> Floats:
        """What one unit of money at bar `first` has to be at each of `bars`, to buy as much."""
        levels = self.levels(times, np.append(first, bars))
        start = pd.Timestamp(times[first])
        return known_levels(levels[1:] / levels[0], start, self.notes(start.value))

    def notes(self, last: int) -> list[str]:
        """What a run should say, if it uses the level up to the time `last`."""
        return []


def known_levels(levels: Floats, start: pd.Timestamp, notes: Sequence[str]) -> Floats:
    """Refuse unknown levels, with the `notes` on them if there are any."""
    if np.isnan(levels).any():
        raise DataError(
            " ".join(notes)
            or f"Inflation is not known for {start:%Y-%m-%d}, the first bar. Set start= later, or "
            "give inflation= a rate or a longer series."
        )
    return levels


class ConstantRate(Inflation):
    def __init__(self, rate: float) -> None:
        self.stated = self.rate = rate

    def levels(self, times: Ints, bars: Ints) -> Floats:
        levels: Floats = (1 + self.rate) ** (times[bars] / YEAR - times[0] / YEAR)
        return levels


class RatesByDate(Inflation):
    """Each annual rate compounds from its date until the next one's."""

    stated = "The given rates"

    def __init__(self, rates: pd.Series) -> None:
        times = nanoseconds(pd.DatetimeIndex(rates.index).tz_localize(None))
        self.years = np.append(times, LATEST) / YEAR
        self.logs = np.append(0, np.cumsum(np.log1p(rates.to_numpy()) * np.diff(self.years)))

    def levels(self, times: Ints, bars: Ints) -> Floats:
        logs: Floats = np.interp(times[bars] / YEAR, self.years, self.logs, left=np.nan)
        return np.exp(logs)


class PriceIndex(Inflation):
    """Each figure stands until the next is known. Past the end, the last year's rate goes on."""

    stated = "The given price index"

    def __init__(self, index: IndexLevels) -> None:
        self.given = index

    def index(self) -> IndexLevels:
        return self.given

    def levels(self, times: Ints, bars: Ints) -> Floats:
        known_from, values = self.index()
        levels = np.append(np.nan, values)[known_from.searchsorted(times[bars], side="right")]
        if (is_late := times[bars] > self.current_until()).any():
            years = times[bars][is_late] / YEAR - known_from[-1] / YEAR
            levels[is_late] *= (1 + self.last_rate()) ** years
        return levels

    def current_until(self) -> int:
        """When the next figure is a month overdue."""
        known_from = self.index().known_from
        return int(known_from[-1] + np.diff(known_from[-3:]).max(initial=0)) + 31 * DAY

    def last_rate(self) -> float:
        """Over the index's last year. Zero if it is shorter, since prices are seasonal."""
        known_from, values = self.index()
        if (first := known_from.searchsorted(known_from[-1] - 365 * DAY, side="right") - 1) < 0:
            return 0.0
        return float((values[-1] / values[first]) ** (YEAR / np.ptp(known_from[first:]))) - 1

    def notes(self, last: int) -> list[str]:
        if last <= self.current_until():
            return []
        return [
            f"The price index ends on {pd.Timestamp(self.index().known_from[-1]):%Y-%m-%d}, so "
            f"later inflation is taken as {self.last_rate():.1%} a year. For the true figures, "
            "give inflation= (--inflation) a newer index."
        ]


class UnitedStatesCPI(PriceIndex):
    stated = "US CPI"

    def __init__(self, is_default: bool = True) -> None:
        self.is_default = is_default

    def index(self) -> IndexLevels:
        return bundled_index()

    def for_assets(self, symbols: tuple[str, ...], origins: Mapping[str, Origin]) -> Inflation:
        stated = [origin.currency for origin in origins.values() if origin.currency]
        currency = self.is_default and foreign_currency(symbols, stated)
        return UnknownInflation(currency) if currency else self


class UnknownInflation(Inflation):
    """The default for an account that is not in US dollars."""

    stated = "Unknown"

    def __init__(self, currency: str) -> None:
        self.currency = currency

    def levels(self, times: Ints, bars: Ints) -> Floats:
        return np.full(len(bars), np.nan)

    def notes(self, last: int) -> list[str]:
        return [
            f"Inflation is not known for prices in {self.currency}: the bundled index is that of "
            "the US. Give inflation= a rate such as 0.02, a price index, or 'US CPI'."
        ]


class LevelsByBar(Inflation):
    """A price level for each bar of one tape, as a simulated path has."""

    stated = "The given level at each bar"

    def __init__(self, by_bar: Floats) -> None:
        self.by_bar = by_bar

    def levels(self, times: Ints, bars: Ints) -> Floats:
        return self.by_bar[bars]


US_CPI = UnitedStatesCPI()


def inflation_of(source: Any) -> Inflation:
    """What the option `inflation` asks for."""
    if source is None or isinstance(source, Inflation):
        return source or US_CPI
    if isinstance(source, str) and source == US_CPI.stated:
        return UnitedStatesCPI(is_default=False)
    if not isinstance(source, pd.Series | pd.DataFrame | str | PathLike):
        hint = "It is an annual fraction: 0.02 is 2%."
        return ConstantRate(number("inflation", source, at_least=-0.1, at_most=0.5, hint=hint))
    return read_inflation(source)


def read_inflation(source: Any, **options: Any) -> Inflation:
    """A price index or rates by date, read with `load`'s options."""
    with options_go_to("inflation=read_dated(path, option=...)"):
        if index := read_index(source, LoadOptions(**options)):
            return PriceIndex(index)
        return RatesByDate(load_rate(source, **options))
