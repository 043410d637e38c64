"""What the commands that play games share."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.strategy_options import print_json
from backtester.errors import ParameterError

if TYPE_CHECKING:
    from backtester.report.page import Page

Trials = Annotated[int, typer.Option(help="How many times to play it through.", metavar="COUNT")]
Seed = Annotated[int, typer.Option(help="Another gives other luck.", metavar="NUMBER")]


def listed(help: str, metavar: str = "LIST", *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def numbers(option: str, text: str) -> list[float]:
    """From "0.5,0.3,0.2", "50%,30%,20%" or "1/2,1/3,1/6"."""
    values = []
    for part in text.split(","):
        top, slash, bottom = part.strip().replace("%", "/100").partition("/")
        try:
            values.append(float(top) / (float(bottom) if slash else 1))
        except (ValueError, ZeroDivisionError):
            raise ParameterError(
                f"{option} takes numbers with commas between, as in 0.5,0.3,0.2, not {text!r}."
            ) from None
    return values


def refuse_with(context: typer.Context, cause: str, *options: str) -> None:
    """An option that would be ignored is an error, so that nobody believes it was obeyed."""
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in options and source and source.name == "COMMANDLINE":
            raise ParameterError(f"{option.opts[0]} has no effect {cause}. Leave one of them out.")


def present(page: "Page", data: Any, as_json: bool, report: Path | None, title: str | None) -> None:
    """Print the page's words and tables, or else `data`; and write the page if asked."""
    from backtester.report.page import Table
    from backtester.report.terminal import print_table

    if as_json:
        print_json(data)
    else:
        say(f"{page.title}: {page.subtitle}")
        for item in (item for section in page.sections for item in section.items):
            if isinstance(item, Table):
                print()
                print_table(item.frame, item.formats, item.title)
                say(item.caption)
        print()
        for text in (*(f"Note: {note}" for note in page.notes), *page.opening):
            say(text)
    if report:
        typer.echo(f"Wrote {page.titled(title).write(report)}", err=as_json)


def say(text: str) -> None:
    from backtester.console import printable
    from backtester.report.terminal import WIDTH

    if text:
        hang = "  " * text.startswith("- ")
        print(textwrap.fill(printable(text), WIDTH, subsequent_indent=hang))
