"""A pair's evaluation as tables, as text and as plain data."""

import textwrap
from typing import Any

import pandas as pd

from backtester.report.assumptions import facts
from backtester.report.formats import count, decimal, fixed, p_value, signed_percent, significant
from backtester.report.page import Page, Section, Table
from backtester.report.summary import span
from backtester.research.pairs.evidence import PairEvidence
from backtester.research.pairs.verdict import one_place, quoting

OU_FACTS = ("phi", "half_life", "speed", "mean", "deviation", "noise", "volatility")


def title(pair: PairEvidence) -> str:
    return f"{pair.y} against {' and '.join(pair.hedges)}"


def period(pair: PairEvidence) -> str:
    return span(pd.DatetimeIndex(pair.log_prices.index))


def terms(pair: PairEvidence) -> dict[str, str]:
    """The assumptions of the best rule's backtest."""
    return {name: fact for name, fact in facts(pair.result).items() if name != "Benchmark"}


def growth_table(pair: PairEvidence) -> Table:
    scale, unit = quoting(pair)
    growths = ["Theory", "At close", "Earned"]
    frame = pair.growth.set_axis([*growths, "t", "Break-even bp"], axis=1)
    frame[growths] *= scale
    trips = [result.round_trips["profit"] for result in pair.results.values()]
    frame = frame.assign(Trips=list(map(len, trips)), Won=[(each > 0).mean() for each in trips])
    formats = dict.fromkeys(frame, one_place) | dict.fromkeys(growths, signed_percent)
    formats |= {"Trips": count, "Won": fixed(".0%")}
    caption = (
        "Earned is at the next price, after costs, and t is its mean over its standard error. At "
        "close is filled for free at the close that decided. Theory takes the fit below as true, "
        "which flatters, since it is made with hindsight."
    )
    return Table(f"Log growth over cash, {unit}", frame, formats, caption, wide=True)


def tests_table(pair: PairEvidence) -> Table:
    series = [pair.y, *pair.hedges, "their ratio"][: len(pair.tests) - 2]
    frame = pair.tests.set_axis(
        ["Engle–Granger", "Johansen trace", *(f"ADF of {s}" for s in series)]
    )
    frame = frame.set_axis(["Statistic", "5% point", "p-value", "Reverts"], axis=1)
    formats = {"Statistic": decimal, "5% point": decimal, "p-value": p_value}
    caption = (
        "Prices are cointegrated if a fixed mix of them reverts to a mean, which the first two "
        "rows test. The others (augmented Dickey–Fuller) ask whether a series reverts by itself."
    )
    return Table("Cointegration", frame.dropna(subset="Statistic"), formats, caption)


def hedge_table(pair: PairEvidence) -> Table:
    frame = pair._betas.set_axis(["From returns (local)", "From log prices (global)", "Latest"])
    frame.loc["Johansen"] = pair.johansen.betas
    caption = f"The value to sell for each 1 of {pair.y} bought. The rules trade the latest."
    return Table("Hedge ratio", frame, decimal, caption)


def fit_table(pair: PairEvidence) -> Table:
    ahead = pair.forecast(20).iloc[-1]
    rows = {
        "Half-life (bars)": one_place(pair.half_life),
        "Kept each bar (phi)": significant(pair.ou.phi),
        "Residual now": f"{pair.residual.iloc[-1]:+.2%}",
        "Residual in 20 bars": f"{ahead['mean']:+.2%} ± {1.96 * ahead['variance'] ** 0.5:.2%}",
    }
    caption = (
        "The residual is the gap from one line fitted to the whole period, and this is its "
        "Ornstein–Uhlenbeck fit. It is not what the rules trade."
    )
    return Table("The long-run residual", pd.Series(rows).to_frame("Value"), caption=caption)


def summary(answer: str, advice: str, reasons: list[str]) -> str:
    from backtester.console import printable
    from backtester.report.terminal import WIDTH

    lines = [answer, advice, *(f"- {reason}" for reason in reasons)]
    return "\n".join(
        textwrap.fill(printable(line), WIDTH, subsequent_indent="  " * (number > 1))
        for number, line in enumerate(lines)
    )


def details(pair: PairEvidence) -> str:
    tables = growth_table(pair), tests_table(pair), hedge_table(pair), fit_table(pair)
    stated = {"Period": period(pair), **terms(pair)}
    return Page("", facts=stated, notes=pair.result.notes, sections=[Section("", tables)]).text()


def as_data(pair: PairEvidence) -> dict[str, Any]:
    return {
        "growth": pair.growth.to_dict("index"),
        "needed_t_statistic": pair.needed_t_statistic,
        "trips": pair.result.trip_summary["all"].to_dict(),
        "johansen": pair.johansen._asdict(),
        "theory": pair.theory.to_dict(),
        "tests": pair.tests.to_dict("index"),
        "betas": pair.betas.to_dict(),
        "ou": {name: getattr(pair.ou, name) for name in OU_FACTS},
        "forecast": pair.forecast(20).to_dict("list"),
        "latest": pair.path.iloc[-1].to_dict(),
        "lately": pair.lately._asdict(),
        "partial_autocorrelation": pair.partial_autocorrelation.tolist(),
        "metrics": pair.result.metrics.to_dict(),
        "assumptions": pair.result.assumptions,
        "notes": list(pair.result.notes),
    }
