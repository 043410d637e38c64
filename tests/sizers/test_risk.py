"""Risk estimates, against pandas and scikit-learn, and on awkward markets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import ledoit_wolf

from backtester.arrays import read_only
from backtester.errors import DataError
from backtester.signals import Drift, Hold
from backtester.sizers import (
    ConstrainedKelly,
    EmpiricalKelly,
    InverseVolatility,
    Kelly,
    MinVariance,
    RiskParity,
)
from backtester.sizers.estimation.window import RiskEstimator, estimate_risk
from tests.sizers.markets import FRICTIONLESS, closes_of, forecasting, noted, random_returns, run

RETURNS = random_returns(400, 5)
ESTIMATING = [Kelly, ConstrainedKelly, EmpiricalKelly, MinVariance, InverseVolatility, RiskParity]


def test_a_window_is_the_sample_covariance_of_its_last_returns():
    ours = MinVariance(window=100, shrinkage=0).covariance(RETURNS)
    pd.testing.assert_frame_equal(ours, RETURNS.tail(100).cov(), rtol=1e-12, atol=0)


@pytest.mark.parametrize("bars", [252, 400, 1500])
def test_kellys_default_variance_is_half_five_years_and_half_recent(bars):
    every = random_returns(bars, 4)
    returns, earlier = every.tail(252), every.tail(5 * 252).iloc[:-252]
    long_run = (returns.var() * 251 + (earlier**2).sum()) / (251 + len(earlier))
    recent = ((returns - returns.mean()) ** 2).ewm(halflife=20).mean().iloc[-1] * 252 / 251
    volatility = np.sqrt((long_run + recent) / 2)
    expected = returns.corr() * np.outer(volatility, volatility)
    np.testing.assert_allclose(Kelly(shrinkage=0).covariance(every), expected, rtol=1e-11)


def test_discounting_matches_pandas():
    ours = MinVariance(half_life=30, shrinkage=0).covariance(RETURNS)
    np.testing.assert_allclose(ours, RETURNS.tail(300).ewm(halflife=30).cov().loc[399], rtol=1e-11)


@pytest.mark.parametrize(("bars", "assets"), [(252, 5), (60, 20), (30, 80), (50, 2)])
def test_shrinkage_matches_scikit_learn_on_standardised_returns(bars, assets):
    returns = random_returns(bars, assets, seed=assets)
    correlation, share = ledoit_wolf(returns / returns.std(ddof=0))
    expected = correlation * np.outer(returns.std(), returns.std())
    assert 0 < share < 1
    np.testing.assert_allclose(MinVariance().covariance(returns), expected, rtol=1e-10)
    np.testing.assert_allclose(
        MinVariance(shrinkage=share).covariance(returns), expected, rtol=1e-10
    )


def test_a_missing_return_is_not_a_zero():
    returns = RETURNS.tail(252).mask(np.random.default_rng(0).random((252, 5)) < 0.3)
    cov = MinVariance(shrinkage=0).covariance(returns)
    np.testing.assert_allclose(np.diag(cov), returns.var(), rtol=1e-12)
    assert np.linalg.eigvalsh(cov).min() > 0


@pytest.mark.parametrize("returns", [RETURNS.head(5), [["a", "b"]], [], RETURNS * np.inf])
def test_unusable_returns_are_refused(returns):
    with pytest.raises(DataError, match="returns"):
        Kelly().covariance(returns)


def test_a_run_sizes_each_bar_on_the_window_that_ends_there():
    sizer = MinVariance(window=50, shrinkage=0, long_only=False)
    targets = run(closes_of(RETURNS), Hold(), sizer).targets
    assert len(targets) == 351
    for row in (0, 1, 200, 350):
        weights = np.linalg.solve(RETURNS[row : row + 50].cov(), np.ones(5))
        np.testing.assert_allclose(targets.iloc[row], weights / weights.sum(), atol=1e-10)


def test_a_signals_own_variance_is_joined_by_the_estimated_correlations():
    mean, variance = np.linspace(1e-4, 5e-4, 5), np.linspace(4e-4, 1e-4, 5)
    sizer = Kelly(0.5, None, window=100, shrinkage=0)
    result = run(closes_of(RETURNS), forecasting(mean, variance), sizer, **FRICTIONLESS)
    cov = RETURNS.tail(100).corr() * np.sqrt(np.outer(variance, variance))
    np.testing.assert_allclose(result.targets.iloc[-1], np.linalg.solve(cov, mean) / 2, atol=1e-10)


@pytest.mark.parametrize("shrinkage", [None, 0])
@pytest.mark.parametrize("kind", ESTIMATING)
@pytest.mark.parametrize("signal", [Drift(), Hold()], ids=repr)
def test_duplicates_share_their_weight(kind, shrinkage, signal):
    closes = closes_of(RETURNS.assign(twin=RETURNS.A0))
    result = run(closes, signal, kind(shrinkage=shrinkage), rebalance=10)
    assert result.targets.A0.abs().max() > 0.01
    np.testing.assert_allclose(result.targets.twin, result.targets.A0, atol=1e-5)
    assert not noted(result, "solver")
    assert noted(result, "move as one") == (kind is not InverseVolatility)


@pytest.mark.parametrize("kind", ESTIMATING)
def test_more_assets_than_bars(kind):
    closes = closes_of(random_returns(150, 60))
    result = run(closes, Drift(), kind(window=30), rebalance=10)
    assert result.notes == ()
    assert 0.5 < result.targets.abs().sum(axis=1).max() < 3
    assert result.targets.abs().max().max() < 1.5


def test_shrinkage_lowers_the_risk_really_run_with_more_assets_than_bars():
    closes = closes_of(random_returns(400, 40))
    sizers = (MinVariance(window=38, shrinkage=s, long_only=False) for s in (None, 0))
    shrunk, raw = (run(closes, Hold(), sizer) for sizer in sizers)
    assert shrunk.metrics.volatility < 0.5 * raw.metrics.volatility


def test_shrinkage_leaves_a_near_riskless_asset_as_quiet_as_it_is():
    bills = np.random.default_rng(1).normal(1e-4, 1e-4, 400)
    result = run(closes_of(RETURNS.assign(bills=bills)), Hold(), MinVariance())
    assert result.targets.bills.min() > 0.98


@pytest.mark.parametrize("kind", [MinVariance, InverseVolatility, RiskParity])
def test_a_stale_price_is_not_taken_for_a_safe_asset(kind):
    returns = RETURNS.assign(flat=0.0)
    returns.loc[260:329, "A0"] = 0.0
    targets = run(closes_of(returns), Hold(), kind()).targets.set_axis(range(20, 401))
    assert (targets.flat == 0).all()
    assert (targets.A0.loc[270:330] == 0).all()
    assert targets.A0.loc[[269, 331]].tolist() == pytest.approx([targets.A0[260]] * 2, abs=0.06)
    assert targets.A0[331] != 0


def test_a_price_that_often_stands_still_is_not_taken_for_stale():
    bills = np.random.default_rng(0).choice([-1e-4, 0, 0, 0, 1e-4], 400)
    bills[300:325] = 0.0
    targets = run(closes_of(RETURNS.assign(bills=bills)), Hold(), MinVariance()).targets
    assert targets.bills[30:].min() > 0.98


def test_a_late_lister_joins_without_holding_the_others_up():
    closes = closes_of(RETURNS)
    closes.iloc[:100, 4] = np.nan
    targets = run(closes, Hold(), MinVariance()).targets
    joins = closes.index[100 + 227]  # nine tenths of the 252 returns that the others have
    assert targets.A4.ne(0).idxmax() == joins
    without = run(closes.iloc[:, :4], Hold(), MinVariance()).targets
    np.testing.assert_allclose(targets[:joins].iloc[:-1, :4], without[:joins][:-1], atol=1e-12)


@pytest.mark.parametrize("limits", [{}, {"min_weight": 0.1}, {"max_turnover": 0.05}], ids=str)
def test_the_others_take_up_the_weight_of_an_asset_that_vanishes(limits):
    closes = closes_of(RETURNS)
    closes.iloc[300:, 0] = np.nan
    result = run(closes, Hold(), MinVariance(long_only=True, **limits))
    assert result.targets.A0[closes.index[299]] > 0.05
    assert result.weights.A0.iloc[-1] == 0
    np.testing.assert_allclose(result.targets.sum(axis=1), 1)
    assert not noted(result, "solver")


def test_a_long_run_variance_carried_between_decisions_equals_one_summed_afresh():
    returns = random_returns(1700, 3).to_numpy().copy()
    returns[:300, 0], returns[100:500, 1] = np.nan, 0.0
    weighting, due = RiskEstimator(None, None, True).weighting(252), np.arange(600, 1700, 97)
    wanted = np.ones((len(due), 3), bool)
    together = estimate_risk(read_only(returns), due, wanted, weighting).volatility
    alone = [estimate_risk(returns, due[[k]], wanted[:1], weighting) for k in range(len(due))]
    np.testing.assert_allclose(together, [one.volatility[0] for one in alone], rtol=1e-12)
