"""The sections of a run's page on its trades, and on the day that it rebalances."""

from dataclasses import replace

import pandas as pd

from backtester.analysis.run import Analysis
from backtester.analysis.timing_luck import rebalance_days
from backtester.analysis.trades import last_trades
from backtester.report import blocks, style
from backtester.report.explanation import FILL_FORMATS, fills_table
from backtester.report.formats import by_row, count, decimal, money, percent, signed_rate, words
from backtester.report.page import Section, Table
from backtester.report.style import Chart
from backtester.report.tear_sheet import rolling_chart
from backtester.report.titles import is_portfolio
from backtester.report.trade_chart import trade_chart

LATEST_TRADES = 200
MOST_CHARTS = 2  # of trades on the price


def trades_section(run: Analysis) -> Section:
    """A portfolio only rebalances, so it has no entries and exits to draw or to judge."""
    if not run.history.traded.any():
        return Section("Trades", [])
    turnover = rolling_chart(run, "turnover", "Annual turnover")
    items: list[Chart | Table] = [trade_list(run)]
    if not is_portfolio(run.assumptions):
        items = [*price_charts(run), *items, *trip_tables(run)]
    for chart in turnover:
        chart.wide = True
        items.append(chart)
    return Section("Trades", items)


def latest_trades(run: Analysis) -> pd.DataFrame:
    return last_trades(run.history, LATEST_TRADES)[::-1]


def trade_list(run: Analysis) -> Table:
    trades, total = latest_trades(run), run._trade_count
    title = f"The latest {len(trades)} of {total:,} trades" if total > len(trades) else "All trades"
    caption = "Newest first. A sale has negative shares."
    table = fills_table(trades)
    table.frame = table.frame.rename(columns=words).rename_axis(None)
    table.frame["Reason"] = [str(reason).replace("_", " ") for reason in table.frame["Reason"]]
    table.formats = {words(name): show for name, show in FILL_FORMATS.items()}
    return replace(table, title=title, caption=caption, wide=True, shown=10)


def price_charts(run: Analysis) -> list[Chart]:
    """Of the assets or baskets that gained or lost most."""
    profits = run.round_trips.groupby("symbol", observed=True)["profit"].sum()
    drawn = []
    for name in profits.abs().nlargest(MOST_CHARTS).index:
        drawn.append(chart := trade_chart(run, name))
        chart.name = f"trades_{name}"
    if drawn and len(profits) > len(drawn):
        drawn[-1].caption += f" Of {len(profits):,} traded, these gained or lost the most."
    return drawn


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
    caption = (
        "A round trip is a position from its opening to its close, after fees and dividends. Open "
        "ones count too. The profit factor is all the wins over all the losses."
    )
    return [
        Table("Round trips", summary, caption=caption),
        Table(
            "The best and the worst",
            columns.rename(columns=words).rename_axis(None),
            {"Profit": money, "Bars": count},
        ),
    ]


def timing_section(run: Analysis) -> Section:
    days = rebalance_days(run.history, run.assumptions["rebalance"])
    if days is None or days.max() - days.min() < 1e-4:
        return Section("Timing luck", [])
    labels = ["Last" if day == -1 else str(day) for day in days.index]
    book = "the plain weights" if is_portfolio(run.assumptions) else "the signal alone"
    chart = blocks.bars(
        "Annual return on each day, less that on the day used",
        pd.DataFrame({"Difference": days.to_numpy()}, labels),
        x_title="Trading day of the period",
        y_format=".1~%",
        name="timing_luck",
        wide=True,
        height=240,
        caption=f"An estimate from {book}, without a sizer, rules or costs.",
    )
    chart.traces[0]["marker"] = {"color": style.MUTED}
    return Section(
        "Timing luck",
        [chart],
        "Part of any result is the luck of the day on which it rebalances. Another day would have "
        f"changed the annual return by {signed_rate(days.min())} to {signed_rate(days.max())}, and "
        f"the median day by {signed_rate(days.median())}.",
    )
