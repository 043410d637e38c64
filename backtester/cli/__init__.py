"""The `backtester` command."""

import atexit
import gc
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from backtester.cli import commands
from backtester.cli.option_groups import names_flags, with_groups
from backtester.cli.output import keeps_json_clean
from backtester.cli.strategy_file import takes_strategy_file
from backtester.console import never_fail_to_encode
from backtester.errors import BacktestError, BacktestWarning
from backtester.version import __version__


class Command(TyperCommand):
    def get_help_option(self, ctx: Any) -> Any:
        return as_switch(super().get_help_option(ctx))


class Group(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return as_switch(super().get_help_option(ctx))


def as_switch(option: Any) -> Any:
    option.metavar = ""  # or it is listed with <bool>, as if it took a value
    return option


def show_version(asked: bool) -> None:
    if asked:
        print(f"kelly-backtester {__version__}")
        raise typer.Exit


def backtester(
    version: Annotated[
        bool, typer.Option("--version", metavar="", help="Show the version.", callback=show_version)
    ] = False,
) -> None:
    """Backtest a strategy, and learn whether it was the signal or the sizing."""


def app_for(words: Sequence[str] = ()) -> typer.Typer:
    """With only the command that the `words` name, if any, since each takes time to build."""
    app = typer.Typer(
        cls=Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
    app.callback()(backtester)
    names = [module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)]
    has_file = any(word.startswith("--strategy") for word in words)  # with any command's keys
    for name in [name for name in words[:1] if name in names and not has_file] or names:
        command = import_module(f"{commands.__name__}.{name.replace('-', '_')}").command
        command = names_flags(takes_strategy_file(keeps_json_clean(with_groups(command))))
        app.command(name, cls=Command)(command)
    return app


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
