"""A sweep in words, tables and charts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from backtester.report import blocks, charts, tear_sheet
from backtester.report.answer import benchmark_name
from backtester.report.assumptions import facts
from backtester.report.formats import (
    Format,
    chance,
    decimal,
    percent,
    signed_rate,
)
from backtester.report.metrics import MEANINGS, METRICS, return_measure
from backtester.report.page import Page, Section, Table
from backtester.report.rate_format import RateFormat
from backtester.report.style import MUTED, Chart
from backtester.report.summary import run_title, span, universe
from backtester.report.titles import is_portfolio
from backtester.research.sweeps.grid import Grid, label
from backtester.research.sweeps.table import SweepTable

CONFIDENCE = 0.95
# A strategy can have alpha and still trail the benchmark, so this is never called beating it.
ALPHA = "a return that the benchmark's moves do not explain"
HAS_ALPHA = f"that it has alpha ({ALPHA})"
POINTS = 1000  # of a scatter
LONGEST_AXIS = 400  # of a heat map; beyond it, neighbours share a cell


def confidence(value: float) -> str:
    """Rounded down, so that a near miss does not read as a pass."""
    return chance(value if value > 0.99 else np.floor(value * 100) / 100)


SHOWN: dict[str, tuple[str, Format]] = {
    "sharpe": METRICS["sharpe"],
    "cagr": METRICS["cagr"],
    "total_return": METRICS["total_return"],
    "max_drawdown": METRICS["max_drawdown"],
    "deflated_sharpe": ("Beats cash", confidence),
    "deflated_alpha": ("Has alpha", confidence),
    "signal_edge": ("Signal", signed_rate),
    "sizing": ("Sizing", signed_rate),
}


def short_page(sweep: SweepTable, rows: int = 10) -> Page:
    winner = sweep.winner
    own_notes = [f"The best setting: {note}" for note in winner.notes if note not in sweep.notes]
    return Page(
        f"The best of {sweep.grid}: {run_title(winner)}",
        f"{universe(winner.history.symbols)}; {span(sweep.time)}",
        sentences(sweep),
        facts(winner),
        [*sweep.notes, *own_notes],
        sections=[Section("", [top_table(sweep, rows)])],
    )


def tested(grid: Grid) -> str:
    """As in "12 settings of period (5, 10, 20) and level (4 values from 0.1 to 0.4)"."""

    def listed(values: Any) -> str:
        if len(values) <= 4:
            return ", ".join(map(label, values))
        count = f"{len(values):,} values " * (len(grid.shape) > 1)
        return f"{count}from {label(values[0])} to {label(values[-1])}"

    return f"{grid} of {' and '.join(f'{name} ({listed(x)})' for name, x in grid.values.items())}"


def sentences(sweep: SweepTable) -> list[str]:
    best, overfitting = sweep.best, sweep.overfitting_probability
    trials, unit = round(sweep.independent_trials), RateFormat.of(sweep.time).unit
    measure, market = return_measure([sweep.winner]), sweep.winner.benchmark_metrics
    lines = [
        f"The sweep tested {tested(sweep.grid)}.",
        f"The best setting is {sweep.grid.name(sweep.best_row)}. It returned "
        f"{signed_rate(best[measure])} {unit}, and at worst fell {percent(-best['max_drawdown'])}. "
        f"The benchmark ({benchmark_name(sweep.winner)}) returned {signed_rate(market[measure])}, "
        f"and fell {percent(-market['max_drawdown'])}.",
        f"The winner's Sharpe ratio (return over cash for each unit of risk) is "
        f"{decimal(best['sharpe'])}. With near copies counted as one, the sweep made about "
        f"{trials:,} {'try' if trials == 1 else 'tries'}, and luck alone would give the best of "
        f"that many {decimal(sweep.lucky_sharpe)}.",
    ]
    if not np.isnan(overfitting):
        lines.append(
            f"The winner on half of the bars falls below the median on the other half in "
            f"{chance(overfitting)} of splits. Choosing at random would give 50%."
        )
    return [*lines, luck_sentence(best, overfitting)]


def luck_sentence(best: pd.Series, overfitting: float) -> str:
    """In a rising market, holding anything beats cash, so the winner's alpha must pass too."""
    cash, market = (confidence(best[name]) for name in ("deflated_sharpe", "deflated_alpha"))
    sure = f"allowing for the number of tries, the confidence that it beats cash is {cash}"
    if best["ruined"]:
        return "Every setting was ruined."
    if not best["deflated_sharpe"] >= CONFIDENCE:
        return f"The winner could be luck: {sure}, short of {CONFIDENCE:.0%}."
    if not best["deflated_alpha"] >= CONFIDENCE:
        return (
            f"The market may be all there is to it: {sure}, but {HAS_ALPHA} only {market}, short "
            f"of {CONFIDENCE:.0%}."
        )
    caveat = " Its lead over the other settings may not last." * (overfitting > 0.25)
    return f"The winner is better than luck explains: {sure}, and {HAS_ALPHA} {market}.{caveat}"


