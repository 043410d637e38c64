"""Bars of a week or more, and snapshots at midnight."""

import numpy as np
import pandas as pd
import pytest

from backtester import DataError
from backtester.data import load
from tests.data.holding import dates

CLOSES = 100 * np.exp(np.random.default_rng(0).normal(0, 0.03, 40).cumsum())


def bars(start, freq, count=40):
    time = pd.date_range(start, periods=count, freq=freq, name="Date")
    return pd.DataFrame({"Close": CLOSES[:count]}, time)


@pytest.mark.parametrize(
    ("one", "other", "first"),
    [
        (("2020-01-01", "MS"), ("2020-01-31", "ME"), "2020-01-31"),
        (("2020-02-01", "BMS"), ("2020-02-01", "BME"), "2020-02-29"),
        (("2020-02-01", "BME"), ("2020-02-01", "ME"), "2020-02-29"),
        (("2020-01-15", pd.DateOffset(months=1)), ("2020-01-01", "MS"), "2020-01-31"),
        (("2020-01-06", "W-MON"), ("2020-01-10", "W-FRI"), "2020-01-10"),
        (("2020-01-06", "W-MON"), ("2020-01-12", "W-SUN"), "2020-01-12"),
        (("2020-01-05", "W-SUN"), ("2020-01-10", "W-FRI"), "2020-01-10"),
        (("2010-01-01", "QS"), ("2010-01-01", "BQE"), "2010-03-31"),
        (("1980-01-01", "YS"), ("1980-01-01", "YE"), "1980-12-31"),
    ],
)
def test_two_vendors_share_one_bar_a_period(one, other, first):
    frames = {"A": bars(*one), "B": bars(*other)}
    wide = pd.concat({symbol: f["Close"] for symbol, f in frames.items()}, axis=1, sort=True)
    for prices in load(frames), load(wide):
        assert dates(prices)[0] == first
        np.testing.assert_array_equal(prices.close, np.c_[CLOSES, CLOSES])
        assert prices["A"].time.equals(prices.time)


@pytest.mark.parametrize(
    ("start", "freq", "first"),
    [
        ("2020-02-01", "MS", "2020-02-29"),
        ("2020-02-01", "BME", "2020-02-28"),
        ("2020-01-06", "W-MON", "2020-01-10"),
        ("2020-01-05", "W-SUN", "2020-01-05"),
        ("2010-02-01", "QS-FEB", "2010-04-30"),
        ("1980-06-30", "YE-JUN", "1980-06-30"),
        ("2020-01-01", "30D", "2020-01-01"),
    ],
)
def test_a_file_alone_is_known_at_its_period_s_end(start, freq, first):
    frame = bars(start, freq)
    for source in frame, frame.rename(columns={"Close": "SPY"}):
        assert (dates(load(source))[0], len(load(source))) == (first, 40)


def test_a_coin_s_week_ends_on_sunday():
    assert dates(load({"BTC-USD": bars("2020-01-06", "W-MON")}))[0] == "2020-01-12"


def test_investing_com_dates_a_week_by_the_sunday_before():
    frame = bars("2020-01-05", "W-SUN").assign(**{"Vol.": 1000.0})
    assert dates(load(frame))[0] == "2020-01-10"


def test_a_repeated_last_row_updates_its_bar(read):
    prices = read(
        "Date,Open,High,Low,Close,Dividends\n2024-03-01,9,11,8,10,0\n2024-04-01,10,12,9,11,0\n"
        "2024-05-01,11,14,10,12,0.1\n2024-05-14,12,13,9.5,12.5,0.1\n",
        adjusted=False,
    )
    assert dates(prices) == ["2024-03-31", "2024-04-30", "2024-05-14"]
    fields = prices.open, prices.high, prices.low, prices.close, prices.dividends
    assert [field.iloc[-1, 0] for field in fields] == [11, 14, 9.5, 12.5, 0.1]


def test_an_unfinished_bar_is_not_dated_in_the_future(read):
    text = "Date,Close\n2024-02-29,9.5\n2024-03-28,10\n2024-04-30,11\n2024-05-14,12\n"
    assert dates(read(text))[-2:] == ["2024-04-30", "2024-05-14"]
    today = pd.Timestamp.today().normalize()
    months = pd.DataFrame({"A": CLOSES}, pd.date_range(end=today, periods=40, freq="MS"))
    assert load(months).time[-1] == today


def test_quarters_of_different_months_are_refused():
    with pytest.raises(DataError, match="cover different months"):
        load({"A": bars("2010-01-01", "QS"), "B": bars("2010-02-01", "QS-FEB")})


def test_a_snapshot_at_midnight_closes_the_day_before(read):
    rows = "".join(f"2024-01-{day} 00:00:00 UTC,{day}.5,90,5\n" for day in (10, 11, 12))
    prices = read("snapped_at,price,market_cap,total_volume\n" + rows)
    assert dates(prices) == ["2024-01-09", "2024-01-10", "2024-01-11"]


def test_one_long_gap_among_daily_bars_is_no_period():
    days = pd.to_datetime(["2019-03-01", "2020-03-02", "2020-03-03"])
    assert list(load(pd.DataFrame({"A": [1.0, 1.1, 1.2]}, days)).time) == list(days)
