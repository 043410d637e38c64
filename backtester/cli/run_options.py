"""The options of a run as flags, made from their declarations in `RunOptions`."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from backtester.cli.option_groups import Command, with_parameters
from backtester.cli.price_options import READING, PriceOptions
from backtester.cli.specs import build
from backtester.cli.values import exists, number_or_text, weights_in
from backtester.errors import DataError
from backtester.options import OPTIONS, describe


def read_benchmark(text: str) -> Any:
    """Weights, or else the text itself: a symbol such as GC=F, or a file."""
    weights = {} if exists(text) else weights_in(text) or {}
    is_weights = any(not str(value)[0].isalpha() for value in weights.values())
    return weights if is_weights and (len(weights) > 1 or "=" in text) else text


def read_costs(text: str) -> Any:
    from backtester import Costs

    is_free = text.strip().lower() in ("none", "costs.none()")
    return Costs.none() if is_free else build(text, "costs")


def read_schedule(text: str) -> Any:
    """A name, a count of bars, dates with commas between them, or a call such as Monthly(5)."""
    if text.isdecimal():
        return int(text)
    if text.isidentifier() and (text.islower() or text.isupper()):
        return text.lower()
    dates = [date.strip(" '\"") for date in text.strip("[]").split(",")]
    return dates if dates[0][:1].isdecimal() else build(text, "rebalance")


# By an option's metavar. Any other is text, or a number that Typer has read.
PARSERS: dict[str, Callable[[Any], Any]] = {
    "BENCHMARK": read_benchmark,
    "COSTS": read_costs,
    "SYMBOLS": lambda text: text.replace(",", " ").split(),
    "RATE": number_or_text,
    "RULE": lambda texts: [build(text, "rule") for text in texts],
    "WHEN": read_schedule,
}
TYPES: dict[str, Any] = {"": bool, "AMOUNT": float, "COUNT": float, "RULE": list[str]}
PRICE_FLAGS = inspect.signature(PriceOptions).parameters
RUN_FLAGS = {*OPTIONS, *PRICE_FLAGS} - {"files"}  # refused beside a saved run


def flag(name: str) -> inspect.Parameter:
    option = OPTIONS[name]
    repeats = option.metavar == "RULE"
    info = typer.Option(
        "--rule" if repeats else "--" + name.replace("_", "-"),
        help=describe(option) + " Repeat it for more." * repeats,
        metavar="MODE" if "|" in option.metavar else option.metavar,  # the help names the choices
        show_default=False,
        rich_help_panel="The account",
    )
    kind: Any = TYPES.get(option.metavar, str) | None
    annotation: Any = Annotated[kind, info]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def parse(**flags: Any) -> dict[str, Any]:
    """The keyword arguments of `backtest`, for the flags that were given."""
    reading = PriceOptions(**{name: flags.pop(name, None) for name in READING})
    options = {
        name: PARSERS.get(OPTIONS[name].metavar, lambda same: same)(value)
        for name, value in flags.items()
        if value is not None
    }
    if given := reading.keywords(*READING):
        read_if_refused(options, given)
    return options


def read_if_refused(options: dict[str, Any], reading: dict[str, Any]) -> None:
    """The options for reading prices also reach any other file that is refused without them."""
    from backtester.data import load, load_rate
    from backtester.data.readers.membership import read_membership
    from backtester.market.inflation import read_inflation
    from backtester.run.benchmark import is_run

    readers: dict[str, Callable[..., Any]] = {
        "benchmark": load,
        "cash_rate": load_rate,
        "inflation": read_inflation,
        "universe": read_membership,
    }
    for name, read in readers.items():
        if isinstance(path := options.get(name), str) and Path(path).is_file() and not is_run(path):
            try:
                read(path)
            except DataError:
                options[name] = read(path, **reading)


def run_options(*only: str, without: Collection[str] = (), make: Command = parse) -> Command:
    """A group of every option of a run, or `only` some, or all but those `without`."""
    flags = [flag(name) for name in only or OPTIONS if name not in without]
    flags += [PRICE_FLAGS[name] for name in READING]
    return with_parameters(lambda **given: make(**given), flags)


Keywords = dict[str, Any]
Account = Annotated[Keywords, run_options()]
