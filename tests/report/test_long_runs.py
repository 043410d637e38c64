"""A very long run's page is made in little memory, and says what it would have said."""

import pandas as pd
import pytest

from backtester import backtest
from backtester.analysis import weights
from backtester.analysis.decomposition import grouped
from backtester.analysis.trades import last_trades
from backtester.engine import clock, history
from backtester.report.run_page import run_page
from backtester.rules import Deposits, StopLoss, Taxes
from backtester.signals import RSI
from backtester.sizers import Kelly
from tests.markets import walks


def in_small_parts(monkeypatch):
    monkeypatch.setattr(history, "MOST_KEPT_CELLS", 0)
    monkeypatch.setattr(clock, "BLOCK_CELLS", 50)
    monkeypatch.setattr(weights, "BLOCK_CELLS", 70)


@pytest.mark.parametrize(
    ("most", "rows", "asset"),
    [(7, slice(None), None), (10**6, slice(40, 90), 1), (5, slice(0, 60), 2), (5, slice(0, 1), 0)],
)
def test_the_last_trades_are_the_end_of_the_whole_table(most, rows, asset, monkeypatch):
    in_small_parts(monkeypatch)
    result = backtest(walks(200, 3, seed=0), RSI(), rebalance=3)
    last = last_trades(result.history, most, rows, asset)
    trades = result.trades[result.trades["time"].isin(result.history.time[rows])]
    if asset is not None:
        trades = trades[trades["symbol"] == result.history.symbols[asset]]
    pd.testing.assert_frame_equal(
        last,
        trades.tail(most).reset_index(drop=True),
        check_categorical=False,
    )


def test_sums_by_group_and_by_year_are_those_of_the_terms_by_bar():
    result = backtest(walks(700, 2, seed=0), RSI(), Kelly(), rules=[StopLoss(0.03)])
    growth = result.decompose()
    terms = growth.by_bar
    for name, group in grouped(terms).items():
        assert growth._group_by_bar(name) == pytest.approx(group.to_numpy(), abs=1e-12)
    by_year = terms.groupby(terms.index.year.rename("year")).sum()
    pd.testing.assert_frame_equal(growth.by_year[terms.columns], by_year, atol=1e-12)


@pytest.mark.parametrize("rules", [[], [StopLoss(0.02), Taxes(0.3, 0.15), Deposits(100)]])
def test_a_ledger_read_in_parts_gives_the_same_tables_and_is_not_kept(rules, monkeypatch):
    def tables():
        result = backtest(walks(400, 3, seed=0), RSI(), rules=rules, cash_rate=0.02)
        run_page(result)
        found = result.holdings, result.income, result.round_trips, result.decompose().by_asset
        return found, result._trade_count, result

    whole, count, result = tables()
    assert count == len(result.trades)
    in_small_parts(monkeypatch)
    parts, same_count, result = tables()
    assert same_count == count
    assert "ledger" not in vars(result.history)
    for ours, expected in zip(parts, whole, strict=True):
        pd.testing.assert_frame_equal(ours, expected, rtol=1e-9)
