"""`backtester explain`: why a run traded."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.game_options import refuse_with
from backtester.cli.option_groups import deferred
from backtester.cli.run_options import run_options
from backtester.cli.specs import build
from backtester.cli.strategy_options import (
    AsJson,
    ReportPath,
    SignalText,
    SizerText,
    Title,
    price_options,
    print_json,
    uses,
)
from backtester.writing import is_saved_run

if TYPE_CHECKING:
    from backtester import Result
    from backtester.data import Prices

MOST_CHARTS, MOST_FILLS = 6, 20


@uses(account=deferred(run_options()), prices=deferred(price_options))
def command(
    context: typer.Context,
    prices: "partial[Prices]",
    account: "partial[dict[str, Any]]",
    date: Annotated[
        str | None, typer.Option("--date", metavar="DATE", help="By default, the last fill's.")
    ] = None,
    symbol: Annotated[
        str | None, typer.Option("--symbol", metavar="SYMBOL", help="One asset, or a pair: KO:PEP.")
    ] = None,
    signal: SignalText = "Hold",
    sizer: SizerText = "Proportional",
    report: ReportPath = None,
    title: Title = None,
    as_json: AsJson = False,
) -> None:
    """Say why a strategy or a saved run traded on a date, or did not. --report draws its trades."""
    from backtester import backtest
    from backtester.report.explanation import assets_in, fills_table
    from backtester.report.page import Section
    from backtester.report.trade_chart import trade_chart

    if result := saved_run(prices.keywords["files"]):
        options = {*account.keywords, *prices.keywords, "signal", "sizer", "weights"} - {"files"}
        refuse_with(context, "with a saved run, which keeps its own terms", *options)
    else:
        result = backtest(prices(), build(signal, "signal"), build(sizer, "sizer"), **account())
    fills = result.trades[result.trades["symbol"].isin(assets_in(result, symbol))]
    fills = fills[fills["reason"] != "reinvestment"]
    last = fills["time"].iloc[-1] if len(fills) else result.equity.index[-1]
    explanation = result.explain(date or last, symbol)
    page = explanation.page()
    if date is None and len(fills):
        latest = replace(fills_table(fills.tail(MOST_FILLS)), title="The latest fills")
        page = replace(page, sections=[*page.sections, Section("", [latest])])
    if as_json:
        print_json(explanation.to_dict())
    else:
        print(page.text())
    if report:
        most_traded = result.round_trips["symbol"].value_counts().index[:MOST_CHARTS]
        charts = [trade_chart(result, name) for name in ([symbol] if symbol else most_traded)]
        page = replace(page, sections=[Section("Trades", charts), *page.sections])
        typer.echo(f"Wrote {page.titled(title).write(report)}", err=True)


def saved_run(files: list[Any] | None) -> "Result | None":
    from backtester import Result

    if not (files and len(files) == 1 and files[0].is_file()):
        return None
    with files[0].open("rb") as file:
        return Result.load(files[0]) if is_saved_run(file) else None
