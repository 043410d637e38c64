"""A pair's HTML page."""

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.report.blocks import bars
from backtester.report.charts import lines
from backtester.report.formats import decimal, p_value, signed_percent
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart
from backtester.research.pairs import text, verdict
from backtester.research.pairs.evidence import PairEvidence
from backtester.research.pairs.verdict import one_place


def page_of(pair: PairEvidence) -> Page:
    headline = {
        "Tradable": "Yes" if pair.tradable else "No",
        "Growth a year": signed_percent(pair.earnings.growth),
        "Break-even cost": f"{one_place(pair.break_even_bps)} bp",
        "Hedge ratio": decimal(pair.betas["latest"]),
        "Half-life, bars": one_place(pair.half_life),
        "Cointegration p": p_value(pair.tests["p_value"]["engle_granger"]),
    }
    paying: list[Chart | Table] = [text.growth_table(pair), earnings(pair), belief(pair)]
    hedging = [prices(pair), hedge_ratio(pair), *spread_and_zscore(pair), memory(pair)]
    reverting: list[Chart | Table] = [text.tests_table(pair), text.fit_table(pair), outlook(pair)]
    return Page(
        f"{pair.y} against {pair.x}",
        text.period(pair),
        opening=[*verdict.reasons(pair), verdict.answer(pair)],
        facts=text.terms(pair),
        notes=pair.result.notes,
        headline=headline,
        sections=[
            Section("Does it pay?", paying),
            Section("The hedge and the spread", hedging, "As they were known at each close."),
            Section("Does it revert?", reverting, "Fitted to the whole period, with hindsight."),
        ],
    )


def earnings(pair: PairEvidence) -> Chart:
    def path(logs: Floats) -> pd.Series:
        series = pd.Series(logs.cumsum(), pair.result.equity.index[: len(logs)])
        return series[series > -np.inf]

    earned = pair.earnings
    paths = {"Earned": path(earned.logs), "Before trading costs": path(earned.logs + earned.costs)}
    return lines("Log growth over cash", paths, muted=["Before trading costs"], y_format=".1~%")


def belief(pair: PairEvidence) -> Chart:
    caption = "Learned from what the basket returned, fill to fill, before costs. It starts at 5%."
    series = {"Chance": pair.path["chance"]}
    title = "The chance that trading the spread pays"
    return lines(title, series, filled=["Chance"], y_format=".0%", caption=caption)


def prices(pair: PairEvidence) -> Chart:
    worth = pair.log_prices.sub(pair.log_prices.iloc[0]).apply(np.exp)
    return lines("The worth of 1 in each leg", worth, log_y=True)


def hedge_ratio(pair: PairEvidence) -> Chart:
    path = pair.path
    series = {"Hedge ratio": path["beta"], "Global beta": 0 * path["beta"] + pair.betas["global"]}
    bands = {"Hedge ratio": (path["low"], path["high"])}
    caption = f"The value of {pair.x} to sell for each 1 of {pair.y} bought, with its 95% band."
    return lines("Hedge ratio", series, bands=bands, muted=["Global beta"], caption=caption)


def spread_and_zscore(pair: PairEvidence) -> list[Chart]:
    zscore = pair.path["zscore"]
    usual = {"±2": (0 * zscore - 2, 0 * zscore + 2)}
    return [
        lines("Spread", {"Spread": pair.path["spread"]}, y_format=".2~%"),
        lines("Z-score", {"Z-score": zscore}, bands=usual),
    ]


def memory(pair: PairEvidence) -> Chart:
    caption = (
        "The filter pulls its own spread towards zero, so even unrelated prices show a first lag "
        "a little under 1. That is no evidence of an edge."
    )
    table = pair.partial_autocorrelation.to_frame("Partial autocorrelation")
    title = "Partial autocorrelation of the spread"
    return bars(title, table, x_title="Lag, in bars", caption=caption, wide=True, height=240)


def outlook(pair: PairEvidence) -> Chart:
    ahead = pair.forecast(int(np.clip(3 * pair.half_life, 20, 250)))
    past = pair.spread.iloc[-3 * len(ahead) :]
    mean, margin = ahead["mean"], 1.96 * ahead["variance"] ** 0.5
    doubt = " These prices give no reason to think so: such a fit finds reversion in any spread."
    doubt *= not pair.tests["reverts"]["engle_granger"]
    return lines(
        "The spread about the global beta, and its forecast",
        {"Spread": past.set_axis(range(1 - len(past), 1)), "Forecast": mean},
        bands={"Forecast": (mean - margin, mean + margin)},
        x_title="Bars from the last",
        y_format=".2~%",
        caption=f"The band holds 95% of outcomes if the Ornstein–Uhlenbeck fit is true.{doubt}",
        wide=True,
    )
