"""Defaults that are stated in time, and risk per unit of time."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester.signals import Hold
from backtester.sizers import (
    EmpiricalKelly,
    EqualWeight,
    InverseVolatility,
    Kelly,
    MinVariance,
    RiskParity,
    VolatilityTarget,
)
from tests.sizers.markets import FRICTIONLESS, closes_of, random_returns, run


def every(frequency, closes):
    return closes.set_axis(pd.date_range("2005-01-01", periods=len(closes), freq=frequency))


@pytest.mark.parametrize(
    "kind", [InverseVolatility, RiskParity, MinVariance, Kelly, EmpiricalKelly]
)
@pytest.mark.parametrize(("frequency", "wait"), [("ME", 12), ("W-FRI", 47), ("h", 227)])
def test_a_late_listing_joins_within_a_year(kind, frequency, wait):
    closes = every(frequency, closes_of(np.random.default_rng(1).normal(1e-3, 0.02, (560, 3))))
    closes.iloc[:300, 2] = np.nan
    targets = run(closes, Hold(), kind(), cash_rate=0).targets["2"]
    assert closes.index.get_loc(targets.ne(0).idxmax()) == 300 + wait


@pytest.mark.parametrize(
    ("frequency", "bars"),
    [("ME", 60), ("W", 60), ("B", 252), ("D", 365), ("h", 252), ("min", 2520)],
)
def test_the_default_window(frequency, bars):
    returns = every(frequency, random_returns(2600, 2))
    expected = returns.tail(bars).cov()
    np.testing.assert_allclose(MinVariance(shrinkage=0).covariance(returns), expected, rtol=1e-10)


@pytest.mark.parametrize("others", [1, 30])
def test_a_young_twin_is_not_taken_for_a_diversifier(others):
    returns = every("ME", random_returns(60, others))
    returns["twin"] = returns.A0 + 0.1 * returns.A0.std() * np.sin(np.arange(60))
    returns.iloc[:42, -1] = np.nan  # counting these as zeros would give a correlation of 0.55
    cov = MinVariance(shrinkage=0).covariance(returns)
    assert cov.A0.twin / np.sqrt(cov.A0.A0 * cov.twin.twin) > (0.98 if others == 1 else 0.7)
    assert cov.twin.twin == approx(returns.twin.var())
    assert np.linalg.eigvalsh(cov).min() > 0


def coin_and_fund():
    """Of the same volatility in a year: the fund's weekend comes with its Monday."""
    closes = every("D", closes_of(np.random.default_rng(0).normal(0, 0.01, (1500, 2))))
    closes.loc[closes.index.day_of_week > 4, "1"] = np.nan
    return closes


@pytest.mark.parametrize("kind", [InverseVolatility, RiskParity, MinVariance])
def test_a_coin_and_a_fund_compare_year_for_year(kind):
    assert run(coin_and_fund(), Hold(), kind()).targets.mean().tolist() == approx(
        [0.5] * 2, abs=0.02
    )


def test_a_volatility_target_counts_a_coins_weekends():
    sizer = VolatilityTarget(EqualWeight(), 0.1)
    result = run(coin_and_fund(), Hold(), sizer, **FRICTIONLESS | {"bars_per_year": 365})
    assert result.returns.std() * 365**0.5 == approx(0.1, rel=0.05)


def test_a_volatility_target_on_monthly_bars_adapts_within_two_years():
    moves = np.resize([1.0, -1.0], 124) * np.where(np.arange(124) < 100, 0.02, 0.06)
    closes = every("ME", closes_of(moves))
    weight = run(closes, Hold(), VolatilityTarget(EqualWeight(), 0.1)).targets.iloc[-1, 0]
    assert weight == approx(0.1 / (0.06 * 12**0.5), rel=0.05)
