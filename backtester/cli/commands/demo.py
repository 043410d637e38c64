"""`backtester demo`: one signal under three sizers, on the bundled prices."""

from pathlib import Path

import typer

from backtester.cli.output import AsJson, ReportPath, Title, print_json, say

ETFS = ["MTUM", "QUAL", "SIZE", "USMV", "VLUE"]
TOP, LEVERAGE = 2, 8


def command(
    report: ReportPath = Path("demo.html"), title: Title = None, as_json: AsJson = False
) -> None:
    """Backtest one signal on five real ETFs under three sizers, and write a report."""
    from backtester import compare
    from backtester.data import sample
    from backtester.report.comparison import sizers_table
    from backtester.report.summary import span
    from backtester.report.terminal import table_text
    from backtester.signals import Momentum, Rank
    from backtester.sizers import FixedWeights, Kelly, Proportional

    levered = f"{LEVERAGE}x leverage"
    sizers = {
        "Half in each": Proportional(),
        "Half Kelly": Kelly(0.5),
        levered: FixedWeights(dict.fromkeys(ETFS, LEVERAGE / TOP)),
    }
    runs = compare(sample()[ETFS], Rank(Momentum(126), top=TOP), sizers)
    if as_json:
        print_json(runs.to_dict())
    else:
        print("Was it the signal, or the sizing?\n")
        dates = span(runs[levered].history.time)
        say(
            f"One signal picks the {TOP} funds with the best six months, of {', '.join(ETFS)} "
            f"({dates}). Three sizers say how much:"
        )
        print(f"\n{table_text(sizers_table(runs))}\n")
        signal = runs[levered].signal_alone.table.loc["edge"]
        say(
            f"The signal earns {signal['value']:.1%} a year (±{signal['margin']:.1%}) whichever "
            "sizer runs, so the gaps between the columns are the sizers' doing. The verdicts:"
        )
        for name in ("Half Kelly", levered):
            say(f"- {name}. {runs[name].verdict.sentences[-1]}")
    if report:
        written = runs["Half Kelly"].report(report, title)
        typer.echo(f"\nWrote {written}, the full report of the Half Kelly run.", err=True)
