"""The tape: every bar so far, and the series that follow from them."""

from datetime import tzinfo
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Flags, Floats, Ints, Records, read_only
from backtester.data.cleaning.reinvestment import shares_held
from backtester.data.prices import Quotes
from backtester.market import calendar
from backtester.market.columns import Column, derived
from backtester.market.listings import LISTING, NEVER, carry, track_listings

if TYPE_CHECKING:
    from backtester.contracts.config import RunConfig

ABSENT = {"dividends": 0.0, "splits": 1.0}  # any other field is NaN where it is not quoted
GIVEN = ("instants", "rate", *Quotes._fields)
NOT_QUOTED = read_only(np.empty((0, 0)))


def has_nan(values: Floats) -> bool:
    """Of prices. NumPy's minimum is slow to start, which counts on a stream's one bar."""
    return isnan(sum(values.ravel().tolist()) if values.size < 128 else values.min())


class Tape:
    """Read-only arrays, time × asset. Plug-ins read them through `Bars`, which hides the rest."""

    def __init__(self, symbols: tuple[str, ...], zone: tzinfo | None, config: "RunConfig") -> None:
        self.symbols, self.zone, self.config = symbols, zone, config
        self.place = {symbol: place for place, symbol in enumerate(symbols)}
        self.given: dict[str, Column] = {}  # as the data had them
        self.columns: dict[str, Column] = {}  # derived
        self.memo: dict[object, Any] = {}  # see `Bars.memo`
        self.length = 0
        self.has_gaps = self.is_intraday = False
        self.has_actions = False  # splits or dividends
        self.has_staggered_closes = False  # its assets close at different times of day
        self.all_priced = False

    @cached_property
    def outside(self) -> WeakKeyDictionary[object, Column]:
        """Series that are derived from other objects too, and last as long as those do."""
        return WeakKeyDictionary()

    @cached_property
    def listings(self) -> Records:
        return np.zeros(len(self.symbols), LISTING)

    @cached_property
    def first_priced(self) -> Ints:
        """The bar of each asset's first price."""
        return np.full(len(self.symbols), NEVER)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out caches, which cannot be pickled, and attributes that alias columns."""
        left_out = {"outside", "memo", *self.columns}
        return {k: v for k, v in vars(self).items() if k not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, memo={})

    def append(self, instants: Ints, quotes: Quotes, rate: Floats, is_whole: bool = False) -> None:
        """Add bars, with the annual cash rate known at each one's close.

        `is_whole` says that no close is missing, which spares a search for one.
        """
        given, fields = self.given, zip(GIVEN, (instants, rate, *quotes))  # noqa: B905 (it is slow)
        if self.length:
            for name, rows in fields:
                if name in given:
                    given[name].append(self.blank(name, len(instants)) if rows is None else rows)
                elif rows is not None:
                    given[name] = Column(np.concatenate([self.blank(name, self.length), rows]))
        else:
            given |= {name: Column(rows) for name, rows in fields if rows is not None}
        self.has_actions = "splits" in given or "dividends" in given
        if self.length < calendar.FIRST_BARS:
            self.is_intraday = calendar.is_intraday(given["instants"].rows, self.zone)
        self.has_gaps = self.has_gaps or (not is_whole and has_nan(quotes.close))
        if not self.all_priced:
            self.note_first_prices(quotes.close)
        self.length += len(instants)
        for name in self.columns:
            vars(self).pop(name, None)

    def note_first_prices(self, close: Floats) -> None:
        first = np.zeros(len(self.symbols), np.int64)
        if not self.has_gaps:
            self.first_priced, self.all_priced = first, True
            return
        if np.count_nonzero(late := np.isnan(close[0])):
            priced = ~np.isnan(close[:, late])
            first[late] = np.where(priced.any(axis=0), priced.argmax(axis=0), NEVER)
        self.first_priced = np.minimum(self.first_priced, self.length + first)
        self.all_priced = NEVER not in self.first_priced.tolist()

    def has_times(self, instants: Ints, zone: tzinfo | None) -> bool:
        return zone == self.zone and np.array_equal(instants, self.instants)

    def quotes(self) -> Quotes:
        """All the bars so far, as they were given."""
        return Quotes(**{n: self.given[n].rows for n in Quotes._fields if n in self.given})

    def blank(self, name: str, bars: int) -> Floats:
        return np.full((bars, len(self.symbols)), ABSENT.get(name, np.nan))

    def quoted_or_empty(self, name: str) -> Floats:
        """A field of `Quotes` as the data gave it. It has no rows if the data lacks it."""
        return self.given[name].rows if name in self.given else NOT_QUOTED

    @property
    def instants(self) -> Ints:
        return self.given["instants"].rows

    @property
    def rate(self) -> Floats:
        return self.given["rate"].rows

    @property
    def quoted_close(self) -> Floats:
        return self.given["close"].rows

    def times(self, first: int, stop: int) -> pd.DatetimeIndex:
        instants = self.instants[first:stop]
        if self.zone:  # whole numbers are taken as UTC
            return pd.DatetimeIndex(instants, tz=self.zone, copy=False)
        return pd.DatetimeIndex(instants.view("datetime64[ns]"), copy=False)

    @cached_property
    def labels(self) -> pd.Index:
        return pd.Index(self.symbols)

    def bar_name(self, bar: int) -> str:
        return calendar.bar_name(self.times(bar, bar + 1)[0])

    @derived
    def local(self, first: int) -> Ints:
        """The times on the exchange's own clock."""
        if not self.zone:
            return self.instants[first:]
        return self.times(first, self.length).tz_localize(None).values.view("int64")

    @derived
    def bars_per_year(self, first: int) -> Floats:
        """As stated, or inferred from the bars so far and frozen after the first few."""
        rows = np.empty(self.length - first)
        if self.config.bars_per_year or first >= calendar.FIRST_BARS:
            rows[:] = self.config.bars_per_year or self.columns["bars_per_year"].rows[-1]
        else:
            for bar in range(first, min(self.length, calendar.FIRST_BARS)):
                rows[bar - first :] = calendar.bars_per_year(self.local[: bar + 1])
        return rows

    @derived
    def rate_per_bar(self, first: int) -> Floats:
        """What cash is expected to earn over the next bar."""
        return self.rate[first:] / self.bars_per_year[first:]

    @derived
    def cash_returns(self, first: int) -> Floats:
        """What cash earned over each bar."""
        before = np.maximum(np.arange(first, self.length) - 1, 0)
        return self.rate[before] * (self.instants[first:] - self.instants[before]) / (365 * DAY)

    @derived
    def listed(self, first: int) -> Flags:
        """True from an asset's first price until it counts as delisted, and again if it trades."""
        listed = np.empty((self.length - first, len(self.symbols)), bool)
        track_listings(self.instants, self.quoted_close, self.listings, listed)
        return listed

    @derived
    def eligible(self, first: int) -> Flags:
        """True where an asset may have a view."""
        if self.config.universe is None:
            return np.ones((self.length - first, len(self.symbols)), bool)
        return self.config.universe.members(self, first)

    @derived
    def shares(self, first: int) -> Floats:
        """What one share at the first bar has become, through splits and reinvested dividends."""
        dividends, splits = (
            self.given[name].rows[first:] if name in self.given else None
            for name in ("dividends", "splits")
        )
        before = self.columns["shares"].rows[-1] if first else None
        return shares_held(self.quoted_close[first:], dividends, splits, before)

    def total_return(self, name: str, first: int, scale: np.ufunc = np.multiply) -> Floats:
        """Prices adjusted forward from the first bar, so an ex-date changes no earlier value."""
        if name not in self.given:
            return self.blank(name, self.length - first)
        adjusted: Floats = scale(self.given[name].rows[first:], self.shares[first:])
        return adjusted

    @derived
    def close(self, first: int) -> Floats:
        return self.total_return("close", first)

    @derived
    def open(self, first: int) -> Floats:
        return self.total_return("open", first)

    @derived
    def high(self, first: int) -> Floats:
        return self.total_return("high", first)

    @derived
    def low(self, first: int) -> Floats:
        return self.total_return("low", first)

    @derived
    def volume(self, first: int) -> Floats:
        """Adjusted inversely to `close`, so that their product is the value traded."""
        return self.total_return("volume", first, np.divide)

    @derived
    def first_price(self, first: int) -> Floats:
        """The open, or the close where there is none: where a waiting target fills."""
        if "open" not in self.given:
            return self.close[first:]
        return np.where(np.isnan(self.open[first:]), self.close[first:], self.open[first:])

    @property
    def last_close(self) -> Floats:
        """The close, carried over bars without one for as long as the asset is listed."""
        return self.carried_close if self.has_gaps else self.close

    @derived
    def carried_close(self, first: int) -> Floats:
        last = np.empty((self.length - first, len(self.symbols)))
        last[0] = self.columns["carried_close"].rows[-1] if first else np.nan
        carry(self.close[first:], self.listed[first:], last)
        return last

    @derived
    def filled_close(self, first: int) -> Floats:
        """The close, forward-filled however long an asset has been without one."""
        if not self.has_gaps:
            return self.close[first:]
        last = np.empty((self.length - first, len(self.symbols)))
        last[0] = self.columns["filled_close"].rows[-1] if first else np.nan
        carry(self.close[first:], read_only(np.ones(last.shape, bool)), last)
        return last

    def carried(self, name: str, first: int) -> Floats:
        """An open, high or low, with the last close in its place on bars without a price."""
        rows: Floats = getattr(self, name)[first:]
        if not self.has_gaps or name not in self.given:
            return rows
        return np.where(np.isnan(self.close[first:]), self.last_close[first:], rows)

    @derived
    def carried_open(self, first: int) -> Floats:
        return self.carried("open", first)

    @derived
    def carried_high(self, first: int) -> Floats:
        return self.carried("high", first)

    @derived
    def carried_low(self, first: int) -> Floats:
        return self.carried("low", first)

    def growth(self, first: int, stop: int) -> Floats:
        """Each close over the asset's previous one, as a new array. NaN where either is missing."""
        growth = np.empty((stop - first, len(self.symbols)))
        growth[0] = np.nan
        after = max(first, 1)
        previous = self.last_close[after - 1 : stop - 1]
        np.divide(self.close[after:stop], previous, out=growth[after - first :])
        return growth

    @derived
    def returns(self, first: int) -> Floats:
        growth = self.growth(first, self.length)
        return np.subtract(growth, 1, out=growth)
