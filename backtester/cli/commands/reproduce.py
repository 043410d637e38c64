"""`backtester reproduce`: every figure and number of both theses, on one page."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.output import AsJson, Title, output_file, print_json, say
from backtester.writing import PAGE

INCOMPLETE = 3  # the exit code; 1 is an error and 2 a mistyped command


def command(
    prices: Annotated[
        Path | None,
        typer.Argument(help="A folder with VOO.csv and so on, at any depth.", show_default="Yahoo"),
    ] = None,
    report: Annotated[Path, output_file(PAGE, "Where to write the page.")] = Path("theses.html"),
    title: Title = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild Tang's and Proietti's figures, with each published value beside ours.

    Figures whose prices cannot be had are left out and named, and the exit code is then 3.
    """
    from backtester.theses import reproduce

    done = reproduce(prices, progress=partial(typer.echo, err=True))
    written = done.report(report, title)
    if as_json:
        parts = {
            part.title: [finding._asdict() for finding in part.findings] for part in done.parts
        }
        print_json({"page": written, "missing": done.missing, "notes": done.notes, "parts": parts})
    else:
        for part in done.parts:
            if failed := [finding for finding in part.findings if finding.verdict == "NO"]:
                print(f"\nNot borne out, {part.title}")
            for place, claim, thesis, ours, _ in failed:
                say(f"- {place}: {claim}. Thesis: {thesis}. Ours: {ours}.")
        print()
        for text in (*done.notes, *done.missing, done.summary):
            say(text)
        print(f"Wrote {written}")
    if done.missing:
        raise typer.Exit(INCOMPLETE)
