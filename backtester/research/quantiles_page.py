"""Returns by quantile in words, charts and a table."""

from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.intervals import Estimate
from backtester.market.calendar import bar_name
from backtester.report import blocks, charts
from backtester.report.assumptions import DIVIDENDS, FILLS, schedule
from backtester.report.formats import count, fixed, percent, signed
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart
from backtester.report.titles import in_words

SPREAD = "top - bottom"
margin, gain = fixed(".2%"), fixed("+.2%")
COLUMNS = {
    "mean_return": ("Mean return", gain),
    "excess": ("Excess", gain),
    "margin": ("± 95%", margin),
    "cagr": ("Annual return", percent),
    "assets": ("Assets", fixed(",.1f")),
}
FINDINGS = {
    1: "Higher scores were followed by higher returns, by more than luck explains.",
    0: "The scores' order cannot be told from luck.",
    -1: "Higher scores were followed by lower returns, by more than luck explains.",
}


def sentences(table: pd.DataFrame, ic: pd.Series, mean_ic: Estimate) -> list[str]:
    if not ic.count():
        return ["In each period the scores, or the returns, are all equal, so nothing is ranked."]
    spread = table.iloc[-1]
    difference = (
        f"The top quantile less the bottom made {gain(spread['excess'])} ± "
        f"{margin(spread['margin'])} a period, before costs."
    )
    if np.isnan(spread["excess"]):
        difference = "Tied scores leave the top or the bottom quantile empty. Try fewer quantiles."
    return [
        difference,
        "The rank information coefficient (IC), the correlation between the order of the scores "
        f"and that of the returns, averages {signed(mean_ic.value)} ± "
        f"{mean_ic.margin:.3f}, and is positive in {(ic > 0).sum():,} of {ic.count():,} periods.",
        FINDINGS[mean_ic.side],
    ]


def quantiles_page(
    table: pd.DataFrame,
    ic: pd.Series,
    mean_ic: Estimate,
    assumed: dict[str, Any],
    notes: tuple[str, ...],
) -> Page:
    time = ic.index
    shown = table.rename(columns={name: title for name, (title, _) in COLUMNS.items()})
    return Page(
        f"Returns by quantile of {in_words(assumed['signal'])}",
        f"{count(table['assets'].sum())} assets a period; decisions from {bar_name(time[0])} to "
        f"{bar_name(time[-1])}",
        sentences(table, ic, mean_ic),
        {
            "Signal": assumed["signal"],
            "Fills": FILLS[assumed["fill"]],
            "Rebalance": schedule(assumed["rebalance"]),
            "Costs": "None",
            "Dividends": DIVIDENDS[assumed["includes_dividends"]],
            "Quantiles": "Equal weights, and 1 has the lowest scores",
        },
        notes,
        headline={
            "Mean rank IC": signed(mean_ic.value),
            "Top less bottom, a period": gain(table["excess"].iloc[-1]),
            "Periods": count(len(time)),
        },
        sections=[
            Section(
                "",
                [
                    excess_chart(shown.iloc[:-1]),
                    ic_chart(ic),
                    Table(
                        "By quantile",
                        shown.rename_axis("Quantile"),
                        dict(COLUMNS.values()),
                        "The mean return is of one period. The excess is over all scored assets.",
                        wide=True,
                    ),
                ],
            )
        ],
    )


def excess_chart(table: pd.DataFrame) -> Chart:
    chart = blocks.bars(
        "Mean return a period, above that of all the assets",
        table[["Excess"]],
        margins=table["± 95%"].to_frame("Excess"),
        x_title="Quantile, from the lowest scores",
        y_format=".2~%",
        caption="Whiskers are 95% intervals.",
        name="by_quantile",
    )
    chart.layout["showlegend"] = False
    return chart


def ic_chart(ic: pd.Series) -> Chart:
    return charts.lines(
        "Rank information coefficient, summed",
        {"Rank IC": ic.fillna(0).cumsum()},
        caption="A steady slope is a steady edge.",
        name="ic",
    )
