"""`backtester timing-luck`: one strategy, rebalanced on each trading day of its period."""

from pathlib import Path
from typing import Annotated

from backtester.cli.cluster import Scheduler, cluster_at
from backtester.cli.output import Output, output_file, write_table
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Account
from backtester.cli.strategy_options import StrategyOptions
from backtester.writing import TIMING_TABLE


def command(
    account: Account,
    prices: PriceOptions,
    strategy: StrategyOptions,
    output: Output,
    scheduler: Scheduler = None,
    csv: Annotated[Path | None, output_file(TIMING_TABLE, "Write every day's row here.")] = None,
) -> None:
    """Rerun a strategy on each trading day of the month, or of another --rebalance period."""
    from backtester.research import timing_luck

    with cluster_at(scheduler) as executor:
        luck = timing_luck(prices.read(), *strategy.build(), executor=executor, **account)
    write_table(luck.table, csv, TIMING_TABLE)
    output.show(luck)
