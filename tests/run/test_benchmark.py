"""A fund has a beta of one to itself, however its prices are sampled and dated."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import DataError, backtest
from backtester.signals import Hold
from tests.markets import FREE

DAYS = pd.bdate_range("2015-01-05", "2018-12-28")
MINUTES = pd.DatetimeIndex(
    [d + pd.Timedelta(minutes=m) for d in DAYS[:40] for m in range(600, 960, 15)]
)


def fund(time):
    return pd.Series(
        100 * np.exp(np.random.default_rng(1).normal(0, 0.01, len(time)).cumsum()), time
    )


def sampled(prices, freq, **options):
    return prices.resample(freq, **options).last().dropna() if freq else prices


@pytest.mark.parametrize(
    ("time", "run", "benchmark"),
    [
        *[(DAYS, None, freq) for freq in ("W-FRI", "W", "ME", "BME", "MS", "QS")],
        *[(DAYS, freq, None) for freq in ("W", "BME", "MS")],
        (DAYS, "BME", "MS"),
        (DAYS, "ME", "BME"),
        (DAYS, "W", "W-FRI"),
        (DAYS, "BME", "QE"),
        (pd.date_range("2015-01-01", periods=400), None, "B"),
        (MINUTES, None, "D"),
        (MINUTES, None, "h"),
        (MINUTES, "D", None),
        (MINUTES, "h", None),
    ],
)
def test_beta_is_one_and_alpha_zero(time, run, benchmark):
    prices = fund(time)
    same = prices[prices.index.day_of_week < 5] if benchmark == "B" else sampled(prices, benchmark)
    result = backtest(
        {"FUND": sampled(prices, run)},
        Hold(),
        benchmark={"SAME": same},
        **FREE | {"cash_rate": 0.03},
    )
    assert result.metrics[["beta", "alpha"]].tolist() == approx([1, 0], abs=1e-9)


def test_hours_stamped_at_their_end():
    prices = fund(MINUTES + pd.Timedelta(minutes=15))
    same = sampled(prices, "h", closed="right", label="right")
    assert backtest({"F": prices}, Hold(), benchmark={"S": same}, **FREE).metrics["beta"] == approx(
        1
    )


def test_alpha_against_a_monthly_benchmark_is_annual():
    prices = fund(DAYS)
    ahead = prices * 1.05 ** ((DAYS - DAYS[0]).days / 365.25)
    result = backtest({"F": ahead}, Hold(), benchmark={"S": sampled(prices, "BME")}, **FREE)
    assert result.metrics["alpha"] == approx(np.log(1.05), rel=0.05)


def test_a_daily_benchmark_may_end_inside_an_unfinished_month():
    prices = fund(DAYS)[:"2018-12-05"]
    result = backtest({"F": sampled(prices, "MS")}, Hold(), benchmark={"S": prices}, **FREE)
    assert result.benchmark.iloc[-1] == approx(result.equity.iloc[-1])


@pytest.mark.parametrize("part", [slice("2016", None), slice(None, "2017")])
def test_a_benchmark_that_does_not_span_the_run_is_refused(part):
    with pytest.raises(DataError, match="benchmark has no price on"):
        backtest({"F": fund(DAYS)}, Hold(), benchmark={"S": sampled(fund(DAYS), "ME")[part]})
