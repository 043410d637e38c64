"""The sections of a run's page on its returns and its risk."""

from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.periods import rolling_summary
from backtester.analysis.run import Analysis
from backtester.analysis.tear_sheet import drawdown, rolling, rolling_window
from backtester.data.wording import counted
from backtester.report import blocks, charts, style
from backtester.report.formats import count, fixed, percent, signed_percent, words
from backtester.report.metrics import metrics_table, own_name
from backtester.report.page import Section, Table
from backtester.report.style import Chart

WIDE_RANGE = 5  # from the lowest value to the highest; beyond it, the scale is logarithmic
ROLLING = {
    "worst": "Worst",
    "median": "Median",
    "best": "Best",
    "gained": "Gained",
    "beat_benchmark": "Beat the benchmark",
}


def value_chart(paths: dict[str, pd.Series], title: str, **options: Any) -> Chart:
    lowest = min(map(pd.Series.min, paths.values()))
    highest = max(map(pd.Series.max, paths.values()))
    log_y = bool(0 < lowest < highest / WIDE_RANGE)
    return charts.lines(
        title,
        paths,
        log_y=log_y,
        y_title="Log scale" if log_y else "",
        y_format=",~r" if highest < 1e12 else ".0e",
        **{"wide": True, "name": "equity", "height": 340, **options},
    )


def equity_chart(run: Analysis) -> Chart:
    value = pd.Series(run.history.value, run.history.time, copy=False)
    paths = {own_name(run): value, "Benchmark": run.benchmark}
    title = f"Growth of {run.capital:,.10g}"
    title += ", had no cash been paid in or taken out" * bool(run.history.deposits.any())
    return value_chart(paths, title, muted=["Benchmark"])


def with_benchmark(run: Analysis, table: pd.DataFrame) -> pd.DataFrame:
    """With the page's names for its columns, and the difference between the two paths."""
    table = table.assign(difference=table["strategy"] - table["benchmark"]).rename_axis(None)
    return table.rename(columns={"strategy": own_name(run)}).rename(columns=words)


def returns_section(run: Analysis) -> Section:
    items = [*calendar_years(run), *horizons(run), *monthly_chart(run)]
    return Section("Returns", [equity_chart(run), *items] if run.history.deposits.any() else items)


def year_labels(run: Analysis) -> list[str]:
    return [
        f"{year}{'*' * (not whole)}" for year, whole in run.annual_returns["whole_year"].items()
    ]


def part_years(run: Analysis) -> str:
    return "* Part of a year. " * (not run.annual_returns["whole_year"].all())


def calendar_years(run: Analysis) -> list[Chart | Table]:
    years = run.annual_returns
    if len(years) < 2:
        return []
    table = with_benchmark(run, years.drop(columns="whole_year")).set_axis(year_labels(run))
    caption = part_years(run).strip()
    chart = blocks.bars(
        "Calendar years",
        table.iloc[:, :2],
        y_format=".0%",
        name="annual_returns",
        wide=True,
        caption=caption,
    )
    chart.traces[1]["marker"] = {"color": style.MUTED}
    return [chart, Table("Year by year", table[::-1], signed_percent, caption, shown=10)]


def horizons(run: Analysis) -> list[Chart | Table]:
    trailing, windows = run.trailing_returns, run.rolling_returns
    if len(windows) < 2:
        return []
    names = [counted(years, "year") for years in trailing.index]
    lines = {name: windows[f"strategy_{n}y"] for name, n in zip(names, trailing.index, strict=True)}
    shown = dict.fromkeys(ROLLING.values(), signed_percent)
    shown |= dict.fromkeys(("Gained", "Beat the benchmark"), fixed(".0%"))
    return [
        Table(
            "Trailing returns, a year",
            with_benchmark(run, trailing).set_axis([f"Last {name}" for name in names]),
            signed_percent,
            "Each period ends on the last bar.",
        ),
        charts.lines("Rolling returns, a year", lines, y_format=".0%", name="rolling_returns"),
        Table(
            "The range of rolling returns",
            rolling_summary(windows).rename(columns=ROLLING).set_axis(names),
            shown,
            "The return a year over every period of that length, and the share of those periods "
            "that gained or beat the benchmark.",
        ),
    ]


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


def risk_section(run: Analysis) -> Section:
    falls = drawdown(run.benchmark.to_numpy(), run.capital)
    benchmark = pd.Series(falls, run.history.time, copy=False)
    worst = run.worst_drawdowns.astype(object).rename(columns=words).rename_axis(None)
    worst[worst.isna()] = "not yet"
    items: list[Chart | Table] = [
        charts.lines(
            "Drawdown: the fall from the last peak",
            {"Benchmark": benchmark, own_name(run): run.drawdown},
            muted=["Benchmark"],
            filled=[own_name(run)],
            y_format=".0%",
            name="drawdown",
            wide=True,
            height=240,
        ),
        metrics_table(run),
    ]
    if len(worst):
        caption = "Days run from the peak to the recovery, or to the last bar."
        items.append(Table("The worst falls", worst, {"Depth": percent, "Days": count}, caption))
    if len(run.crises):
        caption = "Each crisis runs from the US stock market's peak to its low."
        crises = with_benchmark(run, run.crises)
        items.append(Table("In a crisis", crises, signed_percent, caption, wide=True))
    for name, title, form in (("sharpe", "Sharpe ratio", ""), ("volatility", "Volatility", ".0%")):
        items += rolling_chart(run, name, title, form)
    return Section("Risk", items)


def rolling_chart(run: Analysis, name: str, title: str, form: str = "") -> list[Chart]:
    values, window = rolling(run.history, name), rolling_window(run.history)
    if values.count() < 2 or not values.any():
        return []
    period = "the past year" if window == round(run.history.bars_per_year) else f"{window:,} bars"
    heading = f"{title} over {period}"
    return [
        charts.lines(heading, {title: values}, y_format=form, name=f"rolling_{name}", height=240)
    ]
