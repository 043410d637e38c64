"""A run's whole page: the answer, then performance, then theory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from backtester.analysis.run import Analysis
from backtester.report import balance, tear_sheet
from backtester.report.answer import headline
from backtester.report.game_section import cone_section, cone_warning, game_section
from backtester.report.growth_section import growth_section, waterfall
from backtester.report.holdings_section import exposure_chart, holdings_section, income_section
from backtester.report.page import Page, Section
from backtester.report.signal_section import quantile_section, signal_section
from backtester.report.summary import opening_page
from backtester.report.titles import is_portfolio
from backtester.report.trades_section import timing_section, trades_section

PERFORMANCE = (
    tear_sheet.returns_section,
    tear_sheet.risk_section,
    holdings_section,
    income_section,
    balance.cash_flow_section,
    balance.inflation_section,
    balance.tax_section,
    balance.sleeve_section,
    balance.currency_section,
    trades_section,
    timing_section,
)
THEORY = (growth_section, signal_section, quantile_section, game_section, cone_section)


def run_page(run: Analysis) -> Page:
    """A section with nothing to show is left out."""
    has_signal, has_flows = not is_portfolio(run.assumptions), run.history.deposits.any()
    lead = [(balance.balance_chart if has_flows else tear_sheet.equity_chart)(run)]
    lead += waterfall(run) if has_signal else []
    theory = theory_of(run)
    sections = [Section("", lead), *(section(run) for section in (*PERFORMANCE, *theory))]
    figures, beside = headline(run)
    return replace(
        opening_page(run),
        notes=[*run.notes, *(cone_warning(run) if cone_section in theory else ())],
        headline=figures,
        beside=beside,
        sections=[section for section in sections if section.items],
    )


def theory_of(run: Analysis) -> Sequence[Callable[[Analysis], Section]]:
    """A portfolio has no signal to judge, and no forecast unless its sizer made one."""
    if not is_portfolio(run.assumptions):
        return THEORY
    is_forecast = not np.isnan(run.history.promised).all()
    return [growth_section, game_section] + [cone_section] * is_forecast


def with_unshown_figures(run: Analysis, page: Page) -> dict[str, Any]:
    """The page's figures, and those that it leaves out as having nothing to say."""
    unshown = [signal_section(run), cone_section(run)] if is_portfolio(run.assumptions) else []
    unshown.append(Section("", [exposure_chart(run)] if run.history.traded.any() else []))
    return replace(page, sections=[*page.sections, *unshown]).figures()
