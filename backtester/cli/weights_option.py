"""`--weights VTI=60,AGG=40`, which stands for the signal `Weights({"VTI": 60, "AGG": 40})`."""

import os
import re
from contextlib import suppress
from typing import Annotated, Any

import typer

from backtester.errors import ParameterError

HELP = "A fixed portfolio, as in VTI=60,AGG=40 (or 0.6, or 60%), or a file of weights by date."
WeightsTexts = Annotated[
    list[str] | None, typer.Option("--weights", metavar="WEIGHTS", help=HELP, show_default=False)
]
PAIR = re.compile(r"\s*([^\s,;]+?)\s*[=:]\s*([-+]?[\w.]+(?:-\d+)?\s*%?)\s*(?:[,;]|\s|$)")


def pairs_in(text: str) -> dict[str, Any] | None:
    """Each symbol's number, or else its text. None if `text` is not a list of such pairs."""
    if not (pairs := PAIR.findall(text)) or PAIR.sub("", text).strip():
        return None
    weights: dict[str, Any] = {}
    for symbol, value in pairs:
        if symbol in weights:
            raise ParameterError(f"{text!r} names {symbol} twice. Give it one weight.")
        weights[symbol] = value.strip()
        if not value[0].isalpha():
            with suppress(ValueError):
                weights[symbol] = float(value)
    return weights


def weights_spec(text: str, has_grid: bool = False) -> str:
    """The text of the signal. A word in a weight's place is a name of a sweep's --grid."""
    if os.path.isfile(os.path.expanduser(text)):
        return f"Weights({text!r})"
    if (weights := pairs_in(text)) is None:
        raise ParameterError(
            f"--weights {text!r} is not like VTI=60,AGG=40 or VTI=0.6,AGG=0.4, and is no file."
        )
    words = {x for x in weights.values() if has_grid and str(x).isidentifier()}
    items = (f"{symbol!r}: {x if x in words else repr(x)}" for symbol, x in weights.items())
    return f"Weights({{{', '.join(items)}}})"


def signal_text(signal: str, weights: list[str] | None, has_grid: bool) -> str:
    """The one strategy that --signal or --weights names."""
    if not weights:
        return signal
    if signal != "Hold":
        raise ParameterError("--weights is a signal, so give it or --signal, not both.")
    if len(weights) > 1:
        raise ParameterError(
            "Give one --weights, as in VTI=60,AGG=40. `backtester compare` takes several."
        )
    return weights_spec(weights[0], has_grid)


def read_benchmark(text: str) -> Any:
    """Weights, or else the text itself: a symbol such as GC=F, or a file."""
    weights = {} if os.path.exists(os.path.expanduser(text)) else pairs_in(text) or {}
    is_weights = any(not str(value)[0].isalpha() for value in weights.values())
    return weights if is_weights and (len(weights) > 1 or "=" in text) else text
