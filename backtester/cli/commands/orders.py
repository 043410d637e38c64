"""`backtester orders`: the trades to place next."""

from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.option_groups import deferred
from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.cli.specs import build
from backtester.cli.strategy_options import (
    AsJson,
    SignalText,
    SizerText,
    price_options,
    print_json,
    uses,
)
from backtester.writing import ORDERS_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices

OLD_DAYS = 7


@uses(
    terms=run_options(without=("start", "capital", "benchmark")),
    read_prices=deferred(price_options),
)
def command(
    read_prices: "partial[Prices]",
    terms: dict[str, Any],
    holdings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A broker's export, or columns symbol and shares."),
    ] = None,
    cash: Annotated[
        float | None, typer.Option(metavar="AMOUNT", help="In place of the file's own cash.")
    ] = None,
    signal: SignalText = "Hold",
    sizer: SizerText = "Proportional",
    csv: Annotated[Path | None, output_file(ORDERS_TABLE, "Write the orders here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the trades to place next, given what you hold."""
    from backtester import next_orders
    from backtester.market.calendar import bar_name

    prices = read_prices()
    terms |= {name: read_prices.keywords[name] for name in ("decimal", "encoding")}
    strategy = build(signal, "signal"), build(sizer, "sizer")
    orders = next_orders(prices, *strategy, holdings=holdings or {}, cash=cash, **terms)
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
        typer.echo(f"Warning: these prices are {days:,} days old.", err=True)
    if csv:
        typer.echo(f"Wrote {orders.to_csv(csv)}", err=True)
