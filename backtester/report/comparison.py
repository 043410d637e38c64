"""Several runs on one page."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.analysis.comparison import SideBySide
from backtester.analysis.holdings import MOST_ASSETS
from backtester.analysis.run import Analysis
from backtester.data.wording import counted
from backtester.report import blocks, charts, formats
from backtester.report.assumptions import facts
from backtester.report.comparison_text import (
    MOST_NAMED,
    answer,
    as_return,
    endings,
    ranked,
    sentences,
    shown_differences,
    unit_of,
)
from backtester.report.formats import percent, plain, signed_percent, signed_rate, words
from backtester.report.growth_terms import (
    TERMS,
    growth_rates,
    main_steps,
    meanings,
    shown_terms,
    total_name,
)
from backtester.report.holdings_section import weights_chart
from backtester.report.metrics import MEANINGS, METRICS, return_measure, table_of_metrics
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart
from backtester.report.summary import run_title, span
from backtester.report.tear_sheet import value_chart
from backtester.report.titles import is_portfolio

FINDINGS = {
    "silent": "no view",
    "too_short": "too short",
    "edge": "an edge",
    "paper": "a paper edge",
    "harmful": "harmful",
    "tilt": "tilt only",
    "undecided": "undecided",
    "none": "could be luck",
}


def short_comparison(runs: SideBySide) -> Page:
    every = list(runs.runs.values())
    each_facts = [facts(run) for run in every]
    names = dict.fromkeys(name for own in each_facts for name in own)
    shared = {
        name: each_facts[0].get(name, "")
        for name in names
        if len({own.get(name) for own in each_facts}) == 1
    }
    same_dates = all(run.history.time.equals(every[0].history.time) for run in every)
    notes = (
        [] if same_dates else ["The runs cover different dates, and each column is for its own."]
    )
    if same_dates and not all(have_one_benchmark(run, every[0]) for run in every[1:]):
        notes.append(
            "The runs have different benchmarks, so their alphas and betas cannot be compared. "
            "Give them one with benchmark= (--benchmark)."
        )
    against_first = sentences(runs)[len(endings(runs)) :]
    return Page(
        f"{len(every)} {'portfolios' if are_portfolios(runs) else 'strategies'} compared",
        span(every[0].history.time) if same_dates else "",
        answer(runs),
        shared,
        list(dict.fromkeys([*notes, *(note for run in every for note in run.notes)])),
        sections=[
            Section("", [ranking_table(runs)]),
            Section("Could it be luck?", difference_table(runs), "\n".join(against_first)),
            Section("Side by side", [table_of_metrics(runs.metrics, every)]),
            Section("Where the return came from", [terms_table(runs)]),
            Section("The runs", [strategy_table(runs, [x for x in names if x not in shared])]),
        ],
    )


def are_portfolios(runs: SideBySide) -> bool:
    return all(is_portfolio(run.assumptions) for run in runs.runs.values())


def ranking_table(runs: SideBySide) -> Table:
    order, measure = ranked(runs).index, return_measure(runs.runs.values())
    shown = dict(METRICS[name] for name in (measure, "max_drawdown", "volatility", "sharpe"))
    frame = runs.metrics[order].T.rename(columns=lambda name: METRICS[name][0])[list(shown)]
    frame.insert(0, "Final value", [runs.runs[name].history.equity[-1] for name in order])
    caption = f"{MEANINGS['volatility']} {MEANINGS['sharpe']}"
    shown["Final value"] = formats.money
    return Table("The ranking", frame, shown, caption, wide=True, highlight=[order[0]])


def terms_table(runs: SideBySide) -> Table:
    rates = pd.DataFrame({name: growth_rates(run)["value"] for name, run in runs.runs.items()})
    names = shown_terms(rates.abs().max(axis=1), are_portfolios(runs))
    total, unit = METRICS[return_measure(runs.runs.values())][0], unit_of(runs)[0]
    frame = rates.loc[[*names, "total"]].set_axis([*(TERMS[x][0] for x in names), total])
    ruined = " A ruined run's figures stop at the bar before." * any(
        run.ruined for run in runs.runs.values()
    )
    return Table(f"Each part, {unit}", frame, signed_rate, meanings(names) + ruined, wide=True)


def have_one_benchmark(one: Analysis, other: Analysis) -> bool:
    ours, theirs = (run.benchmark / run.capital for run in (one, other))
    return np.allclose(ours, theirs, equal_nan=True)


def sizers_table(runs: SideBySide) -> pd.DataFrame:
    """One signal under several sizers on the same dates, in a few rows of text."""
    return pd.DataFrame({name: sizer_column(run) for name, run in runs.runs.items()})


def sizer_column(run: Analysis) -> dict[str, str]:
    growth, steps = run.decompose(), main_steps(run)
    return {
        **{str(name): signed_percent(step) for name, step in steps.items()},
        total_name(run): signed_percent(steps.sum()),
        f"{formats.money(run.capital)} became": formats.money(run.equity.iloc[-1]),
        "Multiple of Kelly": formats.decimal(growth.kelly_multiple),
        "Work on": run.diagnosis.cause.focus,
    }


def difference_table(runs: SideBySide) -> list[Table]:
    kinds = {"growth": "Return", "edge": "Edge"}
    frame = shown_differences(runs).dropna(subset="mean").rename(kinds, level="of")
    frame = frame.rename(columns=words).rename_axis([None, None])
    shown = dict.fromkeys(("Mean", "Low", "High"), signed_percent) | {
        "Chance positive": formats.chance
    }
    caption = (
        "Edge is the return over cash before costs, at the same exposure. Low "
        "to high is 95% for all the runs at once, and the chance is for each alone. Paired runs "
        "are compared on the dates they share."
    )
    title = f"Difference from {runs.baseline}, {unit_of(runs)[0]}"
    return [Table(title, frame, shown, caption, wide=True)] if len(frame) else []


def strategy_table(runs: SideBySide, differing: list[str]) -> Table:
    rows = {}
    for name, run in runs.runs.items():
        own, time = facts(run), run.history.time
        rows[name] = {"What it is": run_title(run), "From": plain(time[0]), "To": plain(time[-1])}
        rows[name] |= {fact: own.get(fact, "None") for fact in differing}
        if not are_portfolios(runs):
            judged = FINDINGS[run.signal_alone.finding], run.diagnosis.cause.focus
            judged = ("", "") if is_portfolio(run.assumptions) else judged
            rows[name] |= dict(zip(("The signal shows", "Work on"), judged, strict=True))
    return Table("What each is", pd.DataFrame(rows), wide=True)


def comparison_page(runs: SideBySide) -> Page:
    page, named = short_comparison(runs), runs.runs
    ranking, luck, metrics, terms, told = page.sections
    paths = {name: run.value / run.capital for name, run in named.items()}
    falls = {name: run.drawdown for name, run in named.items()}
    parts = pd.DataFrame({name: main_steps(run) for name, run in named.items()})
    title = "Drawdown: the fall from the last peak"
    drawdown = charts.lines(title, falls, y_format=".0%", name="drawdown", wide=True, height=240)
    title = f"The main parts, {unit_of(runs)[0]}"
    growth = blocks.bars(title, parts, y_format=".0%", name="growth", wide=True)
    sections = [
        Section("", [*ranking.items, value_chart(paths, "Growth of 1")]),
        replace(metrics, items=[drawdown, *metrics.items, *period_tables(runs.runs)]),
        Section("Holdings", holdings_of(runs.runs)),
        replace(luck, items=[*luck.items, *difference_charts(runs)]),
        replace(terms, items=[growth, *terms.items]),
        told,
    ]
    return replace(page, sections=[section for section in sections if section.items])


def period_tables(runs: Mapping[str, Analysis]) -> list[Table]:
    """Each has a column for each run."""
    years, trailing, crises = (
        pd.DataFrame({name: getattr(run, table)["strategy"] for name, run in runs.items()})
        for table in ("annual_returns", "trailing_returns", "crises")
    )
    lasts = trailing.rename(lambda count: f"Last {counted(count, 'year')}")
    tables = (
        ("Year by year", years[::-1].rename(str), "The first and last may be parts of a year."),
        ("Trailing returns, a year", lasts, "Each period ends on the run's last bar."),
        ("In a crisis", crises, "Each runs from the US stock market's peak to its low."),
    )
    return [
        Table(title, frame.rename_axis(None), signed_percent, caption, len(runs) > 3, shown=12)
        for title, frame, caption in tables
        if len(frame)
    ]


def holdings_of(runs: Mapping[str, Analysis]) -> list[Chart | Table]:
    held = {name: run for name, run in runs.items() if run.history.traded.any()}
    if not held:
        return []
    weights = pd.DataFrame({name: run.holdings["weight"] for name, run in held.items()}).fillna(0)
    weights = weights.loc[weights.abs().max(axis=1).sort_values(ascending=False).index]
    table = Table(
        "Latest weights", weights.rename_axis(None), percent, wide=True, shown=MOST_ASSETS
    )
    drawn = [
        replace(weights_chart(run, f"Weights of {name}", f"weights_{name}"), wide=False)
        for name, run in list(held.items())[:MOST_NAMED]
    ]
    return [table, *drawn]


def difference_charts(runs: SideBySide) -> list[Chart]:
    drawn, (unit, years) = [], unit_of(runs)
    for what, label in (("growth", "return"), ("edge", "edge")):
        curves = {
            name: charts.density(found.mixture.times(years))
            for (name, of), found in runs.posteriors.items()
            if of == what and found.mixture is not None and found.mixture.sd
        }
        if what == "growth":
            curves = {n: x.set_axis(as_return(runs, x.index.to_numpy())) for n, x in curves.items()}
        if curves:
            curves = dict.fromkeys(runs.runs, pd.Series(dtype=float)) | curves  # keeps the colours
            drawn.append(
                charts.lines(
                    f"Likely difference in {label} from {runs.baseline}",
                    curves,
                    filled=curves,
                    marks={"No difference": 0},
                    x_title=unit.capitalize(),
                    x_format=".0%",
                    y_title="Density",
                    name=f"{what}_difference",
                )
            )
    return drawn
