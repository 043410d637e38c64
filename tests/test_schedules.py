"""Schedules, against pandas and against the exchange's real holidays."""

import sys

import numpy as np
import pandas as pd
import pytest

from backtester import ParameterError, Stream, backtest, next_orders
from backtester.cli.run_options import read_schedule
from backtester.data import sample
from backtester.market import trading_days
from backtester.rules import Deposits
from backtester.schedules import Monthly, Quarterly, Weekly, Yearly, as_schedule
from backtester.signals import Hold

NYSE = sample()["KO"].close.loc["2020-11-02":"2021-12-31"]  # with Good Friday and Memorial Day
PERIODS = {Weekly: "W", Monthly: "M", Quarterly: "Q", Yearly: "Y"}


def flat(time):
    return pd.DataFrame({"A": 1.0}, time)


def decisions(close, rebalance, **options):
    return backtest(close, Hold(), rebalance=rebalance, cash_rate=0, **options).decisions


def streamed(close, rebalance, primed=0):
    stream = Stream(close.columns, Hold(), rebalance=rebalance, cash_rate=0)
    if primed:
        stream.prime(close[:primed])
    for time, row in zip(close.index[primed:], close.to_numpy()[primed:], strict=True):
        stream.push(time, row)
    return stream.result().decisions


@pytest.mark.parametrize("kind", PERIODS)
@pytest.mark.parametrize("day", [-1, -3, 1, 3])
def test_the_day_is_counted_in_trading_days(kind, day):
    close = NYSE.loc["2021":]
    nth = close.groupby(close.index.to_period(PERIODS[kind])).nth(day - (day > 0)).index
    assert list(decisions(NYSE, kind(day), start="2021")) == list(nth.union(close.index[:1]))


@pytest.mark.parametrize("rebalance", ["weekly", "monthly", Monthly(-3), Monthly(21), Yearly(-40)])
def test_a_stream_knows_the_holidays_to_come(rebalance):
    assert list(streamed(NYSE, rebalance)) == list(decisions(NYSE, rebalance))


@pytest.mark.parametrize(
    "time",
    [
        pd.bdate_range("2021-01-01", "2021-07-09"),  # trades on New York's holidays
        pd.date_range("2021-01-01", "2021-08-09"),
        pd.date_range("2021-01-29", periods=60, freq="W-FRI"),
        pd.date_range("2021-01-01", periods=30, freq="BME"),
        pd.date_range("2021-01-18", "2021-04-02", freq="6h", tz="Asia/Tokyo"),
    ],
    ids=["weekdays", "every day", "weekly", "monthly", "intraday"],
)
@pytest.mark.parametrize("rebalance", ["monthly", "quarterly", Monthly(2)])
def test_a_stream_learns_its_calendar_from_its_bars(time, rebalance):
    assert list(streamed(flat(time), rebalance)) == list(decisions(flat(time), rebalance))


def test_a_stream_catches_up_after_a_closure_that_no_calendar_has():
    close = NYSE.loc["2021-06-01":"2021-07-06"].drop(pd.Timestamp("2021-06-30"))
    assert streamed(close, "monthly").strftime("%m-%d").tolist() == ["06-01", "07-01"]


@pytest.mark.parametrize(
    ("symbol", "rebalance", "last", "is_due"),
    [
        ("KO", "monthly", "2021-05-28", True),
        ("KO", "monthly", "2021-05-27", False),
        ("KO", "monthly", "2020-08-28", False),
        ("VOD.L", "monthly", "2020-08-28", True),
        ("VOD", Monthly(calendar="XLON"), "2020-08-28", True),
    ],
)
def test_the_last_bar_is_judged_by_the_exchange_s_calendar(symbol, rebalance, last, is_due):
    close = pd.DataFrame({symbol: 1.0}, pd.bdate_range(end=last, periods=15))
    assert (decisions(close, rebalance)[-1] == close.index[-1]) == is_due
    orders = next_orders(close, Hold(), holdings={"cash": 100}, rebalance=rebalance, cash_rate=0)
    assert any("not a rebalance day" in note for note in orders.notes) != is_due


@pytest.mark.parametrize("end", ["2021-06-15", "2021-06-28", "2021-06-30", "2021-07-30"])
def test_a_plain_monthly_run_needs_no_calendar(end, monkeypatch):
    trading_days.holidays.cache_clear()
    monkeypatch.setitem(sys.modules, "exchange_calendars", None)
    assert pd.Timestamp("2021-05-28") in decisions(NYSE[:end], "monthly")


def test_a_date_without_a_bar_is_decided_at_the_next_close():
    dates = ["2021-05-31", "2021-03-03", pd.Timestamp("2019-01-01"), np.datetime64("2030-01-01")]
    expected = list(pd.to_datetime(["2020-11-02", "2021-03-03", "2021-06-01"]))
    assert list(decisions(NYSE, dates)) == list(streamed(NYSE, dates, primed=70)) == expected


def test_a_date_stands_for_its_last_intraday_close():
    close = flat(pd.date_range("2024-01-01", periods=20, freq="6h"))
    assert decisions(close, ["2024-01-03"])[-1] == pd.Timestamp("2024-01-03 18:00")
    assert decisions(close, ["2024-01-03 05:00"])[-1] == pd.Timestamp("2024-01-03 06:00")


def test_deposits_come_on_the_first_bar_of_a_period():
    result = backtest(NYSE[:"2021-01"], Hold(), rebalance="monthly", rules=[Deposits(100)])
    paid = result.ledger.query("event == 'deposit'")["time"]
    assert paid.dt.strftime("%m-%d").tolist() == ["12-01", "01-04"]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("monthly", "monthly"),
        ("21", 21),
        ("Monthly", "monthly"),
        ("Weekly(day=-2)", "Weekly(day=-2)"),
        ("2024-01-31, 2024-06-28", "on 2 given dates"),
        ("['2024-01-31']", "on 1 given date"),
    ],
)
def test_the_command_line_reads_each_kind(text, label):
    assert as_schedule(read_schedule(text)).label == label


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Monthly(0), "no day 0"),
        (lambda: Weekly(8), "from -7 to 7"),
        (lambda: Monthly(calendar="London"), "such as .XLON."),
        (lambda: as_schedule([]), "must hold dates"),
        (lambda: as_schedule([1, 2]), "must hold dates"),
        (lambda: as_schedule(["01/02/2024"]), "must hold dates"),
    ],
)
def test_a_bad_schedule_is_refused(make, message):
    with pytest.raises(ParameterError, match=message):
        make()
