"""`backtester quantiles`: a signal's returns by quantile, and its rank information coefficient."""

from pathlib import Path
from typing import Annotated

import typer

from backtester.cli.output import Output, output_file, write_table
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Keywords, run_options
from backtester.cli.specs import build
from backtester.cli.strategy_options import SIGNAL, option
from backtester.writing import QUANTILE_TABLE

TERMS = run_options("rebalance", "fill", "start", "end", "watch", "universe", "allow_lookahead")


def command(
    account: Annotated[Keywords, TERMS],
    prices: PriceOptions,
    output: Output,
    signal: Annotated[str, option("signal", SIGNAL)],
    quantiles: Annotated[int, typer.Option(help="How many groups of equal size.")] = 5,
    csv: Annotated[Path | None, output_file(QUANTILE_TABLE, "Write each period here.")] = None,
) -> None:
    """Sort the assets by score each month, or each --rebalance, and follow each quantile."""
    from backtester.research import quantile_returns

    study = quantile_returns(prices.read(), build(signal, "signal"), quantiles, **account)
    write_table(study.returns.assign(ic=study.ic), csv, QUANTILE_TABLE)
    output.show(study)
