"""Calling a user's signal or sizer, and naming it when it fails."""

import inspect
import traceback
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from backtester.contracts.bars import Bars
from backtester.contracts.component import PLAIN, Component
from backtester.contracts.validation import BadAnswer
from backtester.errors import BacktestError, ParameterError, blame, whole
from backtester.market.calendar import bar_name

Plugin = TypeVar("Plugin")

# The arguments that a run passes to a signal, to a function of tables, and to a sizer. A function
# is known by the first of a group, since `high` and `low` might as well be thresholds.
RUN_ARGUMENTS = (
    ("bars",),
    ("close", "open", "high", "low", "volume", "record"),
    ("forecast", "portfolio"),
)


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


def parameters_in(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # it is no function, or has no signature
        return {}


def run_arguments(function: Any, given: Collection[str] = ()) -> list[str]:
    """Those that it leaves for a run to pass. With none, it is a class or a function that builds.

    One that is `given` by name is the user's own, as in `make(bars=20)`.
    """
    every = {} if isinstance(function, type) else parameters_in(function)
    needed = [name for name, p in every.items() if p.default is p.empty and name not in given]
    for group in RUN_ARGUMENTS:
        if group[0] in needed and needed[0] in group:
            return [name for name in needed if name in group]
    return []


def unbound(plugin: Any) -> Any:
    """The function under any `partial`."""
    return unbound(plugin.func) if isinstance(plugin, partial) else plugin


def stated_warmup(plugin: Any) -> int | None:
    """Its attribute `warmup`: a number, or a function of the parameters that it names."""
    stated = getattr(plugin, "warmup", getattr(unbound(plugin), "warmup", None))
    if stated is None:
        return None
    name = name_of(plugin)
    if callable(stated):
        every = parameters_in(plugin) or parameters_in(unbound(plugin))
        values = {n: p.default for n, p in every.items() if p.default is not p.empty}
        if unknown := [n for n in parameters_in(stated) if n not in values]:
            raise ParameterError(
                f"{name}'s warmup takes {unknown[0]}, for which {name} has no value. Name only its "
                f"parameters, and give each a value: def {name}(bars, n=100) can have "
                f"{name}.warmup = lambda n: n."
            )
        stated = stated(**{n: values[n] for n in parameters_in(stated)})
    return whole(f"{name}'s warmup", stated, at_least=0)


def warmup_of(plugin: Any) -> int:
    return 1 if (stated := stated_warmup(plugin)) is None else stated


def name_of(plugin: object) -> str:
    function = unbound(plugin)
    return str(getattr(plugin, "__name__", getattr(function, "__name__", type(function).__name__)))


def title_of(plugin: object) -> str:
    """Its name, with the arguments that it has kept, so that two of a kind can be told apart."""
    if isinstance(plugin, Component):
        return Component.__repr__(plugin).removesuffix("()")
    if isinstance(plugin, partial):
        shown = [repr(x) for x in plugin.args if isinstance(x, PLAIN)]
        shown += [f"{name}={x!r}" for name, x in plugin.keywords.items() if isinstance(x, PLAIN)]
        return f"{name_of(plugin)}({', '.join(shown)})".removesuffix("()")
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
