"""The names, formats and meanings of a run's metrics."""

from collections.abc import Iterable

import pandas as pd

from backtester.analysis.metrics import years_of
from backtester.analysis.run import Analysis
from backtester.report.formats import (
    Format,
    by_row,
    decimal,
    fixed,
    percent,
    signed_percent,
    signed_rate,
)
from backtester.report.page import Table
from backtester.report.titles import is_portfolio

METRICS: dict[str, tuple[str, Format]] = {
    "total_return": ("Total return", signed_rate),
    "cagr": ("Annual return", signed_rate),
    "money_weighted_return": ("Money-weighted return", signed_percent),
    "volatility": ("Volatility", percent),
    "sharpe": ("Sharpe ratio", decimal),
    "sharpe_low": ("Sharpe, 95% low", decimal),
    "sharpe_high": ("Sharpe, 95% high", decimal),
    "sortino": ("Sortino ratio", decimal),
    "max_drawdown": ("Worst fall", percent),
    "calmar": ("Calmar ratio", decimal),
    "expected_shortfall": ("Expected shortfall, 5%", fixed(",.2%")),
    "alpha": ("Alpha", signed_percent),
    "alpha_margin": ("Alpha, ±95%", percent),
    "beta": ("Beta", decimal),
    "leverage": ("Mean gross exposure", percent),
    "turnover": ("Turnover a year", fixed(",.1f")),
}
ANNUAL_RETURNS = ("cagr", "money_weighted_return", "calmar", "alpha", "alpha_margin")
MEANINGS = {
    "money_weighted_return": "The money-weighted return counts when cash came and went; the other "
    "figures do not.",
    "volatility": "Volatility is the usual size of a year's swing.",
    "sharpe": "The Sharpe ratio is the return over cash for each unit of volatility.",
    "sortino": "Sortino's counts only the swings down.",
    "calmar": "Calmar's is the annual return over the worst fall.",
    "expected_shortfall": "Expected shortfall is the mean of the worst 5% of bars.",
    "beta": "Beta is the usual move when the benchmark moves by 1.",
    "alpha": "Alpha is the return a year that beta leaves unexplained.",
    "leverage": "Gross exposure is all positions, long and short, as a share of the account.",
    "turnover": "Turnover is the value traded, as a multiple of the account.",
}


def own_name(run: Analysis) -> str:
    """What a legend or a column calls the run."""
    return "Portfolio" if is_portfolio(run.assumptions) else "Strategy"


def return_measure(runs: Iterable[Analysis]) -> str:
    """A run of under a year is not stretched to an annual rate."""
    return "cagr" if all(years_of(run.history.time) >= 1 for run in runs) else "total_return"


def metrics_table(run: Analysis) -> Table:
    both = {own_name(run): run.metrics, "Benchmark": run.benchmark_metrics}
    return table_of_metrics(pd.DataFrame(both), [run])


def table_of_metrics(metrics: pd.DataFrame, runs: Iterable[Analysis]) -> Table:
    """`metrics` has a column for each path."""
    hidden = () if return_measure(runs) == "cagr" else ANNUAL_RETURNS
    shown = {key: METRICS[key][0] for key in METRICS if key in metrics.index and key not in hidden}
    frame = by_row(metrics.loc[list(shown)].rename(index=shown), dict(METRICS.values()))
    caption = " ".join(meaning for key, meaning in MEANINGS.items() if key in shown)
    return Table("Performance", frame, caption=caption, wide=metrics.shape[1] > 2)
