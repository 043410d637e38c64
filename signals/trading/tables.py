"""The conditions and prices of `Trades`, each from a function or a ready table."""

from copy import copy
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats
from backtester.contracts import Bars, Views
from backtester.contracts.trades import Distance
from backtester.data import read_dated
from backtester.errors import ParameterError, options_go_to
from backtester.signals.checks.audit import AuditedSignal
from backtester.signals.precomputed import Precomputed, SymbolTable, in_places
from backtester.signals.vectorized import Vectorized

CONDITIONS = ("enter", "exit", "short", "cover")
LATEST, NEAR = 64, 0.25  # bars; a fraction of the close


def as_table(
    role: str, given: Any, lookback: int | None, each_asset: bool
) -> "ReadyCondition | ReadyPrices | Vectorized":
    name = f"Trades' {role}"
    if isinstance(given, (pd.Series, pd.DataFrame, str, PathLike)):
        return ReadyCondition(given, name) if role in CONDITIONS else ReadyPrices(given, name)
    if isinstance(given, Distance):
        raise ParameterError(
            f"{name} takes a distance as a function or a table. For a fixed one in traded prices, "
            f"give prices.close * 0 + {given.price!r:.20}."
        )
    if not callable(given):
        raise ParameterError(
            f"{name} must be a function such as lambda close: ..., or a table by date, not "
            f"{given!r:.40}."
        )
    table = Vectorized(given, lookback, each_asset)
    table.name = name
    return table


class ReadyCondition(SymbolTable):
    """A row is read once, on the first bar at or after its time, so a list of dates will do."""

    def __init__(self, table: Any, name: str) -> None:
        if not isinstance(table, (pd.Series, pd.DataFrame)):
            with options_go_to("read_dated(path, option=...)", flags=False):
                table = read_dated(table)
        super().__init__(table, name, keeps_flags=True)
        if self.values.dtype.kind != "b":
            self.values = self.values > 0

    def flags(self, bars: Bars, first: int, places: list[int] | None) -> Flags:
        before = first and first - 1
        latest = self.latest(bars.instants[before:], bars.zone, bars.is_intraday)
        rows = self.values[latest]
        if not isinstance(latest, slice):
            rows &= np.diff(latest, prepend=-1)[:, None] > 0
        return in_places(rows[first - before :], places, bars, False)


class ReadyPrices(Precomputed):
    """They are as traded, like `prices.close` from which they were worked out."""

    def __init__(self, table: Any, name: str) -> None:
        self.name = name
        super().__init__(table)

    def views(self, bars: Bars, first: int) -> Views:
        views = super().views(bars, first)
        if bars.has("splits") or bars.has("dividends"):
            return Views(views.score * bars.adjustment[first:])
        return views


class Levels(AuditedSignal):
    """Prices or distances, which are tested for look-ahead as fractions of the close."""

    def __init__(self, table: Vectorized | Precomputed) -> None:
        self.source, self.name = table, table.name

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.table, self.gaps = copy(self.source), np.empty((0, 0))
        self.table.start(bars)

    def preview(self, bars: Bars | None) -> None:
        super().preview(bars)
        self.table.preview(bars)

    def views(self, bars: Bars, first: int) -> Views:
        self.prices: Floats = self.table.views(bars, first).score
        self.gaps = self.prices / bars.last_close[first:] - 1
        return Views(self.gaps)

    def is_near_the_price(self) -> bool:
        """Judged on the latest bars."""
        gaps = np.abs(self.gaps[-LATEST:])
        return bool((gaps < NEAR).sum() > (gaps >= NEAR).sum())
