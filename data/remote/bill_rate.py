"""Yahoo's ^IRX, the three-month Treasury bill's discount rate."""

from pathlib import Path
from typing import Any

import pandas as pd

from backtester.arrays import DAY
from backtester.data.readers.dates import nanoseconds
from backtester.data.remote.cache import default_folder
from backtester.data.remote.download import Client
from backtester.data.remote.fetching import DateRange, fetch
from backtester.data.treasury_bills import (
    CURRENT_FOR,
    THREE_MONTHS,
    Yields,
    bond_equivalent_yield,
    bundled_yields,
)
from backtester.errors import DataError


def quoted_rates() -> pd.DataFrame:
    """All its closes, in percent."""
    found, _ = fetch("^IRX", DateRange(), "1d", default_folder(), Client(repair=False))
    return found.bars[["Close"]]


def recent_yields(until: pd.Timestamp, folder: Path, session: Any) -> Yields | None:
    """Yahoo's ^IRX after the bundle's end, if it is needed to reach `until` and can be had.

    A day's rate is known from the next midnight.
    """
    last = int(bundled_yields().known_from[-1])
    if until.value <= last + CURRENT_FOR:
        return None
    dates = DateRange(pd.Timestamp(last), until.normalize())
    try:
        found, _ = fetch("^IRX", dates, "1d", folder, Client(session, repair=False, back_off=()))
    except DataError:
        return None
    discount = found.bars["Close"] / 100
    known_from = nanoseconds(pd.DatetimeIndex(discount.index).tz_localize(None)) + DAY
    wanted = (known_from > last) & discount.between(-0.01, 0.25).to_numpy()
    values = bond_equivalent_yield(discount.to_numpy()[wanted], THREE_MONTHS)
    return Yields(known_from[wanted], values)
