"""From a score to a forecast, on markets with a planted edge or none."""

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, Forecast
from backtester.engine import clock
from backtester.errors import ParameterError
from backtester.signals import Hold, Precomputed
from backtester.sizers import ConstrainedKelly, Kelly
from tests.sizers.markets import FRICTIONLESS, closes_of, forecasting, noted, random_returns, run

BARS, VOLATILITY = 2520, 0.01


def planted(sharpe, seed, assets=1):
    """Closes, a score whose best use has this annual Sharpe ratio, and the returns' true means."""
    score, noise = np.random.default_rng(seed).normal(size=(2, BARS + 1, assets))
    mean = sharpe / np.sqrt(252 * assets) * VOLATILITY * score[:-1]
    closes = closes_of(mean + VOLATILITY * noise[:-1])
    return closes, pd.DataFrame(score, closes.index, closes.columns), mean


def growth(closes, score, sizer=None, **options):
    """The planted markets pay nothing for risk, and the sizer is told so."""
    sizer = sizer or Kelly(max_leverage=None, market_sharpe=0)
    result = run(closes, Precomputed(score), sizer, **FRICTIONLESS | options)
    return np.log(result.equity.iloc[-1] / result.capital) / 10


@pytest.mark.parametrize(("assets", "runs"), [(1, 200), (5, 100)])
def test_a_noise_score_loses_under_one_percent_a_year(assets, runs):
    assert -0.01 < np.mean([growth(*planted(0, seed, assets)[:2]) for seed in range(runs)]) < 0


def test_a_true_edge_keeps_half_of_the_growth_that_knowing_it_would_give():
    learned, known = [], []
    for seed in range(300):
        closes, score, mean = planted(1, seed)
        learned.append(growth(closes, score))
        known.append(
            np.log1p(0.5 * mean / VOLATILITY**2 * closes.pct_change()[1:]).sum().item() / 10
        )
    assert np.mean(known) == pytest.approx(0.375, abs=0.03)
    assert np.mean(learned) > 0.5 * np.mean(known)


@pytest.mark.parametrize(("rate", "prior"), [(0, 0.4), (0.2, 0.7)])
def test_the_mean_is_the_equilibrium_plus_a_regression_on_the_scores_news(rate, prior):
    closes, score, _ = planted(2, 0)
    score += 3
    score.iloc[[900, -1]] = 30.0  # outliers
    cash = rate * closes.index.to_series().diff().dt.days / 365
    returns, score = closes.pct_change()["0"], score["0"]
    volatility = returns.rolling(100).std().dropna()
    y = ((returns - cash).shift(-1) / volatility).dropna()
    earned, bars = np.append(0, y.cumsum()), np.arange(len(y) + 1)
    sharpe = (prior / 252**0.5 * 252 / 0.15**2 + earned) / (252 / 0.15**2 + bars)

    sizer = Kelly(1, None, window=100, market_sharpe=prior)
    score = score[volatility.index]
    result = run(closes, Precomputed(score.to_frame()), sizer, cash_rate=rate, **FRICTIONLESS)
    news = (score - score.expanding().mean())[1:]
    z = (news / np.sqrt((news**2).expanding().mean())).clip(-4, 4)
    x, residual = z[:-1], (y - sharpe[:-1])[1:]
    slope = x @ residual / (x @ x + max((x**2).mean(), 1) * 252 / 0.5**2)
    expected = (sharpe[-1] + slope * z.iloc[-1]) / volatility.iloc[-1]
    assert slope > 0.05
    assert result.targets.iloc[-1, 0] == pytest.approx(expected)


def test_a_score_that_has_been_wrong_is_ignored_and_not_reversed():
    closes, score, _ = planted(3, 0)
    wrong, constant = (
        run(closes, signal, Kelly(long_only=False), **FRICTIONLESS).targets.iloc[500:]
        for signal in (Precomputed(-score), Hold())
    )
    np.testing.assert_allclose(wrong, constant, atol=1e-12)


