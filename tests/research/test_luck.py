from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from backtester import Costs, sweep, walk_forward
from backtester.contracts import BlockSizer
from backtester.data import sample
from backtester.research.sweeps.deflated_sharpe import deflated_sharpe, expected_best
from backtester.research.sweeps.page import confidence
from backtester.signals import RSI, Hold, Momentum, Rank
from backtester.sizers import EntryExit, Threshold

BARS = 512


def noise(seed, bars=BARS, memory=0.0):
    """No drift. Each return repeats the share `memory` of the one before."""
    shocks = np.random.default_rng(seed).normal(0, 0.01, bars + 1)
    close = 100 * np.cumprod(1 + shocks[1:] + memory * shocks[:-1])
    return pd.DataFrame({"A": close}, pd.bdate_range("2015", periods=bars))


COINS = np.random.default_rng(0).choice([-1.0, 1.0], (1000, BARS, 1))


class Coin(BlockSizer):
    """Bets on the tosses of coin `number`, with a little of coin `blur`."""

    def __init__(self, number, blur=None):
        self.bets = COINS[number] if blur is None else COINS[number] + 0.02 * COINS[-1 - blur]

    def plan(self, decisions):
        return self.bets[decisions.due]


def free_sweep(prices, build, grid):
    with ThreadPoolExecutor(1) as core:
        return sweep(
            prices, build, grid, executor=core, fill="close", costs=Costs.none(), cash_rate=0
        )


def coins(prices, count, **grid):
    return free_sweep(
        prices, lambda **coin: (Hold(), Coin(**coin)), {"number": range(count)} | grid
    )


def test_the_worked_example_of_bailey_and_lopez_de_prado():
    variance = 0.5 / 250
    assert expected_best(100) * variance**0.5 == approx(0.1132, abs=5e-5)
    assert deflated_sharpe(2.5 / 250**0.5, 1250, -3, 10, 100, variance) == approx(0.9004, abs=5e-5)


@pytest.mark.parametrize("trials", [10, 100, 1000])
def test_the_expected_best_is_the_mean_of_simulated_maxima(trials):
    maxima = np.random.default_rng(1).standard_normal((2000, trials)).max(axis=1)
    assert expected_best(trials) == approx(maxima.mean(), abs=0.06)


def test_the_column_uses_each_row_s_own_moments():
    swept = free_sweep(noise(1), lambda n: (RSI(n), Threshold(0.3)), {"n": [5, 10, 30]})
    for row, deflated in swept.table["deflated_sharpe"].items():
        returns = swept.result(row).equity.pct_change().dropna()
        shape = len(returns), stats.skew(returns), stats.kurtosis(returns, fisher=False)
        sharpe, variance = returns.mean() / returns.std(), 1 / (len(returns) - 1)
        assert deflated == approx(
            deflated_sharpe(sharpe, *shape, swept.independent_trials, variance)
        )


def test_the_same_returns_score_lower_among_more_tries():
    few, many = (coins(noise(2), count).table.iloc[0] for count in (2, 100))
    assert few["sharpe"] == many["sharpe"]
    assert many["deflated_sharpe"] < few["deflated_sharpe"] / 5


@pytest.mark.parametrize("count", [1, 10, 100])
def test_near_copies_count_as_one_try(count):
    assert coins(noise(3), count).independent_trials == approx(count, rel=0.2)
    assert coins(noise(3), count, blur=range(10)).independent_trials == approx(count, rel=0.3)


def test_overfitting_is_what_the_definition_gives_split_by_split():
    swept = coins(noise(4, 25), 5)
    returns = np.array([swept.result(row).equity.pct_change()[1:] for row in range(5)])
    blocks, logits = returns.reshape(5, 12, 2), []

    def sharpes(chosen):
        half = blocks[:, chosen].reshape(5, -1)
        return half.mean(axis=1) / half.std(axis=1)

    for half in combinations(range(12), 6):
        rest = [block for block in range(12) if block not in half]
        rank = stats.rankdata(sharpes(rest))[sharpes(list(half)).argmax()] / 6
        logits.append(np.log(rank / (1 - rank)))
    assert len(swept.splits) == len(logits)
    expected = np.mean(np.less(logits, 0)) + np.mean(np.equal(logits, 0)) / 2
    assert swept.overfitting_probability == approx(expected)


