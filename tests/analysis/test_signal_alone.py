import numpy as np
import pandas as pd
import pytest
from scipy import stats

from backtester import Forecast, backtest
from backtester.analysis import signal_book, weights
from backtester.analysis.intervals import margin
from backtester.data import Prices, sample
from backtester.engine import clock
from backtester.signals import RSI, Hold
from backtester.sizers import Kelly, MinVariance
from tests.analysis import planted
from tests.markets import market, walks

NOISE = {
    "independent": lambda rng, x: rng.normal(size=len(x)),
    "slow": lambda rng, x: planted.ar(rng, 0.99),
    "long bias": lambda rng, x: 1 + rng.normal(size=len(x)),
    "reversal": lambda rng, x: -planted.momentum(x, 250),
    "momentum": lambda rng, x: planted.momentum(x, 250),
    "price level": lambda rng, x: -x.cumsum(),
    "below its start": lambda rng, x: -np.sign(x.cumsum()),
    "level under noise": lambda rng, x: rng.normal(0, 0.1, len(x)) - x.cumsum(),
}


@pytest.mark.parametrize("drift", [0, 0.0004])
@pytest.mark.parametrize("noise", NOISE)
def test_noise_is_seldom_called_an_edge(noise, drift):
    rng, findings = np.random.default_rng(0), []
    for _ in range(400):
        returns = planted.stormy(rng, drift)
        findings.append(planted.alone(NOISE[noise](rng, returns), returns).finding)
    assert findings.count("edge") / 400 <= 0.05


@pytest.mark.parametrize("noise", ["independent", "level under noise"])
def test_the_p_value_of_noise_is_seldom_small(noise):
    rng = np.random.default_rng(1)
    markets = (planted.stormy(rng) for _ in range(500))
    p_values = np.array([planted.alone(NOISE[noise](rng, x), x).p_value for x in markets])
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=0.025)


def test_a_real_edge_is_found_as_often_as_a_t_test_would():
    rng = np.random.default_rng(2)  # t is 3.0 on average, so that is 85%
    findings = [planted.alone(*planted.with_edge(rng)).finding for _ in range(300)]
    assert findings.count("edge") / 300 == pytest.approx(0.85, abs=0.05)


def test_the_opposite_of_an_edge_is_harmful():
    assert planted.alone(*planted.with_edge(np.random.default_rng(3), -0.002)).finding == "harmful"


@pytest.mark.parametrize(("most", "spacing"), [(4096, 1), (115, 11)])
@pytest.mark.parametrize("seed", range(4))
def test_the_p_value_ranks_the_signal_among_its_delayed_copies(seed, most, spacing, monkeypatch):
    monkeypatch.setattr(signal_book, "MOST_COPIES", most)
    signal, returns = planted.with_edge(np.random.default_rng(seed), edge=0.0002, holding=30)
    surprise = (signal - pd.Series(signal).expanding().mean()).to_numpy()[:-1]
    lags = range(0, 1260 + spacing, spacing)
    copies = [surprise[: len(surprise) - lag] * returns[1 + lag :] for lag in lags]
    scores = np.array([earned.sum() / np.linalg.norm(earned) for earned in copies])
    tail = stats.norm.sf(1.96 * copies[0].sum() / margin(copies[0]))
    expected = max(np.mean(scores >= scores[0]), tail)
    assert planted.alone(signal, returns).p_value == pytest.approx(expected)


def test_the_information_is_at_the_horizon_where_it_was_planted():
    signal, returns = planted.with_edge(np.random.default_rng(4), edge=0.003)
    early = np.roll(signal, -4)
    decay = planted.alone(early, returns).decay
    assert decay.index[decay["ic"] > 2 * decay["margin"]].tolist() == [5]
    assert decay.loc[5, "ic"] == pytest.approx(np.corrcoef(early[:-5], returns[5:])[0, 1], abs=3e-3)