@pytest.mark.parametrize("score", [1, 0.1])
def test_a_constant_score_holds_equal_weights_at_half_the_markets_sharpe_ratio(score):
    returns = random_returns(20, 6) * [1, 1, 1, 1, 0.2, 0.01]
    sizer = Kelly(0.5, None)
    weights = run(closes_of(returns), lambda bars: [score] * 6, sizer, **FRICTIONLESS).targets
    last = weights.iloc[-1]
    assert last.tolist() == pytest.approx([last.mean()] * 6)
    assert np.sqrt(252 * last @ sizer.covariance(returns) @ last) == pytest.approx(0.5 * 0.4)


def test_a_view_gets_its_betas_share_of_the_premium():
    returns = random_returns(20, 4)
    baskets = {"A0": 1.0}, {"A0": 0.5, "A1": -0.5}
    sizer, market = (
        Kelly(1, None, half_life=1000, shrinkage=0, long_only=False),
        returns.mean(axis=1),
    )
    signals = [lambda bars: {"A0": 1}]
    signals += [
        lambda bars, basket=basket: Forecast(score=[1], legs=[basket]) for basket in baskets
    ]
    for signal, basket in zip(signals, [baskets[0], *baskets], strict=True):
        view = returns[list(basket)] @ pd.Series(basket)
        bet = 0.4 / 252**0.5 * view.corr(market) / view.std()
        targets = run(closes_of(returns), signal, sizer, **FRICTIONLESS).targets
        assert targets.A0.iloc[-1] == pytest.approx(bet * basket["A0"], rel=0.01)


def test_the_premium_is_not_chased_through_a_score_that_flips_too_often_to_pay():
    closes, score, _ = planted(0, 1)
    assert abs(growth(closes, score, Kelly(), costs=Costs(slippage_bps=20))) < 0.005


@pytest.mark.parametrize("times", [1e-6, 1e6])
def test_a_scores_units_change_nothing(times):
    closes, score, _ = planted(1, 0, 3)
    assert growth(closes, score * times) == pytest.approx(growth(closes, score), abs=1e-9)


def test_an_edge_that_is_gone_by_the_fill_is_not_learned():
    closes, score, _ = planted(4, 0)
    at_close, at_next = (
        run(
            closes,
            Precomputed(score),
            Kelly(0.5, None, market_sharpe=0),
            **FRICTIONLESS | {"fill": fill},
        )
        for fill in ("close", "next")
    )
    assert at_next.targets.abs().mean().item() < 0.15 * at_close.targets.abs().mean().item()


@pytest.mark.parametrize("kind", [Kelly, ConstrainedKelly])
def test_an_edge_that_trading_costs_would_eat_is_not_bet_on(kind):
    closes, score, _ = planted(1, 0)  # earns 6 bp a bar on a turnover of 1.1
    assert growth(closes, score, kind()) > 0.05
    assert abs(growth(closes, score, kind(), costs=Costs(slippage_bps=20))) < 0.005


def test_the_yield_of_a_cash_like_asset_does_not_pass_for_an_edge_in_the_others():
    closes, score, _ = planted(0, 3, 2)
    noise = np.random.default_rng(1).normal(0, 1e-4, BARS + 1)
    closes["bills"], score["bills"] = 100 + noise * 100, -noise * 1e4  # a bounce, foreseen
    sizer = Kelly(max_leverage=None, market_sharpe=0)
    result = run(closes, Precomputed(score), sizer, **FRICTIONLESS)
    assert result.targets[["0", "1"]].abs().mean().max() < 0.5


def test_news_in_a_cash_like_asset_alone_teaches_nothing_about_the_others():
    returns = random_returns(600, 2).assign(bills=np.random.default_rng(1).normal(1e-4, 1e-4, 600))

    def signal(bars):
        return [1 + (len(bars) > 600), 1, 1 + (len(bars) > 100)]

    changing, constant = (
        run(closes_of(returns), s, Kelly(0.5, None), **FRICTIONLESS).targets.A0.iloc[-1]
        for s in (signal, Hold())
    )
    assert changing == pytest.approx(constant, rel=0.01)


def test_assets_that_move_as_one_count_once():
    returns = random_returns(1500, 1) + 4e-4
    one, five = (
        run(closes_of(np.tile(returns, copies)), Hold(), Kelly(max_leverage=None), **FRICTIONLESS)
        for copies in (1, 5)
    )
    assert five.targets.iloc[-1].sum() == pytest.approx(one.targets.iloc[-1].sum(), rel=0.05)


