"""`backtester frontier`: the efficient frontier of past returns, with the Kelly portfolios."""

import ast
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options
from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.cli.weights_option import pairs_in
from backtester.errors import ParameterError
from backtester.writing import FRONTIER_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices


def limit(example: str) -> Any:
    return typer.Option(metavar="LIMIT", help=f"As in {example}.", rich_help_panel="Limits")


@strategy_options.uses(
    account=run_options("cash_rate", "start", "end"), prices=strategy_options.price_options
)
def command(
    prices: "Prices",
    account: dict[str, Any],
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
    report: strategy_options.ReportPath = None,
    title: strategy_options.Title = None,
    csv: Annotated[Path | None, output_file(FRONTIER_TABLE, "Write every portfolio here.")] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Show the in-sample efficient frontier, and where the Kelly portfolios stand."""
    import pandas as pd

    from backtester.report.files import write_csv
    from backtester.research import frontier

    texts = {
        "min_weight": min_weight,
        "max_weight": max_weight,
        "groups": groups,
        "equalities": equalities,
    }
    limits = {name: literal(name, text) for name, text in texts.items() if text is not None}
    found = frontier(
        prices, points=points, max_leverage=max_leverage, long_only=long_only, **limits, **account
    )
    if csv:
        figures = pd.concat([found.portfolios, found.table])
        weights = pd.concat([found.portfolio_weights, found.weights])
        table = pd.concat([figures, weights], axis=1).rename_axis("portfolio")
        write_csv(table, csv, FRONTIER_TABLE)
    if as_json:
        strategy_options.print_json(found.to_dict())
    else:
        print(found)
    for place in filter(None, (csv, report and found.report(report, title))):
        typer.echo(f"Wrote {place}", err=True)


def literal(name: str, text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if pairs := pairs_in(text):
            return pairs
        raise ParameterError(
            f"--{name.replace('_', '-')} {text!r:.60} is not a plain value. Write a weight as a "
            "fraction, as in 0.4 or GLD=0.1, and quote the symbols of a group."
        ) from None
