import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import BacktestError, Costs, DataError, Stream, backtest
from backtester.data import Prices
from backtester.events import Deposit, Dividend, Fill, Interest, Notice, Split, Stop, Targets
from backtester.rules import Deposits, StopLoss, VolumeCap
from backtester.signals import RSI, Hold
from backtester.sizers import AsWeights
from tests.markets import FREE, walks

DAYS = pd.date_range("2024-01-01", periods=9)


def test_each_bar_tells_what_happened_on_it():
    options = {"capital": 1010, "costs": Costs(100, 0), "cash_rate": 0.365, "rebalance": "once"}
    stream = Stream("A", Hold(), **options, rules=[StopLoss(0.1), Deposits(50, every=5)])
    assert stream.push(DAYS[0], 99) == [Targets(DAYS[0], {"A": 1.0})]
    assert stream.push(DAYS[1], 101, open=100.1) == [
        Interest(DAYS[1], "interest", None, approx(1.01)),
        Fill(DAYS[1], "A", approx(10), 100.1, approx(-1001), approx(10.01)),
    ]
    assert stream.push(DAYS[2], 50, splits=2) == [Split(DAYS[2], "A", approx(10))]
    assert stream.push(DAYS[3], 40, dividends=1) == [
        Dividend(DAYS[3], "A", approx(20)),
        Stop(DAYS[3], "A", approx(-20), 40, approx(800), approx(8), "stop_loss"),
    ]
    assert stream.push(DAYS[4], 40) == [Interest(DAYS[4], "interest", None, approx(0.812))]
    assert stream.push(DAYS[5], 40)[-1] == Deposit(DAYS[5], 50)
    assert stream.equity == stream.cash == approx(812 * 1.001**2 + 50)
    assert stream.shares.to_dict() == {"A": 0}


def test_ruin_is_told_once():
    stream = Stream(["A"], lambda bars: [-1], AsWeights(), **FREE)
    stream.push(DAYS[0], 100)
    assert stream.push(DAYS[1], 250) == [Notice(DAYS[1], "ruin", None)]
    assert stream.push(DAYS[2], 100) == []


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_some_bars_and_then_more_equal_all_at_once(zone):
    close = walks(60, 3, 0)
    if zone:
        close.index = pd.date_range("2024-03-09 09:30", periods=60, freq="h", tz=zone)
    stream = Stream(close.columns, RSI(5), benchmark="B").prime(close[:20][["C", "B", "A"]])
    early = stream.result()
    for time, row in close[20:40].iterrows():
        stream.push(time.tz_convert("UTC") if zone else str(time.date()), row[::-1])
    stream.prime(close[40:])
    for result, bars in ((early, 20), (stream.result(), 60)):
        expected = backtest(close[:bars], RSI(5), benchmark="B")
        pd.testing.assert_series_equal(result.equity, expected.equity, check_freq=False, rtol=1e-12)
        pd.testing.assert_frame_equal(result.ledger, expected.ledger, rtol=1e-12)
        pd.testing.assert_series_equal(result.metrics, expected.metrics, rtol=1e-9)


@pytest.mark.parametrize(
    ("time", "bar", "message"),
    [
        (DAYS[1], {}, "already at 2024-01-02"),
        (DAYS[0], {}, "already at 2024-01-02"),
        ("03/01/2024", {}, "its time must be like"),
        (None, {}, "its time must be like"),
        (pd.NaT, {}, "its time must be like"),
        ("2024-01-02 16:00Z", {}, "both have a time zone, or neither"),
        (DAYS[2], {"close": [1]}, "1 number.s. for 2 symbol"),
        (DAYS[2], {"close": None}, "for 2 symbol"),
        (DAYS[2], {"close": [1, "x"]}, "must hold numbers"),
        (DAYS[2], {"close": [1, 0]}, "B's close cannot be 0"),
        (DAYS[2], {"close": [np.inf, 1]}, "A's close cannot be inf"),
        (DAYS[2], {"close": {}}, "no close at all"),
        (DAYS[2], {"close": {"Z": 1}}, "no prices for 'Z'"),
        (DAYS[2], {"close": [100, 1]}, "A moves from 1 to 100"),
        (DAYS[2], {"open": [1, -1]}, "B's open cannot be -1"),
        (DAYS[2], {"high": [1, 100]}, "B's high is in another unit"),
    ],
)
def test_a_bad_bar_is_refused_and_changes_nothing(time, bar, message):
    stream, untouched = (Stream(["A", "B"], Hold()) for _ in range(2))
    for each in (stream, untouched):
        each.push(DAYS[0], [1, 1])
        each.push(DAYS[1], [1, 1.1])
    with pytest.raises(DataError, match=f"was refused: .*{message}"):
        stream.push(time, **({"close": [1, 1]} | bar))
    assert stream.push(DAYS[2], [1.2, 1]) == untouched.push(DAYS[2], [1.2, 1])
    assert stream.result().equity.equals(untouched.result().equity)


def test_a_pushed_array_is_copied():
    stream, close = Stream(["A"], Hold(), **FREE), np.array([100.0])
    stream.push(DAYS[0], close)
    close[0] = 110
    stream.push(DAYS[1], close)
    assert stream.result().equity.tolist() == approx([100_000, 110_000])


