"""`backtester demo`: the three jobs, on the bundled prices."""

from pathlib import Path

import typer

from backtester.cli.game_options import say
from backtester.cli.strategy_options import AsJson, ReportPath, print_json

ETFS = ["MTUM", "QUAL", "SIZE", "USMV", "VLUE"]


def command(report: ReportPath = Path("demo.html"), as_json: AsJson = False) -> None:
    """Backtest five real ETFs under three sizers, judge a pair, and write a report."""
    from backtester import compare, evaluate_pair
    from backtester.data import sample
    from backtester.report.comparison import brief_comparison
    from backtester.signals import RSI, Hold
    from backtester.sizers import Kelly, MinVariance, Proportional

    prices = sample()
    sizers = {"Proportional": Proportional(), "Kelly": Kelly(), "MinVariance": MinVariance()}
    timing = compare(prices[ETFS], RSI(20), sizers)
    portfolio = compare(prices[ETFS], Hold(), sizers, rebalance="monthly")
    pair = evaluate_pair(prices, "KO", "PEP")
    if as_json:
        print_json(
            {"rsi": timing.to_dict(), "portfolio": portfolio.to_dict(), "pair": pair.to_dict()}
        )
    else:
        etfs = ", ".join(ETFS)
        print(brief_comparison(timing, f"1. RSI(20) on {etfs}, traded daily").text(), end="\n\n")
        print("The verdict on Proportional:")
        for sentence in timing["Proportional"].verdict.sentences:
            say(f"- {sentence}")
        print()
        print(brief_comparison(portfolio, f"2. Holding {etfs}, rebalanced monthly").text())
        print(f"\n3. Is KO against PEP worth trading?\n{pair.summary()}\n")
    if report:
        written = timing["Proportional"].report(report)
        typer.echo(f"Wrote {written}, the first run's report.", err=True)
