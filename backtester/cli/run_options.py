"""The options of a run as flags, made from their declarations in `RunOptions`."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from backtester.cli.price_options import load_arguments
from backtester.cli.specs import build
from backtester.cli.strategy_options import price_options
from backtester.cli.weights_option import read_benchmark
from backtester.errors import DataError
from backtester.options import OPTIONS, describe


def rate_or_source(text: str) -> float | str:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return text


def read_costs(text: str) -> Any:
    from backtester import Costs

    is_free = text.strip().lower() in ("none", "costs.none()")
    return Costs.none() if is_free else build(text, "costs")


def read_schedule(text: str) -> Any:
    """A name, a count of bars, dates with commas between them, or a call such as Monthly(5)."""
    if text.isdecimal():
        return int(text)
    if text.islower() and text.isidentifier():
        return text
    dates = [date.strip(" '\"") for date in text.strip("[]").split(",")]
    return dates if dates[0][:1].isdecimal() else build(text, "rebalance")


# By an option's metavar. Any other is text, or a number that Typer has read.
PARSERS: dict[str, Callable[[Any], Any]] = {
    "BENCHMARK": read_benchmark,
    "COSTS": read_costs,
    "SYMBOLS": lambda text: text.replace(",", " ").split(),
    "RATE": rate_or_source,
    "RULE": lambda texts: [build(text, "rule") for text in texts],
    "WHEN": read_schedule,
}
TYPES: dict[str, Any] = {"": bool, "AMOUNT": float, "COUNT": float, "RULE": list[str]}
READING = ["columns", "adjusted", "returns", "dayfirst", "decimal", "accept_jumps", "timezone"]
READING += ["sheet", "encoding"]


def flag(name: str) -> inspect.Parameter:
    option = OPTIONS[name]
    repeats = option.metavar == "RULE"
    info = typer.Option(
        "--rule" if repeats else "--" + name.replace("_", "-"),
        help=describe(option) + " Repeat it for more." * repeats,
        metavar=option.metavar,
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
    reading = {name: flags.pop(name, None) for name in READING}
    options = {
        name: PARSERS.get(OPTIONS[name].metavar, lambda same: same)(value)
        for name, value in flags.items()
        if value is not None
    }
    reading["accept_jumps"] = reading["accept_jumps"] or None
    stated = load_arguments(reading)
    return read_if_refused(options, stated) if stated else options


def read_if_refused(options: dict[str, Any], reading: dict[str, Any]) -> dict[str, Any]:
    """The options for reading prices also reach a file of rates or a benchmark that needs them."""
    from backtester.data import load, load_rate
    from backtester.run.benchmark import is_run

    readers: dict[str, Callable[..., Any]] = {"cash_rate": load_rate, "benchmark": load}
    for name, read in readers.items():
        if isinstance(path := options.get(name), str) and Path(path).is_file() and not is_run(path):
            try:
                read(path)
            except DataError:
                options[name] = read(path, **reading)
    return options


def run_options(*only: str, without: Collection[str] = ()) -> Callable[..., dict[str, Any]]:
    """A group for `uses`: every option of a run, or `only` some, or all but those `without`."""

    def group(**flags: Any) -> dict[str, Any]:
        return parse(**flags)

    flags = [flag(name) for name in only or OPTIONS if name not in without]
    shared = inspect.signature(price_options).parameters
    flags += [shared[name].replace(kind=inspect.Parameter.KEYWORD_ONLY) for name in READING]
    vars(group).update(__signature__=inspect.Signature(flags))
    return group
