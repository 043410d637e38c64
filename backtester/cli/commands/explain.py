"""`backtester explain`: why a run traded."""

from dataclasses import replace
from typing import Annotated

import typer

from backtester.cli.option_groups import refuse_with
from backtester.cli.output import Output, wrote
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import RUN_FLAGS, Account
from backtester.cli.strategy_options import StrategyOptions

MOST_CHARTS, MOST_FILLS = 6, 20


def command(
    context: typer.Context,
    account: Account,
    prices: PriceOptions,
    strategy: StrategyOptions,
    output: Output,
    date: Annotated[
        str | None, typer.Option("--date", metavar="DATE", help="By default, the last fill's.")
    ] = None,
    symbol: Annotated[
        str | None, typer.Option("--symbol", metavar="SYMBOL", help="One asset, or a pair: KO:PEP.")
    ] = None,
) -> None:
    """Say why a strategy or a saved run traded on a date, or did not. --report draws its trades."""
    from backtester import Result, backtest
    from backtester.report.explanation import assets_in, fills_table
    from backtester.report.page import Section
    from backtester.report.trade_chart import trade_chart
    from backtester.run.benchmark import is_run

    if prices.files and len(prices.files) == 1 and is_run(prices.files[0]):
        refuse_with(
            context, "with a saved run, which keeps its own terms", *RUN_FLAGS, *vars(strategy)
        )
        result = Result.load(prices.files[0])
    else:
        result = backtest(prices.read(), *strategy.build(), **account)
    fills = result.trades[result.trades["symbol"].isin(assets_in(result, symbol))]
    fills = fills[fills["reason"] != "reinvestment"]
    last = fills["time"].iloc[-1] if len(fills) else result.equity.index[-1]
    explanation = result.explain(date or last, symbol)
    page = explanation.page()
    if date is None and len(fills):
        latest = replace(fills_table(fills.tail(MOST_FILLS)), title="The latest fills")
        page = replace(page, sections=[*page.sections, Section("", [latest])])
    replace(output, report=None).show_page(page, explanation.to_dict())
    if output.report:
        most_traded = result.round_trips["symbol"].value_counts().index[:MOST_CHARTS]
        charts = [trade_chart(result, name) for name in ([symbol] if symbol else most_traded)]
        page = replace(page, sections=[Section("Trades", charts), *page.sections])
        wrote(page.titled(output.title).write(output.report))
