"""`load_rate`: the interest on cash, as annual fractions by date."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.data.cleaning.alignment import align
from backtester.data.cleaning.history import AssetBars, in_order
from backtester.data.options import LoadOptions
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.layout import Layout, find_layout
from backtester.data.readers.table import Table, as_text, from_frame
from backtester.data.readers.vocabulary import FACTOR_RETURNS, RATES, field_of, plain
from backtester.data.remote.cache import default_folder
from backtester.data.remote.yahoo import fetch
from backtester.errors import DataError

HIGHEST_RATE = 0.5  # above this, a fraction is plainly a percentage
HIGHEST_BILL_RATE = 0.23  # America's record, for the series known by name


def load_rate(
    source: "str | os.PathLike[str] | pd.Series[Any] | pd.DataFrame",
    *,
    percent: bool | None = None,
    **options: Any,
) -> "pd.Series[float]":
    """Annual rates as fractions, by the date from which each was known.

    FRED's and Yahoo's files are in percent, and so is a column marked "%". A Series, or a column
    headed "rate", holds fractions. `percent` overrules that, and the other options are `load`'s.
    "^IRX" downloads the three-month bill.
    """
    reading = LoadOptions(**options)
    table = _table(source, reading)
    layout = find_layout(table, reading)
    column = _rate_column(table, layout)
    header = table.header(column)
    found = read_histories(table, Layout(layout.labels, {header: {"rate": column}}), reading)
    history = in_order(found[0])
    if not len(history.rows):
        raise DataError(f"{table.name} holds no rates.")
    if percent is None:
        percent = not table.in_memory and _in_percent(table, column)
        if table.in_memory and plain(header) in RATES:
            _refuse_hundredths(history)
    if percent:
        history.fields["rate"] = history.fields["rate"] / 100
    _check_size(history, percent, HIGHEST_BILL_RATE if plain(header) in RATES else HIGHEST_RATE)
    history.clock = None
    time, fields = align([history])
    monthly = len(time) > 2 and time.is_month_start.all()
    if monthly and not table.in_memory and _is_fred(table, header):
        time += pd.offsets.MonthBegin()  # FRED dates a month's average on its first day
    return pd.Series(fields["rate"][:, 0], time, name="rate", copy=True)


def _table(source: object, options: LoadOptions) -> Table:
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name if plain(str(source.name)) in RATES else "rate")
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "The table of rates", in_memory=True)
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"A rate is read from a file or a Series, not {type(source).__name__!r}.")
    if source == "^IRX" and not Path(source).exists():
        ((_, found),) = fetch(["^IRX"], (None, None), "1d", default_folder(), False, None)
        return from_frame(found.bars[["Close"]], "Yahoo's ^IRX")
    return read_tables(find_file(Path(source)), options)[0]


def _rate_column(table: Table, layout: Layout) -> int:
    if FACTOR_RETURNS in map(plain, layout.assets):
        raise DataError(
            f"{table.name} holds returns a period, not annual rates. "
            "Use FRED's DTB3 or Yahoo's ^IRX."
        )
    if len(layout.assets) > 1:
        raise DataError(
            f"{table.name} has several series: {list(layout.assets)[:8]}. Keep one, or name it: "
            "load_rate(..., columns={'Its header': 'close'})."
        )
    (columns,) = layout.assets.values()
    return columns.get("close", columns.get("adj_close", 0))


def _is_fred(table: Table, header: str) -> bool:
    return plain(header) in RATES or ("observation_date",) in table.headers


def _in_percent(table: Table, column: int) -> bool:
    header = table.header(column)
    marks = header.lower() + "".join(as_text(table.columns[column][:50]).to_pylist())
    quoted = any("close" in word.lower() and field_of(word) for word in table.headers[column])
    if "%" in marks or "percent" in marks or quoted or _is_fred(table, header):
        return True
    if plain(header) in ("rate", "cashrate") or "fraction" in marks:
        return False
    if plain(table.symbol) in RATES:
        return True
    raise DataError(
        f"{table.name} does not say whether {header!r} is in percent. Head the column 'percent' "
        "or 'fraction', or call load_rate(..., percent=True) or False."
    )


def _refuse_hundredths(history: AssetBars) -> None:
    """FRED's 0.05 of the years near zero is a percentage. As a fraction it has more decimals."""
    hundredths = 100 * history.fields["rate"]
    if np.ptp(hundredths) and np.allclose(hundredths, hundredths.round(), rtol=0, atol=1e-9):
        raise DataError(
            f"{history.symbol} looks like FRED's percentages, but a Series holds fractions, 0.02 "
            "for 2%. Divide it by 100, or give the path of its file."
        )


def _check_size(history: AssetBars, percent: bool, highest: float) -> None:
    rates = history.fields["rate"]
    for bar in np.flatnonzero((rates > highest) | (rates < -0.1))[:1]:
        mend = "Is this a file of prices?"
        if not percent:
            mend = "Rates are fractions, 0.02 for 2%: divide by 100, or head the column 'percent'."
        raise history.error(bar, "rate", f"that is a rate of {rates[bar]:.0%} a year. {mend}")
