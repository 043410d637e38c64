"""The interest on cash, as it was known at each close."""

from datetime import tzinfo
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints
from backtester.data import load_rate
from backtester.errors import DataError, number
from backtester.market.calendar import bar_name
from backtester.market.dated import DatedRows

STALE_DAYS = 42  # a monthly series is never this late


class CashRate:
    """One annual rate, or a series of them."""

    def __init__(self, source: Any) -> None:
        self.series: DatedRows | None = None
        self.stated: float | str = "series"
        if isinstance(source, pd.Series | str | PathLike):
            self.series = DatedRows(load_rate(source), "cash_rate")
        else:
            hint = "It is an annual fraction: 0.02 is 2%."
            self.stated = number("cash_rate", source, at_least=-0.1, at_most=0.5, hint=hint)

    def known(self, instants: Ints, zone: tzinfo | None, intraday: bool) -> Floats:
        """Before a series begins the rate is zero, since bars there can only be warming up."""
        if self.series is None:
            return np.full(len(instants), self.stated) if self.stated else np.zeros(len(instants))
        return np.nan_to_num(self.series.known(instants, zone, intraday)[:, 0])

    def check_cover(self, time: pd.DatetimeIndex, instants: Ints, intraday: bool) -> list[str]:
        """Refuse a series that begins after the account does, and note one that ends early."""
        if self.series is None:
            return []
        if np.isnan(self.series.known(instants[:1], time.tz, intraday)[0, 0]):
            raise DataError(
                f"cash_rate begins on {bar_name(self.series.time[0])}, and has no rate for "
                f"{bar_name(time[0])}, the first bar. Set start= later, or give a longer series."
            )
        last = self.series.time[-1]
        if (time[-1].tz_localize(None) - last.tz_localize(None)).days <= STALE_DAYS:
            return []
        return [f"The cash rate ends on {bar_name(last)}; its last value is used after that."]
