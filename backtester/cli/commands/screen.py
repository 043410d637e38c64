"""`backtester screen`: which pairs of a universe are cointegrated?"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options, sweep_options
from backtester.cli.outputs import output_file
from backtester.cli.run_options import rate_or_source, run_options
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
    traded: Annotated[
        int, typer.Option(min=0, metavar="COUNT", help="The best pairs to trade on the later bars.")
    ] = 300,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="COUNT", help="Print 20 rows, or all in JSON.")
    ] = None,
    scheduler: sweep_options.Scheduler = None,
    csv: Annotated[Path | None, output_file(SCREEN_TABLE, "Write every row here.")] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Rank every pair by cointegration, and score it on later bars."""
    from backtester.report.files import write_csv
    from backtester.research import screen_pairs
    from backtester.research.pairs.screen_text import in_words

    typer.echo(f"Testing {math.comb(len(prices.symbols), 2):,} pair(s)...", err=True)
    with sweep_options.cluster_at(scheduler) as executor:
        table = screen_pairs(
            prices, share_or_date(formation), lags=lags, traded=traded, executor=executor, **account
        )
    if as_json:
        strategy_options.print_json({**table.attrs, "pairs": table.iloc[:top].to_dict("records")})
    else:
        print(in_words(table, top or TABLE_ROWS))
    if csv:
        write_csv(table, csv, SCREEN_TABLE, index=False)
        typer.echo(f"Wrote {csv}", err=True)


def share_or_date(text: str) -> float | str:
    """2019 is a year, and 0.7 and 70% are shares."""
    return text if len(text) == 4 and text.isdecimal() else rate_or_source(text)
