"""Calling a user's function with the tables of prices that its arguments name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Bars
from backtester.contracts.plugins import name_of
from backtester.contracts.recorder import last_rows
from backtester.contracts.validation import BadAnswer
from backtester.data.prices import Prices
from backtester.errors import ParameterError

TABLES = ("open", "high", "low", "close", "volume")


class TableCall:
    """An argument with a default keeps it, since `high=70` is a threshold and not a table."""

    def __init__(self, function: Callable[..., Any], each_asset: bool) -> None:
        self.function, self.each_asset = function, each_asset
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # some compiled functions have no signature
            parameters = []
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        needed = [p for p in named if p.default is p.empty]
        known = (*TABLES, "record") if len(needed) > 1 else TABLES
        if len(others := [p.name for p in needed if p.name not in known]) > 1:
            raise ParameterError(
                f"{name_of(function)} takes {' and '.join(others)}, which are not price tables. "
                f"Name them from {', '.join(TABLES)}, or give them defaults."
            )
        self.fields = [p.name if p.name in known else "close" for p in needed] or ["close"]
        self.keywords = [p.name for p in needed if p.kind is p.KEYWORD_ONLY]

    def __call__(
        self, bars: Bars, first: int, close: str, recorded: dict[str, Any]
    ) -> tuple[pd.Index, Any]:
        """The times from bar `first` on, and its answer. `close` names the closes' field.

        What the function passes to `record` is added to `recorded`.
        """
        tables = [table(bars, first, field, close) for field in self.fields if field != "record"]
        time = tables[0].index
        if not self.each_asset:
            return time, self.answer(tables, recorded.update)

        def record(symbol: str, /, **values: Any) -> None:
            for name, value in values.items():
                recorded.setdefault(name, {})[symbol] = value

        answers = {
            s: self.answer([rows[s] for rows in tables], partial(record, s)) for s in bars.symbols
        }
        return time, pd.DataFrame(answers, time)

    def answer(self, tables: list[Any], record: Callable[..., None]) -> Any:
        if "record" in self.fields:
            tables.insert(self.fields.index("record"), record)
        places = len(tables) - len(self.keywords)
        keywords = dict(zip(self.keywords, tables[places:], strict=True))
        return self.function(*tables[:places], **keywords)

    def other_prices(self, name: str, bars: Bars) -> list[str]:
        """A note if it reads `Prices` from outside, where dividends or splits set them apart."""
        if not (
            inspect.isfunction(self.function) and (bars.has("dividends") or bars.has("splits"))
        ):
            return []
        code, cells = self.function.__code__, self.function.__closure__ or ()
        seen = [self.function.__globals__.get(word) for word in code.co_names]
        seen += [cell.cell_contents for cell in cells if cell != type(cell)()]
        if not (any(isinstance(x, Prices) for x in seen) and set(TABLES) & set(code.co_names)):
            return []
        return [
            f"{name} reads prices from outside. Those are as traded, and its arguments are on a "
            "total-return scale, so comparing the two is wrong. Name what it needs as arguments, "
            "as in lambda close, high: ..."
        ]


def recorded_rows(name: str, value: Any, time: pd.Index, symbols: tuple[str, ...]) -> Floats:
    """A value that a function recorded, by bar or by bar and asset. Labels are matched."""
    if isinstance(value, dict):
        value = pd.DataFrame(value, time)
    if isinstance(value, pd.DataFrame | pd.Series) and not isinstance(
        value.index, pd.DatetimeIndex
    ):
        raise BadAnswer(f"recorded {name} without dates; record a table like the closes")
    if isinstance(value, pd.DataFrame):
        value = value.reindex(time, columns=list(symbols))
    elif isinstance(value, pd.Series):
        value = value.reindex(time)
    return last_rows(name, value, len(time), (len(symbols),))


def table(bars: Bars, first: int, field: str, close: str) -> pd.DataFrame:
    """A copy, since the function may write to it. A carried close stands for its whole bar."""
    if not (field == "close" or bars.has(field)):
        raise BadAnswer(f"takes {field}, which these prices lack; load prices that have it")
    frame = bars.frame(close if field == "close" else field, last=len(bars) - first).copy()
    if field == "close" or close == "close" or not bars.has_gaps:
        return frame
    carried = bars.last_close[first:] * (field != "volume")
    return frame.mask(
        np.isnan(bars.close[first:]), pd.DataFrame(carried, frame.index, frame.columns)
    )
