"""Scores worked out elsewhere."""

from os import PathLike
from typing import Any, cast

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Array, Floats
from backtester.compiled import kernel
from backtester.contracts import Bars, Views
from backtester.contracts.weights import Weights, unmarked
from backtester.data import read_dated
from backtester.errors import DataError, ParameterError, options_go_to
from backtester.market.calendar import bar_name
from backtester.market.dated import DatedRows
from backtester.signals.checks.audit import AuditedSignal

STALE_DAYS = 5  # more than a long weekend


class SymbolTable(DatedRows):
    """A user's table, time × symbol."""

    symbols: tuple[str, ...]

    def __init__(
        self, table: pd.DataFrame | pd.Series, name: str, keeps_flags: bool = False
    ) -> None:
        super().__init__(table, name, keeps_flags)
        if isinstance(table, pd.Series):
            self.is_series, self.symbols = True, (str(table.name),)
        else:
            self.is_series, self.symbols = False, distinct_symbols(table, name)
        if self.values.dtype.kind == "f" and has_infinity(self.values.ravel()):
            row, column = np.argwhere(np.isinf(self.values))[0]
            raise DataError(
                f"{name} is infinite for {self.symbols[column]} on {bar_name(self.time[row])}. "
                "Use NaN for no view."
            )

    def places(self, bars: Bars) -> list[int] | None:
        """Each column's asset in a run. None if they are the run's own, in order."""
        symbols = bars.symbols
        if symbols == self.symbols or (self.is_series and len(symbols) == 1):
            return None
        return [bars.column(symbol) for symbol in self.symbols]


@kernel
def has_infinity(values: Floats) -> bool:
    count = 0
    for place in range(len(values)):
        count += abs(values[place]) == np.inf
    return count > 0


def distinct_symbols(table: pd.DataFrame, name: str) -> tuple[str, ...]:
    symbols = tuple(map(str, table.columns.array.to_numpy(object)))
    if len(set(symbols)) < len(symbols):
        twice = next(symbol for symbol in symbols if symbols.count(symbol) > 1)
        raise DataError(f"{name} has two columns named {twice!r}. Keep one.")
    return symbols


def in_places(rows: Array, places: list[int] | None, bars: Bars, absent: float) -> Array:
    """The rows of a `SymbolTable`, with a column for each of the run's assets."""
    if places is None:
        return rows
    placed = np.full((len(rows), len(bars.symbols)), absent, rows.dtype)
    placed[:, places] = rows
    return cast(Array, placed)


class Precomputed(AuditedSignal):
    """Replays a table of scores.

    A row stands from the first bar at or after its time until the next row. On intraday bars, one
    with only a date stands from the next day. A symbol without a column has no view.

    Args:
        table: Scores, time × symbol, or a file of them, or `Weights` of either.
        allow_lookahead: Run it even if it predicts the returns too well to have been known. The
            default is False.
        reading: For a file, the options of `read_dated`.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Precomputed
        >>> prices = sample()[["KO", "PEP"]]
        >>> scores = prices.close.resample("ME").last().pct_change(6)
        >>> result = backtest(prices, Precomputed(scores))
    """

    name = "Precomputed's table"

    def __init__(
        self,
        table: pd.DataFrame | pd.Series | str | PathLike[str] | Weights,
        allow_lookahead: bool = False,
        **reading: Any,
    ) -> None:
        table, self.are_weights = unmarked(table)
        if isinstance(table, (str, PathLike)):
            with options_go_to("Precomputed(path, option=...)", flags=False):
                table = read_dated(table, **reading)
        elif reading:
            raise ParameterError(f"Precomputed takes no {min(reading)}= with a table in memory.")
        if not isinstance(table, (pd.DataFrame, pd.Series)):
            kind = type(table).__name__
            raise ParameterError(f"Precomputed takes a DataFrame, time × symbol, not a {kind}.")
        self.allow_lookahead, self.rows = allow_lookahead, SymbolTable(table, self.name)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.places = self.rows.places(bars)

    def views(self, bars: Bars, first: int) -> Views:
        rows = self.rows.known(bars.instants[first:], bars.zone, bars.is_intraday)
        return Views(in_places(rows, self.places, bars, np.nan), are_weights=self.are_weights)

    def scores_so_far(self, bars: Bars) -> Floats:
        if len(self.blocks[0]) == len(bars):
            return self.blocks[0]
        return self.views(bars, 0).score  # often the table itself, with nothing to copy

    def remarks(self, bars: Bars) -> list[str]:
        return super().remarks(bars) + self.ends_early(bars)

    def ends_early(self, bars: Bars) -> list[str]:
        ticks, scale = self.rows.ticks, self.rows.scale
        age = bars.instants.item(-1) - ticks.item(-1) * scale
        if len(ticks) < 3 or age < STALE_DAYS * DAY or age / scale < 2 * np.diff(ticks).max():
            return []
        return [
            f"Precomputed's table ends on {bar_name(self.rows.time[-1])}, and its last row stands "
            f"until {bar_name(bars.now)}. Extend the table, or set end=."
        ]
