"""The options that the commands which run a strategy share."""

import inspect
import json
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from backtester.cli import price_options as reading
from backtester.cli.outputs import output_file
from backtester.cli.specs import NO_SIZER
from backtester.cli.weights_option import WeightsTexts, signal_text
from backtester.errors import FLAG, FLAGS, BacktestError, as_typed
from backtester.writing import PAGE

if TYPE_CHECKING:
    from backtester.data import Prices

Command = Callable[..., Any]

STDOUT: ContextVar[TextIO] = ContextVar("stdout")  # as it was when the command began

SignalText = Annotated[
    str, typer.Option("--signal", metavar="SIGNAL", help='As in "RSI(20)" or my.py:Trend.')
]
SizerText = Annotated[
    str, typer.Option("--sizer", metavar="SIZER", help='As in "Kelly(fraction=0.5)" or my.py:Mine.')
]
WEIGHTS = inspect.Parameter(
    "weights", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=WeightsTexts
)
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")]
ReportPath = Annotated[Path | None, output_file(PAGE, "Write an HTML page here.", "--report")]
Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The page's heading.")]


def uses(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command each group's options. It receives what the group makes of them.

    An option of several groups, such as --start, goes to each, and is described by the first. A
    command with a --signal and a --sizer also gets --weights.
    """

    def decorate(command: Command) -> Command:
        options = {name: inspect.signature(group).parameters for name, group in groups.items()}

        shared: dict[str, inspect.Parameter] = {}
        for group in options.values():
            shared |= {key: parameter for key, parameter in group.items() if key not in shared}

        takes_strategy = {"signal", "sizer"} <= inspect.signature(command).parameters.keys()

        @wraps(command)
        def combined(**given: Any) -> Any:
            own = {name: {key: given[key] for key in options[name]} for name in groups}
            given = {key: value for key, value in given.items() if key not in shared}
            if takes_strategy:
                given["signal"] = signal_text(
                    given["signal"], given.pop("weights"), "grid" in given
                )
                given["sizer"] = NO_SIZER if given["sizer"] == "Proportional" else given["sizer"]
            return command(**given, **{name: group(**own[name]) for name, group in groups.items()})

        every = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        every += [WEIGHTS] * takes_strategy + list(shared.values())
        signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in every])
        vars(combined).update(__signature__=signature)
        combined.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return combined

    return decorate


def price_options(
    files: reading.Files = None,
    yahoo: reading.Yahoo = None,
    interval: reading.Interval = "1d",
    start: reading.Start = None,
    end: reading.End = None,
    repair: reading.Repair = True,
    refresh: reading.Refresh = False,
    columns: reading.Columns = None,
    adjusted: reading.Adjusted = None,
    returns: reading.Returns = None,
    splits: reading.Splits = None,
    dayfirst: reading.DayFirst = None,
    decimal: reading.Decimal = None,
    accept_jumps: reading.AcceptJumps = False,
    timezone: reading.Timezone = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    currency: reading.Currency = None,
    fx: reading.Fx = None,
    quoted_in: reading.QuotedIn = None,
    trim_to_fx: reading.TrimToFx = False,
    extend: reading.Extend = None,
) -> "Prices":
    return reading.read_prices(**locals())


def keeps_json_clean(command: Command) -> Command:
    """Under --json, whatever else is printed, as by a user's signal, goes to standard error."""

    @wraps(command)
    def wrapped(**given: Any) -> Any:
        STDOUT.set(sys.stdout)
        with redirect_stdout(sys.stderr if given.get("as_json") else sys.stdout):
            return command(**given)

    return wrapped


def names_flags(command: Command) -> Command:
    """Messages name this command's flags, and not Python's keywords."""
    flags = {f"--{name.replace('_', '-')}" for name in inspect.signature(command).parameters}

    @wraps(command)
    def wrapped(**given: Any) -> Any:
        earlier = FLAGS.set(flags)
        try:
            return command(**given)
        except BacktestError as error:  # it is printed once the command has ended
            error.args = (re.sub(FLAG, r", with \g<flag>", str(error)),)
            raise
        finally:
            FLAGS.reset(earlier)

    return wrapped


def print_json(data: Any) -> None:
    from backtester.report.files import as_json

    print(json.dumps(with_flags(as_json(data)), indent=2), file=STDOUT.get())


def with_flags(data: Any) -> Any:
    """With the options in its notes named as flags."""
    if not isinstance(data, dict):
        return data
    return {
        key: list(map(as_typed, value))
        if key == "notes" and isinstance(value, list)
        else with_flags(value)
        for key, value in data.items()
    }
