"""A safe withdrawal rate in words, a chart and a table."""

import numpy as np
import pandas as pd

from backtester.report import charts
from backtester.report.formats import fixed, money, plain
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart
from backtester.research.simulation.page import paths_named, share
from backtester.research.simulation.preparation import Description

CHANCES = 1.0, 0.99, 0.95, 0.9, 0.75, 0.5
rate_text = fixed(".2%")


def rate_at(rates: pd.Series, success: float) -> float:
    """The highest rate that lasts on at least this share of the paths."""
    failures = min(int((1 - success) * len(rates) + 1e-9), len(rates) - 1)
    return float(np.sort(rates)[failures])


def rate_page(about: Description, rates: pd.Series, success: float) -> Page:
    rate, horizon = rate_at(rates, success), about.settings.horizon
    paths = paths_named(about, len(rates))
    worst = f"The worst of them allows {rate_text(rates.min())}"
    if about.settings.method == "history":
        worst = f"The worst, from {plain(rates.idxmin())}, allows {rate_text(rates.min())}"
    opening = [
        f"Withdrawing {rate_text(rate)} of the capital at the start, and as much again each year "
        f"after inflation, lasts {horizon} in {'all' if success == 1 else share(success)} of the "
        f"{paths}. {worst}, and the typical one {rate_text(rates.median())}.",
        about.evidence,
        f"From {money(about.capital)}, that is {money(rate * about.capital)} a year.",
    ]
    chances = sorted({*CHANCES, success}, reverse=True)
    found = np.array([rate_at(rates, chance) for chance in chances])
    table = pd.DataFrame(
        {"Rate": found, "A year": found * about.capital},
        pd.Index([f"{100 * chance:g}%" for chance in chances], name="Lasts in"),
    )
    return Page(
        f"Safe withdrawal rate of {about.strategy}",
        about.subtitle,
        opening,
        about.facts,
        about.notes,
        headline={
            "Safe rate": rate_text(rate),
            "A year": money(rate * about.capital),
            "Lasts in": share(success),
        },
        sections=[
            Section(
                "",
                [
                    success_chart(rates, rate, horizon),
                    Table("By the chance of lasting", table, {"Rate": rate_text, "A year": money}),
                    *([start_chart(rates)] if about.settings.method == "history" else []),
                ],
            )
        ],
    )


def success_chart(rates: pd.Series, rate: float, horizon: str) -> Chart:
    tried = np.linspace(0.8 * rates.min(), max(float(rates.quantile(0.9)), 1.05 * rate), 200)
    lasts = 1 - np.sort(rates).searchsorted(tried) / len(rates)
    return charts.lines(
        f"The chance that the money lasts {horizon}",
        {"Lasts": pd.Series(lasts, tried)},
        marks={"Safe rate": rate},
        x_title="Withdrawal rate",
        x_format="%",
        y_format="%",
        name="success",
    )


def start_chart(rates: pd.Series) -> Chart:
    title = "The highest rate that lasted, by starting month"
    return charts.lines(title, {"Rate": rates}, y_format="%", wide=True, name="by_start")
