"""What became of the money: cash flows, inflation and taxes."""

import numpy as np

from backtester.analysis.metrics import cagr, years_of
from backtester.analysis.run import Analysis
from backtester.market.inflation import US_CPI
from backtester.report import charts
from backtester.report.formats import fixed, money, percent, signed_percent, words
from backtester.report.page import Section, Table
from backtester.report.style import Chart


def uses_inflation(run: Analysis) -> bool:
    """Whether the user stated it or indexed an amount, and so would want the real figures."""
    terms = run.assumptions
    is_indexed = any("indexed=True" in rule for rule in terms.get("rules", ()))
    is_asked_for = is_indexed or terms.get("inflation", US_CPI.stated) != US_CPI.stated
    return is_asked_for and not np.isnan(run.history.price_level[0])


def balance_facts(run: Analysis) -> dict[str, str]:
    history, facts = run.history, {}
    if history.deposits.any():
        flows = {
            "paid in": history.deposits.clip(min=0),
            "taken out": -history.deposits.clip(max=0),
        }
        moved = [f"{money(cash.sum())} {way}" for way, cash in flows.items() if cash.any()]
        facts["Cash flows"] = (
            f"{', '.join(moved)}, {money(history.equity[-1])} left; returns are time-weighted"
        )
    if uses_inflation(run):
        level, years = history.price_level[-1], years_of(history.time)
        growth = history.value[-1] / history.capital / level
        stated = run.assumptions["inflation"]
        name = f"{stated}, " if isinstance(stated, str) else ""
        rise, real, unit = level - 1, growth - 1, "in all"
        if years >= 1:
            rise, real, unit = cagr(level, years), cagr(growth, years), "a year"
        facts["Inflation"] = (
            f"{name}{percent(rise)} {unit}. After it, the return is {signed_percent(real)} {unit} "
            f"and the final equity {money(history.equity[-1] / level)}"
        )
    if run.taxes is not None:
        facts["Taxes"] = f"{money(run.taxes['paid'].sum())} paid"
        if history.equity[-1] > 0:
            facts["Taxes"] += f". Selling everything would leave {money(run.liquidation_value)}"
    return facts


def balance_section(run: Analysis) -> Section:
    items: list[Chart | Table] = []
    if uses_inflation(run):
        paths = {"Nominal": run.equity, "Real": run.equity / run.history.price_level}
        caption = "Real is in the money of the first bar."
        items.append(
            charts.lines(
                "Balance", paths, y_format=",~r", name="balance", wide=True, caption=caption
            )
        )
    if run.taxes is not None:
        years = run.taxes.rename(columns=words, index=str).rename_axis(None)
        items.append(Table("Tax by year", years, dict.fromkeys(years, fixed(",.0f"))))
    return Section("After inflation and tax", items)
