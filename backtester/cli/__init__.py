"""The `backtester` command."""

import atexit
import gc
import pkgutil
import sys
import warnings
from copy import copy
from importlib import import_module
from typing import Annotated

import typer

from backtester import BacktestError, __version__
from backtester.cli import commands
from backtester.cli.option_groups import names_flags, with_groups
from backtester.cli.output import keeps_json_clean
from backtester.cli.strategy_file import takes_strategy_file
from backtester.console import never_fail_to_encode
from backtester.errors import BacktestWarning

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

for module in pkgutil.iter_modules(commands.__path__):
    command = import_module(f"{commands.__name__}.{module.name}").command
    command = names_flags(takes_strategy_file(keeps_json_clean(with_groups(command))))
    app.command(module.name.replace("_", "-"))(command)


def show_version(asked: bool) -> None:
    if asked:
        print(f"kelly-backtester {__version__}")
        raise typer.Exit


@app.callback()
def backtester(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=show_version)
    ] = False,
) -> None:
    """Backtest a strategy, and learn whether it was the signal or the sizing."""


def app_for(words: list[str]) -> typer.Typer:
    """With only the command named, since Typer builds the options of all that it has."""
    named = [each for each in app.registered_commands if each.name in words[:1]]
    if not named or any(word.startswith("--strategy") for word in words):
        return app  # a strategy file may hold any command's keys
    narrowed = copy(app)
    narrowed.registered_commands = named
    return narrowed


def main() -> None:
    # A short command would spend a fifth of its time searching the libraries for garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    warnings.simplefilter("ignore", BacktestWarning)  # commands print these as notes
    never_fail_to_encode()
    try:
        app_for(sys.argv[1:])(prog_name="backtester")
    except (BacktestError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
