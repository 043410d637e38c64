"""What a run's page shows, as data. An entry is there only where its section is."""

from typing import Any

import pandas as pd

from backtester.analysis.currency import currency_split
from backtester.analysis.holdings import cash_flows, most_held
from backtester.analysis.periods import extreme_years, rolling_summary
from backtester.analysis.quantiles import run_quantiles
from backtester.analysis.run import Analysis
from backtester.analysis.timing_luck import rebalance_days
from backtester.report.answer import answer
from backtester.report.balance import after_inflation
from backtester.report.growth_terms import growth_rates
from backtester.report.rate_format import RateFormat
from backtester.report.summary import run_title
from backtester.report.titles import is_portfolio
from backtester.report.trades_section import latest_trades


def page_data(run: Analysis) -> dict[str, Any]:
    history, has_signal = run.history, not is_portfolio(run.assumptions)
    split, quantiles = currency_split(history), run_quantiles(history) if has_signal else None
    data = {
        "title": run_title(run),
        "answer": answer(run),
        "return_parts": growth_rates(run),
        "annual_returns": run.annual_returns,
        **extreme_years(run.annual_returns),
        "trailing_returns": run.trailing_returns,
        "rolling_returns": rolling_summary(run.rolling_returns),
        "monthly_returns": run.monthly_returns,
        "worst_drawdowns": run.worst_drawdowns,
        "crises": run.crises,
        "holdings": run.holdings,
        "correlations": run.correlations if len(run.holdings) > 1 else None,
        "income": run.income if run.income["dividends"].any() else None,
        "cash_flows": cash_flows(history) if history.deposits.any() else None,
        "real_metrics": after_inflation(run),
        "taxes": run.taxes,
        "sleeves": None if run.sleeves is None else run.sleeves.sum(),
        "currency_growth": None if split is None else split.sum(),
        "trade_count": run._trade_count,
        "latest_trades": latest_trades(run).to_dict("records"),
        "trip_summary": run.trip_summary if has_signal else None,
        "timing_luck": rebalance_days(history, run.assumptions["rebalance"]),
        "quantiles": None if quantiles is None else quantiles / RateFormat.of(history.time).years,
        "signal_decay": run.signal_alone.decay if has_signal else None,
        "game": run.game.strategy,
        "game_by_asset": run.game.of_assets(most_held(history)),
    }
    return {name: value for name, value in data.items() if not is_absent(value)}


def is_absent(value: object) -> bool:
    return value is None or (isinstance(value, pd.DataFrame) and value.empty)
