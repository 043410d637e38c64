import numpy as np
import pandas as pd
import pytest

from backtester import BacktestError, BacktestWarning, Stream, backtest
from backtester.data import load
from backtester.signals import Momentum, MovingAverage
from backtester.sizers import AsWeights
from tests.markets import FREE, table, walks

CLOSE = walks(700, 2, 0).sample(frac=0.9, random_state=0).sort_index()
CLOSE = CLOSE[CLOSE.index.to_period("M") < CLOSE.index.to_period("M")[-1]]
MONTH_ENDS = CLOSE.groupby(CLOSE.index.to_period("M")).tail(1)


def scores(close, signal):
    return backtest(close, signal, AsWeights(), **FREE).targets


def earlier(months):
    dates = CLOSE.index - pd.DateOffset(months=months)
    dates = dates.where(~CLOSE.index.isin(MONTH_ENDS.index), dates + pd.offsets.MonthEnd(0))
    return CLOSE.reindex(dates, method="ffill").set_axis(CLOSE.index)


def assert_equal(ours, expected):
    """The last bar is left out: only a calendar could tell whether it ends its month."""
    assert ours.index.equals(expected.dropna().index)
    np.testing.assert_allclose(ours[:-1], expected.dropna()[:-1], atol=1e-12)


def test_momentum_counts_back_from_every_day():
    expected = 3 * (earlier(1) / earlier(2) - 1) + (earlier(1) / earlier(12) - 1)
    assert_equal(scores(CLOSE, Momentum(months=[2, 12], weights=[3, 1], skip=1)), expected)


def test_the_average_has_one_close_a_month():
    expected = CLOSE / (sum(earlier(n) for n in range(10)) / 10) - 1
    assert_equal(scores(CLOSE, MovingAverage(months=10)), expected)


def test_monthly_bars_give_what_daily_bars_do_at_the_month_s_end():
    monthly = CLOSE.resample("ME").last()
    assert_equal(scores(load(monthly), Momentum(months=3)), monthly.pct_change(3))


def test_quarterly_bars_have_no_return_over_one_month():
    quarterly = CLOSE.resample("QE").last()
    assert_equal(scores(quarterly, Momentum(months=6)), quarterly.pct_change(2))
    with pytest.warns(BacktestWarning, match="never had a view"):
        scores(quarterly, Momentum(months=1))


def test_intraday_bars_count_back_to_the_same_hour():
    close = table("2024-01-01", "6h", A=100 + np.arange(400)).tz_localize("Asia/Tokyo")["A"]
    score = scores(close, Momentum(months=1))["A"]
    for now, then in [("03-10 06:00", "02-10 06:00"), ("02-29 18:00", "01-31 18:00")]:
        assert score[f"2024-{now}"] == close[f"2024-{now}"] / close[f"2024-{then}"] - 1


def test_a_stream_counts_months_from_its_first_bar():
    close = walks(70, 2, 1)
    stream = Stream(close.columns, Momentum(months=1), AsWeights(), **FREE)
    for time, row in close.iterrows():
        stream.push(time, row)
    np.testing.assert_allclose(stream.result().targets, scores(close, Momentum(months=1)))


def test_a_flat_price_is_not_above_its_average():
    assert not scores(CLOSE * 0 + 0.1, MovingAverage(months=7)).to_numpy().any()


def test_skip_leaves_out_the_latest_bars():
    assert_equal(scores(CLOSE, Momentum(252, skip=21)), CLOSE.shift(21) / CLOSE.shift(252) - 1)


@pytest.mark.parametrize(
    "options",
    [
        {"lookback": 20, "months": 1},
        {"months": []},
        {"months": [1, 2.5]},
        {"months": [1, 3], "weights": [1]},
        {"months": [1, 3], "skip": 1},
        {"weights": [1]},
    ],
)
def test_bad_momentum_is_refused(options):
    with pytest.raises(BacktestError, match="Momentum"):
        Momentum(**options)