def top_table(sweep: SweepTable, rows: int) -> Table:
    top, rates = sweep.top(rows), RateFormat.of(sweep.time)
    figures = top.iloc[:, len(sweep.grid.shape) :].copy()
    figures[["signal_edge", "sizing"]] /= rates.years
    hidden = ["total_return" if rates.is_annual else "cagr"]
    caption = (
        f"{MEANINGS['sharpe']} Alpha is {ALPHA}. Each confidence allows for the number of tries: "
        "they are the deflated Sharpe ratio and the deflated alpha."
    )
    if is_portfolio(sweep.winner.assumptions):
        hidden += ["signal_edge", "sizing"]
    else:
        caption += f" Signal and sizing are their parts of the return, {rates.unit}."
    shown = {
        name: figures[key].map(show) for key, (name, show) in SHOWN.items() if key not in hidden
    }
    frame = pd.concat(
        [as_labels(top.iloc[:, : len(sweep.grid.shape)]), pd.DataFrame(shown)], axis=1
    )
    title, best = "The highest Sharpe ratios", [sweep.best_row]
    return Table(title, frame.rename_axis("Row"), caption=caption, wide=True, highlight=best)


def as_labels(settings: pd.DataFrame) -> pd.DataFrame:
    return settings.astype(object).map(lambda value: "" if value is pd.NA else label(value))


def sweep_page(sweep: SweepTable) -> Page:
    short, best = short_page(sweep, 20), sweep.best
    scored = sweep.table[~sweep.table["ruined"]]
    name, show = METRICS[measure := return_measure([sweep.winner])]
    headline = {
        name: show(best[measure]),
        "Worst fall": percent(best["max_drawdown"]),
        "Beats cash": confidence(best["deflated_sharpe"]),
        "Has alpha": confidence(best["deflated_alpha"]),
        "Chance of overfitting": chance(sweep.overfitting_probability),
    }
    market = sweep.winner.benchmark_metrics
    beside = {
        name: f"Benchmark {show(market[measure])}",
        "Worst fall": f"Benchmark {percent(market['max_drawdown'])}",
        **dict.fromkeys(("Beats cash", "Has alpha"), "Confidence"),
    }
    heat_map = grid_map("Sharpe ratio", sweep.grid, scored["sharpe"], "max")
    equity = replace(tear_sheet.equity_chart(sweep.winner), title="The best setting, in hindsight")
    sections = [
        Section("", [heat_map, *short.sections[0].items, equity]),
        Section(
            "In sample and out of sample",
            split_charts(sweep.splits),
            "The bars are halved in many ways. A winner is chosen on one half (in sample), and "
            "judged on the other (out of sample). Overfitting is a winner that does not last.",
        ),
    ]
    return replace(
        short, headline=headline, beside=beside, sections=[part for part in sections if part.items]
    )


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
        best=None if np.isnan(table).all() else divmod(int(np.nanargmax(table)), table.shape[1]),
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
