"""Numbers as people read them. What is not defined reads "n/a", never "nan"."""

import math
from collections.abc import Callable, Hashable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from backtester.market.calendar import bar_name

Format = Callable[[Any], str]
Formats = Format | Mapping[Any, Format]  # one for all cells, or by the label of a column or a row

MISSING = "n/a"


def fixed(spec: str) -> Format:
    """A format from one of Python's, such as "+.1%"."""

    def show(value: float) -> str:
        if not math.isfinite(value):
            return MISSING if math.isnan(value) else "∞" if value > 0 else "-∞"
        if abs(value) >= 1e15 or (abs(value) >= 1e6 and "%" in spec):
            return f"{value * 100:.1e}%" if "%" in spec else f"{value:.2e}"
        text = format(value, spec)
        return text if text.strip("+-0.%") else text.lstrip("+-")  # zero has no sign

    return show


percent = fixed(",.1%")
signed_percent = fixed("+,.1%")
decimal = fixed(",.2f")
signed = fixed("+,.3f")
count = fixed(",.0f")
significant = fixed(",.4g")


def signed_rate(value: float) -> str:
    """A part of a return. One under 1% gets a second decimal."""
    return fixed("+.2%")(value) if abs(value) < 0.01 else signed_percent(value)


def money(value: float) -> str:
    return count(value) if abs(value) >= 100 else decimal(value)


def chance(value: float) -> str:
    """Never rounded to certainty."""
    return "<1%" if value < 0.01 else ">99%" if value > 0.99 else fixed(".0%")(value)


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else fixed(".3f")(value)


def plain(value: Any, number: Format | None = None) -> str:
    """Any cell or label as text. Only a number is given to the format."""
    if type(value) is str:
        return value
    if type(value) is float and number:
        return number(value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(map(plain, value))
    if value is None or value is pd.NaT or value is pd.NA:
        return MISSING
    if isinstance(value, Real):
        if number is None and isinstance(value, Integral):
            return str(value)
        return (number or (count if 1e4 <= abs(float(value)) < 1e15 else significant))(value)
    if isinstance(value, pd.Timestamp):
        return f"{cell(value)} {value.tzname()}" if value.tz else cell(value)
    return str(value)


def cell(value: Any, number: Format | None = None) -> str:
    """As `plain`, but without a time's zone. Either leaves out zero seconds."""
    if not isinstance(value, pd.Timestamp):
        return plain(value, number)
    return bar_name(value.tz_localize(None)).removesuffix(":00")


def words(name: Hashable) -> str:
    """One of our own snake_case names as a heading."""
    text = str(name).replace("_", " ")
    return text[:1].upper() + text[1:]


def cells(frame: pd.DataFrame, formats: Formats | None = None) -> list[list[str]]:
    """The table as rows of text: the header first, and each row's label before its values."""

    def format_of(row: Hashable, column: Hashable) -> Format | None:
        if isinstance(formats, Mapping):
            return formats.get(column) or formats.get(row)
        return formats

    corner = ", ".join(str(name) for name in frame.index.names if name is not None)
    rows = [[corner, *map(plain, frame.columns)]]
    for label, *values in frame.itertuples(name=None):
        pairs = zip(frame.columns, values, strict=True)
        rows.append([cell(label), *(cell(x, format_of(label, column)) for column, x in pairs)])
    return rows


def by_row(frame: pd.DataFrame, formats: Mapping[Any, Format]) -> pd.DataFrame:
    """As text, for a table whose columns have users' names, which might match a row's."""
    rows = [
        [plain(value, formats.get(label)) for value in row]
        for label, *row in frame.itertuples(name=None)
    ]
    return pd.DataFrame(rows, frame.index, frame.columns)
