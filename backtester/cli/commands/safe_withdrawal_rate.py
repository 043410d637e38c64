"""`backtester safe-withdrawal-rate`: the most that can be spent each year."""

from typing import Annotated

import typer

from backtester.cli.cluster import Scheduler, cluster_at
from backtester.cli.output import Output
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Keywords, run_options
from backtester.cli.simulation_options import PathOptions
from backtester.cli.strategy_options import StrategyOptions
from backtester.cli.values import number_or_text
from backtester.errors import ParameterError

SUCCESS = "The share of paths on which the money must last."


def command(
    futures: PathOptions,
    account: Annotated[Keywords, run_options(without=["benchmark"])],
    prices: PriceOptions,
    strategy: StrategyOptions,
    output: Output,
    success: Annotated[str, typer.Option(metavar="SHARE", help=SUCCESS)] = "0.95",
    scheduler: Scheduler = None,
) -> None:
    """Find the highest yearly withdrawal, raised with inflation, that lasts."""
    from backtester.research import safe_withdrawal_rate

    if isinstance(share := number_or_text(success), str):
        raise ParameterError(f"--success takes one number, such as 0.95, not {success!r}.")
    with cluster_at(scheduler) as executor:
        given = {"success": share, "executor": executor, **vars(futures), **account}
        rate = safe_withdrawal_rate(prices.read(), *strategy.build(), **given)
    output.show(rate, text=rate.text())
