"""A run's short form: its title, its assumptions, and its two main tables."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from backtester.analysis.currency import currency_split
from backtester.analysis.decomposition import GROUPS
from backtester.analysis.metrics import years_of
from backtester.analysis.run import Analysis
from backtester.report import formats
from backtester.report.balance import balance_facts
from backtester.report.formats import Format, decimal, fixed, percent, plain, signed_percent, words
from backtester.report.page import Page, Section, Table
from backtester.report.verdict import verdict

fine_percent, log_growth = fixed(",.2%"), fixed("+,.4f")

LONGEST_CALL = 120  # letters
METRICS: dict[str, tuple[str, Format]] = {
    "total_return": ("Total return", signed_percent),
    "cagr": ("Annual return", signed_percent),
    "money_weighted_return": ("Money-weighted return", signed_percent),
    "volatility": ("Volatility", percent),
    "sharpe": ("Sharpe ratio", decimal),
    "sharpe_low": ("Sharpe, 95% low", decimal),
    "sharpe_high": ("Sharpe, 95% high", decimal),
    "sortino": ("Sortino ratio", decimal),
    "max_drawdown": ("Worst drawdown", percent),
    "calmar": ("Calmar ratio", decimal),
    "expected_shortfall": ("Expected shortfall, 5%", fine_percent),
    "alpha": ("Alpha", signed_percent),
    "alpha_margin": ("Alpha, ±95%", percent),
    "beta": ("Beta", decimal),
    "leverage": ("Mean gross exposure", percent),
    "turnover": ("Turnover a year", fixed(",.1f")),
}
ANNUAL_RETURNS = ("cagr", "money_weighted_return", "calmar", "alpha", "alpha_margin")
CHARGES = {
    "commission_bps": "{:g} bp commission",
    "commission_per_share": "{:g} a share",
    "min_commission": "at least {:g} a trade",
    "slippage_bps": "{:g} bp slippage",
    "impact_bps": "{:g} bp impact",
    "margin_spread": "{:.2%} margin spread",
    "borrow_fee": "{:.2%} borrow fee",
    "per_asset": "others for some assets",
}
FILLS = {
    "next": "At the next price after each decision",
    "close": "At the close that decided them",
    "next_close": "At the next close after each decision",
}
DIVIDENDS = {True: "Included", False: "Left out", None: "Not stated by the data"}


def short_page(run: Analysis) -> Page:
    terms, time = run.assumptions, run.history.time
    return Page(
        abridged(terms["signal"])
        + f" sized by {terms['sizer']}" * (terms["sizer"] != "AsWeights()"),
        f"{universe(run.history.symbols)}; {span(time)}",
        verdict(run.diagnosis).sentences,
        facts(run),
        run.notes,
        sections=[Section("", [metrics_table(run), growth_table(run), *sleeve_tables(run)])],
    )


def universe(symbols: tuple[str, ...]) -> str:
    return ", ".join(symbols) if len(symbols) <= 8 else f"{len(symbols):,} assets"


def span(time: pd.DatetimeIndex) -> str:
    return f"{plain(time[0])} to {plain(time[-1])}, {len(time):,} bar{'s' * (len(time) != 1)}"


def cash_rate(stated: float | str) -> str:
    if not isinstance(stated, str):
        return f"{stated:.2%} a year"
    return f"{'A series' if stated == 'series' else stated}, as known at each close"


def facts(run: Analysis) -> dict[str, str]:
    terms = run.assumptions
    charges = [text.format(terms[name]) for name, text in CHARGES.items() if terms.get(name)]
    if terms.get("short_rebate", 1) < 1 and (run.history.targets < 0).any():
        charges.append(f"shorts' proceeds earn {terms['short_rebate']:.0%} of the cash rate")
    rate = terms["cash_rate"]
    stated = {
        "Signal": terms["signal"] if abridged(terms["signal"]) != terms["signal"] else "",
        "Fills": FILLS[terms["fill"]],
        "Rebalance": schedule(terms["rebalance"]),
        "Costs": ", ".join(charges) or "None",
        "Cash rate": cash_rate(rate),
        "Dividends": DIVIDENDS[run.includes_dividends],
        "Rules": ", ".join(terms.get("rules", ())),
        "Capital": plain(float(run.capital)),
        "Currency": currency_fact(run),
        **balance_facts(run),
        "Watched": ", ".join(terms.get("watch", ())),
        "Universe": terms.get("universe", ""),
        "Benchmark": f"{terms['benchmark']}, {terms.get('benchmark_terms', 'without costs')}",
        "Verdict": "Rates are of log growth, and ± is 95%",
    }
    return {name: fact for name, fact in stated.items() if fact}


def abridged(call: str) -> str:
    """For a heading: a call that would fill several lines loses its inner calls' arguments."""
    if len(call) <= LONGEST_CALL:
        return call
    depth, kept = 0, ""
    for letter in call:
        depth -= letter == ")"
        if depth < 2:
            kept += "(..." if letter == "(" and depth else letter
        depth += letter == "("
    return kept


