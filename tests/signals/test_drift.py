import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import backtest
from backtester.data import load
from backtester.signals import Drift
from tests.markets import walks


def last_forecast(close, signal, **options):
    seen = []

    def sizer(forecast, portfolio):
        seen.append(forecast)
        return np.zeros(len(forecast.score))

    backtest(load(close, adjusted=True), signal, sizer, cash_rate=0, **options)
    return seen[-1]


@pytest.mark.parametrize("assets", [1, 3])
def test_the_mean_is_shrunk_towards_its_betas_share_of_the_premium(assets):
    close = walks(300, assets, 0)
    forecast = last_forecast(close, Drift(0.5, market_sharpe=0.3), bars_per_year=252)
    returns = close.pct_change().dropna()
    market = returns.mean(axis=1)
    variance = (market**2).ewm(halflife=63).mean()
    earned = (market / variance.shift() ** 0.5)[20:]
    sharpe = (0.3 / 252**0.5 * 252 / 0.15**2 + earned.sum()) / (252 / 0.15**2 + len(earned))
    covariance = returns.mul(market, axis=0).ewm(halflife=63).mean().iloc[-1]
    equilibrium, prior_bars = sharpe * covariance / variance.iloc[-1] ** 0.5, assets * 252 / 0.5**2
    assert forecast.mean == approx((returns.sum() + prior_bars * equilibrium) / (299 + prior_bars))
    assert forecast.variance == approx((returns**2).ewm(halflife=63).mean().iloc[-1])


def test_a_funds_annual_moments_do_not_depend_on_a_coins_weekends():
    days = pd.date_range("2015-01-05", periods=1500)
    moves = np.random.default_rng(0).normal(1e-3, [0.03, 0.01], (1500, 2))
    close = pd.DataFrame(100 * np.cumprod(1 + moves, axis=0), days, ["coin", "fund"])
    close.loc[days.day_of_week > 4, "fund"] = np.nan
    weekdays = last_forecast(close.dropna(), Drift(), bars_per_year=365 * 5 / 7)
    every_day = last_forecast(close, Drift(), bars_per_year=365)
    assert every_day.variance[1] == approx(weekdays.variance[1] * 5 / 7, rel=0.02)
    assert every_day.mean[1] == approx(weekdays.mean[1] * 5 / 7, rel=0.05)


def test_on_monthly_bars_a_late_listing_waits_a_year_and_risk_forgets_in_one():
    close = walks(60, 2, 0).set_axis(pd.date_range("2010", periods=60, freq="ME"))
    close.iloc[:47, 1] = np.nan
    forecast = last_forecast(close, Drift())
    assert forecast.variance == approx((close.pct_change() ** 2).ewm(halflife=12).mean().iloc[-1])
    assert np.isnan(last_forecast(close[:-1], Drift()).mean[1])
