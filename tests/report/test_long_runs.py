"""A very long run's page is made in little memory, and says what it would have said."""

import tracemalloc

import pandas as pd
import pytest

from backtester import backtest
from backtester.analysis import scratch
from backtester.analysis.decomposition import grouped
from backtester.analysis.trades import last_trades
from backtester.report.run_page import run_page
from backtester.rules import StopLoss
from backtester.signals import RSI
from backtester.sizers import Kelly
from tests.markets import walks


@pytest.mark.parametrize(
    ("most", "rows", "asset"),
    [(7, slice(None), None), (10**6, slice(40, 90), 1), (5, slice(0, 60), 2), (5, slice(0, 1), 0)],
)
def test_the_last_trades_are_the_end_of_the_whole_table(most, rows, asset):
    result = backtest(walks(200, 3, seed=0), RSI(), rebalance=3)
    trades = result.trades[result.trades["time"].isin(result.history.time[rows])]
    if asset is not None:
        trades = trades[trades["symbol"] == result.history.symbols[asset]]
    pd.testing.assert_frame_equal(
        last_trades(result.history, most, rows, asset),
        trades.tail(most).reset_index(drop=True),
        check_categorical=False,
    )


def test_sums_by_group_and_by_year_are_those_of_the_terms_by_bar():
    result = backtest(walks(700, 2, seed=0), RSI(), Kelly(), rules=[StopLoss(0.03)])
    growth = result.decompose()
    terms = growth.by_bar
    pd.testing.assert_frame_equal(
        growth._groups_by_bar, grouped(terms), check_like=True, atol=1e-12
    )
    by_year = terms.groupby(terms.index.year.rename("year")).sum()
    pd.testing.assert_frame_equal(growth.by_year[terms.columns], by_year, atol=1e-12)


def test_dropping_each_sections_tables_keeps_the_page_and_saves_memory(monkeypatch):
    prices = walks(20_000, 1, seed=0)

    def page_and_peak():
        result = backtest(prices, RSI(), cash_rate=0)
        tracemalloc.start()
        page = run_page(result)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return page.html(), peak

    kept, larger = page_and_peak()
    monkeypatch.setattr(scratch, "MOST_KEPT_BARS", 1000)
    dropped, smaller = page_and_peak()
    is_same = dropped == kept  # pytest would take minutes to show a difference
    assert is_same
    assert smaller < 0.8 * larger
