"""Calling a user's signal or sizer, and naming it when it fails."""

import traceback
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from backtester.contracts.bars import Bars
from backtester.contracts.component import Component
from backtester.contracts.validation import BadAnswer
from backtester.errors import BacktestError, ParameterError, blame
from backtester.market.calendar import bar_name

Plugin = TypeVar("Plugin")


def failure(name: str, bars: Bars, error: Exception) -> BacktestError:
    """The error that stops a run: who failed, on which bar, and at which line of their own."""
    when = f"On {bar_name(bars.now)}, {name}" if len(bars) else f"At the start, {name}"
    if isinstance(error, BadAnswer):
        return BacktestError(f"{when} {error}.")
    message = f"{when} {blame(error, users_file(error))}"
    if isinstance(error, IndexError) and "out of" in str(error):
        message += f"\n  It had {len(bars)} bar(s). If it needs more, set its `warmup`."
    elif isinstance(error, AttributeError) and (error.obj is bars or wants_pandas(error)):
        message += "\n  For pandas, use bars.frame(), or wrap a function of closes in Vectorized."
    return BacktestError(message)


def wants_pandas(error: AttributeError) -> bool:
    return isinstance(error.obj, np.ndarray) and hasattr(pd.DataFrame, error.name or "")


def users_file(error: Exception) -> Path:
    """The first file on the way to an error that is not one of ours."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if not frame.f_globals.get("__name__", "").startswith("backtester."):
            return Path(frame.f_code.co_filename)
    return Path()


def user_method(plugin: Any, method: str, role: str) -> Callable[..., Any]:
    """The method of a user's object, or the function itself."""
    if isinstance(plugin, type):
        name = plugin.__name__
        raise ParameterError(f"The {role} is the class {name}. Make one of it: {name}().")
    call: object = getattr(plugin, method, plugin)
    if not callable(call):
        mend = "The order is backtest(prices, signal, sizer)."
        if isinstance(plugin, pd.DataFrame | pd.Series | Mapping):
            mend = "A table is the signal Precomputed(table); a dict of weights is a signal too."
        elif role == "signal" and isinstance(plugin, str | list):
            mend = 'To hold assets, give their weights, as in {"SPY": 0.6, "AGG": 0.4}.'
        raise ParameterError(
            f"The {role} must be a function, or an object with a method {method}, "
            f"not {name_of(plugin)}. {mend}"
        )
    return call


def name_of(plugin: object) -> str:
    return str(getattr(plugin, "__name__", type(plugin).__name__))


def title_of(plugin: object) -> str:
    """Its name, with the arguments that it has kept, so that two of a kind can be told apart."""
    if isinstance(plugin, Component):
        return Component.__repr__(plugin).removesuffix("()")
    return name_of(plugin)


def shallow_copy(plugin: Plugin) -> Plugin:
    """Of one of our own objects. `copy` takes four times as long, for each run of a sweep."""
    copied = object.__new__(type(plugin))
    copied.__dict__ = plugin.__dict__.copy()
    return copied


def own_copy(plugin: Plugin) -> Plugin:
    """A run never changes the object that it was given."""
    try:
        return deepcopy(plugin)
    except Exception as error:
        raise BacktestError(
            f"{name_of(plugin)} cannot be copied for the run ({error}). "
            "Open files and connections on first use, not in __init__."
        ) from error
