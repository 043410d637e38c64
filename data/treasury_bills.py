"""The US three-month Treasury bill rate, which cash earns by default.

treasury_bills.csv is the series TB3MS of the Board of Governors of the Federal Reserve System
(H.15), from FRED at the Federal Reserve Bank of St. Louis. It is in the public domain.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from backtester.arrays import DAY, Floats, Ints

BUNDLE = Path(__file__).with_suffix(".csv")
THREE_MONTHS = 91  # days
CURRENT_FOR = 31 * DAY  # a monthly mean is replaced after this long at most


class Yields(NamedTuple):
    """Bond-equivalent yields, as annual fractions."""

    known_from: Ints  # midnights, in nanoseconds since 1970
    values: Floats


def bond_equivalent_yield(discount: Floats, days: int) -> Floats:
    """What a bill of this many days earns on its price, actual/365, by the Treasury's formulas.

    A discount rate is quoted on the face value and a year of 360 days, so it is lower.
    """
    gain, years = 1 / (1 - discount * days / 360) - 1, days / 365
    if days <= 183:
        return gain / years
    # A longer bill is compared with a bond whose first half-yearly coupon is reinvested.
    return (np.sqrt(years**2 + (2 * years - 1) * gain) - years) / (years - 0.5)


@cache
def bundled_yields() -> Yields:
    """Each month's mean, known from the first day of the next month."""
    columns = [("day", "datetime64[D]"), ("percent", float)]
    rows = np.loadtxt(BUNDLE, columns, delimiter=",", skiprows=1)
    next_months = rows["day"].astype("datetime64[M]") + np.timedelta64(1, "M")
    known_from = next_months.astype("datetime64[ns]").view("int64")
    return Yields(known_from, bond_equivalent_yield(rows["percent"] / 100, THREE_MONTHS))
