"""A sweep in words, tables and charts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from backtester.report import blocks, charts, tear_sheet
from backtester.report.formats import (
    Format,
    chance,
    count,
    decimal,
    signed,
    signed_percent,
)
from backtester.report.page import Page, Section, Table
from backtester.report.style import MUTED, Chart
from backtester.report.summary import METRICS, facts, span, universe
from backtester.research.sweeps.grid import Grid, label
from backtester.research.sweeps.table import SweepTable

CONFIDENCE = 0.95
POINTS = 1000  # of a scatter
LONGEST_AXIS = 400  # of a heat map; beyond it, neighbours share a cell


def confidence(value: float) -> str:
    """Rounded down, so that a near miss does not read as a pass."""
    return decimal(np.floor(value * 100) / 100)


SHOWN: dict[str, tuple[str, Format]] = {
    "sharpe": ("Sharpe", decimal),
    "deflated_sharpe": ("Deflated Sharpe", confidence),
    "deflated_alpha": ("Deflated alpha", confidence),
    "cagr": ("CAGR", METRICS["cagr"][1]),
    "max_drawdown": METRICS["max_drawdown"],
    "signal_edge": ("Signal edge", signed),
    "sizing": ("Sizing", signed),
}


def short_page(sweep: SweepTable, rows: int = 10) -> Page:
    winner = sweep.winner
    own_notes = [f"The best setting: {note}" for note in winner.notes if note not in sweep.notes]
    return Page(
        f"Sweep of {sweep.grid}",
        f"{universe(winner.history.symbols)}; {span(sweep.time)}",
        sentences(sweep),
        facts(winner) | {"Figures": "Signal edge and sizing are log growth, over all the bars"},
        [*sweep.notes, *own_notes],
        sections=[Section("", [top_table(sweep, rows)])],
    )


def sentences(sweep: SweepTable) -> list[str]:
    best, overfitting = sweep.best, sweep.overfitting_probability
    trials = round(sweep.independent_trials)
    lines = [
        f"The best setting is {sweep.grid.name(sweep.best_row)}, with a Sharpe ratio of "
        f"{decimal(best['sharpe'])}. With near copies counted as one, the sweep made about "
        f"{trials:,} {'try' if trials == 1 else 'tries'}, of which luck alone would give the best "
        f"{decimal(sweep.lucky_sharpe)}."
    ]
    if not np.isnan(overfitting):
        lines.append(
            f"The winner on half of the bars falls below the median on the other half in "
            f"{chance(overfitting)} of splits. Choosing at random would give 50%."
        )
    return [*lines, luck_sentence(best, overfitting)]


def luck_sentence(best: pd.Series, overfitting: float) -> str:
    """In a rising market, holding anything beats cash, so the winner's alpha must pass too."""
    sharpe = f"its deflated Sharpe ratio is {confidence(best['deflated_sharpe'])}"
    alpha = (
        f"its alpha over the benchmark, {signed_percent(best['alpha'])} a year, has a deflated "
        f"confidence of {confidence(best['deflated_alpha'])}"
    )
    if best["ruined"]:
        return "Every setting was ruined."
    if not best["deflated_sharpe"] >= CONFIDENCE:
        return f"The winner could be luck: {sharpe}, short of {CONFIDENCE}."
    if not best["deflated_alpha"] >= CONFIDENCE:
        return (
            f"The market may be all there is to it. The winner beats cash ({sharpe}), but {alpha}, "
            f"short of {CONFIDENCE}."
        )
    caveat = " Its lead over the other settings may not last." * (overfitting > 0.25)
    return (
        f"The winner beats cash and the benchmark by more than luck explains: {sharpe}, and "
        f"{alpha}.{caveat}"
    )


def top_table(sweep: SweepTable, rows: int) -> Table:
    top = sweep.top(rows)
    figures = {name: top[column].map(show) for column, (name, show) in SHOWN.items()}
    frame = pd.concat(
        [as_labels(top.iloc[:, : len(sweep.grid.shape)]), pd.DataFrame(figures)], axis=1
    )
    return Table("The highest Sharpe ratios", frame.rename_axis("Row"), wide=True)


def as_labels(settings: pd.DataFrame) -> pd.DataFrame:
    return settings.astype(object).map(lambda value: "" if value is pd.NA else label(value))


