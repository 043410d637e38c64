"""Views with several legs."""

import numpy as np
import pytest
from pytest import approx

from backtester import Forecast
from backtester.signals import PairsSpread
from backtester.sizers import (
    HRP,
    AsWeights,
    ConstrainedKelly,
    EmpiricalKelly,
    EqualWeight,
    FixedWeights,
    InverseVolatility,
    Kelly,
    MaxSharpe,
    MinCVaR,
    MinVariance,
    Proportional,
    RiskParity,
    VolatilityTarget,
)
from tests.sizers.markets import FRICTIONLESS, closes_of, forecasting, noted, random_returns, run

RETURNS = random_returns(200, 6)
CLOSES = closes_of(RETURNS)
LEGS = [{"A0": 0.4, "A1": -0.6}, {"A2": 0.5, "A3": -0.3, "A4": -0.2}]
SIZERS = [
    AsWeights(),
    Proportional(),
    EqualWeight(),
    FixedWeights({"A0": 0.3, "A1": 0.1, "A2": 0.6}),
    InverseVolatility(),
    RiskParity(),
    RiskParity({"A0": 0.3}, max_weight=0.9),
    HRP(),
    HRP(max_weight=0.9),
    MaxSharpe(),
    MinCVaR(),
    Kelly(),
    ConstrainedKelly(max_weight=0.3, max_turnover=0.2, turnover_penalty=1e-4),
    EmpiricalKelly(max_drawdown=0.2),
    MinVariance(max_weight=0.9),
    VolatilityTarget(ConstrainedKelly()),
]


def changing_forecast(bars):
    return Forecast([3e-4 * np.sin(len(bars) / 20 + 0.1), -2e-4], [1e-4, 1e-4], legs=LEGS)


def changing_score(bars):
    return Forecast(score=[np.sin(len(bars) / 40 + 0.1), -0.5], legs=LEGS)


@pytest.mark.parametrize("signal", [changing_forecast, changing_score])
@pytest.mark.parametrize("sizer", SIZERS, ids=lambda sizer: type(sizer).__name__)
def test_hedge_ratios_survive_every_sizer(sizer, signal):
    result = run(CLOSES, signal, sizer, rebalance=3)
    targets = result.targets
    assert targets[["A0", "A2"]].abs().max().min() > 0.01
    np.testing.assert_allclose(targets.A1, -1.5 * targets.A0, atol=1e-8)
    np.testing.assert_allclose(targets[["A3", "A4"]], np.outer(targets.A2, [-0.6, -0.4]), atol=1e-8)
    assert (targets.A5 == 0).all()
    assert not noted(result, "solver")


@pytest.mark.parametrize("sizer", SIZERS, ids=lambda sizer: type(sizer).__name__)
def test_every_sizer_keeps_the_moving_ratio_of_a_pairs_spread(sizer):
    rng = np.random.default_rng(0)
    closes = closes_of(random_returns(400, 3))
    closes["A0"] = closes.A1**1.3 * np.exp(
        np.convolve(rng.normal(0, 0.005, 410), np.ones(10), "valid")
    )
    signal = PairsSpread("A0", "A1")
    result, plain = (run(closes, signal, s, rebalance=2) for s in (sizer, EqualWeight()))
    targets, basket = result.targets, plain.targets.loc[result.targets.index]
    assert targets.A0.abs().max() > 0.05
    np.testing.assert_allclose(targets.A1 * basket.A0, targets.A0 * basket.A1, atol=1e-8)
    assert not noted(result, "solver")


def test_kelly_bets_on_baskets_over_the_cash_that_they_tie_up():
    mean, variance = np.array([2e-4, -1e-4]), np.array([1e-4, 2e-4])
    sizer = Kelly(1, None, window=100, shrinkage=0)
    signal = forecasting(mean, variance, LEGS)
    targets = run(CLOSES, signal, sizer, cash_rate=0.0252, **FRICTIONLESS).targets
    baskets = np.array([[0.4, -0.6, 0, 0, 0, 0], [0, 0, 0.5, -0.3, -0.2, 0]]).T
    cov = (RETURNS.tail(100) @ baskets).corr() * np.sqrt(np.outer(variance, variance))
    bets = np.linalg.solve(cov, mean - 1e-4 * baskets.sum(axis=0))
    np.testing.assert_allclose(targets.iloc[-1], baskets @ bets, atol=1e-8)


def test_limits_apply_to_the_asset_weights_that_result():
    signal = forecasting([1e-2], [1e-4], LEGS[:1])
    targets = run(CLOSES, signal, ConstrainedKelly(max_weight=0.3)).targets
    assert targets.iloc[-1, :2].tolist() == approx([0.2, -0.3])


def test_quiet_baskets_that_nearly_coincide_are_solved():
    bills = np.random.default_rng(0).normal(0, 2e-4, 200)
    legs = [{"bills": 0.9997, f"A{asset}": -3e-4 * (1 + asset)} for asset in range(5)]
    signal = forecasting(-1e-6 * np.array([4.1, 1.9, 2.9, 4.8, 4.7]) - 2e-5, [3.3e-8] * 5, legs)
    result = run(closes_of(RETURNS.assign(bills=bills)), signal, Kelly())
    assert result.notes == ()
    np.testing.assert_allclose(result.targets.abs().sum(axis=1), 2)


@pytest.mark.parametrize("sizer", SIZERS, ids=lambda sizer: type(sizer).__name__)
def test_an_empty_basket_holds_cash(sizer):
    result = run(CLOSES[:40], forecasting([0.0], [1.0], [{}]), sizer)
    assert (result.targets == 0).all().all()
    assert result.notes == ()


def test_minimum_variance_holds_a_basket_the_way_that_its_score_points():
    targets = run(CLOSES, forecasting([-1e-4], [1e-4], LEGS[:1]), MinVariance()).targets
    assert targets.iloc[-1, :2].tolist() == approx([-0.4, 0.6])
