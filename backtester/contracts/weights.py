"""`Weights`: a signal's answer that is already a portfolio."""

from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.errors import ParameterError, number

MAX_WEIGHT, MAX_GROSS = 5, 20  # times equity; anything larger was meant as percent or money
FRACTIONS = "Weights are fractions of equity: 0.6 is 60%"


class Weights:
    """Marks scores as target weights, which the default sizer holds as they stand.

    Pass it in the signal's place, or return it from a signal. Another sizer takes it as scores.

    Args:
        weights: Fractions of equity by symbol, a table of them (time × symbol), a file of either,
            or a signal whose scores are weights. What they leave over stays in cash.

    Example:
        >>> from backtester import Weights, backtest
        >>> from backtester.data import sample
        >>> def rule(bars):
        ...     return Weights({"JPM": 0.6, "KO": 0.4})
        >>> result = backtest(sample()[["JPM", "KO"]], rule)
        >>> result.targets.iloc[-1].tolist()
        [0.6, 0.4]
    """

    __slots__ = ("weights",)

    def __init__(self, weights: Any) -> None:
        if isinstance(weights, (str, PathLike)):
            from backtester.data.readers.records import read_fixed_weights

            weights = read_fixed_weights(weights) or weights
        self.weights: Any = weights.weights if isinstance(weights, Weights) else weights

    def __repr__(self) -> str:
        return f"Weights({self.weights!r})"


def unmarked(answer: Any) -> tuple[Any, bool]:
    """The answer without any `Weights` around it, and whether there was one."""
    return (answer.weights, True) if isinstance(answer, Weights) else (answer, False)


def fixed_weights(given: Any) -> dict[str, float] | None:
    """The checked fractions of a fixed portfolio, or None if `given` is something else.

    Numbers that add up to 100, and text such as "60%", are percentages.
    """
    given, _ = unmarked(given)
    is_series = isinstance(given, pd.Series) and pd.api.types.is_string_dtype(given.index)
    if not (is_series or isinstance(given, Mapping)):
        return None
    if not len(given):
        raise ParameterError('The weights are empty. Write them as in {"SPY": 0.6, "AGG": 0.4}.')
    weights = {str(symbol): fraction(symbol, weight) for symbol, weight in given.items()}
    if len(weights) < len(given):
        raise ParameterError("The weights name a symbol twice. Give each one weight.")
    values = np.array(list(weights.values()))
    if not too_large(values):
        return weights
    if abs(values.sum() - 100) > 1:  # thirds are written 33, 33, 33
        raise ParameterError(
            f"The weights add up to {values.sum():g}, so they are neither fractions nor all of "
            f'100 percent. {FRACTIONS}, as is "60%". What they leave over stays in cash.'
        )
    return {symbol: weight / 100 for symbol, weight in weights.items()}


def fraction(symbol: object, weight: Any) -> float:
    if isinstance(weight, str) and weight.endswith("%"):
        with suppress(ValueError):
            weight = float(weight[:-1]) / 100
    return number(f"{symbol}'s weight", weight, hint=f"{FRACTIONS}.")


def too_large(weights: Floats) -> Any:
    """For each row, whether it cannot be fractions of equity. NaN is no weight."""
    sizes = np.abs(weights)
    return (sizes > MAX_WEIGHT).any(axis=-1) | (np.nansum(sizes, axis=-1) > MAX_GROSS)


def in_words(weights: Mapping[str, float], most: int = 6) -> str:
    """As in "60% SPY, 40% AGG"."""
    parts = [f"{100 * weight:.4g}% {symbol}" for symbol, weight in weights.items()]
    return ", ".join(parts[:most]) + f" and {len(parts) - most} more" * (len(parts) > most)
