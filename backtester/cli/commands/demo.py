"""`backtester demo`: one signal under three sizers, on the bundled prices."""

from pathlib import Path

import typer

from backtester.cli.strategy_options import AsJson, ReportPath, print_json

ETFS = ["MTUM", "QUAL", "SIZE", "USMV", "VLUE"]


def command(report: ReportPath = Path("demo.html"), as_json: AsJson = False) -> None:
    """Backtest one signal on five real ETFs under three sizers, and write a report."""
    from backtester import compare
    from backtester.data import sample
    from backtester.report.comparison import sizers_page
    from backtester.signals import Momentum
    from backtester.sizers import EqualWeight, Kelly, Proportional

    sizers = {"Proportional": Proportional(), "EqualWeight": EqualWeight(), "Kelly": Kelly()}
    runs = compare(sample()[ETFS], Momentum(252), sizers, rebalance="monthly")
    if as_json:
        print_json(runs.to_dict())
    else:
        strategy = f"Momentum(252) on {', '.join(ETFS)}, rebalanced monthly"
        print(sizers_page(runs, "Was it the signal, or the sizing?", strategy).text())
    if report:
        written = runs["Kelly"].report(report)
        typer.echo(f"Wrote {written}, the report of the Kelly run.", err=True)
