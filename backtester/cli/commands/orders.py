"""`backtester orders`: the trades to place next."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.output import AsJson, output_file, print_json, wrote
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Keywords, run_options
from backtester.cli.strategy_options import StrategyOptions
from backtester.writing import ORDERS_TABLE

OLD_DAYS = 7


def command(
    terms: Annotated[Keywords, run_options(without=("start", "capital", "benchmark"))],
    prices: PriceOptions,
    strategy: StrategyOptions,
    holdings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A broker's export, or columns symbol and shares."),
    ] = None,
    cash: Annotated[
        float | None, typer.Option(metavar="AMOUNT", help="In place of the file's own cash.")
    ] = None,
    csv: Annotated[Path | None, output_file(ORDERS_TABLE, "Write the orders here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the trades to place next, given what you hold."""
    from backtester import next_orders
    from backtester.market.calendar import bar_name

    terms |= prices.keywords("decimal", "encoding")
    orders = next_orders(
        prices.read(), *strategy.build(), holdings=holdings or {}, cash=cash, **terms
    )
    when = bar_name(orders.time)
    if as_json:
        table = orders.table.reset_index().to_dict("records")
        totals = {"equity": orders.equity, "cash_after": orders.cash_after}
        resting = orders.resting.reset_index().to_dict("records")
        print_json(
            {"time": when, **totals, "orders": table, "resting": resting, "notes": orders.notes}
        )
    else:
        print(orders)
    if (days := (date.today() - orders.time.date()).days) > OLD_DAYS:
        typer.echo(f"Warning: these prices are {days:,} days old. Update them first.", err=True)
    if csv:
        wrote(orders.to_csv(csv))
