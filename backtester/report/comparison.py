"""Several runs on one page."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.analysis.comparison import SideBySide
from backtester.analysis.metrics import years_of
from backtester.analysis.run import Analysis
from backtester.report import blocks, charts, formats
from backtester.report.formats import plain, signed_percent, words
from backtester.report.game_section import density
from backtester.report.growth_section import FRICTION, main_parts
from backtester.report.page import Page, Section, Table
from backtester.report.summary import facts, log_growth, span, table_of_metrics, term_name
from backtester.report.tear_sheet import value_chart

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
    terms = runs.terms.rename(index=term_name)
    terms = pd.concat([terms, terms.sum().to_frame("Total").T])
    if not any(run.history.without_rules for run in every):
        terms = terms.drop(words("rules"))
    tables = [
        table_of_metrics(runs.metrics, every),
        Table("Log growth", terms, log_growth),
        *difference_table(runs),
        strategy_table(runs.runs, [name for name in names if name not in shared]),
    ]
    return Page(
        f"{len(every)} runs compared",
        span(every[0].history.time) if same_dates else "",
        sentences(runs),
        shared,
        list(dict.fromkeys([*notes, *(note for run in every for note in run.notes)])),
        sections=[Section("Side by side", tables)],
    )


def have_one_benchmark(one: Analysis, other: Analysis) -> bool:
    ours, theirs = (run.benchmark / run.capital for run in (one, other))
    return np.allclose(ours, theirs, equal_nan=True)


def sizers_table(runs: SideBySide) -> pd.DataFrame:
    """One signal under several sizers on the same dates, in a few rows of text."""
    return pd.DataFrame({name: sizer_column(run) for name, run in runs.runs.items()})


def sizer_column(run: Analysis) -> dict[str, str]:
    growth, years = run.decompose(), years_of(run.history.time)

    def rate(*names: str) -> str:
        return signed_percent(sum(map(growth.value, names)) / years)

    return {
        "Signal": rate("signal"),
        "Volatility drag": rate("drag"),
        "Sizing": rate("sizing"),
        "Costs and financing": rate(*FRICTION),
        "The largest moves": rate("higher_order"),
        "Cash rate": rate("cash"),
        "Log growth a year": rate("total"),
        f"{formats.money(run.capital)} became": formats.money(run.equity.iloc[-1]),
        "Multiple of Kelly": formats.decimal(growth.kelly_multiple),
        "Work on": run.diagnosis.cause.focus,
    }


def sentences(runs: SideBySide) -> list[str]:
    lines = [
        f"The money of {name} ran out on {formats.plain(run.depleted_on)}."
        for name, run in runs.runs.items()
        if run.depleted_on is not None
    ]
    for name, run in runs.runs.items():
        if name == runs.baseline:
            continue
        edge, growth = (row for _, row in runs.differences.xs(name).iterrows())
        if run.ruined or runs.runs[runs.baseline].ruined:
            grew = f"The growth of {name} cannot be set against that of {runs.baseline} after ruin"
        elif np.isnan(growth["mean"]):
            lines.append(f"There is too little data to tell {name} from {runs.baseline}.")
            continue
        else:
            grew = f"Against {runs.baseline}, the growth of {name} {gap(growth)}"
        # A second test of each run would double the false claims, so it only follows the first.
        if is_clear(edge) and (is_clear(growth) or np.isnan(growth["mean"])):
            grew += f". Before costs and at the same exposure, its return {gap(edge)}"
        lines.append(f"{grew}.")
    growths = runs.differences.xs("growth", level="of")
    ruined = [name for name, run in runs.runs.items() if run.ruined]
    faster, slower = (
        growths.index[clear].difference(ruined)
        for clear in (growths["low"] > 0, growths["high"] < 0)
    )
    if ruined:
        lines.append(f"Ruined: {', '.join(ruined)}.")
    elif len(faster):
        lines.append(f"Faster than {runs.baseline} by more than luck: {', '.join(faster)}.")
    elif len(slower) == len(growths):
        lines.append(f"{runs.baseline} grew fastest, by more than luck would explain.")
    else:
        lines.append("The data cannot tell which of these would grow fastest.")
    return lines


def is_clear(difference: pd.Series) -> bool:
    return bool(difference["low"] > 0 or difference["high"] < 0)


def gap(row: pd.Series) -> str:
    if row["low"] == row["high"] == 0:
        return "was the same"
    size, half_width = (
        formats.percent(abs(row["mean"])),
        formats.percent((row["high"] - row["low"]) / 2),
    )
    change = f"was {size} a year {'higher' if row['mean'] > 0 else 'lower'}"
    if row["low"] == row["high"]:
        return change
    luck = "which could be luck" if row["low"] < 0 < row["high"] else "more than luck would explain"
    return f"{change} (±{half_width}), {luck}"


def difference_table(runs: SideBySide) -> list[Table]:
    frame = runs.differences.dropna(subset="mean").rename(columns=words).rename_axis([None, None])
    shown = dict.fromkeys(("Mean", "Low", "High"), signed_percent) | {
        "Chance positive": formats.chance
    }
    caption = (
        "Edge is before costs, per unit of mean exposure; growth is the account's, after them. Low "
        "to high is 95% for all the runs at once, and the chance is for each alone. Paired runs "
        "are compared on the dates they share."
    )
    title = f"Difference from {runs.baseline}, a year"
    return [Table(title, frame, shown, caption, wide=True)] if len(frame) else []


def strategy_table(runs: Mapping[str, Analysis], differing: list[str]) -> Table:
    columns = {
        name: {
            "Signal": run.assumptions["signal"],
            "Sizer": run.assumptions["sizer"],
            "From": plain(run.history.time[0]),
            "To": plain(run.history.time[-1]),
            **{fact: facts(run).get(fact, "None") for fact in differing},
            "The signal shows": FINDINGS[run.signal_alone.finding],
            "Work on": run.diagnosis.cause.focus,
        }
        for name, run in runs.items()
    }
    return Table("The runs", pd.DataFrame(columns), wide=True)


def comparison_page(runs: SideBySide) -> Page:
    page, named = short_comparison(runs), runs.runs
    paths = {name: run.value / run.capital for name, run in named.items()}
    falls = {name: run.drawdown for name, run in named.items()}
    parts = main_parts(runs.terms.T).T
    items = [
        value_chart(paths, "Growth of 1"),
        charts.lines("Drawdown", falls, y_format=".0%", name="drawdown", wide=True, height=240),
        blocks.bars("Where the growth came from", parts, y_title="Log growth", name="growth"),
    ]
    posteriors = runs.posteriors
    for what in ("growth", "edge"):
        curves = {
            name: density(found.mixture)
            for (name, of), found in posteriors.items()
            if of == what and found.mixture is not None and found.mixture.sd
        }
        if curves:
            curves = dict.fromkeys(named, pd.Series(dtype=float)) | curves  # each keeps its colour
            items.append(
                charts.lines(
                    f"Difference in {what} from {runs.baseline}",
                    curves,
                    filled=curves,
                    marks={"No difference": 0},
                    x_title="A year",
                    x_format=".0%",
                    y_title="Density",
                    name=f"{what}_difference",
                )
            )
    items[2].wide = len(items) != 4
    return replace(page, sections=[Section("", items), *page.sections])
