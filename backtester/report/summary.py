"""A run's short form: its title, its answer and its two main tables."""

import pandas as pd

from backtester.analysis.run import Analysis
from backtester.data.wording import counted
from backtester.report.answer import answer
from backtester.report.assumptions import facts
from backtester.report.balance import sleeve_tables
from backtester.report.formats import plain
from backtester.report.growth_section import findings
from backtester.report.growth_terms import growth_table
from backtester.report.metrics import metrics_table
from backtester.report.page import Page, Section
from backtester.report.titles import title_of


def opening_page(run: Analysis) -> Page:
    """All but the sections."""
    sentences, assets = answer(run), universe(run.history.symbols)
    return Page(
        run_title(run),
        f"{assets}; {span(run.history.time)}",
        sentences,
        facts(run),
        run.notes,
        emphasis=-1 if len(sentences) > 2 else 0,
    )


def short_page(run: Analysis) -> Page:
    page = opening_page(run)
    page.sections = [
        Section("", [metrics_table(run), *sleeve_tables(run)]),
        Section("", [growth_table(run)], findings(run)),
    ]
    return page


def run_title(run: Analysis) -> str:
    watched = run.assumptions.get("watch", ())
    held = tuple(symbol for symbol in run.history.symbols if symbol not in watched)
    return title_of(run.assumptions, universe(held))


def universe(symbols: tuple[str, ...]) -> str:
    return ", ".join(symbols) if len(symbols) <= 8 else f"{len(symbols):,} assets"


def span(time: pd.DatetimeIndex) -> str:
    return f"{plain(time[0])} to {plain(time[-1])}, {counted(len(time), 'bar')}"
