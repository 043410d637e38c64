"""No sizer takes the other side of a score, or holds through a zero, unless it is asked to."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import Costs, Forecast
from backtester.signals import Hold, Precomputed
from backtester.sizers import (
    ConstrainedKelly,
    EmpiricalKelly,
    EntryExit,
    Kelly,
    MinVariance,
    VolatilityTarget,
)
from tests.sizers.markets import FRICTIONLESS, closes_of, forecasting, noted, random_returns, run
from tests.strategies import SIZERS

RETURNS = random_returns(200, 4)
RETURNS["A3"] = 1.5 * RETURNS.A0 + 0.2 * RETURNS.A3  # a tempting hedge
CLOSES = closes_of(RETURNS)
SIDES = np.random.default_rng(0).choice([-1, 0, 1, 1], (21, 4)).repeat(10, axis=0)[:201]
SCORES = pd.DataFrame(SIDES, CLOSES.index, CLOSES.columns)
WRAPPED = [
    ConstrainedKelly(turnover_penalty=1e-2),
    ConstrainedKelly(max_turnover=0.05),
    ConstrainedKelly(net_exposure=1),
    EmpiricalKelly(max_drawdown=0.3),
    MinVariance(turnover_penalty=1e-2),
    MinVariance(long_only=True),
    MinVariance(max_weight=0.4),  # which fewer than three views cannot meet
    MinVariance(target_return=0.03, turnover_penalty=1e-4),
    MinVariance(target_return=0.05, target_strength=0.5),
    VolatilityTarget(ConstrainedKelly(turnover_penalty=1e-2)),
    lambda forecast, portfolio: np.tanh(forecast.mean / forecast.variance),
]
BUILT_IN = [sizer for name, sizer in SIZERS.items() if name not in ("class", "FixedWeights")]


def name_of(sizer):
    return getattr(sizer, "__name__", None) or repr(sizer)


@pytest.mark.parametrize("sizer", BUILT_IN + WRAPPED, ids=name_of)
def test_a_weight_has_its_scores_sign_or_is_zero(sizer):
    targets = run(CLOSES, Precomputed(SCORES), sizer, costs=Costs(slippage_bps=1)).targets
    assert ((targets == 0) | (np.sign(targets) == SCORES.loc[targets.index])).all().all()
    assert targets.abs().max().max() > 0.01


@pytest.mark.parametrize("kind", [Kelly, ConstrainedKelly, EmpiricalKelly, MinVariance])
def test_a_basket_keeps_its_side_too(kind):
    legs = [{"A0": 0.7, "A1": -0.3}, {"A2": 0.5, "A3": 0.5}]
    result = run(CLOSES, lambda bars: Forecast(score=SIDES[len(bars) - 1, :2], legs=legs), kind())
    bets, sides = result.targets[["A0", "A2"]].to_numpy(), SIDES[20:, :2]
    assert ((bets == 0) | (np.sign(bets) == sides)).all()
    assert np.abs(bets).max() > 0.01


@pytest.mark.parametrize("kind", [Kelly, ConstrainedKelly, EmpiricalKelly])
def test_long_only_false_lets_a_bet_go_against_its_score(kind):
    result = run(CLOSES, lambda bars: [-1, 0, 1, 1], kind(long_only=False), **FRICTIONLESS)
    assert (result.targets.iloc[-1, :2] > 0).all()


def test_a_forecast_is_free_to_hedge():
    signal = forecasting([1e-3, 1e-5, 1e-5, 1e-5], RETURNS.var().to_numpy())
    assert run(CLOSES, signal, Kelly(0.5, None), **FRICTIONLESS).targets.A3.iloc[-1] < -0.1


def test_minimum_variance_is_long_only_under_hold_and_hedges_when_asked():
    default, long_only, free = (
        run(CLOSES, Hold(), MinVariance(**asked)).targets
        for asked in ({}, {"long_only": True}, {"long_only": False})
    )
    np.testing.assert_allclose(default, long_only, atol=1e-10)
    assert free.A3.iloc[-1] < -0.1


def test_minimum_variance_on_forecasts_is_capped_unless_asked():
    signal = forecasting([1e-4] * 4, RETURNS.var().to_numpy())
    capped, free = (
        run(CLOSES, signal, MinVariance(shrinkage=0, **asked)).targets.abs().sum(axis=1)
        for asked in ({}, {"max_leverage": None})
    )
    assert capped.max() == approx(2)
    assert free.min() > 2.5


def test_minimum_variance_spends_its_capital_on_shorts_as_on_longs():
    sizer, returns = MinVariance(window=200, shrinkage=0), RETURNS[["A1", "A2"]]
    weights = run(closes_of(returns), lambda bars: [1, -1], sizer).targets.iloc[-1]
    raw = np.linalg.solve(returns.cov(), [1, -1])
    assert weights.tolist() == approx(raw / np.abs(raw).sum())


def test_a_min_weight_asks_to_hold_through_a_zero():
    sizer = ConstrainedKelly(min_weight={"A1": 0.1})
    assert run(CLOSES, lambda bars: [1, 0, 1, 1], sizer).targets.A1.iloc[-1] == approx(0.1)


def test_a_limit_that_no_score_allows_is_waived_with_a_note():
    result = run(CLOSES, lambda bars: [0, 0, -1, 0], ConstrainedKelly(net_exposure=1))
    assert (result.targets == 0).all().all()
    assert noted(result, "was waived")


def test_entry_exit_holds_through_a_zero_only_if_its_exit_is_beyond_it():
    def signal(bars):
        return [len(bars) < 5] * 4

    assert run(CLOSES, signal, EntryExit()).targets.iloc[-1].sum() == 0
    assert run(CLOSES, signal, EntryExit(0.2, -0.1)).targets.iloc[-1].sum() == 1
