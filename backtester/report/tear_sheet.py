"""The sections of a run's page that any tear sheet has."""

from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.run import Analysis
from backtester.analysis.tear_sheet import drawdown, rolling_window
from backtester.report import blocks, charts
from backtester.report.formats import by_row, count, decimal, fixed, money, percent, words
from backtester.report.game_section import most_held
from backtester.report.page import Section, Table
from backtester.report.style import Chart
from backtester.report.summary import metrics_table

MOST_LINES = 3  # of weights; more assets get a heat map
STRETCHES = 200  # of time in it
WIDE_RANGE = 5  # from the lowest value to the highest; beyond it, the scale is logarithmic


def value_chart(paths: dict[str, pd.Series], title: str, **options: Any) -> Chart:
    lowest, highest = (
        min(map(pd.Series.min, paths.values())),
        max(map(pd.Series.max, paths.values())),
    )
    log_y = bool(0 < lowest < highest / WIDE_RANGE)
    y_title = "Log scale" if log_y else ""
    return charts.lines(
        title,
        paths,
        log_y=log_y,
        y_title=y_title,
        y_format=",~r" if highest < 1e12 else ".0e",
        wide=True,
        name="equity",
        height=340,
        **options,
    )


def equity_chart(run: Analysis) -> Chart:
    paths = {"Strategy": run.value, "Benchmark": run.benchmark}
    if run.history.deposits.any():
        paths["With deposits"] = run.equity
    return value_chart(paths, "Equity", muted=["Benchmark"])


def performance_section(run: Analysis) -> Section:
    benchmark = pd.Series(drawdown(run.benchmark.to_numpy(), run.capital), run.history.time)
    falls = {"Benchmark": benchmark, "Strategy": run.drawdown}
    worst = (
        run.worst_drawdowns.astype(object).fillna("not yet").rename(columns=words).rename_axis(None)
    )
    items: list[Chart | Table] = [
        charts.lines(
            "Drawdown",
            falls,
            muted=["Benchmark"],
            filled=["Strategy"],
            y_format=".0%",
            name="drawdown",
            wide=True,
            height=240,
        ),
        metrics_table(run),
    ]
    if len(worst):
        items.append(Table("The worst drawdowns", worst, {"Depth": percent, "Days": count}))
    items += monthly_chart(run)
    for name, title, form in (("sharpe", "Sharpe ratio", ""), ("volatility", "Volatility", ".0%")):
        items += rolling_chart(run, name, title, form)
    return Section("Performance", items)


def monthly_chart(run: Analysis) -> list[Chart]:
    table = run.monthly_returns * 100
    months = table.drop(columns="Year")
    if months.count().sum() < 2:
        return []
    chart = blocks.heat_map(
        "Monthly returns, %",
        table,
        show=fixed(".1f"),
        name="monthly_returns",
        wide=True,
        height=70 + 24 * len(table),
    )
    reach = np.nanquantile(months.abs(), 0.99) or 1.0  # a year's would wash out the months' colours
    chart.traces[0] |= {"zmin": -reach, "zmax": reach}
    return [chart]


def rolling_chart(run: Analysis, name: str, title: str, form: str = "") -> list[Chart]:
    values = run.rolling[name]
    if values.count() < 2 or not values.any():
        return []
    heading = f"{title} over {rolling_window(run.history):,} bars"
    return [
        charts.lines(heading, {title: values}, y_format=form, name=f"rolling_{name}", height=240)
    ]


def trading_section(run: Analysis) -> Section:
    items: list[Chart | Table] = []
    if run.history.traded.any():
        exposure = run.exposure[["gross", "net"]].rename(columns=words)
        items = [
            weights_chart(run),
            charts.lines("Exposure", exposure, y_format=".0%", name="exposure", height=240),
            *rolling_chart(run, "turnover", "Annual turnover"),
            *trip_tables(run),
        ]
    return Section("Positions and trading", items)


def weights_chart(run: Analysis) -> Chart:
    weights, assets = run.weights.iloc[:, most_held(run)], len(run.history.symbols)
    if assets <= MOST_LINES:
        return charts.lines(
            "Weights", weights, y_format=".0%", name="weights", wide=True, height=260
        )
    length = -(-len(weights) // STRETCHES)
    means = (
        weights.groupby(np.arange(len(weights)) // length).mean().set_axis(weights.index[::length])
    )
    caption = "Blue is long and red is short" + (
        f", averaged over {length:,} bars." if length > 1 else "."
    )
    if weights.shape[1] < assets:
        caption += f" These are the {weights.shape[1]} of {assets:,} assets most held."
    return blocks.heat_map(
        "Weights, %",
        means.T * 100,
        name="weights",
        wide=True,
        height=90 + 20 * weights.shape[1],
        caption=caption,
    )


def trip_tables(run: Analysis) -> list[Table]:
    shown = dict.fromkeys(run.trip_summary.index, money) | {
        "win_rate": percent,
        "profit_factor": decimal,
    }
    shown |= dict.fromkeys(("trips", "still_open", "median_bars"), count)
    sides = run.trip_summary if run.trip_summary.loc["trips"].all() else run.trip_summary[["all"]]
    summary = by_row(sides.dropna(how="all"), shown).rename(index=words, columns=words)
    trips = run.round_trips
    ends = trips["profit"].nlargest(5).index.union(trips["profit"].nsmallest(5).index)
    largest = trips.loc[ends].sort_values("profit", ascending=False)
    columns = largest.set_index("symbol")[["side", "opened", "bars", "profit"]]
    caption = "An asset or pair from flat to flat, after fees and dividends. Open ones count too."
    return [
        Table("Round trips", summary, caption=caption),
        Table(
            "The best and the worst",
            columns.rename(columns=words).rename_axis(None),
            {"Profit": money, "Bars": count},
        ),
    ]
