import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtester import Costs, DataError, backtest
from backtester.data import Prices, load, sample
from backtester.signals import Hold

TIME = pd.bdate_range("2024-01-01", periods=3)
CLOSE = pd.DataFrame({"A": [100.0, 50, 49], "B": [np.nan, 10, 11]}, TIME)
NOT_FOR_PRICES = ["numba", "pyarrow.csv", "pyarrow.parquet", "rich", "scipy", "yfinance"]


def test_tables_are_matched_by_label_and_taken_at_their_word():
    prices = Prices(
        CLOSE,
        open=(CLOSE - 1).iloc[::-1, ::-1],
        splits=pd.DataFrame({"A": [2.0]}, TIME[1:2]),
        dividends=pd.DataFrame({"A": [1.0]}, TIME[2:]),
    )
    np.testing.assert_array_equal(prices.open, CLOSE - 1)
    np.testing.assert_allclose(prices.adjusted_close, [[100, np.nan], [100, 10], [100, 11]])
    assert prices.includes_dividends is True


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"open": CLOSE.rename(columns={"B": "C"})}, "'C', which close lacks"),
        ({"open": CLOSE.shift(freq="D")}, "close has no row"),
        ({"open": CLOSE.to_numpy()}, "must be a DataFrame"),
        ({"dividends": -CLOSE}, "not below zero"),
    ],
)
def test_tables_that_do_not_match(tables, message):
    with pytest.raises(DataError, match=message):
        Prices(CLOSE, **tables)


@pytest.mark.parametrize("header", ["A", "Close"])
def test_nobody_can_change_loaded_prices(header):
    values = np.array([[1.0], [2.0], [3.0]])
    prices = load(pd.DataFrame(values, TIME, [header], copy=False))
    values[0] = 9
    own = prices.close
    own.iloc[0] = 9
    assert prices.quotes.close[0, 0] == 1
    for kept in (prices, pickle.loads(pickle.dumps(prices))):
        assert not kept.quotes.close.flags.writeable
        assert kept.quotes.close.flags.c_contiguous


def test_choosing_assets():
    prices = load(CLOSE)
    assert prices["B"].close["B"].tolist() == [10, 11]
    assert prices[["B", "A"]].symbols == ("B", "A")
    with pytest.raises(DataError, match=r"no prices for 'C'.*A, B"):
        prices["C"]


def outcome(frame, **options):
    try:
        prices = load(frame, **options)
    except DataError as error:
        return str(error)
    return prices.symbols, prices.instants.tolist(), prices.quotes.close.tobytes(), prices.notes


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.sampled_from(["B", "min", "ME"]), st.integers(1, 40))
def test_the_short_way_for_clean_frames_agrees_with_the_long_one(seed, freq, bars):
    rng = np.random.default_rng(seed)
    values = np.exp(np.cumsum(rng.normal(0, 0.3, (bars, 3)), axis=0))
    values[rng.random(values.shape) < rng.choice([0, 0.1, 0.7])] = np.nan
    values[rng.integers(bars) :, 1] *= rng.choice([1, 1, 1, 200, 0, -1, np.inf])
    frame = pd.DataFrame(values, pd.date_range("1990", periods=bars, freq=freq), ["A", "B", "C"])
    assert outcome(frame) == outcome(frame, columns={})


def test_a_late_listing_a_gap_and_a_delisting():
    time = pd.bdate_range("2024-01-01", periods=30)
    late = pd.DataFrame({"B": [np.nan, np.nan, 10.0]}, time[:3])
    gap = pd.DataFrame({"A": [100, np.nan, 90.0]}, time[:3])
    gone = pd.DataFrame({"A": [20, 25.0, *[np.nan] * 28]}, time)
    for frame, wanted in ((late, [1]), (gap, [1, 1, 0.9]), (gone, [1, *[1.25] * 29])):
        options = {"fill": "close", "costs": Costs.none(), "capital": 1, "end": frame.index[-1]}
        options["cash_rate"] = 0
        equity = backtest(frame, Hold(), **options).equity.tolist()
        assert equity[-len(wanted) :] == pytest.approx(wanted)
        assert np.isfinite(equity).all()


def test_the_sample():
    prices = sample()
    assert {"MTUM", "USMV", "KO", "PEP", "XOM", "CVX"} < set(prices.symbols)
    assert (len(prices), prices.includes_dividends) == (2264, True)
    assert "2,264 bars, 2014-01-02 to 2022-12-28; close; dividends included" in repr(prices)
    assert sample("PEP", "KO").close.equals(prices.close[["PEP", "KO"]])


def test_importing_loads_no_library_before_it_is_used():
    code = f"import sys, backtester.data; print(*sys.modules.keys() & {NOT_FOR_PRICES})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
