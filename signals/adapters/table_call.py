"""Calling a user's function with the tables of prices that its arguments name."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from backtester.contracts import Bars
from backtester.contracts.plugins import name_of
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
        if len(others := [p.name for p in needed if p.name not in TABLES]) > 1:
            raise ParameterError(
                f"{name_of(function)} takes {' and '.join(others)}, which are not price tables. "
                f"Name them from {', '.join(TABLES)}, or give them defaults."
            )
        self.fields = [p.name if p.name in TABLES else "close" for p in needed] or ["close"]
        self.keywords = [p.name for p in needed if p.kind is p.KEYWORD_ONLY]

    def __call__(self, bars: Bars, first: int, close: str) -> tuple[pd.Index, Any]:
        """The times from bar `first` on, and its answer. `close` names the closes' field."""
        tables = [table(bars, first, field, close) for field in self.fields]
        time = tables[0].index
        if not self.each_asset:
            return time, self.answer(tables)
        answers = {s: self.answer([rows[s] for rows in tables]) for s in bars.symbols}
        return time, pd.DataFrame(answers, time)

    def answer(self, tables: list[Any]) -> Any:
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
