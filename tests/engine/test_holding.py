"""The bars between orders have a loop of their own, unless the prices have corporate actions."""

import numpy as np
import pytest

from backtester import Costs, backtest
from backtester.data import Prices
from backtester.signals import Trades
from tests.markets import FREE, table, walks


def with_and_without_actions(close, *strategy, **options):
    """A dividend on the first bar is paid to nobody, and sends every bar through the full loop."""
    dividends = close * 0
    dividends.iloc[0] = 1e-30
    both = Prices(close, dividends=dividends), Prices(close)
    assert both[0].quotes.dividends is not None
    return [backtest(prices, *strategy, **options) for prices in both]


@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
@pytest.mark.parametrize("rebalance", ["bar", "monthly"])
@pytest.mark.parametrize("assets", [1, 3])
def test_both_loops_keep_the_same_books(fill, rebalance, assets):
    close = walks(300, assets, assets)
    enter, short = (close * 0 + np.random.default_rng(n).random(close.shape) < 0.03 for n in (0, 1))
    resting = Trades(enter, limit=close * 0.98, expires=9, trailing_stop=0.03)
    options = {"fill": fill, "rebalance": rebalance, "cash_rate": 0.05, "costs": Costs(5)}
    for signal in Trades(enter, short=short, stop_loss=0.03, max_bars=12), resting, {"A": -1.5}:
        full, quick = with_and_without_actions(close, signal, **options)
        assert len(full.trades) > 2
        assert quick.equity.equals(full.equity)
        assert quick.targets.equals(full.targets)
        assert quick.ledger.equals(full.ledger)


def test_ruin_between_orders_ends_the_run():
    close = table(A=[100, 100, 150, 210, 100, 100])
    result = backtest(close, {"A": -1}, rebalance="once", capital=1000, **FREE)
    assert result.equity.tolist() == [1000, 1000, 500, -100]
    assert result.ruined
