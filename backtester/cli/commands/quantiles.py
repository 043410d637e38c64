"""`backtester quantiles`: a signal's returns by quantile, and its rank information coefficient."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options
from backtester.cli.outputs import output_file
from backtester.cli.run_options import run_options
from backtester.cli.specs import build
from backtester.writing import QUANTILE_TABLE

if TYPE_CHECKING:
    from backtester.data import Prices

OPTIONS = run_options("rebalance", "fill", "start", "end", "watch", "universe", "allow_lookahead")


@strategy_options.uses(account=OPTIONS, prices=strategy_options.price_options)
def command(
    prices: "Prices",
    account: dict[str, Any],
    signal: strategy_options.SignalText,
    quantiles: Annotated[int, typer.Option(help="How many groups of equal size.")] = 5,
    report: strategy_options.ReportPath = None,
    title: strategy_options.Title = None,
    csv: Annotated[Path | None, output_file(QUANTILE_TABLE, "Write each period here.")] = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Sort the assets by score each month, or each --rebalance, and follow each quantile."""
    from backtester.report.files import write_csv
    from backtester.research import quantile_returns

    study = quantile_returns(prices, build(signal, "signal"), quantiles, **account)
    if csv:
        write_csv(study.returns.assign(ic=study.ic), csv, QUANTILE_TABLE)
    if as_json:
        strategy_options.print_json(study.to_dict())
    else:
        print(study)
    for place in filter(None, (csv, report and study.report(report, title))):
        typer.echo(f"Wrote {place}", err=True)
