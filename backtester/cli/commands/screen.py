"""`backtester screen`: which pairs of a universe are cointegrated?"""

import ast
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options, sweep_options
from backtester.cli.outputs import output_file
from backtester.cli.run_options import rate_or_source, run_options
from backtester.errors import ParameterError
from backtester.writing import SCREEN_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices

TERMS = ("costs", "start", "end")
TABLE_ROWS = 20


@strategy_options.uses(account=run_options(*TERMS), prices=strategy_options.price_options)
def command(
    account: dict[str, Any],
    prices: "Prices",
    formation: Annotated[
        str,
        typer.Option(metavar="SHARE|DATE", help="The share of bars to choose on, or their end."),
    ] = "0.7",
    lags: Annotated[
        int | None, typer.Option(metavar="COUNT", help="Of the test. The default is by AIC.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="Rank by cointegration, or by Gatev's distance.")
    ] = "cointegration",
    groups: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|DICT",
            help="Pair only within groups: a file of symbols and groups, or as in "
            "\"{'staples': ['KO', 'PEP']}\".",
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="COUNT", help="Print 20 rows, or all in JSON.")
    ] = None,
    scheduler: sweep_options.Scheduler = None,
    csv: Annotated[Path | None, output_file(SCREEN_TABLE, "Write every row here.")] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Rank every pair by cointegration or distance, and score it on later bars."""
    from backtester.report.files import write_csv
    from backtester.research import screen_pairs
    from backtester.research.pairs.screen_text import in_words

    pairs = (
        "the pairs within each group"
        if groups
        else f"{math.comb(len(prices.symbols), 2):,} pair(s)"
    )
    typer.echo(f"Testing {pairs}...", err=True)
    with sweep_options.cluster_at(scheduler) as executor:
        table = screen_pairs(
            prices,
            share_or_date(formation),
            lags=lags,
            method=method,
            groups=groups_in(groups),
            executor=executor,
            **account,
        )
    if as_json:
        strategy_options.print_json({**table.attrs, "pairs": table.iloc[:top].to_dict("records")})
    else:
        print(in_words(table, top or TABLE_ROWS))
    if csv:
        write_csv(table, csv, SCREEN_TABLE, index=False)
        typer.echo(f"Wrote {csv}", err=True)


def groups_in(text: str | None) -> Any:
    """A dict as it was typed, or else the name of a file."""
    try:
        return ast.literal_eval(text) if text and text.startswith("{") else text
    except (SyntaxError, ValueError, TypeError):
        raise ParameterError(
            f"Cannot read --groups {text}. Quote each name, as in \"{{'staples': ['KO', 'PEP']}}\"."
        ) from None


def share_or_date(text: str) -> float | str:
    """2019 is a year, and 0.7 and 70% are shares."""
    return text if len(text) == 4 and text.isdecimal() else rate_or_source(text)