def test_many_assets_of_noise_show_no_information_at_any_horizon():
    steps = np.random.default_rng(0).normal(0, 0.01, (500, 400))
    prices = pd.DataFrame(100 * np.cumprod(1 + steps, axis=0), planted.TIME[:500]).add_prefix("S")
    decay = backtest(prices, RSI(20)).signal_alone.decay
    assert (decay["ic"].abs() < 1.5 * decay["margin"]).all()


@pytest.mark.filterwarnings("ignore:The account was ruined")
@pytest.mark.parametrize("rebalance", ["bar", "weekly"])
@pytest.mark.parametrize("benchmark", [None, "B", walks(400, 1, seed=9)[5:]["A"]])
def test_it_is_the_same_whichever_sizer_ran_even_past_ruin(benchmark, rebalance, monkeypatch):
    monkeypatch.setattr(clock, "BLOCK_CELLS", 90)
    prices = walks(400, 3, seed=5)
    options = {"rebalance": rebalance, "benchmark": benchmark, "start": prices.index[120]}
    first, *others = (
        backtest(prices, RSI(5), sizer, **options)
        for sizer in (None, Kelly(), MinVariance(window=99), planted.Geared(90))
    )
    assert others[-1].ruined
    assert len(others[-1].equity) < 200
    for other in others:
        pd.testing.assert_frame_equal(other.signal_alone.table, first.signal_alone.table)


def test_an_edge_aimed_at_the_fill_is_found():
    rng, findings = np.random.default_rng(0), []
    for _ in range(20):
        signal, returns = planted.with_edge(rng, edge=0.001)
        findings.append(planted.run(np.roll(signal, -1), returns, fill="next").verdict.signal)
    assert findings == ["edge"] * 20


def test_noise_on_real_returns_is_seldom_called_an_edge_even_on_paper():
    real, rng = (
        sample()[["MTUM", "USMV", "KO"]].close.dropna().pct_change()[1:],
        np.random.default_rng(0),
    )
    markets = (planted.prices_of(planted.flipped(real.to_numpy(), rng)) for _ in range(200))
    runs = (backtest(prices, RSI(10), rebalance=5, cash_rate=0) for prices in markets)
    assert np.mean([run.signal_alone.finding in ("edge", "paper") for run in runs]) <= 0.05


def test_a_forecast_of_a_quiet_asset_does_not_swamp_the_signals_book():
    prices = walks(300, 2, seed=0)
    position = backtest(prices, lambda bars: Forecast([1e-4, 4e-4], [1e-8, 1e-4])).signal_alone
    assert position.mean_position == pytest.approx([0.5, 0.5])


def test_its_beta_is_of_the_bars_that_the_benchmark_covers():
    prices = walks(400, 1, seed=5)
    result = backtest(
        prices, Hold(), MinVariance(window=99), benchmark=prices["A"][10:] ** 0.5, cash_rate=0
    )
    assert result.signal_alone.beta.value == pytest.approx(2, abs=0.01)


def test_it_is_judged_from_the_start_that_was_asked_for():
    result = backtest(walks(400, 1, seed=6), RSI(5), start="2016-01-04")
    assert result.signal_alone.by_bar.index.equals(result.equity.index)


def test_a_holding_misses_only_the_gap_before_its_first_fill():
    prices = walks(100, 1, seed=7)
    opens = prices * 1.003 ** (np.arange(100) % 3)[:, None]
    result = backtest(Prices(prices, open=opens), lambda bars: [1.0], cash_rate=0)
    earned, missed = prices["A"].pct_change(), opens["A"].iloc[1] / prices["A"].iloc[0] - 1
    assert result.signal_alone.edge.value == pytest.approx(earned.sum() - missed)
    assert result.signal_alone.at_close.total == pytest.approx(earned.sum())


@pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
def test_taking_the_assets_a_few_at_a_time_changes_nothing(monkeypatch):
    prices = market(200, 5, seed=8, ragged=True)
    whole = backtest(prices, RSI(5), Kelly()).tables()
    monkeypatch.setattr(weights, "BLOCK_CELLS", 400)
    for name, table in backtest(prices, RSI(5), Kelly()).tables().items():
        pd.testing.assert_frame_equal(table, whole[name])
