import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import multinomial

from backtester.errors import DataError, ParameterError
from backtester.games import Bet, binary_kelly, edge_likelihood, fit_edge, recover_edge


def test_the_coin():
    coin = Bet.binary(0.51)
    assert binary_kelly(0.51, 1) == pytest.approx(0.02)
    assert coin.kelly == pytest.approx(0.02)
    assert coin.growth(0.02) == pytest.approx(2.000133e-4, abs=5e-11)
    assert coin.break_even == pytest.approx(0.0399893, abs=5e-8)
    assert coin.growth(0.04) == pytest.approx(-2.136e-7, abs=5e-11)


def test_a_partial_loss_is_not_sized_as_the_loss_of_the_stake():
    assert Bet([0.1, -0.1], [0.55, 0.45]).kelly == pytest.approx(1.0)


def test_tangs_first_strategy():
    game = Bet.binary(0.47, 1.2)
    assert (game.mean, game.variance) == pytest.approx((0.034, 1.205644), abs=5e-7)
    assert (game.kelly, binary_kelly(0.47, 1.2)) == pytest.approx((0.028333, 0.028333), abs=5e-7)
    assert game.approximate_kelly == pytest.approx(0.0282, abs=5e-5)
    assert game.growth(0.04) == pytest.approx(3.99628e-4, abs=5e-10)
    assert game.approximate_growth(0.04) == pytest.approx(0.04 * 0.034 - 0.0008 * 1.205644)
    assert game.chance_of_loss(0.04, 10_000) == pytest.approx(0.1810, abs=5e-5)


@pytest.mark.parametrize("p", [0, 0.3, 0.5])
def test_without_an_edge_nothing_is_staked(p):
    bet = Bet.binary(p)
    assert binary_kelly(p) == bet.kelly == bet.approximate_kelly == bet.break_even == 0


@given(st.integers(0, 1000))
def test_kelly_and_break_even_of_any_bet(seed):
    random = np.random.default_rng(seed)
    outcomes, chances = np.array([-0.8, *random.normal(0.5, 0.4, 4)]), random.dirichlet([2] * 5)
    bet = Bet(outcomes, chances)
    best = minimize_scalar(
        lambda f: -chances @ np.log1p(f * outcomes), bounds=(0, bet.ruin_fraction)
    )
    assert bet.growth(bet.kelly) >= -best.fun - 1e-14
    assert bet.growth(bet.break_even + 1e-9) < 0 <= bet.growth(bet.break_even)


def test_ruin_is_for_good():
    coin = Bet.binary(0.6)
    assert coin.growth([0, 1, 3]).tolist() == [0, -math.inf, -math.inf]
    assert coin.chance_of_loss(1, 3) == pytest.approx(1 - 0.6**3)
    assert (coin.simulate(1.5, 100, 20).iloc[-1] == 0).all()
    assert coin.compare([1.0], 100, 20).iloc[0]["median_drawdown"] == -1


def test_the_chance_of_loss_with_three_outcomes():
    bet, counts = Bet([-1, 0.2, 5], [0.5, 0.35, 0.15]), np.indices((21, 21)).reshape(2, -1).T
    counts = np.column_stack([counts, 20 - counts.sum(axis=1)])[counts.sum(axis=1) <= 20]
    losing = counts[counts @ np.log1p(0.1 * bet.outcomes) < 0]
    exact = multinomial.pmf(losing, 20, bet.probabilities).sum()
    assert bet.chance_of_loss(0.1, 20) == pytest.approx(exact, abs=0.002)


def test_bankrolls_follow_the_normal_law_and_share_their_luck():
    game = Bet.binary(0.47, 1.2)
    bankrolls = game.simulate(0.04, 400, 4000, seed=1)
    logs = np.log(bankrolls.iloc[-1])
    assert (bankrolls.iloc[0] == 1).all()
    assert logs.mean() == pytest.approx(400 * game.growth(0.04), abs=3 * logs.sem())
    assert logs.var() == pytest.approx(400 * 0.04**2 * game.variance, rel=0.07)
    assert (logs < 0).mean() == pytest.approx(game.chance_of_loss(0.04, 400), abs=0.025)
    moves = bankrolls.pct_change().iloc[1:].to_numpy()
    assert np.allclose(game.simulate(0.01, 400, 4000, seed=1).pct_change().iloc[1:], moves / 4)


def test_the_comparison_of_fractions():
    table = Bet.binary(0.55).compare(bets=2000, trials=1000)
    assert table["fraction"].tolist() == pytest.approx([0.05, 0.1, 0.2])
    assert table["simulated_growth"].tolist() == pytest.approx(table["growth"].tolist(), abs=4e-4)
    # A bankroll at k times Kelly ever halves with a chance of about ½^(2/k − 1).
    assert table["chance_of_halving"].iloc[:2].tolist() == pytest.approx([0.125, 0.5], abs=0.05)


def test_the_likelihood_and_its_peak():
    returns = (0.02, -0.01, 0.03, -0.02)
    assert edge_likelihood(returns, 0.5, 0.01, 0.04) == pytest.approx(9.847138, abs=5e-7)
    assert fit_edge(returns, 0.5) == pytest.approx((0.010425, 0.0017), abs=5e-7)


def test_intervals_cover_the_edge_even_at_large_skewed_stakes():
    game = Bet.binary(0.1, 20)
    bankrolls = game.simulate(0.1, 2000, 300, seed=2)
    posteriors = [recover_edge(path, 0.1) for path in bankrolls.to_numpy().T]
    covered = [0.025 < posterior.edge.cdf(game.mean) < 0.975 for posterior in posteriors]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)
    assert np.mean([one.variance for one in posteriors]) == pytest.approx(game.variance, rel=0.02)


def test_stakes_belong_to_the_bankroll_they_were_bet_from():
    stakes, outcomes = np.array([0.1, 0.0, 0.5, 0.2]), np.array([0.02, 9, -0.01, 0.05])
    days = pd.date_range("2024-01-01", periods=5)
    bankroll = pd.Series([100, *(100 * np.cumprod(1 + stakes * outcomes))], days)
    for given_stakes in (stakes, [*stakes, math.nan], pd.Series(stakes, days[:4])[::-1]):
        posterior = recover_edge(bankroll, given_stakes)
        assert (posterior.bars, posterior.edge.mean) == pytest.approx((3, 0.02), rel=2e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: binary_kelly(51, 1), "51% is 0.51"),
        (lambda: binary_kelly(0.5, 0), "payoff must be .* above 0"),
        (lambda: Bet([1, -1], [0.5, 0.4]), "sum to one, not 0.9"),
        (lambda: Bet([2, 0], [0.5, 0.5]), "cannot lose"),
        (lambda: Bet([2, -1, 0], [0.5, 0.5]), "3 outcomes but 2"),
        (lambda: Bet([math.nan, -1], [0.5, 0.5]), "number 1 is nan"),
        (lambda: Bet.binary(0.6).growth(-0.1), "at least 0"),
        (lambda: Bet.binary(0.6).simulate(0.1, 10**6, 10**6), "the most is"),
        (lambda: Bet.binary(0.9).simulate(0.8, 5000), "log=True"),
        (lambda: recover_edge([100, -5, 3], 0.1), "number 2 is -5"),
        (lambda: recover_edge([100, 150, 100], [50, 50]), "fraction of the bankroll"),
        (lambda: recover_edge([100, 150, 100], [0.1]), "2 bets but 1 stakes"),
        (lambda: recover_edge([100, 150], 0.1), "two bets or more"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ParameterError, DataError), match=message):
        call()
