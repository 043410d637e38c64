import numpy as np
import pandas as pd
import pytest

from backtester import BacktestError, Costs, DataError, backtest
from backtester.data import load_rate

TIME = pd.date_range("2024-01-01", periods=4)
FLAT = pd.DataFrame({"A": 10.0}, TIME)


def cash_returns(rate, prices=FLAT):
    result = backtest(prices, lambda bars: [0.0], cash_rate=rate, costs=Costs.none())
    return result.equity.pct_change().to_numpy()[1:]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a", "observation_date,DTB3\n2024-01-01,3.65\n2024-01-02,\n2024-01-03,-0.05\n"),
        ("a", "DATE,DTB3\n2024-01-01,3.65\n2024-01-02,.\n2024-01-03,-0.05\n"),
        ("^IRX", "Date,Open,Close,Adj Close\n2024-01-01,3,3.65,3.65\n2024-01-03,0,-0.05,-0.05\n"),
        ("a", "Price,Close\nTicker,^IRX\nDate,\n2024-01-01,3.65\n2024-01-03,-0.05\n"),
        ("a", "Date;Yield\n2024-01-03;-0,05%\n2024-01-01;3,65 %\n"),
        ("a", "Date,Rate\n2024-01-01,0.0365\n2024-01-03,-0.0005\n"),
    ],
)
def test_files_of_rates(save, name, text):
    rate = load_rate(save(text, f"{name}.csv"))
    assert rate.to_dict() == pytest.approx({TIME[0]: 0.0365, TIME[2]: -0.0005})


def test_cash_earns_the_rate_known_at_the_last_close(save):
    path = save("DATE,DGS3MO\n2024-01-01,3.65\n2024-01-03,7.3\n2024-01-04,20\n")
    for rate in (path, load_rate(path)):
        np.testing.assert_allclose(cash_returns(rate), [1e-4, 1e-4, 2e-4])


def test_a_days_rate_is_unknown_during_that_day():
    hours = pd.DataFrame({"A": 10.0}, pd.date_range("2024-01-02 10:00", periods=3, freq="h"))
    rate = pd.Series([0.0365, 0.2], TIME[:2])
    np.testing.assert_allclose(cash_returns(rate, hours), 1e-4 / 24)


def test_a_months_average_is_known_when_the_month_is_over(save):
    rate = load_rate(save("DATE,TB3MS\n2024-01-01,5.22\n2024-02-01,5.24\n2024-03-01,5.25\n"))
    assert rate.loc["2024-02-01"] == pytest.approx(0.0522)


@pytest.mark.parametrize("rate", [2, pd.Series(2.0, TIME)])
def test_two_where_two_percent_was_meant(rate):
    with pytest.raises(BacktestError, match=r"0\.02"):
        cash_returns(rate)


def test_low_bill_rates_in_percent_are_not_taken_for_fractions():
    series = pd.Series([0.05, 0.04, 0.14, 0.09], TIME, name="DTB3")
    with pytest.raises(DataError, match="percent"):
        load_rate(series)
    assert load_rate(series / 100).iloc[0] == load_rate(series, percent=True).iloc[0] == 0.0005


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,Yield\n2024-01-01,0.05\n", "does not say whether 'Yield' is in percent"),
        ("Date,Close\n2024-01-01,470.5\n", "file of prices"),
        ("DATE,DTB3,DTB6\n2024-01-01,5.1,5.2\n", "several series"),
        ("DATE,DTB3\n2024-01-01,5.1\n2024-01-01,5.2\n", "row 3"),
    ],
)
def test_refusals(save, text, message):
    with pytest.raises(DataError, match=message):
        load_rate(save(text))
