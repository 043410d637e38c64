"""`backtester screen`: which pairs of a universe are cointegrated?"""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.cluster import Scheduler, cluster_at
from backtester.cli.output import AsJson, output_file, print_json, write_table
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Keywords, run_options
from backtester.cli.values import literal, number_or_text
from backtester.writing import SCREEN_TABLE

TABLE_ROWS = 20
GROUPS = "\"{'staples': ['KO', 'PEP']}\""


def command(
    account: Annotated[Keywords, run_options("costs", "start", "end")],
    source: PriceOptions,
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
            help=f"Pair only within groups: a file of symbols and groups, or as in {GROUPS}.",
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="COUNT", help="Print 20 rows, or all in JSON.")
    ] = None,
    scheduler: Scheduler = None,
    csv: Annotated[Path | None, output_file(SCREEN_TABLE, "Write every row here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank every pair by cointegration or distance, and score it on later bars."""
    from backtester.research import screen_pairs
    from backtester.research.pairs.screen_text import in_words

    prices = source.read()
    account |= {"lags": lags, "method": method, "groups": groups}
    if groups and groups.startswith("{"):
        account["groups"] = literal("--groups", groups, f"Quote each name, as in {GROUPS}.")
    every = f"{math.comb(len(prices.symbols), 2):,} pair(s)"
    typer.echo(f"Testing {'the pairs within each group' if groups else every}...", err=True)
    with cluster_at(scheduler) as executor:
        table = screen_pairs(prices, share_or_date(formation), executor=executor, **account)
    if as_json:
        print_json({**table.attrs, "pairs": table.iloc[:top].to_dict("records")})
    else:
        print(in_words(table, top or TABLE_ROWS))
    write_table(table, csv, SCREEN_TABLE, index=False)


def share_or_date(text: str) -> float | str:
    """2019 is a year, and 0.7 and 70% are shares."""
    return text if re.match(r"\d{4}", text) else number_or_text(text)
