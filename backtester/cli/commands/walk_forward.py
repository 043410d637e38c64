"""`backtester walk-forward`: choose on one window, and trade the next."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options, sweep_options
from backtester.cli.option_groups import deferred
from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.writing import SAVED_RUN, WALK_FORWARD_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices

METRICS = "sharpe, sortino, calmar, cagr, total_return or max_drawdown."


@strategy_options.uses(flags=deferred(run_options()), prices=strategy_options.price_options)
def command(
    prices: "Prices",
    flags: "partial[dict[str, Any]]",
    grid: sweep_options.GridTexts,
    signal: strategy_options.SignalText = "Hold",
    sizer: strategy_options.SizerText = "Proportional",
    train: Annotated[int, typer.Option(metavar="BARS", help="To make each choice on.")] = 504,
    test: Annotated[int, typer.Option(metavar="BARS", help="To trade it for.")] = 126,
    gap: Annotated[int, typer.Option(metavar="BARS", help="To leave between the two.")] = 0,
    anchored: Annotated[
        bool, typer.Option("--anchored", help="Train on all bars so far, not the latest.")
    ] = False,
    choose: Annotated[str, typer.Option(metavar="METRIC", help=METRICS)] = "sharpe",
    scheduler: sweep_options.Scheduler = None,
    report: strategy_options.ReportPath = None,
    title: strategy_options.Title = None,
    csv: Annotated[Path | None, output_file(WALK_FORWARD_TABLE, "Write the choices here.")] = None,
    save: Annotated[
        Path | None, output_file(SAVED_RUN, "Keep the run, for `backtester compare`.")
    ] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Trade, in one account, whichever setting did best on the bars just before."""
    from backtester.report.files import write_csv
    from backtester.research import walk_forward

    specs, values, account = sweep_options.read_sweep(grid, signal, sizer, flags.keywords)
    account |= {"gap": gap, "anchored": anchored, "choose": choose}
    with sweep_options.cluster_at(scheduler) as executor:
        result = walk_forward(prices, specs, values, train, test, executor=executor, **account)
    if csv:
        write_csv(result.choices, csv, WALK_FORWARD_TABLE, index=False)
    if as_json:
        strategy_options.print_json(result.to_dict())
    else:
        print(result)
    for place in filter(
        None, (csv, report and result.report(report, title), save and result.save(save))
    ):
        typer.echo(f"Wrote {place}", err=True)