class TestWhenKellyStops:
    CLOSES = closes_of(random_returns(900, 1))

    def notes(self, signal, kind=Kelly, **options):
        return run(self.CLOSES, signal, kind(), **options).notes

    def forecast(self, first, stop):
        """Of no return on the bars from `first` to `stop`."""
        return lambda bars: Forecast([0 if first < len(bars) <= stop else 5e-4], [1e-4])

    @pytest.mark.parametrize("kind", [Kelly, ConstrainedKelly])
    def test_it_says_when_and_why(self, kind):
        (note,) = self.notes(self.forecast(700, 999), kind, cash_rate=0, costs=Costs.none())
        day = self.CLOSES.index[700].date()
        assert note.endswith(f"stopped betting on {day}: the signal forecast no return over cash.")

    def test_a_long_pause_is_dated_and_a_short_one_is_not_noted(self):
        (note,) = self.notes(self.forecast(100, 400), cash_rate=0)
        first, last = self.CLOSES.index[[100, 399]].date
        assert f"did not bet from {first} to {last}" in note
        assert self.notes(self.forecast(100, 200), cash_rate=0) == ()

    def test_half_of_a_short_run_is_long_enough(self):
        assert noted(run(self.CLOSES[:60], self.forecast(30, 99), Kelly()), "stopped betting on")
        assert run(self.CLOSES[:60], self.forecast(50, 99), Kelly()).notes == ()

    def test_the_size_of_the_blocks_does_not_move_the_dates(self, monkeypatch):
        whole = self.notes(self.forecast(100, 400))
        monkeypatch.setattr(clock, "BLOCK_CELLS", 7)
        assert self.notes(self.forecast(100, 400)) == whole != ()

    def test_a_short_score_without_an_edge(self):
        (note,) = self.notes(lambda bars: [-1])
        assert "never bet: the scores had shown no edge" in note

    def test_a_fee_that_outweighs_the_forecast(self):
        result = run(self.CLOSES, forecasting([-1e-6], [1e-4]), Kelly(), cash_rate=0)
        assert noted(result, "did not cover the costs and fees")

    def test_the_signals_own_exit_needs_no_note(self):
        assert self.notes(lambda bars: [len(bars) < 300]) == ()


class TestAnnualForecasts:
    CLOSES = closes_of(random_returns(100, 2))

    @pytest.mark.parametrize(("mean", "variance"), [(0.07, 0.03), (0.07, 1e-4), (3e-4, 0.03)])
    def test_they_are_refused(self, mean, variance):
        with pytest.raises(ParameterError, match=r"looks annual.*Divide .* which is 252"):
            run(self.CLOSES, forecasting([mean] * 2, [variance] * 2), Kelly())

    def test_on_monthly_bars_too(self):
        closes = closes_of(np.random.default_rng(0).normal(0.005, 0.045, (60, 1)))
        closes.index = pd.date_range("2010", periods=61, freq="ME")
        with pytest.raises(ParameterError, match="which is 12"):
            run(closes, forecasting([0.07], [0.16**2]), Kelly())
        result = run(closes, forecasting([0.07 / 12], [0.16**2 / 12]), Kelly(), cash_rate=0.04)
        assert result.targets.iloc[-1, 0] == pytest.approx(0.586, abs=0.01)

    def test_the_advice_works(self):
        def signal(bars):
            return Forecast([0.07 / bars.bars_per_year[-1]], [0.16**2 / bars.bars_per_year[-1]])

        result = run(self.CLOSES[["A0"]], signal, Kelly(), cash_rate=0.04)
        assert result.targets.A0.iloc[-1] == pytest.approx(0.586, abs=0.001)

    def test_one_bars_large_mean_is_believed(self):
        def signal(bars):
            return Forecast([0.05 if len(bars) == 21 else 1e-4] * 2, [1e-4] * 2)

        assert run(self.CLOSES, signal, Kelly()).targets.iloc[0].sum() == pytest.approx(2)
