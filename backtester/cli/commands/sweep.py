"""`backtester sweep`: every setting of a grid, and how much of the winner is luck."""

from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.cluster import Scheduler, cluster_at
from backtester.cli.output import Output, output_file, write_table
from backtester.cli.price_options import PriceOptions
from backtester.cli.strategy_options import StrategyOptions
from backtester.cli.sweep_options import GridTexts, RunFlags, read_sweep
from backtester.writing import SWEEP_TABLE

INTERRUPTED = 130  # as a shell reports Ctrl-C


def command(
    flags: RunFlags,
    prices: PriceOptions,
    strategy: StrategyOptions,
    output: Output,
    grid: GridTexts,
    scheduler: Scheduler = None,
    csv: Annotated[Path | None, output_file(SWEEP_TABLE, "Write every row here.")] = None,
) -> None:
    """Backtest every setting of a grid, and say how much of the winner is luck."""
    from backtester.research import sweep

    specs, values, account = read_sweep(grid, strategy, flags)
    with cluster_at(scheduler) as executor:
        swept = sweep(prices.read(), specs, values, executor=executor, **account)
    write_table(swept.table, csv, SWEEP_TABLE, index=False)
    output.show(swept)
    if swept.interrupted:
        raise typer.Exit(INTERRUPTED)
