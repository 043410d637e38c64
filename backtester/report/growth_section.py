"""The section of a run's page that says where its return came from."""

import pandas as pd

from backtester.analysis.decomposition import grouped
from backtester.analysis.diagnosis import NEGLIGIBLE
from backtester.analysis.holdings import MOST_ASSETS
from backtester.analysis.intervals import ROUNDING
from backtester.analysis.run import Analysis
from backtester.report import blocks, charts
from backtester.report.formats import signed_rate
from backtester.report.growth_terms import (
    FRICTION,
    group_name,
    growth_rates,
    growth_table,
    main_steps,
    meanings,
    total_name,
)
from backtester.report.page import Section, Table
from backtester.report.style import Chart, axis
from backtester.report.titles import is_portfolio
from backtester.report.verdict import RateFormat, verdict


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
    chart = blocks.waterfall(
        f"{'From cash to the portfolio' if of_portfolio else 'Signal or sizing'}, {unit}",
        steps,
        total_name(run),
        signed_rate,
        margins.reindex([*steps.index, "total"]),
        name="waterfall",
        wide=wide,
        height=90 + 28 * len(steps),
        caption=f"{parts}{meanings(['drag'])} Whiskers show how far luck could move a figure.",
    )
    chart.layout["xaxis"] |= axis(form=".0%")
    return [chart]


def main_parts(groups: pd.DataFrame, of_portfolio: bool) -> pd.DataFrame:
    """Those that are not zero throughout."""
    friction = sum(groups[name] for name in FRICTION if name in groups)
    parts = groups[["signal", "sizing", "drag"]].assign(friction=friction)
    is_used = [name == "signal" or parts[name].abs().max() > ROUNDING for name in parts]
    return parts.loc[:, is_used].rename(columns=lambda name: group_name(name, of_portfolio))


def named_margins(margins: pd.DataFrame, run: Analysis) -> pd.DataFrame:
    of_portfolio = is_portfolio(run.assumptions)
    return margins.rename(columns=lambda x: group_name(x.removesuffix("_margin"), of_portfolio))


def through_time(run: Analysis) -> Chart:
    growth = run.decompose()
    rates, of_portfolio = RateFormat.of(growth.time), is_portfolio(run.assumptions)
    paths = main_parts(growth._groups_by_bar, of_portfolio).cumsum() / rates.years
    margins = named_margins(growth.margins_by_bar, run) / rates.years
    bands = {x: (paths[x] - margins[x], paths[x] + margins[x]) for x in margins if x in paths}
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
    parts = main_parts(grouped(years), is_portfolio(run.assumptions))
    margins = named_margins(years[["signal_margin", "sizing_margin"]], run)
    title = "Each part, by year"
    return [blocks.bars(title, parts, margins=margins, y_format=".0%", name="by_year", wide=True)]


def by_asset(run: Analysis) -> list[Chart]:
    if len(run.history.symbols) < 2:
        return []
    rates = RateFormat.of(run.decompose().time)
    assets = run.decompose().by_asset / rates.years
    parts, caption = main_parts(grouped(assets), is_portfolio(run.assumptions)), ""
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
