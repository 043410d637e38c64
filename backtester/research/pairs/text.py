"""A pair's evaluation as tables, as text and as plain data."""

import textwrap
from typing import Any

import pandas as pd

from backtester.market.calendar import bar_name
from backtester.report.formats import decimal, p_value, percent, signed_percent, significant
from backtester.report.page import Table
from backtester.report.summary import cash_rate
from backtester.research.pairs.evidence import PairEvidence
from backtester.research.pairs.verdict import one_place

OU_FACTS = ("phi", "half_life", "speed", "mean", "deviation", "noise", "volatility")


def period(pair: PairEvidence) -> str:
    time = pair.log_prices.index
    return f"{len(time):,} bars, {bar_name(time[0])} to {bar_name(time[-1])}"


def terms(pair: PairEvidence) -> dict[str, str]:
    given = pair.result.assumptions
    rate, dividends = given["cash_rate"], pair.result.includes_dividends
    others = "" if pair.result.history.config.costs.are_flat else ", and other charges"
    return {
        "Signal": given["signal"],
        "Sizer": given["sizer"],
        "Fill": "the next price",
        "Trading": f"{given['commission_bps'] + given['slippage_bps']:g} bp{others}",
        "Borrow fee": f"{given['borrow_fee']:.2%} a year",
        "Cash rate": cash_rate(rate),
        "Dividends": {True: "included", False: "left out", None: "not stated"}[dividends],
    }


def growth_table(pair: PairEvidence) -> Table:
    rules = ["Against the z-score", "Against its sign", "Forecast"]
    growths = ["Theory", "At close", "Earned"]
    frame = pair.growth.set_axis(rules).set_axis([*growths, "t", "Break-even bp"], axis=1)
    formats = dict.fromkeys(frame, one_place) | dict.fromkeys(growths, signed_percent)
    caption = (
        "Theory takes the fit below as true, which flatters: it is made with hindsight. At full "
        f"Kelly with no cap it promises {percent(pair.theory['kelly_growth'])} a year. At close is "
        "filled for free at the close that decided. Earned is at the next price, after costs. "
        "The verdict rests on the last row."
    )
    return Table("Log growth a year, over cash", frame, formats, caption, wide=True)


def tests_table(pair: PairEvidence) -> Table:
    adf = [f"ADF of {series}" for series in (pair.y, pair.x, "their ratio")]
    frame = pair.tests.set_axis(["Engle–Granger", "Johansen trace", *adf])
    frame = frame.set_axis(["Statistic", "5% point", "p-value", "Reverts"], axis=1)
    formats = {"Statistic": decimal, "5% point": decimal, "p-value": p_value}
    caption = "In a true pair the spread reverts and neither leg does."
    return Table("Cointegration", frame, formats, caption)


def fit_table(pair: PairEvidence) -> Table:
    ahead = pair.forecast(20).iloc[-1]
    rows = {
        "Local beta (returns)": decimal(pair.betas["local"]),
        "Global beta (log prices)": decimal(pair.betas["global"]),
        "Latest hedge ratio": decimal(pair.betas["latest"]),
        "Latest z-score": decimal(pair.path["zscore"].iloc[-1]),
        "Half-life (bars)": one_place(pair.half_life),
        "Kept each bar (phi)": significant(pair.ou.phi),
        "Spread now": f"{pair.spread.iloc[-1]:+.2%}",
        "Spread in 20 bars": f"{ahead['mean']:+.2%} ± {1.96 * ahead['variance'] ** 0.5:.2%}",
    }
    caption = "The last four rows are the Ornstein–Uhlenbeck fit to what the global beta leaves."
    return Table("Hedge and spread", pd.Series(rows).to_frame("Value"), caption=caption)


def wrapped(text: str, bullet: str = "") -> str:
    from backtester.console import printable
    from backtester.report.terminal import WIDTH

    indent = " " * len(bullet)
    return textwrap.fill(printable(text), WIDTH, initial_indent=bullet, subsequent_indent=indent)


def summary(answer: str, reasons: list[str]) -> str:
    return "\n".join([wrapped(answer), *(wrapped(reason, "- ") for reason in reasons)])


def details(pair: PairEvidence) -> str:
    from backtester.report.terminal import table_text

    parts = []
    for table in (growth_table(pair), tests_table(pair), fit_table(pair)):
        parts.append(
            f"{table_text(table.frame, table.formats, table.title)}\n{wrapped(table.caption)}"
        )
    assumed = "; ".join(f"{name.lower()} {text}" for name, text in terms(pair).items())
    notes = [wrapped(f"Note: {note}") for note in pair.result.notes]
    return "\n\n".join([*parts, wrapped(f"{period(pair)}; {assumed}."), *notes])


def as_data(pair: PairEvidence) -> dict[str, Any]:
    return {
        "growth": pair.growth.to_dict("index"),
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
