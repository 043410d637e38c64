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
    from backtester.console import printable
    from backtester.market.calendar import bar_name
    from backtester.report import formats
    from backtester.report.terminal import print_table

    prices = read_prices()
    terms |= {name: read_prices.keywords[name] for name in ("decimal", "encoding")}
    strategy = build(signal, "signal"), build(sizer, "sizer")
    orders = next_orders(prices, *strategy, holdings=holdings or {}, cash=cash, **terms)
    when, money = bar_name(orders.time), formats.fixed(",.2f")
    if as_json:
        table = orders.table.reset_index().to_dict("records")
        totals = {"equity": orders.equity, "cash_after": orders.cash_after}
        resting = orders.resting.reset_index().to_dict("records")
        print_json(
            {"time": when, **totals, "orders": table, "resting": resting, "notes": orders.notes}
        )
    else:
        shown = {"price": money, "value": formats.fixed("+,.2f"), "held": formats.fixed(",.10g")}
        shown |= {"order": lambda shares: f"{round(shares, 4) or shares:+,.10g}"}
        shown |= {"weight": formats.percent, "target": formats.percent}
        if len(orders.table):
            print_table(orders.table, shown, f"Orders after the close of {when}, at its prices")
        else:
            where = " at market" * bool(len(orders.resting))
            print(f"There is nothing to trade{where} after the close of {when}.")
        if len(resting := orders.resting.astype({"expires": float})):
            kinds = {"shares": shown["order"], "limit": money, "stop": money, "kind": str}
            kinds |= {
                "expires": formats.fixed(".0f"),
                "after_entry": lambda x: "yes" if x else "no",
            }
            print_table(resting, kinds, "Resting orders")
        print(f"Equity {money(orders.equity)}; cash after trading {money(orders.cash_after)}.")
        for note in orders.notes:
            print(printable(f"Note: {note}"))
    if (days := (date.today() - orders.time.date()).days) > OLD_DAYS:
        typer.echo(f"Warning: these prices are {days:,} days old.", err=True)
    if csv:
        typer.echo(f"Wrote {orders.to_csv(csv)}", err=True)
