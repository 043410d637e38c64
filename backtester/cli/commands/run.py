"""`backtester run`: one backtest."""

from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.output import Output, SavePath, wrote
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Account
from backtester.cli.strategy_options import StrategyOptions


def command(
    account: Account,
    prices: PriceOptions,
    strategy: StrategyOptions,
    output: Output,
    save: SavePath = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write every table here, as CSV.")
    ] = None,
    factors: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Regress on Kenneth French's file. Repeat it for more."),
    ] = None,
) -> None:
    """Backtest one signal under one sizer."""
    from backtester import backtest

    result = backtest(prices.read(), *strategy.build(), **account)
    if not factors:
        output.show(result)
    elif output.as_json:
        output.show(result, data=result.to_dict() | {"factors": result.factors(factors).to_dict()})
    else:
        output.show(result, text=f"{result}\n\n{result.factors(factors)}")
    if save:
        wrote(result.save(save))
    if export:
        wrote(result.export(export))
