"""A holder bears the move across a halt, without foreseeing that it will end."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import Stream, backtest
from backtester.data import Prices
from backtester.signals import Hold
from tests.markets import FREE, lines, replay, walks

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
DAYS = pd.bdate_range("2020-01-01", periods=400)
OPTIONS = FREE | {"cash_rate": 0}


def halted(bars, reopens=5.0):
    close = pd.DataFrame({"A": 100.0, "B": 50.0}, DAYS)
    close.iloc[50 : 50 + bars, 1], close.iloc[50 + bars :, 1] = np.nan, reopens
    return close


@pytest.mark.parametrize("bars", [3, 12, 300])
@pytest.mark.parametrize("fill", ["close", "next"])
@pytest.mark.parametrize("rebalance", ["bar", "monthly", "yearly", "once"])
def test_half_the_account_reopens_90_percent_lower(bars, fill, rebalance):
    options = OPTIONS | {"fill": fill, "rebalance": rebalance}
    result = backtest(Prices(halted(bars)), Hold(), **options)
    assert result.equity.iloc[-1] == approx(55_000)
    assert result.benchmark.iloc[-1] == approx(55_000)
    assert result.weights["B"].iloc[50 + bars :].min() > 0.09
    assert result.weights.sum(axis=1).max() < 1 + 1e-9
    assert result.history.asset_returns[50 + bars, 1] == approx(-0.9)
    terms = result.decompose().terms
    assert terms.sum() == approx(np.log(0.55))
    assert terms["execution"] == approx(0, abs=0.01)
    assert any("traded again" in note for note in result.notes) == (bars > 10)


@pytest.mark.parametrize("seed", range(4))
def test_buying_and_holding_ends_where_it_would_without_the_hole(seed):
    close, random = walks(300, 3, seed), np.random.default_rng(seed)
    holed = close.copy()
    for asset in (1, 2):
        first = random.integers(20, 100)
        holed.iloc[first : first + random.integers(15, 150), asset] = np.nan
    options = FREE | {"cash_rate": 0.05, "rebalance": "once"}
    found, whole = (backtest(each, Hold(), **options) for each in (holed, close))
    assert found.equity.iloc[-1] == approx(whole.equity.iloc[-1], rel=1e-12)
    assert len(lines(found, "trade")) == 3


def test_a_split_and_a_dividend_in_the_halt_reach_the_holder():
    close = halted(30, reopens=24.0)
    splits, dividends = close.ffill() ** 0, close.ffill() * 0
    splits.iloc[60, 1], dividends.iloc[70, 1] = 2, 1
    prices = Prices(close, splits=splits, dividends=dividends)
    assert backtest(prices, Hold(), rebalance="once", **OPTIONS).equity.iloc[-1] == approx(100_000)


def test_a_short_gains_the_fall():
    result = replay(Prices(halted(30)), {"B": -0.5}, rebalance="once", cash_rate=0)
    assert result.equity.iloc[-1] == approx(1450)


def test_a_sale_that_was_waiting_is_made_at_the_new_price():
    weights = pd.DataFrame({"A": 0.0, "B": [1.0] * 52 + [0.0] * 348}, DAYS)
    result = replay(Prices(halted(30)), weights, rebalance=52, cash_rate=0)
    assert lines(result, "trade")[-1] == (80, "B", -20, 5, 100)


def test_nothing_before_the_reopening_depends_on_it():
    close = walks(200, 3, 0)
    close.iloc[50:150, 1] = np.nan
    gone = close.assign(B=close["B"][:50])
    back, never = (backtest(each, Hold(), rebalance="monthly") for each in (close, gone))
    assert back.equity[:150].equals(never.equity[:150])
    stream = Stream(close.columns, Hold(), rebalance="monthly").prime(close[:55])
    for time, row in close[55:].iterrows():
        stream.push(time, row)
    np.testing.assert_allclose(stream.result().equity, back.equity, rtol=1e-12)


def test_a_halted_benchmark_keeps_its_move():
    close = Prices(halted(100))
    for benchmark in "B", close["B"]:
        assert backtest(close, Hold(), benchmark=benchmark).benchmark.iloc[-1] == approx(10_000)
