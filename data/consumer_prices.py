"""Consumer price indexes: the bundled one for the US, and a user's own.

consumer_prices.csv is the US Bureau of Labor Statistics' CPI-U, not seasonally adjusted, which FRED
calls CPIAUCNS. It is in the public domain. No figure was published for October 2025.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.periods import MONTH, period_of
from backtester.data.options import LoadOptions
from backtester.data.rates import read_column, table_of
from backtester.data.readers.layout import find_layout

BUNDLE = Path(__file__).with_suffix(".csv")
PUBLISHED_BY = 24 * DAY  # into the next month: the 25th
INDEX_NAME = re.compile("cpi(?!t)|hicp|index|level", re.IGNORECASE)  # FPCPITOTLZG is a rate
HIGHEST_PERCENTAGE = 25


class IndexLevels(NamedTuple):
    known_from: Ints  # local times, in nanoseconds since 1970
    values: Floats


def when_published(months: Ints) -> Ints:
    return MONTH.first_day(MONTH.number(months) + 1) + PUBLISHED_BY


@cache
def bundled_index() -> IndexLevels:
    rows = np.loadtxt(BUNDLE, [("day", "M8[ns]"), ("level", float)], delimiter=",", skiprows=1)
    return IndexLevels(when_published(rows["day"].astype("int64")), rows["level"].copy())


def read_index(source: Any, options: LoadOptions) -> IndexLevels | None:
    """The price index in a file or a Series, or None if it holds rates.

    Figures dated the first of each month are that month's, and count once they are published. The
    first also stands from its own date, so that an index may begin when the prices do.
    """
    table = table_of(source, options)
    layout = find_layout(table, options)
    named = [own for name, own in layout.assets.items() if INDEX_NAME.search(name)]
    column = next(iter(named[0].values())) if len(named) == 1 else None
    bars, column = read_column(table, layout, options, column)
    name = f"{table.headers[column]} {getattr(source, 'name', '')}"
    levels, times = bars.fields["rate"], bars.instants
    has_scale = INDEX_NAME.search(name) or levels[0] == 1 or levels.max() > HIGHEST_PERCENTAGE
    if not (has_scale and levels.min() > 0.5 and (levels[1:] > 0.8 * levels[:-1]).all()):
        return None
    if period_of(times) is MONTH and (MONTH.first_day(MONTH.number(times)) == times).all():
        times = np.append(times[0], when_published(times[1:]))
    return IndexLevels(times, levels)
