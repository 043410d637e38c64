"""The section of a run's page that says where its growth came from."""

import pandas as pd

from backtester.analysis.decomposition import Decomposition, grouped
from backtester.analysis.intervals import ROUNDING
from backtester.analysis.run import Analysis
from backtester.report import blocks, charts
from backtester.report.formats import words
from backtester.report.page import Section, Table
from backtester.report.style import Chart
from backtester.report.summary import growth_table, log_growth, term_name

MOST_ASSETS = 20  # on the page; the data has them all
FRICTION = ["execution", "rules", "costs", "financing", "taxes"]


def growth_section(run: Analysis) -> Section:
    growth = run.decompose()
    items: list[Chart | Table] = [growth_table(run)]
    if len(growth.time) > 1 and growth.terms.abs().max() > ROUNDING:
        items = [
            waterfall(growth),
            *items,
            through_time(growth),
            *by_year(run),
            *by_asset(run),
        ]
    return Section(
        "Where the growth came from",
        items,
        "The terms add up exactly to the account's log growth. Tilt is what the signal held on "
        "average, timing is its changes, and drag is the price of its volatility; no sizer enters "
        "into those three. Leverage timing and allocation are the sizer's departures from the "
        "signal, at the signal's own risk. Bet size is the choice of more or less risk, up to the "
        "Kelly bet, and overbetting is the price of going beyond it. Intervals are 95%, and allow "
        "for autocorrelation.",
    )


def waterfall(growth: Decomposition) -> Chart:
    steps = growth.terms[growth.terms.abs() > ROUNDING]
    margins = growth.margins[[*steps.index, "total"]]
    title, named = "From the signal to the account", steps.rename(term_name)
    return blocks.waterfall(
        title, named, "Total", log_growth, margins, name="waterfall", height=370
    )


def through_time(growth: Decomposition) -> Chart:
    paths = main_parts(growth.by_bar).cumsum().assign(Total=growth.by_bar.sum(axis=1).cumsum())
    margins = growth.margins_by_bar.rename(columns=words)
    bands = {name: (paths[name] - margins[name], paths[name] + margins[name]) for name in margins}
    caption = "Friction is execution, rules, costs, financing and taxes together."
    return charts.lines(
        "Through time",
        paths,
        bands=bands,
        muted=["Total"],
        y_title="Log growth",
        name="growth",
        wide=True,
        caption=caption,
        height=340,
    )


def main_parts(terms: pd.DataFrame) -> pd.DataFrame:
    groups = grouped(terms)
    friction = sum(groups[name] for name in FRICTION if name in groups)
    return groups[["signal", "sizing", "drag"]].assign(friction=friction).rename(columns=words)


def by_year(run: Analysis) -> list[Chart]:
    years = run.decompose().by_year
    if len(years) < 2:
        return []
    margins = years[["signal_margin", "sizing_margin"]].set_axis(["Signal", "Sizing"], axis=1)
    return [
        blocks.bars(
            "By year",
            main_parts(years),
            margins=margins,
            y_title="Log growth",
            name="by_year",
            wide=True,
        )
    ]


def by_asset(run: Analysis) -> list[Chart]:
    assets = run.decompose().by_asset
    if len(assets) < 2:
        return []
    parts, caption = main_parts(assets), ""
    if len(assets) > MOST_ASSETS:
        parts = parts.loc[parts.abs().sum(axis=1).nlargest(MOST_ASSETS).index]
        caption = f"The {MOST_ASSETS} of {len(assets):,} assets that mattered most."
    margins = pd.DataFrame({"Signal": assets["signal_margin"][parts.index]})
    return [
        blocks.bars(
            "By asset",
            parts,
            margins=margins,
            y_title="Log growth",
            name="by_asset",
            wide=True,
            caption=caption,
        )
    ]
