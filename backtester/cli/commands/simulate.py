"""`backtester simulate`: one strategy or several, through many futures."""

from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.cluster import Scheduler, cluster_at
from backtester.cli.output import Output, output_file, write_table
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Keywords, run_options
from backtester.cli.simulation_options import PathOptions
from backtester.cli.strategy_options import StrategyLists
from backtester.cli.values import numbers
from backtester.errors import ParameterError
from backtester.writing import PATHS_TABLE

FRACTIONS = "Also run these fractions of Kelly, or multiples of other weights, as in 0.5,1,2."


def command(
    futures: PathOptions,
    account: Annotated[Keywords, run_options(without=["benchmark"])],
    prices: PriceOptions,
    lists: StrategyLists,
    output: Output,
    fractions: Annotated[str | None, typer.Option(metavar="LIST", help=FRACTIONS)] = None,
    scheduler: Scheduler = None,
    csv: Annotated[Path | None, output_file(PATHS_TABLE, "Write every path's row here.")] = None,
) -> None:
    """Run a strategy, or several, through many futures. Will the money last?"""
    import pandas as pd

    from backtester.research import simulate
    from backtester.research.simulation.results import checked_fractions

    strategies = lists.build()
    sizes = checked_fractions(numbers("--fractions", fractions)) if fractions else None
    if sizes and len(strategies) > 1:
        raise ParameterError("--fractions is for one strategy. Give one signal and one sizer.")
    signal, sizer = (strategies, None) if len(strategies) > 1 else next(iter(strategies.values()))
    with cluster_at(scheduler) as executor:
        future = simulate(
            prices.read(), signal, sizer, executor=executor, **vars(futures), **account
        )
        if sizes:
            future.trade_off(sizes, executor=executor)
    if csv and len(strategies) > 1:
        tables = pd.concat({name: future[name].outcomes for name in strategies}, names=["strategy"])
        write_table(tables.reset_index(), csv, PATHS_TABLE, index=False)
    elif csv:
        write_table(future.outcomes, csv, PATHS_TABLE)
    output.show(future)
