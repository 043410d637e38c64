"""`backtester timing-luck`: one strategy, rebalanced on each trading day of its period."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options, sweep_options
from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.cli.specs import build
from backtester.writing import TIMING_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices


@strategy_options.uses(account=run_options(), prices=strategy_options.price_options)
def command(
    prices: "Prices",
    account: dict[str, Any],
    signal: strategy_options.SignalText = "Hold",
    sizer: strategy_options.SizerText = "Proportional",
    scheduler: sweep_options.Scheduler = None,
    report: strategy_options.ReportPath = None,
    title: strategy_options.Title = None,
    csv: Annotated[Path | None, output_file(TIMING_TABLE, "Write every day's row here.")] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Rerun a strategy on each trading day of the month, or of another --rebalance period."""
    from backtester.report.files import write_csv
    from backtester.research import timing_luck

    with sweep_options.cluster_at(scheduler) as executor:
        strategy = build(signal, "signal"), build(sizer, "sizer")
        luck = timing_luck(prices, *strategy, executor=executor, **account)
    if csv:
        write_csv(luck.table, csv, TIMING_TABLE)
    if as_json:
        strategy_options.print_json(luck.to_dict())
    else:
        print(luck)
    for place in filter(None, (csv, report and luck.report(report, title))):
        typer.echo(f"Wrote {place}", err=True)
