"""`backtester walk-forward`: choose on one window, and trade the next."""

from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.cluster import Scheduler, cluster_at
from backtester.cli.output import Output, SavePath, output_file, write_table, wrote
from backtester.cli.price_options import PriceOptions
from backtester.cli.strategy_options import StrategyOptions
from backtester.cli.sweep_options import GridTexts, RunFlags, read_sweep
from backtester.writing import WALK_FORWARD_TABLE

METRICS = "sharpe, sortino, calmar, cagr, total_return or max_drawdown."


def command(
    flags: RunFlags,
    prices: PriceOptions,
    strategy: StrategyOptions,
    output: Output,
    grid: GridTexts,
    train: Annotated[int, typer.Option(metavar="BARS", help="To make each choice on.")] = 504,
    test: Annotated[int, typer.Option(metavar="BARS", help="To trade it for.")] = 126,
    gap: Annotated[int, typer.Option(metavar="BARS", help="To leave between the two.")] = 0,
    anchored: Annotated[
        bool, typer.Option("--anchored", help="Train on all bars so far, not the latest.")
    ] = False,
    choose: Annotated[str, typer.Option(metavar="METRIC", help=METRICS)] = "sharpe",
    scheduler: Scheduler = None,
    csv: Annotated[Path | None, output_file(WALK_FORWARD_TABLE, "Write the choices here.")] = None,
    save: SavePath = None,
) -> None:
    """Trade, in one account, whichever setting did best on the bars just before."""
    from backtester.research import walk_forward

    specs, values, account = read_sweep(grid, strategy, flags)
    account |= {"gap": gap, "anchored": anchored, "choose": choose}
    with cluster_at(scheduler) as executor:
        result = walk_forward(
            prices.read(), specs, values, train, test, executor=executor, **account
        )
    write_table(result.choices, csv, WALK_FORWARD_TABLE, index=False)
    output.show(result)
    if save:
        wrote(result.save(save))
