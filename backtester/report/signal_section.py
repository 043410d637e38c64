"""The sections of a run's page on the signal alone."""

import numpy as np
import pandas as pd

from backtester.analysis.quantiles import run_quantiles
from backtester.analysis.run import Analysis
from backtester.analysis.signal_book import FEWEST_BARS
from backtester.report import blocks, charts, formats
from backtester.report.formats import decimal, signed, signed_percent, signed_rate
from backtester.report.page import Section, Table
from backtester.report.rate_format import RateFormat
from backtester.report.style import Chart

OTHER_FILLS = {
    "at_close": "Return if filled at the deciding close",
    "at_next_price": "Return if filled at the next price",
}


def signal_section(run: Analysis) -> Section:
    alone = run.signal_alone
    items: list[Chart | Table] = []
    if alone.bars > 1 and alone.book.scale:
        tilt, both = alone.book.tilt_earned.cumsum(), alone.book.earned.cumsum()
        sums = {"Tilt": tilt, "Timing": both - tilt} | ({"Both": both} if alone.turns else {})
        items += [
            charts.lines(
                "Tilt and timing",
                pd.DataFrame(sums, alone.time, copy=False),
                y_format=".0%",
                y_title="Return over cash, summed",
                name="signal",
            ),
            signal_table(run),
        ]
    if len(decay := alone.decay.dropna()):
        ic, margins = (decay[[name]].set_axis(["IC"], axis=1) for name in decay)
        caption = (
            "The information coefficient (IC) is the correlation of the signal with one bar's "
            "return, here that far from the fill."
        )
        items.append(
            blocks.bars(
                "How the information decays",
                ic,
                margins=margins,
                x_title="Bars ahead",
                name="decay",
                caption=caption,
                wide=True,
                height=220,
            )
        )
    return Section(
        "The signal alone",
        items,
        "The signal traded in proportion to its score, scaled so that it never borrows: on the "
        "run's schedule, from fill to fill and without costs. No sizer enters into it."
        + " It goes on past the account's ruin."
        * run.ruined,
    )


def signal_table(run: Analysis) -> Table:
    alone = run.signal_alone
    figures, rates = alone.table.dropna(subset="value"), RateFormat(alone.years)
    figures.loc[["edge", "tilt", "timing", "at_close", "at_next_price"]] *= (
        alone.years / rates.years
    )
    other_fill = "at_close" if run.history.fill != "close" else "at_next_price"
    rows = {
        "edge": (f"Return over cash, {rates.unit}", signed_rate),
        "tilt": ("Of which tilt", signed_rate),
        "timing": ("Of which timing", signed_rate),
        other_fill: (OTHER_FILLS[other_fill], signed_rate),
        "sharpe": ("Sharpe ratio", decimal),
        "information_coefficient": ("Correlation with the next return", signed),
        "p_value": ("p-value against shifted copies", formats.p_value),
        "beta": ("Beta to the benchmark", decimal),
        "net_position": ("Mean net position", signed_percent),
    }
    text = {}
    for name in (name for name in rows if name in figures.index):
        (label, show), (value, margin) = rows[name], figures.loc[name].to_numpy()
        text[label] = show(value), "" if np.isnan(margin) else show(margin).lstrip("+")
    if not alone.turns:
        caption = "The signal only holds what is listed, so it has no timing to test."
    elif alone.bars < FEWEST_BARS:
        caption = "The run is too short to test the timing."
    elif not alone.separable:
        caption = "The signal changes so slowly that its tilt and timing cannot be told apart."
    else:
        caption = "The p-value is the share of delayed copies of the signal that time as well."
    return Table("Its record", pd.DataFrame(text, ["Value", "±95%"]).T, caption=caption)


def quantile_section(run: Analysis) -> Section:
    if (table := run_quantiles(run.history)) is None:
        return Section("By quantile", [])
    rates = RateFormat.of(run.history.time)
    table = table.set_axis(["Lowest", "2", "3", "4", "Highest"]) / rates.years
    chart = blocks.bars(
        f"Return above that of all the scored assets, {rates.unit}",
        table["excess"].to_frame("Excess"),
        margins=table["margin"].to_frame("Excess"),
        x_title="Fifths, by score",
        y_format=".0%",
        name="quantiles",
        wide=True,
        height=260,
        caption="In equal weights and before costs. Whiskers are 95% intervals.",
    )
    return Section(
        "By quantile",
        [chart],
        "At each decision the assets are sorted into fifths by their scores. If the signal ranks "
        "them well, the bars rise from left to right.",
    )
