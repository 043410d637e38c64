"""Stated returns, and Black and Litterman's blend."""

import numpy as np
import pytest
from pytest import approx

from backtester.errors import BacktestError, ParameterError
from backtester.signals import Expected
from backtester.sizers import Kelly, MaxSharpe
from tests.sizers.markets import FRICTIONLESS, closes_of, random_returns, run

RETURNS = random_returns(300, 4)
CLOSES = closes_of(RETURNS)


@pytest.mark.parametrize("every", [1, 5, 21])
def test_seven_and_sixteen_percent_is_the_same_bet_on_any_bars(every):
    closes = closes_of(random_returns(700, 2)).iloc[::every]
    signal = Expected({"A0": 0.07}, volatility={"A0": 0.16})
    targets = run(closes, signal, Kelly(), cash_rate=0.04).targets
    assert targets.iloc[-1].tolist() == approx([0.5 * 0.03 / 0.16**2, 0])


def test_risk_is_estimated_from_the_window():
    signal, sizer = Expected({"A0": 0.07, "A2": 0.05}), Kelly(0.1, shrinkage=0)
    targets = run(CLOSES, signal, sizer, **FRICTIONLESS).targets
    cov = RETURNS[["A0", "A2"]][-252:].cov() * 252
    assert targets[["A0", "A2"]].iloc[-1].tolist() == approx(
        0.1 * np.linalg.solve(cov, [0.07, 0.05])
    )


def test_the_blend_is_black_and_littermans():
    cov, tau, confidence = RETURNS.cov().to_numpy() * 252, 0.05, np.array([0.3, 0.8])
    prior = 0.4 * cov.sum(axis=1) / np.sqrt(cov.sum())
    picks, views = np.eye(4)[[0, 2]], np.array([0.15, 0.01]) - 0.02
    trust = np.diag(confidence / (1 - confidence) / (tau * np.diag(cov)[[0, 2]]))
    precision = np.linalg.inv(tau * cov)
    theirs = np.linalg.solve(
        precision + picks.T @ trust @ picks, precision @ prior + picks.T @ trust @ views
    )
    signal = Expected({"A0": 0.15, "A2": 0.01}, {"A0": 0.3, "A2": 0.8})
    assert signal.solve(RETURNS.cov() * 252, rate=0.02).tolist() == approx(theirs + 0.02)


def test_a_view_tilts_the_market_towards_its_own_asset_alone():
    def held(confidence):
        return run(CLOSES, Expected({"A1": 0.2}, confidence), MaxSharpe()).targets.iloc[-1]

    assert held(0).tolist() == approx([0.25] * 4)
    tilted = held(0.3)
    assert 0.25 < tilted.A1 < held(0.6).A1 < held(1).A1 == approx(1)
    assert tilted.drop("A1").tolist() == approx([(1 - tilted.A1) / 3] * 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"A0": 7},), "0.07 is 7%"),
        (([0.07],), "by symbol"),
        (({"A0": 0.07}, 50), "0.5 is half way"),
        (({"A0": 0.07}, {"A1": 0.5}), "names 'A1'"),
    ],
)
def test_a_bad_argument_is_refused(arguments, message):
    with pytest.raises(ParameterError, match=message):
        Expected(*arguments)


def test_an_unknown_symbol_is_named():
    with pytest.raises(BacktestError, match="no prices for 'SPY'"):
        run(CLOSES, Expected({"SPY": 0.07}), Kelly())
