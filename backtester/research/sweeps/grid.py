"""`Grid`: every combination of some parameters' values, by number."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from backtester.arrays import Ints
from backtester.contracts import Costs
from backtester.contracts.plugins import title_of
from backtester.errors import ParameterError

MOST_SETTINGS = 1_000_000
LONGEST_LABEL = 100
EXAMPLE = '{"period": [10, 20, 40]}'


class Grid:
    """Settings are numbered as nested loops would meet them, with the last name innermost."""

    def __init__(self, grid: Mapping[str, Any]) -> None:
        if not (isinstance(grid, Mapping) and grid and all(isinstance(n, str) for n in grid)):
            raise ParameterError(f"grid must map names to values, as {EXAMPLE}, not {grid!r:.60}.")
        self.values = {name: listed(name, values) for name, values in grid.items()}
        self.shape = tuple(map(len, self.values.values()))
        self.strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        self.axes = list(zip(self.values, self.values.values(), self.strides, strict=True))
        if math.prod(self.shape) > MOST_SETTINGS:
            raise ParameterError(
                f"The grid has more than {MOST_SETTINGS:,} settings. Take fewer values."
            )

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{len(self):,} setting{'s' * (len(self) > 1)}"

    def __getitem__(self, number: int) -> dict[str, Any]:
        return {name: values[number // step % len(values)] for name, values, step in self.axes}

    def name(self, number: int) -> str:
        return ", ".join(f"{name}={label(value)}" for name, value in self[number].items())

    def number(self, setting: Mapping[str, Any]) -> int:
        """A name with only one value may be left out."""
        setting = {name: v[0] for name, v in self.values.items() if len(v) == 1} | dict(setting)
        if setting.keys() != self.values.keys():
            raise ParameterError(f"A setting has a value for each of {', '.join(self.values)}.")
        places = [place_of(name, setting[name], values) for name, values in self.values.items()]
        return int(np.dot(places, self.strides))

    def largest(self) -> list[int]:
        """The place of each name's largest value, or of its last if they are not numbers."""
        return [
            int(np.argmax(values)) if all(isinstance(x, Real) for x in values) else len(values) - 1
            for values in self.values.values()
        ]

    def frame(self, numbers: Ints, taken: Collection[str]) -> pd.DataFrame:
        return pd.DataFrame(self.columns(numbers, taken), numbers)

    def columns(self, numbers: Ints, taken: Collection[str]) -> dict[str, Any]:
        """A row a setting. A name that the caller's own columns have `taken` gets a prefix."""
        columns = {}
        for name, values, stride in self.axes:
            kinds = {type(value) for value in values}
            is_typed = kinds <= {int, float} or (len(kinds) == 1 and is_scalar(values[0]))
            column = pd.Series(
                values if is_typed else np.fromiter(values, object),
                dtype=None if is_typed else object,
            )
            heading = f"param_{name}" if name in taken else name
            columns[heading] = column.array.take(numbers // stride % len(values))
        return columns


def listed(name: str, values: Any) -> list[Any]:
    """A lone value is a list of one, and NumPy's numbers become Python's."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    kept = [x.item() if isinstance(x, np.number) else x for x in islice(values, MOST_SETTINGS + 1)]
    if not kept:
        raise ParameterError(f"The grid has no values for {name!r}. Write it as {EXAMPLE}.")
    return kept


def place_of(name: str, wanted: Any, values: list[Any]) -> int:
    """0.3 finds the 0.30000000000000004 that `arange` makes."""
    if places := [n for n, x in enumerate(values) if x is wanted or is_equal(x, wanted)]:
        return places[0]
    for place, value in enumerate(values):
        if isinstance(value, float) and isinstance(wanted, Real) and math.isclose(value, wanted):
            return place
    raise ParameterError(f"The grid has no {name} of {wanted!r}.")


def is_equal(one: Any, other: Any) -> bool:
    """False for tables, which compare cell by cell."""
    return not (getattr(one, "ndim", 0) or getattr(other, "ndim", 0)) and bool(one == other)


def label(value: object) -> str:
    """A value on one line, for a sentence, a table or an axis."""
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, pd.Series):
        return str(value.name or "series")
    if isinstance(value, Costs):  # its repr has every field
        usual = vars(Costs())
        own = ", ".join(f"{name}={label(x)}" for name, x in vars(value).items() if x != usual[name])
        return "Costs.none()" if value == Costs.none() else f"Costs({own})"
    value = title_of(value) if isinstance(value, partial) else value
    text = " ".join(str(getattr(value, "__name__", value)).split())
    return text if len(text) <= LONGEST_LABEL else f"{text[:LONGEST_LABEL]}…"
