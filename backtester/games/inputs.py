"""Chances and odds as users give them: in order, or by name."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.errors import ParameterError

Numbers: TypeAlias = "Sequence[float] | Mapping[Any, float] | pd.Series[Any] | Floats"
Names: TypeAlias = Sequence[Hashable] | None

MAX_HORSES = 1_000
ROUNDING = 1e-6  # how far from one a sum of probabilities may be
ODDS = "Odds are the whole payout on a stake of 1, from 1e-12 to 1e12: evens are 2."


def names_of(*given: object) -> Names:
    """The labels of the first argument that has any."""
    for values in given:
        if isinstance(values, Mapping | pd.Series):
            return list(values.keys())
    return None


def vector(what: str, values: Numbers, names: Names = None) -> Floats:
    """A row of numbers. Labelled ones are put in the order of `names`."""
    if isinstance(values, Mapping | pd.Series):
        own = list(values.keys())
        order = own if names is None else list(names)
        if len(set(own)) < len(own) or set(own) != set(order):
            raise ParameterError(f"{what} must name each of {order} once, not {own}.")
        by_name = dict(values.items())
        values = [by_name[name] for name in order]
    try:
        row = np.array(values, dtype=float)
    except (TypeError, ValueError):
        row = np.zeros(())
    if row.ndim != 1:
        raise ParameterError(f"{what} must be a list of numbers, not {values!r:.80}.")
    return row


def check_each(what: str, row: Floats, good: Any, rule: str, names: Names = None) -> None:
    for place in np.flatnonzero(~good)[:1]:
        where = f"number {place + 1}" if names is None else repr(names[place])
        raise ParameterError(f"{what}: {where} is {row[place]:g}. {rule}")


def probabilities(what: str, values: Numbers, names: Names = None) -> Floats:
    row = vector(what, values, names)
    rule = "A probability is from 0 to 1: 25% is 0.25."
    check_each(what, row, (row >= 0) & (row <= 1), rule, names)
    if abs((total := float(row.sum())) - 1) > ROUNDING:
        raise ParameterError(
            f"{what} must sum to one, not {total:.7g}. Include every outcome, "
            "or divide them by their sum."
        )
    return row / total


def are_odds(values: Floats) -> Any:
    return (values >= 1e-12) & (values <= 1e12)


def decimal_odds(values: Numbers, names: Names = None) -> Floats:
    row = vector("odds", values, names)
    check_each("odds must be positive", row, are_odds(row), ODDS, names)
    if not 2 <= len(row) <= MAX_HORSES:
        raise ParameterError(f"A race has from 2 to {MAX_HORSES:,} horses, not {len(row):,}.")
    return row


def field(p: Numbers, odds: Numbers) -> tuple[Floats, Floats]:
    """Each horse's chance and odds, in one order."""
    names = names_of(p, odds)
    chances, prices = probabilities("p", p), vector("odds", odds, names)
    if len(chances) != len(prices):
        raise ParameterError(
            f"There are {len(chances)} probabilities but {len(prices)} odds. "
            "Give one of each for every horse."
        )
    return chances, decimal_odds(prices, names)


def labelled(row: Floats, names: Names) -> Any:
    """A Series where the user named the horses, and else the array."""
    return row if names is None else pd.Series(row, list(names))