def test_a_failed_signal_stops_the_stream():
    stream = Stream(["A"], lambda bars: 1 / 0)
    for message in ("ZeroDivisionError", "The stream has stopped"):
        with pytest.raises(BacktestError, match=message):
            stream.push(DAYS[len(message) % 9], 1)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: Stream(["A", "A"], Hold()), "distinct symbols"),
        (lambda: Stream(["A"], Hold(), fil="close"), "There is no option 'fil'"),
        (lambda: Stream(["A"], Hold()).result(), "no bar to trade on yet"),
        (lambda: Stream(["A", "Z"], Hold()).prime(walks(5, 1, 0)), "no prices for 'Z'"),
        (lambda: Stream(["A"], Hold()).prime(walks(5, 1, 0)).prime(walks(6, 1, 0)), "already at"),
        (lambda: Stream(["A"], Hold(), rules=[VolumeCap(0.1)]).push(DAYS[0], 1), "need its volume"),
    ],
)
def test_misuse_is_explained(act, message):
    with pytest.raises(BacktestError, match=message):
        act()


def push_all(stream, **fields):
    for time in fields["close"].index:
        stream.push(time, **{name: rows.loc[time] for name, rows in fields.items()})
    return stream.result()


@pytest.mark.parametrize("primed", [0, 5, 25])
@pytest.mark.parametrize(("hour", "zone"), [(0, "America/New_York"), (16, None), (21, "UTC")])
def test_daily_bars_stamped_with_a_time_are_dates(hour, zone, primed):
    close = walks(30, 2, 0)
    close.index = (close.index + pd.Timedelta(hours=hour)).tz_localize(zone)
    stream = Stream(close.columns, RSI(5))
    if primed:
        stream.prime(close[:primed])
    found, expected = push_all(stream, close=close[primed:]), backtest(close, RSI(5))
    assert found.equity.to_dict() == approx(expected.equity.to_dict())


def test_a_stream_takes_the_odd_bars_that_a_backtest_takes():
    close = walks(12, 2, 0)
    close.iloc[3], close.iloc[6:8, 1] = np.nan, np.nan
    close.iloc[8:, 1] /= 2
    fields = {"close": close, "open": close.ffill(), "high": close * 0.99, "low": close}
    fields |= {"dividends": close.ffill() * 0, "splits": close.ffill() ** 0}
    fields["dividends"].iloc[6, 1], fields["splits"].iloc[7, 1] = 3, 2
    expected = backtest(Prices(**fields), Hold(), rebalance="once")
    assert (expected.ledger["event"] == "dividend").sum() == 1
    found = push_all(Stream(close.columns, Hold(), rebalance="once"), **fields)
    np.testing.assert_allclose(found.equity, expected.equity)


def test_an_asset_may_list_after_the_primed_bars_under_a_volume_cap():
    close, options = walks(20, 2, 0), {"rules": [VolumeCap(0.1)], "start": "2015"}
    close.iloc[:12, 1] = np.nan
    stream = Stream(close.columns, Hold(), **options)
    for part in close[:10], close[10:]:
        stream.prime(Prices(part, volume=part * 100))
    expected = backtest(Prices(close, volume=close * 100), Hold(), **options)
    np.testing.assert_allclose(stream.result().equity, expected.equity)
    assert stream.result().notes == expected.notes


@pytest.mark.parametrize(("factor", "is_refused"), [(1.7, False), (100, True), (0.25, True)])
def test_a_stream_refuses_the_jumps_that_a_backtest_refuses(factor, is_refused):
    close = walks(30, 1, 0).round(2)
    close.iloc[-1] = close.iloc[-2] * factor
    for run in (
        lambda: backtest(close, Hold()),
        lambda: push_all(Stream("A", Hold()), close=close),
    ):
        with pytest.raises(DataError) if is_refused else nullcontext():
            assert len(run().equity) == 30
    with warnings.catch_warnings(action="ignore"):
        assert len(Stream("A", Hold(), accept_jumps=True).prime(close).result().equity) == 30


@pytest.mark.parametrize("frequency", ["MS", "W-MON"])
def test_a_second_row_for_a_period_is_merged_as_load_merges_it(frequency):
    time = pd.date_range("2020-01-01", periods=12, freq=frequency)
    time = time.insert(8, time[7] + pd.Timedelta(days=2))
    close = pd.Series(100 + np.arange(13.0) ** 2, time)
    rows = pd.DataFrame({"close": close, "open": close - 1, "high": close + 1, "low": close - 2})
    stream = Stream("A", Hold(), cash_rate=0)
    for when, row in rows.iterrows():
        stream.push(when, **row)
    whole = backtest({"A": rows}, Hold(), cash_rate=0)
    assert len(whole.equity) == 12
    pd.testing.assert_series_equal(stream.result().equity, whole.equity)


@pytest.mark.parametrize(
    ("bar", "message"),
    [
        ({"volume": [1, -1]}, "B's volume cannot be -1"),
        ({"volume": [np.inf, 1]}, "A's volume cannot be inf"),
        ({"low": [0, 1]}, "A's low cannot be 0"),
        ({"open": [1, 0.01]}, "B's open is in another unit"),
        ({"dividends": [-1, 0]}, "A's dividends cannot be -1"),
        ({"splits": [100, 1]}, "A moves from 1 to 100"),
        ({"close": [-1, 1]}, "A's close cannot be -1"),
        ({"close": pd.Series([1, 1], ["A", "A"])}, "names an asset twice"),
    ],
)
def test_a_fault_is_found_in_a_bar_whose_other_prices_are_ordinary(bar, message):
    stream = Stream(["A", "B"], Hold())
    for day in pd.bdate_range("2024-01-01", periods=25):
        stream.push(day, [1, 1])
    with pytest.raises(DataError, match=message):
        stream.push("2024-03-01", **({"close": [1, 1]} | bar))


def test_times_finer_than_the_first_are_kept():
    stream = Stream("A", Hold())
    times = ["2024-01-02 10:00:00", "2024-01-02 10:00:01.5", "2024-01-02 10:00:03"]
    for time in times:
        stream.push(time, 100)
    assert stream.result().equity.index.tolist() == list(map(pd.Timestamp, times))
