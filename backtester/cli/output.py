"""What a command prints, and the files that it writes."""

import json
import sys
import textwrap
from contextlib import redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from backtester.cli.option_groups import Command
from backtester.console import printable
from backtester.errors import as_typed
from backtester.writing import PAGE, SAVED_RUN, FileKind, check_replaceable

STDOUT: ContextVar[TextIO] = ContextVar("stdout")  # as it was when the command began


def output_file(kind: FileKind, help: str) -> Any:
    """An option that names a file to write, which is checked before the work begins."""

    def check(path: Path | None) -> Path | None:
        if path:
            check_replaceable(path, kind)
        return path

    return typer.Option(metavar="FILE", help=help, callback=check)


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")]
ReportPath = Annotated[Path | None, output_file(PAGE, "Write an HTML page here.")]
SavePath = Annotated[Path | None, output_file(SAVED_RUN, "Keep the run, for `backtester compare`.")]
Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The page's heading.")]


@dataclass
class Output:
    """The options of a command whose answer is text, JSON or a page."""

    report: ReportPath = None
    title: Title = None
    as_json: AsJson = False

    def show(self, answer: Any, *, text: str = "", data: Any = None) -> None:
        """Print the answer or its `to_dict()`, or else `text` or `data`, and write its report."""
        if self.as_json:
            print_json(data or answer.to_dict())
        else:
            print(text or answer)
        if self.report:
            wrote(answer.report(self.report, self.title))

    def show_page(self, page: Any, data: Any) -> None:
        """The same for a `Page`."""
        if self.as_json:
            print_json(data)
        else:
            print(page.text())
        if self.report:
            wrote(page.titled(self.title).write(self.report))


def wrote(path: Path) -> None:
    typer.echo(f"Wrote {path}", err=True)


def write_table(table: Any, path: Path | None, kind: FileKind, *, index: bool = True) -> None:
    """As CSV, if a path was given."""
    from backtester.report.files import write_csv

    if path:
        write_csv(table, path, kind, index=index)
        wrote(path)


def say(text: str) -> None:
    """Print a paragraph, or an item of a list."""
    from backtester.report.terminal import WIDTH

    print(textwrap.fill(printable(text), WIDTH, subsequent_indent="  " * text.startswith("- ")))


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


def keeps_json_clean(command: Command) -> Command:
    """Under --json, whatever else is printed, as by a user's signal, goes to standard error."""

    @wraps(command)
    def wrapped(**given: Any) -> Any:
        STDOUT.set(sys.stdout)
        with redirect_stdout(sys.stderr if given.get("as_json") else sys.stdout):
            return command(**given)

    return wrapped
