"""`backtester simulate`: one strategy or several, through many futures."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options, sweep_options
from backtester.cli.commands.compare import Signals, Sizers, strategies_of
from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.cli.simulation_options import path_options, read_shares
from backtester.cli.weights_option import WeightsTexts
from backtester.errors import ParameterError
from backtester.writing import PATHS_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices

FRACTIONS = "Also run these fractions of Kelly, or multiples of other weights, as in 0.5,1,2."


@strategy_options.uses(
    futures=path_options,
    account=run_options(without=["benchmark"]),
    prices=strategy_options.price_options,
)
def command(
    prices: "Prices",
    account: dict[str, Any],
    futures: dict[str, Any],
    signals: Signals = None,
    sizers: Sizers = None,
    weights: WeightsTexts = None,
    fractions: Annotated[str | None, typer.Option(metavar="LIST", help=FRACTIONS)] = None,
    scheduler: sweep_options.Scheduler = None,
    report: strategy_options.ReportPath = None,
    title: strategy_options.Title = None,
    csv: Annotated[Path | None, output_file(PATHS_TABLE, "Write every path's row here.")] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Run a strategy, or several, through many futures. Will the money last?"""
    import pandas as pd

    from backtester.report.files import write_csv
    from backtester.research import simulate
    from backtester.research.simulation.results import checked_fractions

    strategies = strategies_of(weights, signals, sizers)
    sizes = checked_fractions(read_shares("--fractions", fractions)) if fractions else None
    if sizes and len(strategies) > 1:
        raise ParameterError("--fractions is for one strategy. Give one signal and one sizer.")
    signal, sizer = (strategies, None) if len(strategies) > 1 else next(iter(strategies.values()))
    with sweep_options.cluster_at(scheduler) as executor:
        future = simulate(prices, signal, sizer, executor=executor, **futures, **account)
        if sizes:
            future.trade_off(sizes, executor=executor)
    page = report and future.report(report, title)
    if csv and len(strategies) > 1:
        tables = {name: future[name].outcomes for name in strategies}
        write_csv(
            pd.concat(tables, names=["strategy"]).reset_index(), csv, PATHS_TABLE, index=False
        )
    elif csv:
        write_csv(future.outcomes, csv, PATHS_TABLE)
    if as_json:
        strategy_options.print_json(future.to_dict())
    else:
        print(future)
    for place in filter(None, (csv, page)):
        typer.echo(f"Wrote {place}", err=True)