def currency_fact(run: Analysis) -> str:
    if (split := currency_split(run.history)) is None:
        return ""
    years = years_of(run.history.time)
    local, currency = split.sum() / max(years, 1)
    return (
        f"{run.assumptions['currency']}. Of a log growth of {local + currency:+.2%}"
        f"{' a year' * (years >= 1)}, exchange rates gave {currency:+.2%}"
    )


def schedule(rebalance: Any) -> str:
    if rebalance in ("bar", 1):
        return "Every bar"
    return (
        f"Every {rebalance} bars"
        if isinstance(rebalance, int)
        else rebalance[0].upper() + rebalance[1:].replace("_change", " a change of view")
    )


def metrics_table(run: Analysis) -> Table:
    both = {"Strategy": run.metrics, "Benchmark": run.benchmark_metrics}
    return table_of_metrics(pd.DataFrame(both), [run])


def shown_metrics(runs: Iterable[Analysis]) -> list[str]:
    """Annualised returns are left out if any run is shorter than a year."""
    short = any(years_of(run.history.time) < 1 for run in runs)
    return [name for name in METRICS if not (short and name in ANNUAL_RETURNS)]


def table_of_metrics(metrics: pd.DataFrame, runs: Iterable[Analysis]) -> Table:
    """`metrics` has a column for each path."""
    shown = {name: METRICS[name][0] for name in shown_metrics(runs) if name in metrics.index}
    frame = metrics.loc[list(shown)].rename(index=shown)
    return Table("Performance", formats.by_row(frame, dict(METRICS.values())))


def sleeve_tables(run: Analysis) -> list[Table]:
    """One table in a run of sleeves, and otherwise none."""
    if run.sleeves is None:
        return []
    return [
        Table("Profit by sleeve", run.sleeves.sum().to_frame("In all"), {"In all": fixed("+,.0f")})
    ]


def growth_frame(run: Analysis) -> pd.DataFrame:
    """Each term and the total: over the run, its 95% margin, and a year."""
    growth = run.decompose()
    rows = {name: growth.estimate(name) for name in (*GROUPS, "total")}
    frame = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["value", "margin"]
    )
    return frame.assign(annual=frame["value"] / (years_of(growth.time) or float("nan")))


def term_name(name: str) -> str:
    group = GROUPS.get(name, name)
    return words(name) if group == name else f"{words(group)}: {name.replace('_', ' ')}"


def growth_table(run: Analysis) -> Table:
    unused = ["rules"] * (not run.history.without_rules) + ["taxes"] * (run.taxes is None)
    frame = growth_frame(run).drop(unused)
    frame = (
        frame.rename(index=term_name)
        .rename_axis(None)
        .set_axis(["In all", "±95%", "A year"], axis=1)
    )
    if years_of(run.decompose().time) < 1:
        frame = frame.drop(columns="A year")
    shown = {"In all": log_growth, "±95%": fixed(",.4f"), "A year": fixed("+,.2%")}
    title = "Log growth, up to the bar before ruin" if run.ruined else "Log growth"
    return Table(title, frame, shown)
