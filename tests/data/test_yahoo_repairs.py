"""Planted errors of the kinds that Yahoo makes, and sound data that must come through unchanged."""

import numpy as np
import pandas as pd
import pytest
from yfinance.scrapers.history import PriceHistory

from backtester.data import yahoo
from tests.data.fake_yahoo import CLOSES, chart
from tests.data.holding import closes


def paying(paid, level=100.0, volatility=0.002, bars=250):
    """Closes that fall by each payment, and the growth of a holding in them."""
    growth = np.exp(np.random.default_rng(1).normal(0, volatility, bars))
    close = [level]
    for bar in range(1, bars):
        close.append(close[-1] * growth[bar] - paid.get(bar, 0))
    return close, growth[1:].prod()


def year(close, **facts):
    return chart(list(close), "2023-01-02 09:30", **facts)


def growth_of(prices):
    worth = prices.adjusted_close.iloc[:, 0]
    return worth.iloc[-1] / worth.iloc[0]


def payments(prices):
    paid = prices.dividends.iloc[:, 0].to_numpy()
    return {bar: paid[bar] for bar in np.flatnonzero(paid)}


@pytest.mark.parametrize("repair", [True, False])
@pytest.mark.parametrize(
    ("income", "gain", "listed"),
    [(1.0, 9.0, 10.0), (4.0, 2.0, 6.0), (0.0, 25.0, 25.0), (1.0, 9.0, 1.0), (4.0, 2.0, 4.0)],
)
def test_a_capital_gain_counts_once(server, income, gain, listed, repair):
    """Yahoo's dividend may include the gain, and its adjusted close always counts both."""
    close, growth = paying({100: income + gain})
    fund = year(close, dividends={100: listed + gain}, instrumentType="MUTUALFUND")
    day = fund["timestamp"][100]
    fund["events"] = {
        "dividends": {day: {"date": day, "amount": listed}},
        "capitalGains": {day: {"date": day, "amount": gain}},
    }
    server.charts["F"] = fund
    prices = yahoo("F", repair=repair)
    assert growth_of(prices) == pytest.approx(growth)
    assert prices.quotes.splits is None
    assert ["counts twice" in note for note in prices.notes] == [True] * (listed > income)


def test_a_dividend_in_the_wrong_unit_is_repaired_and_told(server):
    close, growth = paying({60: 0.5, 120: 0.5, 180: 0.5})
    server.charts["X"] = year(close, dividends={60: 0.5, 120: 50.0, 180: 0.5})
    prices = yahoo("X")
    assert growth_of(prices) == pytest.approx(growth)
    assert prices.notes == ("X: yfinance's repair changed the dividend on 2023-06-19.",)
    assert yahoo("X").notes == prices.notes  # from the cache
    assert yahoo("X", start="2023-07").notes == ()


def test_closes_in_the_wrong_unit_are_repaired_and_told(server):
    close, _ = paying({})
    server.charts["X"] = year([c * 100 if bar == 40 else c for bar, c in enumerate(close)])
    prices = yahoo("X")
    np.testing.assert_allclose(closes(prices), close)
    assert prices.notes == ("X: yfinance's repair changed the prices on 2023-02-27.",)


def test_a_bond_funds_second_december_dividend_is_kept(server):
    paid = {195: 0.30, 217: 0.31, 238: 0.30, 248: 0.31}
    close, _ = paying(paid, volatility=0.004)
    server.charts["X"] = year(close, dividends=paid, instrumentType="ETF")
    prices = yahoo("X")
    assert (payments(prices), prices.notes) == (pytest.approx(paid), ())


@pytest.mark.parametrize("pence", [0.1, 4.0, 20.0])
@pytest.mark.parametrize(("unit", "currency"), [("GBp", "GBP"), ("ZAc", "ZAR")])
def test_minor_units(server, unit, currency, pence):
    paid = dict.fromkeys(range(30, 250, 60), pence)
    close, _ = paying(paid, level=800.0, volatility=0.006)
    server.charts["X"] = year(close, dividends=paid, currency=unit)
    prices = yahoo("X")
    np.testing.assert_allclose(closes(prices), np.divide(close, 100))
    assert payments(prices) == pytest.approx(dict.fromkeys(paid, pence / 100))
    assert prices.origins["X"].currency == currency


@pytest.mark.parametrize("scale", [-1.0, 0.5, 1.5])
def test_a_broken_adjusted_close_invents_no_split(server, scale):
    close, growth = paying({100: 1.0})
    server.charts["X"] = broken = year(close, dividends={100: 1.0})
    adjusted = broken["indicators"]["adjclose"][0]["adjclose"]
    adjusted[:50] = [value * scale for value in adjusted[:50]]
    prices = yahoo("X", repair=False)
    assert (growth_of(prices), prices.quotes.splits) == (pytest.approx(growth), None)
    assert "adjusted close of X is impossible" in prices.notes[0]


def test_a_repair_that_fails_costs_no_prices(server, monkeypatch):
    monkeypatch.setattr(PriceHistory, "_fix_zeroes", lambda *_: {}["missing"])
    prices = yahoo("SPY")
    assert closes(prices) == CLOSES
    assert "repair of SPY failed (KeyError)" in prices.notes[0]


@pytest.mark.parametrize("symbol", ["AGG", "BIL"])
def test_real_bond_funds_keep_every_dividend(server, real_prices, symbol):
    path = real_prices / "market" / "multi_asset" / f"{symbol}.csv"
    real = pd.read_csv(path, index_col=0).loc["2018":"2024"]
    paid = {bar: amount for bar, amount in enumerate(real["Dividends"]) if amount}
    server.charts["X"] = chart(real["Close"].tolist(), "2016-01-04 09:30", dividends=paid)
    assert payments(yahoo("X")) == pytest.approx(paid)
