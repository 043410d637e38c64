"""`safe_withdrawal_rate`, against an annuity, a hand-written loop and `backtest`."""

import json

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, ParameterError, backtest, safe_withdrawal_rate
from backtester.data import Prices
from backtester.rules import ManagementFee, Taxes, Withdrawals
from tests.research.test_simulate import HERE, PLAIN, TAXES, market, monthly

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")


@pytest.mark.parametrize("method", ["bootstrap", "history"])
@pytest.mark.parametrize(("years", "expected"), [(30, 0.0556), (2, 1.04 / 2.04), (1, 1)])
def test_a_constant_real_return_gives_the_annuity(method, years, expected):
    prices = monthly(np.full(375, np.log(1.04 * 1.03) / 12))
    terms = {**PLAIN, "inflation": 0.03, "years": years, "paths": 3, "method": method}
    assert safe_withdrawal_rate(prices, {"A": 1}, **terms) == pytest.approx(expected, abs=5e-5)


def test_shillers_series_agrees_with_a_plain_loop(real_prices):
    table = pd.read_csv(real_prices / "market/macro/shiller.csv", index_col=0, parse_dates=True)
    table = table[:"2023-06"].set_axis(table[:"2023-06"].index + pd.offsets.MonthEnd(0))
    price, paid, cpi = table["SP500"], table["Dividend"] / 12, table["Consumer Price Index"]
    growth = ((price + paid) / price.shift() * cpi.shift() / cpi).to_numpy()
    starts = np.arange(len(table) - 360)
    low, high = np.zeros(len(starts)), np.ones(len(starts))
    for _ in range(30):
        rate, balance = (low + high) / 2, np.ones(len(starts))
        for month in range(360):
            balance = (balance - rate * (month % 12 == 0)) * growth[starts + month + 1]
        low, high = np.where(balance >= 0, [rate, high], [low, rate])

    prices = Prices(price.to_frame("SP"), dividends=paid.to_frame("SP"))
    terms = {**PLAIN, "inflation": cpi, "method": "history", "rebalance": "once"}
    found = safe_withdrawal_rate(prices, {"SP": 1}, years=30, success=1, **terms)
    np.testing.assert_allclose(found.rates, low, atol=2e-6)
    assert found == pytest.approx(low.min(), abs=2e-6)
    assert found.rates.idxmin().year == 1929


def test_the_last_withdrawal_leaves_the_tax_on_its_sale():
    """1 − r doubles. Half of the gain is tax, so the second withdrawal is r = 1.5 (1 − r)."""
    close = pd.Series(2 ** (np.arange(40) / 12), pd.date_range("2000-01", periods=40, freq="ME"))
    prices = Prices(close.to_frame("A"), includes_dividends=False)
    terms = {**PLAIN, "years": 2, "method": "history", "rules": [Taxes(0.5)], "inflation": 0}
    found = safe_withdrawal_rate(prices, {"A": 1}, **terms)
    np.testing.assert_allclose(found.rates, 0.6, atol=1e-5)


def test_the_rate_is_the_edge_of_a_backtest_with_taxes_and_costs():
    weights = {"A": 0.5, "B": 0.4}
    terms = {"costs": Costs(20, 20), "inflation": 0.05, "rebalance": "monthly"}
    rules = [TAXES, ManagementFee(0.01)]
    found = safe_withdrawal_rate(
        market(), weights, years=5, method="history", rules=rules, executor=HERE, **terms
    )
    start, time = found.rates.index[1], market().time
    dates = [
        time[time <= start + pd.offsets.MonthEnd(0) + pd.offsets.MonthEnd(12 * n)][-1]
        for n in range(1, 5)
    ]
    for factor, lasts in (0.995, True), (1.005, False):
        amount = factor * found.rates.iloc[1] * 100_000
        plan = [*rules, Withdrawals(pd.Series(amount, dates), indexed=True)]
        span = {"start": start, "end": dates[-1], "capital": 100_000 - amount}
        assert (
            backtest(market(), weights, rules=plan, **span, **terms).depleted_on is None
        ) == lasts


def test_the_rate_lasts_on_the_share_of_paths_asked_for(tmp_path):
    rate = safe_withdrawal_rate(market(), {"A": 1}, years=8, paths=20, success=0.9, executor=HERE)
    assert isinstance(rate, float)
    assert (rate.rates >= rate).sum() == 18
    assert json.loads(json.dumps(rate.to_dict()))["rate"] == rate
    assert f"Withdrawing {rate:.2%}" in rate.text()
    assert f"{rate:.2%}" in rate.report(tmp_path / "rate.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"success": 95}, "0.95 is 95%"),
        ({"years": 2.5}, "whole number"),
        ({"years": 5, "rules": [Withdrawals(40_000)]}, "finds the withdrawal itself"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ParameterError, match=message):
        safe_withdrawal_rate(market(), {"A": 1}, **given)
