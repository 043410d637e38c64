"""The decomposition as a reader sees it: in percent a year, adding up to the annual return."""

import numpy as np
import pandas as pd

from backtester.analysis.decomposition import FRICTION, GROUPS, Decomposition
from backtester.analysis.diagnosis import NEGLIGIBLE
from backtester.analysis.metrics import years_of
from backtester.analysis.run import Analysis
from backtester.report.formats import signed_rate, words
from backtester.report.page import Table
from backtester.report.rate_format import RateFormat
from backtester.report.titles import is_portfolio

# Each term's label, and what it means where the label does not say.
TERMS = {
    "cash": ("Cash rate", "The cash rate is what doing nothing would have earned."),
    "signal": ("Assets, over cash", ""),  # a portfolio's
    "tilt": ("Signal: tilt", "Tilt is what the signal held on average."),
    "timing": ("Signal: timing", "Timing is what its changes added."),
    "drag": ("Volatility drag", "Volatility drag is what ups and downs take from compound growth."),
    "leverage_timing": (
        "Sizing: leverage timing",
        "Leverage timing is betting more at some times than at others.",
    ),
    "allocation": ("Sizing: allocation", "Allocation is the sizer's own weights, at equal risk."),
    "bet_size": ("Sizing: bet size", "Bet size is taking more or less risk."),
    "overbetting": (
        "Sizing: overbetting",
        "Overbetting is the price of betting past the size that grows fastest.",
    ),
    "execution": ("Execution", "Execution is straying from the targets between trades."),
    "rules": ("Rules", ""),
    "costs": ("Costs", ""),
    "financing": ("Financing", "Financing is what loans and shorts cost beyond the cash rate."),
    "taxes": ("Taxes", ""),
    "higher_order": (
        "The largest moves",
        "The largest moves are what volatility drag misjudges on the wildest bars.",
    ),
    "compounding": ("Compounding", "Compounding is the return earned on returns."),
}


def growth_frame(growth: Decomposition) -> pd.DataFrame:
    """Each term and the total in log growth: over the run, its 95% margin, and a year."""
    rows = {name: growth.estimate(name) for name in (*GROUPS, "total")}
    frame = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["value", "margin"]
    )
    return frame.assign(annual=frame["value"] / (years_of(growth.time) or float("nan")))


def growth_rates(run: Analysis) -> pd.DataFrame:
    """The terms and their sums a year, or in all for a shorter run, with their margins.

    The terms are log rates, which no other term affects. `compounding` turns their sum into the
    `total`, which is the run's annual return.
    """
    growth = run.decompose()
    years = RateFormat.of(growth.time).years
    rates = {
        name: (growth.value(str(name)) / years, margin / years)
        for name, margin in growth.margins.items()
    }
    logs, margin = rates["total"]
    rates["compounding"] = np.expm1(logs) - logs, np.nan
    rates["total"] = np.expm1(logs), margin * np.exp(logs)
    return pd.DataFrame(np.array(list(rates.values())), list(rates), ["value", "margin"])


def total_name(run: Analysis) -> str:
    name = "Annual return" if RateFormat.of(run.decompose().time).is_annual else "Total return"
    return "Up to the ruin" if run.ruined else name


def shown_terms(rates: pd.Series, of_portfolio: bool) -> list[str]:
    """A term that would read as zero is left out."""
    hidden = ("tilt", "timing") if of_portfolio else ("signal",)
    return [name for name in TERMS if name not in hidden and abs(rates[name]) >= NEGLIGIBLE]


def main_steps(run: Analysis) -> pd.Series:
    """The few parts of the return that a first look needs."""
    rates = growth_rates(run)["value"]
    steps = {name: rates[name] for name in ("cash", "signal", "sizing", "drag")}
    steps["friction"] = sum(rates[name] for name in FRICTION)
    steps |= {name: rates[name] for name in ("higher_order", "compounding")}
    return pd.Series(steps).rename(lambda name: group_name(name, is_portfolio(run.assumptions)))


def group_name(name: str, of_portfolio: bool) -> str:
    if name in TERMS and (of_portfolio or name != "signal"):
        return TERMS[name][0]
    return "Costs and execution" if name == "friction" else words(name)


def meanings(names: list[str]) -> str:
    return " ".join(filter(None, (TERMS[name][1] for name in names)))


def growth_table(run: Analysis) -> Table:
    rates = growth_rates(run)
    names = shown_terms(rates["value"], is_portfolio(run.assumptions))
    rows = rates.loc[[*names, "total"]]
    margins = [signed_rate(x).lstrip("+") if x >= NEGLIGIBLE else "" for x in rows["margin"]]
    unit = RateFormat.of(run.decompose().time).unit.capitalize()
    labels = [*(TERMS[name][0] for name in names), total_name(run)]
    frame = pd.DataFrame({unit: rows["value"].to_numpy(), "±": margins}, labels)
    caption = f"{meanings(names)} The ± is how far luck could move a figure, at 95% confidence."
    return Table("Where the return came from", frame, signed_rate, caption.strip())