def sweep_page(sweep: SweepTable) -> Page:
    short, best = short_page(sweep, 20), sweep.best
    scored = sweep.table[~sweep.table["ruined"]]
    headline = {
        "Best Sharpe ratio": decimal(best["sharpe"]),
        "From luck alone": decimal(sweep.lucky_sharpe),
        "Deflated Sharpe": confidence(best["deflated_sharpe"]),
        "Deflated alpha": confidence(best["deflated_alpha"]),
        "Chance of overfitting": chance(sweep.overfitting_probability),
        "Independent tries": count(sweep.independent_trials),
    }
    heat_map = grid_map("Sharpe ratio", sweep.grid, scored["sharpe"], "max")
    equity = replace(tear_sheet.equity_chart(sweep.winner), title="The best setting, in hindsight")
    sections = [
        Section("The grid", [heat_map, *short.sections[0].items]),
        Section("In sample and out of sample", split_charts(sweep.splits)),
        Section("", [equity]),
    ]
    return replace(short, headline=headline, sections=[part for part in sections if part.items])


def grid_map(title: str, grid: Grid, values: pd.Series, combine: Any) -> Chart:
    """`values`, by setting's number, over the two parameters that vary most."""
    names, longest = list(grid.values), np.argsort(np.negative(grid.shape), kind="stable")[:2]
    places = np.unravel_index(values.index.to_numpy(), grid.shape)
    steps = [-(-grid.shape[axis] // LONGEST_AXIS) for axis in longest]
    keys = [places[axis] // step for axis, step in zip(longest, steps, strict=True)]
    ticks = [
        [label(value) for value in grid.values[names[axis]][::step]]
        for axis, step in zip(longest, steps, strict=True)
    ]
    if len(longest) == 1:
        keys, ticks = [*keys, keys[0] * 0], [*ticks, [" "]]
    cells = values.groupby(keys[::-1]).agg(combine)
    table = np.full((len(ticks[1]), len(ticks[0])), np.nan)
    table[tuple(cells.index.get_level_values(level) for level in (0, 1))] = cells
    shared = "Each cell shows the best of the settings that share it. " * (len(grid) > table.size)
    return blocks.heat_map(
        title,
        pd.DataFrame(table, distinct(ticks[1]), distinct(ticks[0])),
        show=decimal,
        x_title=names[longest[0]],
        y_title=names[longest[1]] if len(longest) > 1 else "",
        caption=f"{shared}A broad plateau deserves more trust than a lone peak.",
        wide=True,
        height=min(130 + 26 * len(table), 520),
        name="grid",
    )


def distinct(labels: list[str]) -> list[str]:
    """Plotly would merge cells whose labels read alike."""
    if len(set(labels)) == len(labels):
        return labels
    return [f"{text} ({place})" for place, text in enumerate(labels, 1)]


def split_charts(splits: pd.DataFrame) -> list[Chart]:
    if splits.empty:
        return []
    tenths = np.histogram(splits["rank"], 10, (0, 1))[0] / len(splits)
    ranks = pd.DataFrame({"Splits": tenths}, [f"{n}–{n + 10}" for n in range(0, 100, 10)])
    return [
        before_and_after(
            "Each split's winner",
            splits.iloc[:: -(-len(splits) // POINTS)],
            "sharpe",
            "Each point is a way to halve the bars. On the dotted line, nothing was lost.",
        ),
        blocks.bars(
            "Its rank out of sample",
            ranks,
            x_title="Percentile among the settings",
            y_title="Share of splits",
            y_format=".0%",
            caption="The share below 50 is the probability of backtest overfitting.",
            name="ranks",
        ),
    ]


def before_and_after(title: str, scores: pd.DataFrame, metric: str, caption: str) -> Chart:
    scores = scores[["in_sample", "out_of_sample"]].replace([np.inf, -np.inf], np.nan).dropna()
    name = METRICS[metric][0]
    chart = charts.scatter(
        title,
        {name: scores.set_index("in_sample")["out_of_sample"]},
        x_title=f"{name}, in sample",
        y_title="Out of sample",
        caption=caption,
        name="in_and_out_of_sample",
    )
    ends = scores["in_sample"].agg(["min", "max"]).fillna(0).tolist()
    pen = {"color": MUTED, "width": 1.2, "dash": "dot"}
    chart.traces.append(
        {"type": "scatter", "mode": "lines", "x": ends, "y": ends, "line": pen, "hoverinfo": "skip"}
    )
    chart.layout["showlegend"] = False
    return chart
