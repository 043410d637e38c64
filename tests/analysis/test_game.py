import numpy as np
import pandas as pd
import pytest

from backtester import Costs, Forecast, backtest
from backtester.analysis.cone import path_margin
from backtester.data import Prices, sample
from backtester.signals import RSI, Hold
from backtester.sizers import Kelly, Proportional
from tests.analysis import planted
from tests.markets import FREE, market, walks


def test_the_strategys_edge_is_per_unit_of_leverage_and_the_assets_is_its_own():
    signal, returns = planted.with_edge(np.random.default_rng(0), edge=0.002)
    game = planted.run(signal, returns, times=3, bars_per_year=252).game
    earned = signal[:-1] * returns[1:]
    assert game.strategy["edge"] == pytest.approx(252 * earned.mean(), rel=5e-3)
    assert game.strategy["volatility"] == pytest.approx(np.sqrt(252) * earned.std(), rel=0.01)
    assert game.strategy["kelly"] == pytest.approx(earned.mean() / earned.var(), rel=0.02)
    assert game.strategy["learning_years"] == pytest.approx(
        earned.var() / earned.mean() ** 2 / 252, rel=0.02
    )
    assert game.strategy["bet"] == pytest.approx(3)
    assert game.assets.loc["A0", "edge"] == pytest.approx(252 * returns[1:].mean(), abs=1e-4)


def test_a_fill_at_the_open_from_next_to_nothing_is_no_outlier():
    result = backtest(market(500, 1, seed=1), lambda bars: [1.0 if len(bars) % 2 else 1e-5])
    assert result.game.strategy["volatility"] < 2 * result.game.assets.loc["A", "volatility"]


def test_a_geared_holding_filled_at_the_open_has_its_assets_edge():
    ticks = walks(6000, 1, seed=2, volatility=0.007)
    prices = Prices(
        ticks[1::2].set_axis(ticks.index[:3000]), open=ticks[::2].set_axis(ticks.index[:3000])
    )
    game = backtest(prices, Hold(), planted.Geared(8), costs=Costs.none()).game
    assert game.strategy["edge"] == pytest.approx(game.assets.loc["A", "edge"], abs=0.01)


def test_the_kelly_fraction_of_voo_is_tangs(real_prices):
    close = pd.read_csv(real_prices / "market/core/VOO.csv", index_col=0, parse_dates=True)
    assets = backtest(
        close["AdjClose"].rename("VOO"), Hold(), end="2023-11-30", cash_rate=0
    ).game.assets
    kelly = assets.loc["VOO", ["kelly", "kelly_low", "kelly_high"]]
    # These are of simple returns' variance. The game's is of log returns, 0.6% more for VOO.
    assert kelly.tolist() == pytest.approx([4.70, 1.59, 7.81], abs=0.04)


def test_there_is_one_bet_size_however_the_leverage_varies():
    rng = np.random.default_rng(0)
    signal, returns = planted.with_edge(rng, edge=0.001)
    result = planted.sized(signal, signal * rng.lognormal(0, 0.8, planted.BARS), returns)
    multiple, strategy = result.decompose().kelly_multiple, result.game.strategy
    assert strategy["bet"] / strategy["kelly"] == pytest.approx(multiple, rel=0.02)
    assert f"{multiple:.2f} times the hindsight Kelly bet" in result.verdict.sentences[1]
    marks = [shape.x0 for shape in result.figures["growth_curve"].layout.shapes]
    assert marks == pytest.approx([1 / multiple, 1])


@pytest.mark.parametrize("kind", ["normal", "real", "a crash after a calm"])
def test_the_cone_holds_the_whole_path_of_95_percent_of_runs(kind):
    rng, real = np.random.default_rng(2), sample()[["MTUM", "KO"]].close.dropna().pct_change()[1:]
    left, real = [], real["2019-06":] if "crash" in kind else real
    for _ in range(150):
        returns = rng.normal(0, 0.01, real.shape) if kind == "normal" else real.to_numpy()
        prices = planted.prices_of(planted.flipped(returns, rng))
        left.append(backtest(prices, RSI(20), cash_rate=0).cone["outside"].any())
    assert np.mean(left) <= 0.05


def test_the_band_is_not_much_wider_than_it_must_be():
    walk = np.random.default_rng(0).normal(size=(2000, 2520)).cumsum(axis=1)
    left = (np.abs(walk) > path_margin(np.arange(1.0, 2521))).any(axis=1)
    assert 0.02 < left.mean() <= 0.05


@pytest.mark.parametrize(("claimed", "outside"), [(0.0002, False), (0.003, True)])
def test_a_forecast_that_claims_too_much_leaves_the_cone(claimed, outside):
    result = backtest(walks(1000, 1, seed=3), lambda bars: Forecast([claimed], [1e-4]), **FREE)
    cone = result.cone
    assert cone["outside"].iloc[-1] == outside
    assert cone["expected"].iloc[-1] == pytest.approx(len(cone) * (claimed - 5e-5), rel=0.05)
    assert cone["realised"].iloc[-1] == pytest.approx(
        np.log(result.equity.iloc[-1] / result.equity.iloc[20])
    )


def test_forecasts_of_baskets_that_share_an_asset_add_up():
    legs = [{"A": 0.5, "B": -0.5}, {"B": 0.4, "C": -0.6}]
    forecast = Forecast([0.001, 0.003], [1e-4, 1e-4], legs=legs)
    result = backtest(walks(30, 3, seed=4), lambda bars: forecast, Proportional(), cash_rate=0)
    assert result.history.promised == pytest.approx(0.5 * 0.001 + 0.5 * 0.003)


@pytest.mark.filterwarnings("ignore:The account was ruined")
def test_a_promise_stands_on_the_bar_of_ruin_which_has_no_decision():
    close = walks(200, 1, seed=5, volatility=0.005)
    close[150:] *= 0.4
    result = backtest(Prices(close), Hold(), Kelly(1, 5), cash_rate=0)
    assert result.ruined
    assert result.history.promised[-1] == result.history.promised[-2] > 0
    assert result.verdict.sentences


def test_the_cone_never_looks_ahead():
    prices = walks(400, 2, seed=5)
    short, whole = (
        backtest(prices[:n], RSI(5), Kelly(), bars_per_year=252).cone for n in (200, 400)
    )
    assert len(short) > 100
    pd.testing.assert_frame_equal(short, whole[: len(short)])
