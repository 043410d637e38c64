"""What became of the money: cash flows, inflation, taxes, sleeves and currency."""

import numpy as np
import pandas as pd

from backtester.analysis.currency import currency_split
from backtester.analysis.holdings import cash_flows
from backtester.analysis.metrics import cagr, years_of
from backtester.analysis.real import real_metrics
from backtester.analysis.run import Analysis
from backtester.market.inflation import US_CPI
from backtester.report import blocks, charts
from backtester.report.formats import count, fixed, money, percent, signed_rate, words
from backtester.report.metrics import return_measure, table_of_metrics
from backtester.report.page import Section, Table
from backtester.report.rate_format import RateFormat
from backtester.report.style import Chart
from backtester.report.tear_sheet import value_chart

LONG_RUN = 5  # years, over which inflation matters to anyone
signed_count = fixed("+,.0f")


def uses_inflation(run: Analysis) -> bool:
    """Whether the user stated it or indexed an amount, and so would want the real figures."""
    terms = run.assumptions
    is_indexed = any("indexed=True" in rule for rule in terms.get("rules", ()))
    is_asked_for = is_indexed or terms.get("inflation", US_CPI.stated) != US_CPI.stated
    return is_asked_for and not np.isnan(run.history.price_level[0])


def cash_moved(run: Analysis) -> list[str]:
    flows = run.history.deposits
    moved = {"paid in": flows.clip(min=0).sum(), "taken out": -flows.clip(max=0).sum()}
    return [f"{money(cash)} {way}" for way, cash in moved.items() if cash]


def balance_facts(run: Analysis) -> dict[str, str]:
    history, facts = run.history, {"Currency": currency_fact(run)}
    if history.deposits.any():
        moved, left = ", ".join(cash_moved(run)), money(history.equity[-1])
        facts["Cash flows"] = f"{moved}, {left} left; returns leave these out"
    if uses_inflation(run):
        level, years = history.price_level[-1], years_of(history.time)
        growth = history.value[-1] / history.capital / level
        stated = run.assumptions["inflation"]
        name = f"{stated}, " if isinstance(stated, str) else ""
        rise, real, unit = level - 1, growth - 1, "in all"
        if years >= 1:
            rise, real, unit = cagr(level, years), cagr(growth, years), "a year"
        facts["Inflation"] = (
            f"{name}{percent(rise)} {unit}. After it, the return is {signed_rate(real)} {unit} "
            f"and the final equity {money(history.equity[-1] / level)}"
        )
    if run.taxes is not None:
        facts["Taxes"] = f"{money(run.taxes['paid'].sum())} paid"
        if history.equity[-1] > 0:
            facts["Taxes"] += f". Selling everything would leave {money(run.liquidation_value)}"
    return facts


def balance_chart(run: Analysis) -> Chart:
    paid_in = pd.Series(run.capital + run.history.deposits.cumsum(), run.history.time)
    paths = {"Balance": run.equity}
    if not (run.history.deposits < 0).any():
        paths["Paid in"] = paid_in
    return value_chart(paths, "Balance", muted=["Paid in"], name="balance")


def newest_first(years: pd.DataFrame) -> pd.DataFrame:
    return years.rename(columns=words, index=str).rename_axis(None)[::-1]


def cash_flow_section(run: Analysis) -> Section:
    if not run.history.deposits.any():
        return Section("Cash flows", [])
    years = cash_flows(run.history)
    years = newest_first(years.loc[:, years.any() | (years.columns == "balance")])
    flows = years[::-1].filter(["Paid in", "Taken out"])
    chart = blocks.bars("Paid in and taken out", flows, y_format=",~r", name="cash_flows")
    caption = "Profit is after costs and taxes, and the balance is at the end of the year."
    return Section("Cash flows", [chart, Table("By year", years, count, caption, shown=10)])


def after_inflation(run: Analysis) -> pd.Series | None:
    """The real metrics, if they were asked for, or if the run is long and its inflation known."""
    history = run.history
    is_known = not (np.isnan(history.price_level[0]) or history.inflation_notes)
    if uses_inflation(run) or (years_of(history.time) >= LONG_RUN and is_known):
        return real_metrics(history.value / history.price_level, history)
    return None


def inflation_section(run: Analysis) -> Section:
    if (real := after_inflation(run)) is None:
        return Section("After inflation", [])
    paths = {"Nominal": run.equity, "Real": run.equity / run.history.price_level}
    both = pd.DataFrame({"Nominal": run.metrics[real.index], "Real": real})
    table, stated = table_of_metrics(both, [run]), run.assumptions.get("inflation", US_CPI.stated)
    table.title = "Before and after inflation"
    table.caption = f"Inflation: {stated if isinstance(stated, str) else percent(stated)}."
    return Section(
        "After inflation",
        [value_chart(paths, "Balance", muted=["Nominal"], name="real", wide=False), table],
        f"Real figures are in the money of {run.history.time[0].year}, in which the final "
        f"{money(run.equity.iloc[-1])} is worth {money(paths['Real'].iloc[-1])}.",
    )


def tax_section(run: Analysis) -> Section:
    if run.taxes is None:
        return Section("Taxes", [])
    caption = "Each year's tax is paid as the next begins. The returns are after it."
    table = Table("Tax by year", newest_first(run.taxes), count, caption, wide=True, shown=10)
    return Section("Taxes", [table], f"{balance_facts(run)['Taxes']}.")


def sleeve_tables(run: Analysis) -> list[Table]:
    """One table in a run of sleeves, and otherwise none."""
    if run.sleeves is None:
        return []
    caption = "A sleeve is one strategy in the account. Shared is what none of them earned alone."
    return [Table("Profit by sleeve", run.sleeves.sum().to_frame("In all"), signed_count, caption)]


def sleeve_section(run: Analysis) -> Section:
    if run.sleeves is None:
        return Section("Sleeves", [])
    chart = charts.lines("Profit so far", run.sleeves.cumsum(), y_format=",~r", name="sleeves")
    return Section("Sleeves", [chart, *sleeve_tables(run)])


def currency_fact(run: Analysis) -> str:
    if (split := currency_split(run.history)) is None:
        return ""
    rates = RateFormat.of(run.history.time)
    local = np.expm1(split["local"].sum() / rates.years)
    return (
        f"{run.assumptions['currency']}. At unchanged exchange rates, the return of "
        f"{signed_rate(run.metrics[return_measure([run])])} {rates.unit} would have been "
        f"{signed_rate(local)}"
    )


def currency_section(run: Analysis) -> Section:
    if (split := currency_split(run.history)) is None or len(split) < 2:
        return Section("Currency", [])
    name = f"In {run.assumptions['currency']}"
    paths = {name: run.value, "At unchanged rates": run.capital * np.exp(split["local"].cumsum())}
    chart = value_chart(paths, "What exchange rates did", name="currency", height=280)
    return Section("Currency", [chart], f"The account is in {currency_fact(run)}.")
