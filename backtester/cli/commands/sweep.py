"""`backtester sweep`: every setting of a grid, and how much of the winner is luck."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options, sweep_options
from backtester.cli.option_groups import deferred
from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.writing import SWEEP_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices

INTERRUPTED = 130  # as a shell reports Ctrl-C


@strategy_options.uses(flags=deferred(run_options()), prices=strategy_options.price_options)
def command(
    prices: "Prices",
    flags: "partial[dict[str, Any]]",
    grid: sweep_options.GridTexts,
    signal: strategy_options.SignalText = "Hold",
    sizer: strategy_options.SizerText = "Proportional",
    scheduler: sweep_options.Scheduler = None,
    report: strategy_options.ReportPath = None,
    title: strategy_options.Title = None,
    csv: Annotated[Path | None, output_file(SWEEP_TABLE, "Write every row here.")] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Backtest every setting of a grid, and say how much of the winner is luck."""
    from backtester.report.files import write_csv
    from backtester.research import sweep

    specs, values, account = sweep_options.read_sweep(grid, signal, sizer, flags.keywords)
    with sweep_options.cluster_at(scheduler) as executor:
        swept = sweep(prices, specs, values, executor=executor, **account)
    if csv:
        write_csv(swept.table, csv, SWEEP_TABLE, index=False)
    if as_json:
        strategy_options.print_json(swept.to_dict())
    else:
        print(repr(swept))
    for place in filter(None, (csv, report and swept.report(report, title))):
        typer.echo(f"Wrote {place}", err=True)
    if swept.interrupted:
        raise typer.Exit(INTERRUPTED)
