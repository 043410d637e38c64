"""The options of `load`, and the limits on the size of its input."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from backtester.data.readers.vocabulary import HEADERS, field_of, plain
from backtester.errors import DataError, ParameterError, one_of

MAX_BYTES = 4 * 10**9
MAX_CELLS = 250_000_000
RETURN_UNITS = ("fraction", "percent", "gross", "log")
AS_RETURNS = (
    "If the table holds returns, tell load how they are written: returns=True for fractions such "
    "as 0.02, or 'percent', 'gross' (1.02) or 'log' (--returns fraction, percent, gross or log)."
)

StatedSplits = Mapping[str, Mapping[Any, float | str]]  # symbol: {ex-date: ratio}


@dataclass(frozen=True)
class LoadOptions:
    """The options of `load`, which describes them."""

    columns: Mapping[str, str] | None = None
    adjusted: bool | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    accept_jumps: bool | Collection[str] = False
    timezone: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    returns: bool | str | None = None
    splits: StatedSplits | None = None
    dated: bool = True  # False for `read_table`, whose rows need no date

    def __post_init__(self) -> None:
        for name in ("adjusted", "dayfirst"):
            if getattr(self, name) not in (None, True, False):
                raise ParameterError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if not isinstance(self.accept_jumps, bool | Collection):
            raise ParameterError("accept_jumps must be True, False or a list of symbols.")
        if not isinstance(self.columns, Mapping | None):
            raise ParameterError('columns must map headers to fields, as in {"Kurs": "close"}.')
        if not isinstance(self.returns, bool | None):
            one_of("returns", self.returns, RETURN_UNITS)
        if self.decimal is not None:
            one_of("decimal", self.decimal, (".", ","))
        try:
            "A".encode(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise ParameterError(f"{self.encoding!r} is no encoding. Try 'cp1250'.") from None
        try:
            ZoneInfo(self.timezone or "UTC")
        except (LookupError, TypeError, ValueError, OSError):
            raise ParameterError(
                f"{self.timezone!r} is no time zone. Try 'America/New_York' or 'UTC'."
            ) from None

    @cached_property
    def renamed(self) -> dict[str, str]:
        """Plain header → field, whichever way round `columns` was written."""
        renamed = {}
        for pair in (self.columns or {}).items():
            header, field = map(str, pair)
            if field not in HEADERS and (header in HEADERS or not field_of(field)):
                header, field = field, header
            if not (known := field if field in HEADERS else field_of(field)):
                raise ParameterError(
                    f"columns pairs {pair[0]!r} with {pair[1]!r}, but one of the two must be a "
                    f"field: {', '.join(HEADERS)}."
                )
            renamed[plain(header)] = known
        return renamed

    def field(self, header: str) -> str | None:
        field = self.renamed.get(plain(header)) or field_of(header)
        if field == "return":  # in a table of returns, they stand where closes would
            return "close" if self.returns else "ignore"
        return field

    @cached_property
    def stated_splits(self) -> dict[str, dict[pd.Timestamp, float]]:
        try:
            return {
                str(symbol): {_date(date): _ratio(ratio) for date, ratio in ratios.items()}
                for symbol, ratios in (self.splits or {}).items()
            }
        except (AttributeError, ArithmeticError, TypeError, ValueError):
            raise ParameterError(
                "splits must give each symbol its dates, and the new shares for an old one, as in "
                f"{{'AAPL': {{'2020-08-31': 4}}}}, not {self.splits!r}."
            ) from None

    def accepts_jumps(self, symbol: str) -> bool:
        accepted = self.accept_jumps
        if isinstance(accepted, bool):
            return accepted
        return symbol == accepted if isinstance(accepted, str) else symbol in accepted


def _date(date: object) -> pd.Timestamp:
    return pd.Timestamp(datetime.fromisoformat(str(date)).date()).as_unit("ns")


def _ratio(ratio: float | str) -> float:
    """4, "4:1" and "4-for-1" are the same."""
    new, old, *rest = *map(float, re.split(r"[:/]|-?for-?", str(ratio))), 1.0
    if len(rest) > 1 or not 1e-6 <= new / old <= 1e6:
        raise ValueError(ratio)
    return new / old


def naming(header: str, field: str) -> str:
    """The option that gives a header its meaning, for Python and for the command line."""
    return f"columns={ {header: field} } (--columns {f'{header}={field}'!r})"


def check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise DataError(
            f"{name}: {rows:,} rows by {columns:,} columns is past the limit of {MAX_CELLS:,} "
            "values. Use fewer assets, a shorter period or longer bars."
        )


def check_bytes(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise DataError(
            f"{name} is past the limit of {limit / 1e9:g} GB. Use fewer assets, a shorter period "
            "or Parquet files."
        )
