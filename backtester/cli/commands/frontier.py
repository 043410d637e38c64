"""`backtester frontier`: the efficient frontier of past returns, with the Kelly portfolios."""

from pathlib import Path
from typing import Annotated, Any

import typer

from backtester.cli.output import Output, output_file, write_table
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Keywords, run_options
from backtester.cli.values import literal
from backtester.writing import FRONTIER_TABLE

MEND = "Write a weight as a fraction, as in 0.4 or GLD=0.1, and quote the symbols of a group."


def limit(example: str) -> Any:
    return typer.Option(metavar="LIMIT", help=f"As in {example}.", rich_help_panel="Limits")


def command(
    account: Annotated[Keywords, run_options("cash_rate", "start", "end")],
    prices: PriceOptions,
    output: Output,
    points: Annotated[int, typer.Option(help="The portfolios along the frontier.")] = 21,
    long_only: Annotated[
        bool, typer.Option("--long-only/--shorts", help="Never short.", rich_help_panel="Limits")
    ] = True,
    max_leverage: Annotated[
        float, typer.Option(help="A cap on the absolute weights' sum.", rich_help_panel="Limits")
    ] = 2.0,
    min_weight: Annotated[str | None, limit("0.05, or AGG=0.2,TLT=0.1")] = None,
    max_weight: Annotated[str | None, limit("0.4, or GLD=0.1")] = None,
    groups: Annotated[str | None, limit("\"{'bonds': (('AGG', 'TLT'), 0.4)}\"")] = None,
    equalities: Annotated[str | None, limit("\"[({'VTI': 1, 'EFA': -2}, 0)]\"")] = None,
    csv: Annotated[Path | None, output_file(FRONTIER_TABLE, "Write every portfolio here.")] = None,
) -> None:
    """Show the in-sample efficient frontier, and where the Kelly portfolios stand."""
    import pandas as pd

    from backtester.research import frontier

    texts = {
        "min_weight": min_weight,
        "max_weight": max_weight,
        "groups": groups,
        "equalities": equalities,
    }
    limits: dict[str, Any] = {"max_leverage": max_leverage, "long_only": long_only} | {
        name: literal(f"--{name.replace('_', '-')}", text, MEND)
        for name, text in texts.items()
        if text is not None
    }
    found = frontier(prices.read(), points=points, **limits, **account)
    figures = pd.concat([found.portfolios, found.table])
    weights = pd.concat([found.portfolio_weights, found.weights])
    write_table(pd.concat([figures, weights], axis=1).rename_axis("portfolio"), csv, FRONTIER_TABLE)
    output.show(found)
