"""`load_rate`: the interest on cash, as annual fractions by date."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats
from backtester.data.cleaning.history import PriceHistory, in_order
from backtester.data.cleaning.periods import MONTH, WEEK, period_of
from backtester.data.options import LoadOptions
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.columns import close_of
from backtester.data.readers.dates import USUAL_UNIT
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.layout import TableLayout, find_layout
from backtester.data.readers.table import RawTable, as_text, from_frame
from backtester.data.readers.vocabulary import FACTOR_RETURNS, RATES, field_of, plain
from backtester.data.treasury_bills import bond_equivalent_yield, bundled_yields
from backtester.errors import DataError

HIGHEST_RATE = 0.5  # above this, a fraction is plainly a percentage
HIGHEST_US_RATE = 0.23  # the record

# The series that are quoted as discount rates, and their bills' days to maturity.
DISCOUNT_DAYS = {
    **dict.fromkeys(("dtb4wk", "wtb4wk", "tb4wk"), 28),
    **dict.fromkeys(("dtb3", "wtb3ms", "tb3ms", "irx"), 91),
    **dict.fromkeys(("dtb6", "wtb6ms", "tb6ms"), 182),
    **dict.fromkeys(("dtb1yr", "wtb1yr", "tb1yr"), 364),
}
MONTHLY_MEANS = {"tb4wk", "tb3ms", "tb6ms", "tb1yr", "gs1m", "gs3m", "fedfunds"}
NAMED_SERIES = {*RATES, *DISCOUNT_DAYS}


def load_rate(
    source: "str | os.PathLike[str] | pd.Series[Any] | pd.DataFrame",
    *,
    percent: bool | None = None,
    **options: Any,
) -> "pd.Series[float]":
    """Read annual interest rates as fractions, by the date from which each was known.

    The rates are those that the source quotes. A T-bill's discount rate is marked as one in the
    Series' `attrs`, so that `cash_rate=` pays its bond-equivalent yield.

    Args:
        source: A file, a Series or a DataFrame of one rate by date, or "^IRX" to download the
            three-month bill's.
        percent: Whether 5.2 means 5.2%. By default FRED's and Yahoo's files are in percent, and
            so is a column marked "%". A Series, or a column headed "rate", holds fractions.
        **options: `load`'s options for reading a file, such as `dayfirst` and `decimal`.

    Example:
        >>> import pandas as pd
        >>> from backtester.data import load_rate
        >>> quoted = pd.Series([5.25, 5.5], pd.to_datetime(["2024-01-02", "2024-01-03"]))
        >>> load_rate(quoted, percent=True).tolist()
        [0.0525, 0.055]
    """
    reading = LoadOptions(**options)
    table = table_of(source, reading)
    layout = find_layout(table, reading)
    bars, column = read_column(table, layout, reading)
    header = table.headers[column]
    names = map(plain, (header, *layout.assets, table.symbol))
    name = next((name for name in names if name in NAMED_SERIES), "")
    earlier = source.attrs if isinstance(source, pd.Series) else {}
    if percent is None:
        percent = _in_percent(table, column, name)
        if not percent and not _are_fractions(table, header, bars.fields["rate"], earlier):
            _refuse_percentages(table, bars, name)
    rates = bars.fields["rate"] / (100 if percent else 1)
    _check_size(bars, rates, percent, HIGHEST_US_RATE if name else HIGHEST_RATE)
    is_vendors = bool(name) or _is_fred(table) or _is_quote(table, column)
    series = pd.Series(rates, _known_from(bars, name, is_vendors), name="rate")
    days = DISCOUNT_DAYS.get(name, earlier.get("discount_days"))
    series.attrs = {"discount_days": days, "checked_up_to": float(rates.max())}
    return series


def as_yields(rates: "pd.Series[float]") -> "pd.Series[float]":
    """What cash earns at the rates that `load_rate` returned."""
    if days := rates.attrs["discount_days"]:
        return pd.Series(bond_equivalent_yield(np.asarray(rates, np.float64), days), rates.index)
    return rates


def read_column(
    table: RawTable, layout: TableLayout, options: LoadOptions, column: int | None = None
) -> tuple[PriceHistory, int]:
    """The figures of one column as the field "rate", and its number. By default, the only one."""
    column = _rate_column(table, layout) if column is None else column
    chosen = TableLayout(layout.labels, {table.headers[column]: {"rate": column}})
    bars = in_order(read_histories(table, chosen, options)[0])
    if not len(bars.rows):
        raise DataError(f"{table.name} holds no rates.")
    return bars, column


def table_of(source: object, options: LoadOptions) -> RawTable:
    if isinstance(source, pd.Series):
        is_named = plain(str(source.name)) in NAMED_SERIES
        source = source.to_frame(source.name if is_named else "rate")
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "The table of rates", in_memory=True)
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"A rate is read from a file or a Series, not {type(source).__name__!r}.")
    if source == "^IRX" and not Path(source).exists():
        from backtester.data.remote.bill_rate import quoted_rates

        return from_frame(quoted_rates(), "Yahoo's ^IRX", symbol="^IRX")
    return read_tables(find_file(Path(source)), options)[0]


def _rate_column(table: RawTable, layout: TableLayout) -> int:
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
    return close_of(columns)


def _is_fred(table: RawTable) -> bool:
    return ("observation_date",) in table.words


def _is_quote(table: RawTable, column: int) -> bool:
    return any("close" in word.lower() and field_of(word) for word in table.words[column])


def _in_percent(table: RawTable, column: int, name: str) -> bool:
    header = table.headers[column]
    if "fraction" in header.lower():
        return False
    if table.in_memory:
        return "%" in header or "percent" in header.lower()
    marks = header.lower() + "".join(as_text(table.columns[column][:50]).to_pylist())
    if "%" in marks or "percent" in marks or _is_quote(table, column) or _is_fred(table):
        return True
    if plain(header) in ("rate", "cashrate"):
        return False
    if name:
        return True
    raise DataError(
        f"{table.name} does not say whether {header!r} is in percent. {_say_the_unit(table)}"
    )


def _say_the_unit(table: RawTable) -> str:
    if table.in_memory:
        return (
            "Rates are fractions, 0.02 for 2%: divide by 100, or say which they are with "
            "load_rate(rates, percent=True) or percent=False."
        )
    return (
        "Head the column 'percent' if 2 means 2%, or 'fraction' if 0.02 does; or call "
        "load_rate(path, percent=True) or percent=False."
    )


def _are_fractions(table: RawTable, header: str, rates: Floats, attrs: dict[Any, Any]) -> bool:
    """Whether the header says so, or `load_rate` has returned them and they have not grown."""
    return "fraction" in header.lower() or bool(rates.max() <= attrs.get("checked_up_to", -1))


def _refuse_percentages(table: RawTable, bars: PriceHistory, name: str) -> None:
    """Near zero a percentage passes for a fraction: 0.32% would be paid as 32%.

    Read as a fraction, it is too high, swings by whole points as no interest rate does, or is the
    US bill rate a hundred times over. A Series is not refused for its height alone.
    """
    rates = bars.fields["rate"]
    is_round = np.allclose(rates, rates.round(3), rtol=0, atol=1e-6)  # as percentages are quoted
    moves = np.diff(rates)[np.diff(rates) != 0]
    years = max((bars.instants[-1] - bars.instants[0]) / (365 * DAY), 0.25)
    swings = np.count_nonzero(moves[1:] * moves[:-1] < 0) >= 3 and abs(moves).sum() > 0.05 * years
    in_hundredths = bool(name) and len(moves) > 0 and np.allclose(rates, rates.round(2), atol=1e-9)
    is_high = not table.in_memory and rates.max() > (0.1 if is_round else HIGHEST_US_RATE)
    if is_high or (is_round and swings) or in_hundredths or _tracks_bills(bars):
        bar = int(rates.argmax())
        raise bars.error(
            bar,
            "rate",
            f"{rates[bar]:g} would be {rates[bar]:.0%} a year, and these rates look like "
            f"percentages. {_say_the_unit(table)}",
        )


def _tracks_bills(bars: PriceHistory) -> bool:
    """Whether the values follow the US bill rate of their dates, in percent."""
    known_from, yields = bundled_yields()
    months = known_from.searchsorted(bars.instants, "right").clip(max=len(yields) - 1)
    rates, percents = bars.fields["rate"], 100 * yields[months]
    return len(set(months)) > 3 and bool(np.abs(rates - percents).mean() < 0.3 * percents.std())


def _check_size(bars: PriceHistory, rates: Floats, percent: bool, highest: float) -> None:
    for bar in np.flatnonzero((rates > highest) | (rates < -0.1))[:1]:
        mend = "Is this a file of prices?"
        if not percent:
            mend = "Rates are fractions, 0.02 for 2%: divide by 100, or pass percent=True."
        raise bars.error(bar, "rate", f"that is a rate of {rates[bar]:.0%} a year. {mend}")


def _known_from(bars: PriceHistory, name: str, is_vendors: bool) -> pd.DatetimeIndex:
    """FRED dates a period's mean by its first day, and Yahoo its last close. Both come after it."""
    instants = bars.instants
    period = MONTH if name in MONTHLY_MEANS and len(instants) < 3 else period_of(instants)
    if is_vendors and bars.daily and period is not None:
        numbers = period.number(instants)
        if (period.first_day(numbers) == instants).all():
            instants = period.first_day(numbers + 1) - (3 * DAY if period is WEEK else 0)
    time = pd.DatetimeIndex(instants).as_unit(USUAL_UNIT)
    return time.tz_localize("UTC").tz_convert(bars.zone) if bars.zone else time