def test_identical_settings_neither_overfit_nor_help():
    swept = free_sweep(noise(5), lambda copy: Momentum(5), {"copy": range(4)})
    assert swept.overfitting_probability == 0.5
    assert swept.independent_trials == approx(1, abs=0.1)


def rsi_grid(prices):
    grid = {"period": range(2, 52), "level": np.arange(20) / 50}
    return free_sweep(prices, lambda period, level: (RSI(period), Threshold(level)), grid)


@pytest.mark.parametrize("search", [lambda prices: coins(prices, 1000), rsi_grid])
def test_on_pure_noise_the_best_of_a_thousand_is_called_luck(search, monkeypatch):
    monkeypatch.setattr("backtester.research.sweeps.overfitting.MOST_CELLS", 0)
    sweeps = [search(noise(seed)) for seed in range(20)]
    assert np.mean([swept.best["sharpe"] for swept in sweeps]) > 1
    assert np.mean([swept.best["deflated_sharpe"] >= 0.95 for swept in sweeps]) <= 0.05
    assert np.mean([swept.overfitting_probability for swept in sweeps]) == approx(0.5, abs=0.1)


def test_a_near_miss_does_not_read_as_a_pass():
    assert [confidence(x) for x in (0.9499, 0.95, 0.999, np.nan)] == ["94%", "95%", ">99%", "n/a"]


def test_a_planted_edge_passes():
    grid = {"lookback": range(1, 51), "level": np.arange(20) / 2000}
    swept = free_sweep(
        noise(6, 2000, memory=0.2),
        lambda lookback, level: (Momentum(lookback), EntryExit(level)),
        grid,
    )
    assert swept.best["lookback"] == 1
    assert swept.best["deflated_sharpe"] > 0.95
    assert swept.overfitting_probability < 0.05
    assert "is better than luck explains" in " ".join(repr(swept).split())
    assert "The market may" not in repr(swept)


def test_a_winner_that_only_rode_the_market_is_told_so():
    rising = noise(7, 2000).mul(1.001 ** np.arange(2000), axis=0)
    swept = free_sweep(rising, lambda n: (Momentum(n), EntryExit(0, 0, True)), {"n": [100, 200]})
    assert swept.best["deflated_sharpe"] > 0.95
    assert "The market may be all there is to it" in repr(swept)


def rotations(returns, search=free_sweep):
    close = pd.DataFrame(np.cumprod(1 + returns, 0), pd.bdate_range("2005", periods=len(returns)))
    grid = {"lookback": [5, 21, 63, 126], "top": [1, 2, 3]}
    return search(
        close.add_prefix("A"), lambda lookback, top: Rank(Momentum(lookback), top=top), grid
    )


def test_alpha_tells_skill_from_a_rising_market():
    real = sample("KO", "PEP", "XOM", "CVX", "JPM").close.pct_change()[-1500:].to_numpy()
    signs = np.random.default_rng(0).choice([-1, 1], (40, len(real), 1))
    best = pd.DataFrame([rotations((real - real.mean(0)) * flip + 1e-3).best for flip in signs])
    assert (best["deflated_sharpe"] >= 0.95).mean() > 0.4
    assert (best["deflated_alpha"] >= 0.95).mean() <= 0.05
    walk = partial(walk_forward, executor=ThreadPoolExecutor(1), rebalance="weekly")
    walks = [rotations((real - real.mean(0)) * flip + 1e-3, walk) for flip in signs[:20]]
    assert sum(run.metrics["alpha"] > run.metrics["alpha_margin"] for run in walks) <= 1
    drifts = np.repeat(np.random.default_rng(1).normal(1e-3, 3e-3, (10, 5)), 150, axis=0)
    assert rotations(real * signs[0] + drifts).best["deflated_alpha"] > 0.95
