"""Other currencies, and histories lengthened with a proxy."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import BacktestError, Costs, Result, backtest, next_orders
from backtester.data import Prices, load, yahoo
from tests.data.fake_yahoo import CLOSES, chart

DAYS = pd.bdate_range("2024-01-02", periods=4)
EUROS = pd.Series([0.8, 1.0, 0.8, 0.5], DAYS)  # for a dollar
SPY = pd.DataFrame({"SPY": [100.0, 110.0, 100.0, 120.0]}, DAYS)
IN_EUROS = [80, 110, 80, 60]
ECB = "Date,USD,JPY,GBP,SKK,\n" + "".join(
    f"{day:%Y-%m-%d},{1 / rate},160,0.8,N/A,\n" for day, rate in EUROS[::-1].items()
)
FREE = {"costs": Costs.none(), "fill": "close"}


def csv(header, rates):
    return rates.to_frame(header).to_csv(index_label="Date")


@pytest.mark.parametrize(
    "fx",
    [
        EUROS,
        {"USD": EUROS},
        {"SPY": EUROS},
        pd.DataFrame({"USD": EUROS, "GBP": 1.2}),
        pd.DataFrame({"USD": 1 / EUROS, "GBP": 0.8}),
    ],
)
def test_rates_in_memory(fx):
    assert load(SPY, currency="eur", fx=fx).close["SPY"].tolist() == approx(IN_EUROS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("eurofxref-hist.csv", ECB),
        ("lower.csv", ECB.lower()),
        ("r.csv", csv("rate", EUROS)),
        ("r.csv", csv("USD/EUR", EUROS)),
        ("r.csv", csv("USD per EUR", 1 / EUROS)),
        ("r.csv", csv("DEXUSEU", 1 / EUROS)),
        ("EURUSD=X.csv", pd.DataFrame({"Open": 9, "Close": 1 / EUROS}).to_csv(index_label="Date")),
    ],
    ids=lambda value: value[:16],
)
def test_a_file_is_read_the_way_that_it_runs(save, name, text):
    assert load(SPY, currency="EUR", fx=save(text, name)).close["SPY"].tolist() == approx(IN_EUROS)


def test_mixed_markets_cross_through_the_euro(save):
    close = SPY.assign(**{"7203.T": 1600.0, "SAP.DE": 10.0, "VOD.L": 80.0})
    prices = load(close, currency="USD", fx=save(ECB), quoted_in={"VOD.L": "GBp"})
    assert prices.close.iloc[-1].tolist() == approx([120, 20, 20, 2])
    assert "T-bill" in backtest(prices, {"7203.T": 1}).assumptions["cash_rate"]


def test_the_result_shows_the_currency_s_part_and_keeps_it(tmp_path):
    paid = pd.DataFrame({"SPY": [10.0]}, DAYS[2:3])
    prices = load(Prices(SPY, dividends=paid), currency="EUR", fx=EUROS)
    assert prices.dividends["SPY"].sum() == approx(8)
    result = backtest(prices, {"SPY": 1}, **FREE)
    assert result.assumptions["cash_rate"] == 0
    for run in (result, Result.load(result.save(tmp_path / "r"))):
        assert np.exp(run.currency_growth.sum()).tolist() == approx([1.2 * 1.1, 0.5 / 0.8])
        assert "-17.5% in all would have been +32.0%" in " ".join(str(run).split())
    assert backtest(SPY, {"SPY": 1}).currency_growth is None


def test_only_the_foreign_half_earns_the_currency():
    close = SPY.assign(**{"SPY": 100.0, "SAP": 50.0})
    prices = load(close, currency="EUR", fx=EUROS, quoted_in={"SAP": "EUR"})
    result = backtest(prices, {"SPY": 0.5, "SAP": 0.5}, **FREE)
    assert np.expm1(result.currency_growth["currency"]).tolist() == approx(
        [0, 0.125, -0.1, -0.1875]
    )
    assert result.currency_growth["local"].tolist() == approx([0] * 4)


def test_no_bar_has_a_later_rate():
    assert load(SPY, currency="EUR", fx=EUROS.drop(DAYS[1])).close["SPY"].iloc[1] == approx(88)
    hours = pd.date_range("2024-01-03 10:00", periods=5, freq="h", tz="America/New_York")
    prices = load(pd.DataFrame({"SPY": 100.0}, hours), currency="EUR", fx=EUROS)
    assert prices.close["SPY"].tolist() == approx([80] * 5)


def test_a_month_s_bar_has_the_rate_of_its_end():
    months = pd.DataFrame({"SPY": 100.0}, pd.date_range("2023-01-01", periods=5, freq="MS"))
    days = pd.date_range("2023-01-01", "2023-06-30")
    prices = load(months, currency="EUR", fx=pd.Series(days.day / 31, days))
    assert prices.close["SPY"].iloc[0] == approx(100)


LATER = SPY.set_axis(DAYS + pd.Timedelta(days=7))


@pytest.mark.parametrize(
    ("close", "options", "message"),
    [
        (SPY, {"fx": None}, "no rate from USD to EUR, for SPY"),
        (SPY, {"fx": EUROS[1:]}, "on 2024-01-02. Its first is of 2024-01-03.*trim_to_fx"),
        (LATER, {"fx": EUROS[:2]}, "on 2024-01-11. Its latest is of 2024-01-03"),
        (SPY, {"fx": (1 / EUROS).rename("EURUSD=X")}, "upside down"),
        (SPY, {"fx": EUROS / 120, "currency": "JPY"}, "upside down"),
        (SPY, {"fx": EUROS * 0}, "impossible rate on 2024-01-02"),
        (SPY, {"fx": 0.9}, "must be a Series"),
        (SPY, {"currency": None}, "Name the account's currency"),
        (SPY, {"currency": "USD", "fx": {"EUR": EUROS}}, "converts nothing"),
        (SPY.assign(**{"NESN.SW": 9.0}), {}, "one rate, but the prices are in USD and CHF"),
    ],
)
def test_bad_rates_are_refused(close, options, message):
    with pytest.raises(BacktestError, match=message):
        load(close, **{"currency": "EUR", "fx": EUROS} | options)


@pytest.mark.parametrize(
    ("header", "message"), [("USD", "which way its rate runs"), ("USDJPY", "upside down")]
)
def test_bad_files_are_refused(save, header, message):
    with pytest.raises(BacktestError, match=message):
        load(SPY, currency="JPY", fx=save(csv(header, EUROS / 120)))


@pytest.mark.parametrize(
    ("others", "message"), [({"CHF": 1.05}, "which way"), ({"JPY": 0.006}, "upside down")]
)
def test_a_file_in_euros_per_unit_is_not_taken_for_the_ecb_s(save, others, message):
    text = pd.DataFrame({"USD": EUROS, **others}).to_csv(index_label="Date")
    with pytest.raises(BacktestError, match=message):
        load(SPY, currency="EUR", fx=save(text))


def test_bars_outside_the_rates_can_be_left_out():
    prices = load(SPY, currency="EUR", fx=EUROS[1:], trim_to_fx=True)
    assert prices.close["SPY"].tolist() == approx(IN_EUROS[1:])
    assert "SPY is cut" in prices.notes[0]


def test_a_benchmark_must_be_converted_too(save):
    with pytest.raises(BacktestError, match="the benchmark is not"):
        backtest(load(SPY, currency="EUR", fx=EUROS), {"SPY": 1}, benchmark=save(SPY.to_csv()))


def test_yahoo_fetches_its_own_rates(server):
    server.charts["SAP.DE"] = chart(CLOSES, zone="Europe/Berlin", currency="EUR")
    server.charts["USDEUR=X"] = chart(
        EUROS[1:].tolist(), "2024-01-03", zone="Europe/London", instrumentType="CURRENCY"
    )
    close = yahoo("SPY,SAP.DE", currency="EUR").close
    assert close["SPY"].dropna().tolist() == approx((CLOSES * EUROS)[1:].tolist())
    assert close["SAP.DE"].tolist() == CLOSES
    with pytest.raises(BacktestError, match="USDEUR=X has no rate from USD to EUR for SPY"):
        yahoo("SPY", start="2024-01-02", currency="EUR")


def young_and_old():
    close = pd.DataFrame({"OLD": [100.0, 55.0, 50.0, 70.0], "NEW": [None, None, 10.0, 11.0]}, DAYS)
    splits, paid = (pd.DataFrame({"OLD": [x]}, DAYS[[at]]) for x, at in ((2.0, 1), (5.0, 2)))
    return Prices(close, splits=splits, dividends=paid)


def test_a_proxy_lends_its_total_returns():
    prices = young_and_old()
    longer = prices.extend("NEW", using="OLD")
    assert longer.adjusted_close["NEW"].pct_change()[1:].tolist() == approx([0.1, 0, 0.1])
    assert longer.close["NEW"][2:].tolist() == [10, 11]
    assert prices.close["NEW"].count() == 2
    assert prices[["NEW"]].extend("NEW", prices[["OLD"]]).close["NEW"].equals(longer.close["NEW"])


def test_every_result_names_the_splice(tmp_path):
    longer = young_and_old().extend("NEW", using="OLD")
    result = backtest(longer, {"NEW": 1})
    for run in (
        result,
        Result.load(result.save(tmp_path / "r")),
        backtest(longer, {"OLD": 1}, benchmark="NEW"),
        next_orders(longer, {"NEW": 1}, holdings={}, cash=99),
    ):
        assert any(n.startswith("Before 2024-01-04, NEW is spliced from OLD") for n in run.notes)


def test_a_splice_keeps_the_currency_s_part():
    longer = load(young_and_old(), currency="EUR", fx=EUROS).extend("NEW", using="OLD")
    growth = backtest(longer, {"NEW": 1}, **FREE).currency_growth
    assert np.exp(growth.sum()).tolist() == approx([1.21, 0.5 / 0.8])


@pytest.mark.parametrize(
    ("symbol", "using", "message"),
    [
        ("OLD", "NEW", "no earlier than OLD"),
        ("NEW", "ELD", "no prices for 'ELD'"),
        ("NEW", SPY[:2], "no bar in common"),
    ],
)
def test_a_useless_proxy_is_refused(symbol, using, message):
    with pytest.raises(BacktestError, match=message):
        young_and_old().extend(symbol, using)


def test_spy_in_euros_by_the_ecb(real_prices):
    (spy,), (ecb,) = real_prices.rglob("core/SPY.csv"), real_prices.rglob("ecb_fx.csv")
    dollars = load(spy).adjusted_close["SPY"]["2005":"2020"]
    rates = pd.read_csv(ecb, index_col=0, parse_dates=True)["USD"].sort_index()
    expected = dollars / rates.reindex(dollars.index, method="ffill")
    prices = load(spy, currency="EUR", fx=ecb, trim_to_fx=True)
    result = backtest(prices, {"SPY": 1}, start=2005, end=2020, **FREE)
    np.testing.assert_allclose(result.equity / 1e5, expected / expected.iloc[0], rtol=1e-9)
