"""The sections of a run's page on what it held, and on the income from that."""

import numpy as np
import pandas as pd

from backtester.analysis.holdings import total_profit
from backtester.analysis.run import Analysis
from backtester.analysis.tear_sheet import exposure
from backtester.report import blocks, charts
from backtester.report.formats import count, decimal, fixed, money, percent, plain, words
from backtester.report.page import Section, Table
from backtester.report.style import Chart
from backtester.report.tear_sheet import part_years, year_labels

HOLDINGS = {
    "weight": ("Weight", percent),
    "value": ("Value", count),
    "mean_weight": ("Mean weight", percent),
    "profit": ("Profit", fixed("+,.0f")),
    "return_share": ("Share of return", percent),
    "risk_share": ("Share of risk", percent),
}


def holdings_section(run: Analysis) -> Section:
    if not run.history.traded.any():
        return Section("Holdings", [])
    items: list[Chart | Table] = [holdings_table(run), weights_chart(run), *correlation_chart(run)]
    invested = exposure_chart(run)
    is_flat = all((abs(trace["y"][1:] - 1) < 0.02).all() for trace in invested.traces)
    return Section("Holdings", items if is_flat else [*items, invested])


def exposure_chart(run: Analysis) -> Chart:
    table = exposure(run.history)
    has_shorts = (table["gross"] - table["net"]).max() > 1e-9
    sums = "Gross adds short positions to long ones, and net subtracts them. " * bool(has_shorts)
    return charts.lines(
        "Share of the account invested",
        {words(name): table[name] for name in (("gross", "net") if has_shorts else ("gross",))},
        y_format=".0%",
        name="exposure",
        height=240,
        caption=f"{sums}Over 100% means borrowing.",
        wide=True,
    )


def holdings_table(run: Analysis) -> Table:
    """What the assets leave over is the cash's."""
    held, history = run.holdings, run.history
    whole = [1.0, history.equity[-1], 1.0, total_profit(history), 1.0, np.nan]
    cash = pd.Series(whole, held.columns) - held.sum(min_count=1)
    cash["risk_share"] = 0.0
    cash["weight"] *= bool(history.equity[-1] > 0)
    name = "Cash" if run.taxes is None else "Cash and tax"
    frame = pd.concat([held, cash.to_frame(name).T]).rename(columns=lambda key: HOLDINGS[key][0])
    caption = (
        "Profit counts dividends and trading costs; that of cash is its interest, less the "
        "account's fees and taxes. Share of return is of the whole profit or loss, and share of "
        "risk is each holding's part in the account's ups and downs over the run."
    )
    title = f"Holdings on {plain(history.time[-1])}"
    return Table(title, frame, dict(HOLDINGS.values()), caption, wide=True, shown=15)


def weights_chart(run: Analysis, title: str = "Weights", name: str = "weights") -> Chart:
    history = run.history
    weights = pd.DataFrame(history.weights, history.time, list(history.symbols), copy=False)
    return charts.holdings(title, weights, name=name, height=280)


def correlation_chart(run: Analysis) -> list[Chart]:
    if len(run.holdings) < 2 or (table := run.correlations).count().sum() <= len(table):
        return []
    caption = "Of the assets' returns: at 1 two move together, and at 0 they are unrelated."
    if len(table) < len(run.holdings):
        caption += f" These are the {len(table)} of {len(run.holdings):,} assets most held."
    chart = blocks.heat_map(
        "Correlations",
        table,
        show=decimal,
        name="correlations",
        caption=caption,
        wide=len(table) > 4,
        height=70 + 26 * len(table),
    )
    chart.traces[0] |= {"zmin": -1, "zmax": 1}
    return [chart]


def income_section(run: Analysis) -> Section:
    """Adjusted prices hide their dividends in the price, so they have no income to show."""
    if not (income := run.income)["dividends"].any():
        return Section("Income", [])
    table = income.rename(columns=words).set_axis(year_labels(run))
    shown = {"Dividends": count, "Interest": count, "Dividend yield": fixed(".2%")}
    caption = (
        f"{part_years(run)}The yield is over the year's mean balance. What was paid, as by a "
        "short, is negative."
    )
    chart = blocks.bars("Dividends by year", table[["Dividends"]], y_format=",~r", name="income")
    total = income["dividends"].sum()
    return Section(
        "Income",
        [chart, Table("Income by year", table[::-1], shown, caption, shown=10)],
        f"Dividends {'brought in' if total > 0 else 'cost'} {money(abs(total))} in all, which the "
        "returns include.",
    )
