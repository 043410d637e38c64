"""A run's assumptions in words, as every page lists them."""

from typing import Any

import pandas as pd

from backtester.analysis.run import Analysis
from backtester.arrays import DAY
from backtester.data.readers.dates import nanoseconds
from backtester.market.calendar import usual_gap
from backtester.report.balance import balance_facts
from backtester.report.formats import plain
from backtester.report.titles import PLAIN_SIZERS, is_portfolio

CHARGES = {
    "commission_bps": "{:g} bp commission",
    "commission_per_share": "{:g} a share",
    "min_commission": "at least {:g} a trade",
    "slippage_bps": "{:g} bp slippage",
    "impact_bps": "{:g} bp impact",
    "margin_spread": "loans at {:.2%} over the cash rate",
    "borrow_fee": "{:.2%} a year to borrow shares",
    "per_asset": "others for some assets",
}
FILLS = {
    "next": "At the next price after each decision",
    "close": "At the close that decided them",
    "next_close": "At the next close after each decision",
}
BAR_DAYS = {"one day": (1, 1), "one week": (7, 7), "one month": (28, 33)}
DIVIDENDS = {True: "Included", False: "Left out", None: "Not stated by the data"}


def bar_length(time: pd.DatetimeIndex) -> str:
    days = usual_gap(nanoseconds(time[:100].tz_localize(None))) / DAY
    period = next((name for name, (low, high) in BAR_DAYS.items() if low <= days <= high), None)
    if period is None and days:
        period = f"{days * 24 * 60:,.4g} min" if days < 1 else f"{days:.0f} days"
    return f"A bar is the prices of {period}" if period else ""


def cash_rate(stated: float | str) -> str:
    if not isinstance(stated, str):
        return f"{stated:.2%} a year"
    return f"{'The rates that you gave' if stated == 'series' else stated}, as known at each close"


def run_cash_rate(run: Analysis) -> str:
    """Rates that vary come with their mean over the run."""
    stated, history = run.assumptions["cash_rate"], run.history
    if not isinstance(stated, str) or len(history.time) < 2:
        return cash_rate(stated)
    mean = history.cash_returns[1:].mean() * history.bars_per_year
    return f"{cash_rate(stated)}: {mean:.2%} a year on average"


def facts(run: Analysis) -> dict[str, str]:
    terms, history = run.assumptions, run.history
    idle = () if (history.targets < 0).any() else ("borrow_fee",)
    charges = [
        text.format(terms[name])
        for name, text in CHARGES.items()
        if terms.get(name) and name not in idle
    ]
    if terms["short_rebate"] < 1 and not idle:
        charges.append(f"shorts' proceeds earn {terms['short_rebate']:.0%} of the cash rate")
    costs, is_chosen = ", ".join(charges) or "None", "walk_forward" in terms
    stated = {
        "Signal": "" if is_portfolio(terms) or is_chosen else terms["signal"],
        "Sizer": "" if terms["sizer"] in PLAIN_SIZERS or is_chosen else terms["sizer"],
        "Bars": bar_length(history.time),
        "Fills": FILLS[terms["fill"]],
        "Rebalance": schedule(terms["rebalance"]),
        "Costs": costs
        + ". Slippage is the price given up on a trade; 1 bp is 0.01%" * ("slip" in costs),
        "Cash rate": run_cash_rate(run),
        "Dividends": DIVIDENDS[run.includes_dividends],
        "Rules": ", ".join(terms.get("rules", ())),
        "Capital": plain(float(run.capital)),
        **balance_facts(run),
        "Watched": ", ".join(terms.get("watch", ())),
        "Universe": terms.get("universe", ""),
        "Benchmark": f"{terms['benchmark']}, {terms.get('benchmark_terms', 'without costs')}",
    }
    return {name: fact for name, fact in stated.items() if fact}


def schedule(rebalance: Any) -> str:
    if rebalance in ("bar", 1):
        return "Every bar"
    return (
        f"Every {rebalance} bars"
        if isinstance(rebalance, int)
        else rebalance[0].upper() + rebalance[1:].replace("_change", " a change of view")
    )
