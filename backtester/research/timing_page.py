"""Timing luck in words, a chart and a table."""

import pandas as pd

from backtester.report import blocks
from backtester.report.assumptions import facts
from backtester.report.formats import percent
from backtester.report.metrics import METRICS, return_measure
from backtester.report.page import Page, Section, Table
from backtester.report.style import BLUE, MUTED, Chart
from backtester.report.summary import run_title, span, universe
from backtester.run import Result
from backtester.schedules import Periodic


def day_name(day: int) -> str:
    return "the last day" if day == -1 else f"day {day}"


def sentences(run: Result, schedule: Periodic, table: pd.DataFrame) -> list[str]:
    measure, period = return_measure([run]), schedule.period.name.removesuffix("ly")
    name, returns = METRICS[measure][0].lower(), table[measure]
    if percent(returns.min()) == percent(returns.max()):
        return [
            f"The {name} is {percent(returns.max())} on whichever day of the {period} it decides."
        ]
    ends = [int(returns.argmin()), int(returns.argmax())]
    own, low, high = returns[schedule.day], *returns.index[ends].tolist()
    median = percent(returns.median())
    ruined = f" {table['ruined'].sum()} of the days ended in ruin." * bool(table["ruined"].any())
    return [
        f"As asked, deciding on {day_name(schedule.day)} of each {period}, the {name} is "
        f"{percent(own)}. That beats {(returns < own).sum()} of the {len(returns) - 1} other days.",
        f"With nothing changed but the day, the {name} ranges from {percent(returns[low])} on "
        f"{day_name(low)} to {percent(returns[high])} on {day_name(high)}. Unless there is a "
        f"reason for the day, the median, {median}, is the fairer figure.{ruined}",
    ]


def timing_page(run: Result, schedule: Periodic, table: pd.DataFrame) -> Page:
    measure = return_measure([run])
    returns = table[measure]
    shown = dict(METRICS[name] for name in (measure, "volatility", "sharpe", "max_drawdown"))
    labels = pd.Index(["Last" if day == -1 else str(day) for day in table.index], name="Day")
    frame = table.rename(columns=lambda name: METRICS.get(name, [name])[0]).set_axis(labels)
    chart = returns_chart(frame[[METRICS[measure][0]]], table.index.tolist().index(schedule.day))
    return Page(
        f"Timing luck: {run_title(run)}",
        f"{universe(run.history.symbols)}; {span(run.history.time)}",
        sentences(run, schedule, table),
        {name: fact for name, fact in facts(run).items() if name != "Benchmark"},
        run.notes,
        headline={
            "As asked": percent(returns[schedule.day]),
            "Worst day": percent(returns.min()),
            "Median day": percent(returns.median()),
            "Best day": percent(returns.max()),
        },
        sections=[
            Section("", [chart, Table("By trading day", frame[list(shown)], shown, wide=True)])
        ],
    )


def returns_chart(returns: pd.DataFrame, asked: int) -> Chart:
    chart = blocks.bars(
        f"{returns.columns[0]}, by the day of the decision",
        returns,
        x_title="Trading day",
        y_format=".1~%",
        caption="The day that was asked for is in blue.",
        wide=True,
        name="by_day",
    )
    chart.traces[0]["marker"] = {
        "color": [BLUE if n == asked else MUTED for n in range(len(returns))]
    }
    chart.layout["showlegend"] = False
    return chart
