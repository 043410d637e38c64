"""The section of a run's page that says where its return came from."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from backtester.analysis.decomposition import FRICTION, MAIN, grouped
from backtester.analysis.diagnosis import NEGLIGIBLE
from backtester.analysis.holdings import MOST_ASSETS
from backtester.analysis.intervals import ROUNDING
from backtester.analysis.run import Analysis
from backtester.report import blocks, charts
from backtester.report.formats import signed_rate
from backtester.report.growth_terms import (
    group_name,
    growth_rates,
    growth_table,
    main_steps,
    meanings,
    total_name,
)
from backtester.report.page import Section, Table
from backtester.report.rate_format import RateFormat
from backtester.report.style import Chart, axis
from backtester.report.titles import is_portfolio
from backtester.report.verdict import verdict


def growth_section(run: Analysis) -> Section:
    of_portfolio = is_portfolio(run.assumptions)
    items: list[Chart | Table] = [growth_table(run)]
    if has_grown(run):
        lead = waterfall(run, wide=False) if of_portfolio else []  # a signal's opens the page
        items = [*lead, *items, through_time(run), *by_year(run), *by_asset(run)]
    title = "Where the return came from" if of_portfolio else "Signal or sizing, in detail"
    return Section(title, items, findings(run))


def findings(run: Analysis) -> str:
    """The verdict but for what the answer has said: that the money ran out, and the advice."""
    found = verdict(run.diagnosis, is_portfolio(run.assumptions)).sentences
    return "\n".join(found[bool(run.diagnosis.depletion) : -1])


def has_grown(run: Analysis) -> bool:
    growth = run.decompose()
    return len(growth.time) > 1 and growth.terms.abs().max() > ROUNDING


def waterfall(run: Analysis, wide: bool = True) -> list[Chart]:
    if not has_grown(run):
        return []
    steps, margins = main_steps(run), growth_rates(run)["margin"]
    of_portfolio, unit = is_portfolio(run.assumptions), RateFormat.of(run.decompose().time).unit
    margins = margins[["signal", "sizing"]].rename(lambda name: group_name(name, of_portfolio))
    steps = steps[
        (steps.abs() >= NEGLIGIBLE) | (steps.index.isin(margins.index) & (not of_portfolio))
    ]
    parts = "The signal says what to hold, and the sizing how much. " * (not of_portfolio)
    terms = ["drag", "higher_order"] if group_name("higher_order", False) in steps else ["drag"]
    chart = blocks.waterfall(
        f"{'From cash to the portfolio' if of_portfolio else 'Signal or sizing'}, {unit}",
        steps,
        total_name(run),
        signed_rate,
        margins.reindex([*steps.index, "total"]),
        name="waterfall",
        wide=wide,
        height=90 + 28 * len(steps),
        caption=f"{parts}{meanings(terms)} Whiskers show how far luck could move a figure.",
    )
    chart.layout["xaxis"] |= axis(form=".0%")
    return [chart]


def main_parts(group: Callable[[str], Any], of_portfolio: bool) -> dict[str, Any]:
    """Those that are not zero throughout. `group` gives one's figures, or None."""
    parts = {name: group(name) for name in (*MAIN, "drag")}
    parts["friction"] = sum(part for part in map(group, FRICTION) if part is not None)
    return {
        group_name(name, of_portfolio): part
        for name, part in parts.items()
        if name == "signal" or max(part.max(), -part.min()) > ROUNDING
    }


def named_margins(margins: pd.DataFrame, run: Analysis) -> pd.DataFrame:
    of_portfolio = is_portfolio(run.assumptions)
    return margins.rename(columns=lambda x: group_name(x.removesuffix("_margin"), of_portfolio))


def through_time(run: Analysis) -> Chart:
    growth = run.decompose()
    rates, of_portfolio = RateFormat.of(growth.time), is_portfolio(run.assumptions)
    paths, bands = main_parts(growth._group_by_bar, of_portfolio), {}
    for name, part in paths.items():
        part /= rates.years
        paths[name] = pd.Series(part.cumsum(out=part), growth.time, copy=False)
    for group in MAIN:
        if (name := group_name(group, of_portfolio)) in paths:
            margin = growth._margin_by_bar(group) / rates.years
            bands[name] = paths[name] - margin, paths[name] + margin
    return charts.lines(
        "How each part built up",
        paths,
        bands=bands,
        y_format=".0%",
        name="growth",
        wide=of_portfolio,
        caption=f"Each line ends at that part's figure {rates.unit}. Bands are 95%.",
        height=340 if of_portfolio else 420,
    )


def by_year(run: Analysis) -> list[Chart]:
    years = run.decompose().by_year
    if len(years) < 2:
        return []
    parts = pd.DataFrame(main_parts(grouped(years).get, is_portfolio(run.assumptions)))
    margins = named_margins(years[["signal_margin", "sizing_margin"]], run)
    title = "Each part, by year"
    return [blocks.bars(title, parts, margins=margins, y_format=".0%", name="by_year", wide=True)]


def by_asset(run: Analysis) -> list[Chart]:
    if len(run.history.symbols) < 2:
        return []
    rates = RateFormat.of(run.decompose().time)
    assets = run.decompose().by_asset / rates.years
    parts = pd.DataFrame(main_parts(grouped(assets).get, is_portfolio(run.assumptions)))
    caption = ""
    if len(assets) > MOST_ASSETS:
        parts = parts.loc[parts.abs().sum(axis=1).nlargest(MOST_ASSETS).index]
        caption = f"The {MOST_ASSETS} of {len(assets):,} assets that mattered most."
    return [
        blocks.bars(
            f"Each part, by asset, {rates.unit}",
            parts,
            margins=named_margins(assets.loc[parts.index, ["signal_margin"]], run),
            y_format=".0%",
            name="by_asset",
            wide=True,
            caption=caption,
        )
    ]
