"""Half Kelly is worth using on real prices, and its promise is near what it earns."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester.data import load
from backtester.signals import Hold
from backtester.sizers import InverseVolatility, Kelly, MinVariance
from tests.sizers.markets import run

BENCHMARK = str(Path(__file__).parents[2] / "benchmarks" / "kelly.py")


def test_it_keeps_the_signals_sharpe_ratio_and_its_promise(real_prices):
    folders = ("multi_asset", "spdr_sectors", "vanguard_sectors")
    sources = [load(real_prices / "market" / folder) for folder in folders]
    pooled = runpy.run_path(BENCHMARK)["table"](sources, 4).loc["All"]
    assert pooled["Kelly's Sharpe"] > pooled["plain Sharpe"] - 0.1
    assert pooled["promised"] == pytest.approx(pooled["earned"], rel=0.25)


def test_hold_is_never_short_even_beside_a_bill_fund(real_prices):
    prices = load(real_prices / "market/multi_asset")
    targets = run(prices, Hold(), Kelly(), rebalance="monthly", cash_rate=None).targets
    assert targets.min().min() == 0
    assert targets.sum(axis=1).min() > 0.2


def test_minimum_variance_on_a_hundred_stocks_beats_its_hedged_self(real_prices):
    prices = load(real_prices / "market/panels/sp100_wide.csv")
    default, hedged = (
        run(prices, Hold(), sizer, rebalance="monthly").metrics
        for sizer in (MinVariance(), MinVariance(long_only=False))
    )
    assert default.leverage < 1.01 < 3 < hedged.leverage
    assert default.volatility < hedged.volatility


def test_a_coins_weight_does_not_depend_on_its_weekends(real_prices):
    files = ("crypto/BTC-USD.csv", "core/SPY.csv")
    closes = [load(real_prices / "market" / file).adjusted_close for file in files]
    close = pd.concat(closes, axis=1, sort=True)["2015":"2024"]
    weights = [
        run(prices, Hold(), InverseVolatility(), rebalance="monthly", start="2016").targets.mean()
        for prices in (close, close.dropna())
    ]
    np.testing.assert_allclose(*weights, rtol=0.03)
