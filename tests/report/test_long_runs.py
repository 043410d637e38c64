"""A very long run's page is made in little memory, and says what it would have said."""

import pandas as pd
import pytest

from backtester import backtest
from backtester.analysis.trades import last_trades
from backtester.signals import RSI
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
