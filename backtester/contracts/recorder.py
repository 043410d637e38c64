"""`Recorder`: keeps the values that a signal passes to `bars.record`."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts.rankings import RankingLog
from backtester.errors import ParameterError


class Assets(Protocol):
    """As much of `Bars` as says where a value belongs."""

    @property
    def symbols(self) -> tuple[str, ...]: ...

    def column(self, symbol: str) -> int: ...

    def __len__(self) -> int: ...


Answer = TypeVar("Answer")
Shown = TypeVar("Shown")

# Runs on several threads share a tape, so the recorder in use cannot be kept there.
RECORDER: ContextVar["Recorder | None"] = ContextVar("recorder", default=None)

# Where a pair's own stops are kept, by the reason that their fills get: the z-score, under each
# leg, at the close on which one fired. No keyword spells these names, so they are not the user's.
PAIR_STOPS = {"zscore_stop": "pair stop: z-score", "max_bars": "pair stop: time"}


class Recorder:
    """Each name has a number by bar, or by bar and asset. NaN is a bar without one."""

    def __init__(self, tape: object) -> None:
        self.tape, self.first = tape, 0
        self.tables: dict[str, Floats] = {}
        self.rankings: list[RankingLog] = []

    def during(self, on_block: Callable[[Shown, int], Answer], bars: Shown, first: int) -> Answer:
        """Call a signal, and keep what it records on the bars from `first` on."""
        outer, self.first, token = self.first, first, RECORDER.set(self)
        try:
            return on_block(bars, first)
        finally:
            self.first = outer
            RECORDER.reset(token)

    def add_bar(self, name: str, value: Any, bars: Assets) -> None:
        stop, assets = len(bars), len(bars.symbols)
        if isinstance(value, float):  # the usual case
            self.table(name, stop, ())[stop - 1] = value
        elif isinstance(value, dict | pd.Series):
            row = self.table(name, stop, (assets,))[stop - 1]
            for symbol, number in value.items():
                row[bars.column(str(symbol))] = numbers(name, number, "one number a symbol", ())
        else:
            row = numbers(name, value, "a number, or one for each asset", (), (assets,))
            self.table(name, stop, row.shape)[stop - 1] = row

    def add_block(self, name: str, value: Any, bars: Assets) -> None:
        stop, count = len(bars), len(bars) - self.first
        if count <= 0:
            return
        if isinstance(value, Mapping):
            table = self.table(name, stop, (len(bars.symbols),))
            for symbol, column in value.items():
                rows = last_rows(name, column, count, ())
                table[stop - len(rows) : stop, bars.column(str(symbol))] = rows
        else:
            if isinstance(value, pd.DataFrame):
                value = value.reindex(columns=list(bars.symbols))
            rows = last_rows(name, value, count, (len(bars.symbols),))
            self.table(name, stop, rows.shape[1:])[stop - len(rows) : stop] = rows

    def table(self, name: str, stop: int, shape: tuple[int, ...]) -> Floats:
        """That name's array, with room for `stop` bars."""
        table = self.tables.get(name)
        if table is not None and table.shape[1:] != shape:
            raise ParameterError(f"{name} was recorded both by asset and as one number a bar.")
        if table is None or len(table) < stop:
            grown = self.tables[name] = np.full((stop + stop // 2, *shape), np.nan)
            if table is not None:
                grown[: len(table)] = table
            return grown
        return table

    def between(self, first: int, stop: int) -> dict[str, Floats]:
        """Each name's rows for these bars. Later bars do not write to them."""
        return {n: self.table(n, stop, t.shape[1:])[first:stop] for n, t in self.tables.items()}


def last_rows(name: str, value: Any, count: int, by_asset: tuple[int, ...]) -> Floats:
    """Up to `count` of them. One number stands for every bar."""
    bars = np.shape(value)[:1]
    rows = numbers(name, value, "a row for each bar", bars, bars + by_asset if bars else ())
    if bars and len(rows) < count:
        raise ParameterError(f"{name} has {len(rows)} rows, for a block of {count} bars.")
    return rows[-count:] if bars else np.full(count, rows)


def numbers(name: str, value: Any, wanted: str, *shapes: tuple[int, ...]) -> Floats:
    try:
        values = np.asarray(value, float)
    except (TypeError, ValueError):
        raise ParameterError(f"record takes numbers, and {name} is {value!r:.40}.") from None
    if values.shape not in shapes:
        raise ParameterError(f"record takes {wanted}, and {name} has shape {values.shape}.")
    return values
