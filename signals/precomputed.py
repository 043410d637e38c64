"""Scores worked out elsewhere."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats
from backtester.contracts import Bars, Views
from backtester.contracts.weights import Weights, unmarked
from backtester.data import read_dated
from backtester.errors import DataError, ParameterError, options_go_to
from backtester.market.calendar import bar_name
from backtester.market.dated import DatedRows
from backtester.signals.checks.audit import AuditedSignal

STALE_DAYS = 5  # more than a long weekend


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
        if isinstance(table, str | PathLike):
            with options_go_to("Precomputed(path, option=...)", flags=False):
                table = read_dated(table, **reading)
        elif reading:
            raise ParameterError(f"Precomputed takes no {min(reading)}= with a table in memory.")
        if not isinstance(table, pd.DataFrame | pd.Series):
            kind = type(table).__name__
            raise ParameterError(f"Precomputed takes a DataFrame, time × symbol, not a {kind}.")
        self.allow_lookahead, self.is_series = allow_lookahead, isinstance(table, pd.Series)
        labels = [table.name] if isinstance(table, pd.Series) else table.columns.tolist()
        self.symbols = [str(label) for label in labels]
        self.rows = DatedRows(table, "Precomputed's table")
        if len(set(self.symbols)) < len(self.symbols):
            twice = next(name for name in self.symbols if self.symbols.count(name) > 1)
            raise DataError(f"Precomputed's table has two columns named {twice!r}. Keep one.")
        if np.isinf(self.rows.values).any():
            row, column = np.argwhere(np.isinf(self.rows.values))[0]
            raise DataError(
                f"Precomputed's table is infinite for {self.symbols[column]} on "
                f"{bar_name(self.rows.time[row])}. Use NaN for no view."
            )

    def start(self, bars: Bars) -> None:
        super().start(bars)
        unnamed = self.is_series and len(bars.symbols) == 1
        self.places = [0] if unnamed else [bars.column(symbol) for symbol in self.symbols]
        self.in_order = self.places == list(range(len(bars.symbols)))

    def views(self, bars: Bars, first: int) -> Views:
        rows = self.rows.known(bars.instants[first:], bars.zone, bars.is_intraday)
        if self.in_order:
            return Views(rows, are_weights=self.are_weights)
        score: Floats = np.full((len(rows), len(bars.symbols)), np.nan)
        score[:, self.places] = rows
        return Views(score, are_weights=self.are_weights)

    def scores_so_far(self, bars: Bars) -> Floats:
        if len(self.blocks[0]) == len(bars):
            return self.blocks[0]
        return self.views(bars, 0).score  # often the table itself, with nothing to copy

    def remarks(self, bars: Bars) -> list[str]:
        return super().remarks(bars) + self.ends_early(bars)

    def ends_early(self, bars: Bars) -> list[str]:
        stamps = self.rows.stamps
        age = int(bars.instants[-1]) - int(stamps[-1])
        if len(stamps) < 3 or age < STALE_DAYS * DAY or age < 2 * np.diff(stamps).max():
            return []
        return [
            f"Precomputed's table ends on {bar_name(self.rows.time[-1])}, and its last row stands "
            f"until {bar_name(bars.now)}. Extend the table, or set end=."
        ]
