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


@pytest.mark.parametrize(
    ("name", "discount", "paid"),
    [  # price = 100 × (1 − discount × days / 360), and the yield is (100 / price − 1) × 365 / days
        ("DTB3", 5.30, (100 / 98.660278 - 1) * 365 / 91),
        ("DTB4WK", 5.30, (100 / 99.587778 - 1) * 365 / 28),
        ("DTB6", 5.30, (100 / 97.320556 - 1) * 365 / 182),
        ("DGS3MO", 5.30, 0.053),
    ],
)
def test_a_discount_rate_is_shown_as_quoted_and_paid_as_a_yield(save, name, discount, paid):
    path = save(f"DATE,{name}\n2024-01-01,{discount}\n2024-01-02,{discount}\n")
    rates = load_rate(path)
    assert rates.tolist() == pytest.approx([discount / 100] * 2)
    by_name = pd.Series(discount / 100, TIME, name=name)
    for given in (path, rates, rates.loc["2024"], load_rate(rates), by_name):
        np.testing.assert_allclose(365 * cash_returns(given), paid, rtol=1e-5)


def test_a_years_bill_yields_what_a_bond_with_two_coupons_would(save):
    paid = 365 * cash_returns(save("DATE,DTB1YR\n2024-01-01,5\n"))[0]
    price = 1 - 0.05 * 364 / 360
    assert price * (1 + paid / 2) * (1 + paid * (364 - 182.5) / 365) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a", "DATE,TB3MS\n2024-01-01,5.22\n"),
        ("TB3MS", "Date,percent\n2024-01-01,5.22\n2024-02-01,5.24\n"),
        ("^IRX", "Date,Close\n2024-01-01,5.22\n2024-02-01,5.24\n2024-03-01,5.25\n"),
    ],
)
def test_a_months_figure_dated_by_its_first_day_waits_for_its_end(save, name, text):
    assert load_rate(save(text, f"{name}.csv")).index[0] == pd.Timestamp("2024-02-01")


def test_a_series_of_monthly_means_is_moved_once():
    means = pd.Series(0.0522, pd.date_range("2024-01", periods=4, freq="MS"), name="TB3MS")
    assert load_rate(load_rate(means)).index[0] == pd.Timestamp("2024-02-01")


NEAR_ZERO = [
    [0.08, 0.14, 0.11, 0.32, 0.2],
    [0.05, 0.03, 0.04, 0.02, 0.04, 0.03],
    [0.035, 0.043, 0.028, 0.04, 0.025, 0.038],
    [5.2, 5.3],
]


@pytest.mark.parametrize("header", ["Rate", "cash_rate", "Yield"])
@pytest.mark.parametrize("percent", NEAR_ZERO)
def test_percentages_are_not_paid_as_fractions_and_the_advice_works(save, header, percent):
    rows = "".join(f"2024-01-0{day},{rate}\n" for day, rate in enumerate(percent, 1))
    path = save(f"Date,{header}\n{rows}")
    with pytest.raises(DataError, match=r"Head the column 'percent'.*percent=True"):
        cash_returns(path)
    for mended in (save(f"Date,percent\n{rows}", "mended.csv"), load_rate(path, percent=True)):
        assert 365 * cash_returns(mended)[0] == pytest.approx(percent[0] / 100)


@pytest.mark.parametrize("percent", NEAR_ZERO)
def test_nor_are_they_in_a_series(percent):
    rates = pd.Series(percent, pd.date_range("2024-01-01", periods=len(percent)))
    for given in (rates, 100 * load_rate(rates, percent=True)):
        with pytest.raises(DataError, match="divide by 100"):
            cash_returns(given)
    assert 365 * cash_returns(rates / 100)[0] == pytest.approx(percent[0] / 100)


def test_a_frames_header_can_say_percent():
    assert load_rate(pd.DataFrame({"Rate (%)": 0.05}, TIME)).iloc[0] == 0.0005


def test_a_high_rate_is_paid_when_it_is_said_to_be_meant(save):
    path = save("Date,fraction\n2024-01-01,0.45\n")
    for given in (path, load_rate(path), load_rate(pd.Series(0.45, TIME), percent=False)):
        np.testing.assert_allclose(365 * cash_returns(given), 0.45)


def test_round_fractions_that_move_like_rates_are_paid(save):
    rows = zip(range(2019, 2025), [0.02, 0.005, 0.0, 0.02, 0.05, 0.045], strict=True)
    path = save("Date,Rate\n" + "".join(f"{year}-01-01,{rate}\n" for year, rate in rows))
    np.testing.assert_allclose(365 * cash_returns(path), 0.045)


def test_no_year_of_real_bill_rates_is_paid_a_hundredfold(real_prices, save):
    quoted = pd.read_csv(real_prices / "market/rates/DTB3.csv", index_col=0).iloc[:, 0].dropna()
    for _, percent in quoted.rename("Rate").rename_axis("Date").groupby(quoted.index.str[:4]):
        with pytest.raises(DataError, match="percent"):
            load_rate(save(percent.to_csv()))
        assert load_rate(save((percent / 100).to_csv())).tolist() == pytest.approx(percent / 100)
