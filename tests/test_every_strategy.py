"""What must hold for every signal under every sizer."""

from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest

from backtester import Stream, backtest, rules
from backtester.engine import clock
from backtester.testing import cut, with_other_future
from tests.markets import market
from tests.strategies import SIGNALS, SIZERS

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

PRICES = market(150, 5, 3, ragged=True, volatility=0.01)
FIELDS = ("close", "open", "high", "low", "volume", "dividends", "splits")
RATE = pd.Series([0.01, 0.05, 0.02], PRICES.time[[0, 40, 90]])
RULES = [rules.TrailingStop(0.03, 2), rules.Deposits(500, "weekly"), rules.VolumeCap(0.2)]
OPTIONS = [
    {},
    {"fill": "close", "cash_rate": RATE},
    {"rebalance": "weekly", "start": PRICES.time[45], "cash_rate": 0.03},
    {"rebalance": 3, "rules": RULES},
]
EVERY = [(signal, sizer) for signal in SIGNALS for sizer in SIZERS]
# Each signal and each sizer a few times over, for what is slow to try.
SOME = EVERY[::5]


def options_of(signal, sizer):
    """Each signal and each sizer meets each set of options."""
    turn = list(SIGNALS).index(signal) + list(SIZERS).index(sizer)
    return OPTIONS[turn % len(OPTIONS)] | {"end": "2030"}


def run(prices, signal, sizer):
    return backtest(prices, SIGNALS[signal], SIZERS[sizer], **options_of(signal, sizer))


@cache
def whole_run(signal, sizer):
    return run(PRICES, signal, sizer)


def assert_same(result, expected, until=None, tolerance=1e-12):
    for name in ("equity", "targets", "weights"):
        ours, theirs = getattr(result, name)[:until], getattr(expected, name)[:until]
        ours = ours if name == "equity" else ours[theirs.columns]
        assert ours.index.equals(theirs.index)
        scale = 1 if name == "equity" else 1000  # a solver's weights are good to its tolerance
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=scale * tolerance)


@pytest.mark.parametrize(("signal", "sizer"), EVERY)
def test_later_bars_change_nothing(signal, sizer):
    whole, stop = whole_run(signal, sizer), 131
    assert whole.equity.index[0] < PRICES.time[stop - 5]
    for other in (cut(PRICES, stop), with_other_future(PRICES, stop)):
        assert_same(run(other, signal, sizer), whole, until=PRICES.time[stop - 1])


@pytest.mark.parametrize("name", [*SIGNALS, *SIZERS])
def test_each_of_them_does_trade_on_these_prices(name):
    assert any(whole_run(*pair).weights.to_numpy().any() for pair in EVERY if name in pair)


@pytest.mark.parametrize(("signal", "sizer"), SOME)
def test_the_size_of_the_blocks_changes_nothing(signal, sizer, monkeypatch):
    whole = whole_run(signal, sizer)
    monkeypatch.setattr(clock, "BLOCK_CELLS", 7 * len(PRICES.symbols))
    assert_same(run(PRICES, signal, sizer), whole)


@pytest.mark.parametrize(("signal", "sizer"), SOME)
def test_the_order_of_the_columns_changes_nothing(signal, sizer):
    shuffled = run(PRICES[["D", "B", "E", "A", "C"]], signal, sizer)
    assert_same(shuffled, whole_run(signal, sizer), tolerance=1e-10)


@pytest.mark.parametrize(("signal", "sizer"), EVERY)
def test_a_stream_equals_the_backtest(signal, sizer):
    stream = Stream(PRICES.symbols, SIGNALS[signal], SIZERS[sizer], **options_of(signal, sizer))
    primed = 0 if (signal, sizer) in SOME else 135
    if primed:
        stream.prime(cut(PRICES, primed))
    rows = {name: getattr(PRICES.quotes, name) for name in FIELDS}
    for bar in range(primed, len(PRICES)):
        stream.push(PRICES.time[bar], **{name: rows[name][bar] for name in FIELDS})
    assert_same(stream.result(), whole_run(signal, sizer))


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_copy_of_a_stream_goes_on_alike(signal):
    sizer = next(iter(SIZERS))
    stream = Stream(PRICES.symbols, SIGNALS[signal], SIZERS[sizer], **options_of(signal, sizer))
    stream.prime(cut(PRICES, 100))
    copied, rows = deepcopy(stream), {name: getattr(PRICES.quotes, name) for name in FIELDS}
    for bar in range(100, len(PRICES)):
        copied.push(PRICES.time[bar], **{name: rows[name][bar] for name in FIELDS})
    assert_same(copied.result(), whole_run(signal, sizer))
