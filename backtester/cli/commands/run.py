"""`backtester run`: one backtest."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.cli.specs import build
from backtester.cli.strategy_options import (
    AsJson,
    ReportPath,
    SignalText,
    SizerText,
    Title,
    price_options,
    print_json,
    uses,
)
from backtester.writing import SAVED_RUN

if TYPE_CHECKING:
    from backtester.data import Prices


@uses(account=run_options(), prices=price_options)
def command(
    prices: "Prices",
    account: dict[str, Any],
    signal: SignalText = "Hold",
    sizer: SizerText = "Proportional",
    report: ReportPath = None,
    title: Title = None,
    save: Annotated[
        Path | None, output_file(SAVED_RUN, "Keep the run, for `backtester compare`.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write every table here, as CSV.")
    ] = None,
    factors: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Regress on Kenneth French's file. Repeat it for more."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Backtest one signal under one sizer."""
    from backtester import backtest

    result = backtest(prices, build(signal, "signal"), build(sizer, "sizer"), **account)
    exposures = result.factors(factors) if factors else None
    if as_json:
        print_json(result.to_dict() | ({"factors": exposures.to_dict()} if exposures else {}))
    else:
        print(*filter(None, (result, exposures)), sep="\n\n")
    page = partial(result.report, title=title)
    for write, place in ((page, report), (result.save, save), (result.export, export)):
        if place:
            typer.echo(f"Wrote {write(place)}", err=True)
