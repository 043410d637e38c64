"""A run's whole page."""

from dataclasses import replace

from backtester.analysis.run import Analysis
from backtester.report import tear_sheet
from backtester.report.balance import balance_section
from backtester.report.formats import money, plain
from backtester.report.game_section import cone_section, cone_warning, game_section
from backtester.report.growth_section import growth_section
from backtester.report.page import Page, Section
from backtester.report.signal_section import signal_section
from backtester.report.summary import METRICS, short_page, shown_metrics, sleeve_tables

HEADLINE = ("total_return", "cagr", "volatility", "sharpe", "max_drawdown")


def run_page(run: Analysis) -> Page:
    """A section with nothing to show is left out."""
    sections = [
        Section("", [tear_sheet.equity_chart(run), *sleeve_tables(run)]),
        balance_section(run),
        growth_section(run),
        signal_section(run),
        game_section(run),
        cone_section(run),
        tear_sheet.performance_section(run),
        tear_sheet.trading_section(run),
    ]
    names = [name for name in shown_metrics([run]) if name in HEADLINE]
    if run.ruined:
        names.remove("sharpe")  # a mean return can be positive though the account is gone
    final = {"Final equity": money(run.history.equity[-1])}
    if run.depleted_on is not None:
        names.remove("total_return")  # it would read as the account's
        final = {"Money ran out": plain(run.depleted_on)} | final
    headline = {METRICS[name][0]: METRICS[name][1](run.metrics[name]) for name in names}
    return replace(
        short_page(run),
        notes=[*run.notes, *cone_warning(run)],
        headline=final | headline,
        sections=[section for section in sections if section.items],
    )
