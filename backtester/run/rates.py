"""The interest on cash, as it was known at each close."""

from bisect import bisect_right
from collections.abc import Mapping
from datetime import tzinfo
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints, read_only
from backtester.data.cleaning.history import Origin
from backtester.data.cleaning.markets import foreign_currency
from backtester.data.rates import as_yields, load_rate
from backtester.data.treasury_bills import CURRENT_FOR, Yields, bundled_yields
from backtester.errors import DataError, number, options_go_to
from backtester.market.calendar import bar_name
from backtester.market.dated import DatedRows
from backtester.memory import allocate

STALE_DAYS = 42  # a monthly series is never this late


class CashRate:
    """One annual rate, and what every kind of cash rate can do."""

    stated: float | str  # for the result's assumptions: the rate, or its name
    note = ""
    depends_on_bar_length = False

    def __init__(self, rate: float, note: str = "") -> None:
        self.stated, self.note = rate, note

    def for_assets(self, symbols: tuple[str, ...], origins: Mapping[str, Origin]) -> "CashRate":
        """The rate for an account that trades these assets."""
        return self

    def known(self, instants: Ints, zone: tzinfo | None, intraday: bool) -> Floats:
        """The annual rate at each of these rising instants."""
        rates = allocate(instants.shape)
        rates.fill(self.stated)
        return rates

    def check_cover(self, time: pd.DatetimeIndex, instants: Ints, intraday: bool) -> list[str]:
        """The warnings for an account that is open on these bars."""
        return []

    def notes(self, instants: Ints) -> list[str]:
        """What the result of an account that is open on these bars says, without a warning."""
        return [self.note] if self.note else []


class RateSeries(CashRate):
    """The user's rates by date."""

    depends_on_bar_length = True

    def __init__(self, source: Any) -> None:
        with options_go_to("cash_rate=load_rate(path, option=...)"):
            rates = load_rate(source)
        self.series = DatedRows(as_yields(rates), "cash_rate")
        is_discount = rates.attrs["discount_days"]
        self.stated = "The given T-bill rates, as yields" if is_discount else "series"

    def known(self, instants: Ints, zone: tzinfo | None, intraday: bool) -> Floats:
        """Before the series begins the rate is zero, since bars there can only be warming up."""
        return np.nan_to_num(self.series.known(instants, zone, intraday)[:, 0])

    def check_cover(self, time: pd.DatetimeIndex, instants: Ints, intraday: bool) -> list[str]:
        """Refuse a series that begins after the account does, and note one that ends early."""
        if np.isnan(self.series.known(instants[:1], time.tz, intraday)[0, 0]):
            raise DataError(
                f"cash_rate begins on {bar_name(self.series.time[0])}, and has no rate for "
                f"{bar_name(time[0])}, the first bar. Set start= later, or give a longer series."
            )
        last = self.series.time[-1]
        if (time[-1].tz_localize(None) - last.tz_localize(None)).days <= STALE_DAYS:
            return []
        return [
            f"The cash rate ends on {bar_name(last)}; its last value is used after that. Give a "
            "longer series, or set end=."
        ]


class TreasuryBillRate(CashRate):
    """The default: the bundled US T-bill yields, then any that came with the prices."""

    stated = "The US 3-month T-bill rate"

    def __init__(self, recent: Yields | None = None) -> None:
        self.known_from, self.values = bundled_yields()
        if recent is not None:
            self.known_from = np.append(self.known_from, recent.known_from)
            self.values = np.append(self.values, recent.values)
        self.values = read_only(np.append(0.0, self.values))  # after 0, 1, 2... of those times
        self.times: list[int] = self.known_from.tolist()  # searched faster for a stream's one bar

    def for_assets(self, symbols: tuple[str, ...], origins: Mapping[str, Origin]) -> CashRate:
        stated = [origin.currency for origin in origins.values() if origin.currency]
        if currency := foreign_currency(symbols, stated):
            reason = "prices are" if stated else "symbols suggest prices"
            return CashRate(
                0.0,
                f"Cash earns nothing, since the {reason} in {currency} and the default rate is "
                "for US dollars. Give cash_rate= (--cash-rate).",
            )
        recent = [origin.recent_yields for origin in origins.values() if origin.recent_yields]
        longest = max(recent, key=lambda yields: len(yields.values), default=None)
        return self if longest is None else TreasuryBillRate(longest)

    def known(self, instants: Ints, zone: tzinfo | None, intraday: bool) -> Floats:
        """Zero before the history begins, and its last value after it ends."""
        first = bisect_right(self.times, instants.item(0))
        if len(instants) == 1:
            return self.values[first : first + 1].copy()
        last = bisect_right(self.times, instants.item(-1))
        edges = np.zeros(last - first + 2, np.int64)
        edges[1:-1], edges[-1] = instants.searchsorted(self.known_from[first:last]), len(instants)
        return self.values[first : last + 1].repeat(edges[1:] - edges[:-1])

    def notes(self, instants: Ints) -> list[str]:
        notes, begins, ends = [], self.times[0], self.times[-1]
        if instants[0] < begins:
            notes.append(
                f"Cash earns nothing before {pd.Timestamp(begins):%Y-%m-%d}, where the T-bill "
                "history begins. Give cash_rate= (--cash-rate) for earlier years."
            )
        carried = int(instants[-1]) - ends
        # A short stretch of a long run moves its annual figures by a few basis points at most.
        if carried > max(CURRENT_FOR, (int(instants[-1]) - int(instants[0])) // 10):
            notes.append(
                f"The T-bill history ends on {pd.Timestamp(ends):%Y-%m-%d}, so its last rate, "
                f"{self.values[-1]:.2%}, was carried for {carried // DAY:,} days. "
                'cash_rate="^IRX" downloads the true rates.'
            )
        return notes


@cache
def bundled_rate() -> TreasuryBillRate:
    return TreasuryBillRate()


def cash_rate_of(source: Any) -> CashRate:
    """The rate that the option `cash_rate` asks for."""
    if source is None:
        return bundled_rate()
    if not isinstance(source, (float, int)) and isinstance(source, pd.Series | str | PathLike):
        return RateSeries(source)
    hint = "It is an annual fraction: 0.02 is 2%."
    return CashRate(number("cash_rate", source, at_least=-0.1, at_most=0.5, hint=hint))
