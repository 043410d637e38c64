"""--signal, --sizer and --weights, which stands for the signal `Weights({...})`."""

import os
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

import typer

from backtester.cli.specs import NO_SIZER, build
from backtester.cli.values import weights_in
from backtester.errors import ParameterError

SIGNAL = 'As in "RSI(20)" or my.py:Trend.'
SIZER = 'As in "Kelly(fraction=0.5)" or my.py:Mine.'
WEIGHTS = "A fixed portfolio, as in VTI=60,AGG=40 (or 0.6, or 60%), or a file of weights."
REPEAT = " Repeat it for more."


def option(name: str, help: str, default: str | bool = False) -> Any:
    return typer.Option(f"--{name}", metavar=name.upper(), help=help, show_default=default)


@dataclass
class StrategyOptions:
    """One signal under one sizer."""

    signal: Annotated[str | None, option("signal", SIGNAL, "Hold")] = None
    sizer: Annotated[str | None, option("sizer", SIZER, "Proportional")] = None
    weights: Annotated[list[str] | None, option("weights", WEIGHTS)] = None

    def texts(self, has_grid: bool = False) -> tuple[str, str]:
        """The signal and the sizer, as `build` reads them."""
        if self.weights and self.signal:
            raise ParameterError("--weights is a signal, so give it or --signal, not both.")
        if self.weights and len(self.weights) > 1:
            raise ParameterError(
                "Give one --weights, as in VTI=60,AGG=40. `backtester compare` takes several."
            )
        signal = weights_spec(self.weights[0], has_grid) if self.weights else self.signal
        return "Hold" if signal is None else signal, NO_SIZER if self.sizer is None else self.sizer

    def build(self) -> tuple[Any, Any]:
        signal, sizer = self.texts()
        return build(signal, "signal"), build(sizer, "sizer")


@dataclass
class StrategyLists:
    """Every --weights and --signal under every --sizer."""

    signals: Annotated[list[str] | None, option("signal", SIGNAL + REPEAT)] = None
    sizers: Annotated[list[str] | None, option("sizer", SIZER + REPEAT)] = None
    weights: Annotated[list[str] | None, option("weights", WEIGHTS + REPEAT)] = None

    def build(self) -> dict[str, tuple[Any, Any]]:
        """Each is named by what differs between them."""
        from backtester.run.comparison import named

        specs = {text: weights_spec(text) for text in self.weights or ()}
        signals = [*(self.weights or ()), *(self.signals or ())] or ["Hold"]
        choices = signals, self.sizers or [NO_SIZER]

        def label(pair: tuple[str, str]) -> str:
            return ", ".join(text for text, given in zip(pair, choices, strict=True) if given[1:])

        texts = list(product(*choices))
        pairs = named(texts, label) if len(texts) > 1 else {"": texts[0]}
        return {
            name: (build(specs.get(signal, signal), "signal"), build(sizer, "sizer"))
            for name, (signal, sizer) in pairs.items()
        }


def weights_spec(text: str, has_grid: bool = False) -> str:
    """The text of the signal. A word in a weight's place is a name of a sweep's --grid."""
    if os.path.isfile(os.path.expanduser(text)):
        return f"Weights({text!r})"
    if (weights := weights_in(text)) is None:
        raise ParameterError(
            f"--weights {text!r} is not like VTI=60,AGG=40 or VTI=0.6,AGG=0.4, and is no file."
        )
    words = {x for x in weights.values() if has_grid and str(x).isidentifier()}
    items = (f"{symbol!r}: {x if x in words else repr(x)}" for symbol, x in weights.items())
    return f"Weights({{{', '.join(items)}}})"
