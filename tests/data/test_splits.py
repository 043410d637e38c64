"""Splits that a source does not list, against prices whose true return is known."""

import numpy as np
import pandas as pd
import pytest

from backtester import DataError, ParameterError
from backtester.data import load
from tests.data.holding import closes, held_growth

DAYS = pd.bdate_range("2020-01-01", periods=120, name="Date")
DATE = str(DAYS[60].date())


def walk(ratio=1.0, seed=0, volatility=0.012, time=DAYS):
    """Closes in whole cents, with a split on the middle bar."""
    worth = 300 * np.exp(np.random.default_rng(seed).normal(0, volatility, len(time)).cumsum())
    return pd.DataFrame({"A": worth / np.where(np.arange(len(time)) < 60, 1, ratio)}, time).round(2)


def true_growth(frame, ratio):
    growth = (frame["A"] / frame["A"].shift()).to_numpy(copy=True)
    growth[60] *= ratio
    return growth[1:]


@pytest.mark.parametrize("ratio", [1.5, 2, 3, 7, 20, 1 / 2, 1 / 8, 1 / 30])
def test_a_split_is_refused_and_then_earns_the_true_return(read, ratio):
    for seed in range(10):
        with pytest.raises(DataError, match=rf"on {DATE}, the size of a split"):
            load(walk(ratio, seed))
    frame = walk(ratio)
    with pytest.raises(DataError, match="row 62"):
        read(frame.to_csv())
    prices = read(frame.to_csv(), splits={"A": {DATE: ratio}})
    np.testing.assert_allclose(held_growth(prices), true_growth(frame, ratio), rtol=1e-10)
    assert (closes(prices), prices.notes) == (frame["A"].tolist(), ())


@pytest.mark.parametrize("frequency", ["W-FRI", "ME", "h"])
def test_on_longer_and_shorter_bars(frequency):
    time = pd.date_range("2010-01-01 12:00" if frequency == "h" else "2010", None, 120, frequency)
    frame = walk(4, volatility=0.05, time=time)
    with pytest.raises(DataError, match="4-for-1"):
        load(frame)
    date = time[60] - pd.Timedelta(days=2 * (frequency != "h"))  # inside the bar
    worth = load(frame, splits={"A": {date: "4:1"}}).adjusted_close["A"].to_numpy()
    np.testing.assert_allclose(worth[1:] / worth[:-1], true_growth(frame, 4))


def test_a_ratio_of_one_settles_that_date_alone():
    frame = walk(2)
    assert closes(prices := load(frame, splits={"A": {DATE: 1}})) == frame["A"].tolist()
    assert (prices.quotes.splits, prices.notes) == (None, ())
    frame.iloc[100:] = (frame.iloc[100:] / 3).round(2)
    with pytest.raises(DataError, match="3-for-1"):
        load(frame, splits={"A": {DATE: 1}})


def test_adjusted_prices_may_halve():
    frame = walk(2)
    assert not load(frame, adjusted=True).notes
    assert not load(frame.set_axis(["Adj Close"], axis=1)).notes
    assert "accepted as real" in load(frame, accept_jumps=["A"]).notes[0]


def test_dividends_do_not_show_that_splits_are_listed():
    frame = walk(2).set_axis(["Close"], axis=1).assign(Dividends=0.5 * (DAYS[9] == DAYS))
    with pytest.raises(DataError, match="2-for-1"):
        load(frame, adjusted=False)


def test_a_crash_shows_in_its_volume_or_after_its_open():
    bars = walk(2).set_axis(["Close"], axis=1).assign(Volume=1e6, Open=lambda b: b["Close"] + 0.1)
    with pytest.raises(DataError, match="2-for-1"):
        load(bars)
    for field, value in {"Volume": 3e7, "Open": 0.97 * bars["Close"].iloc[59]}.items():
        crash = bars.copy()
        crash.loc[DATE, field] = value
        assert not load(crash).notes


def test_a_halt_or_a_flat_scenario_is_only_noted(read):
    flat = pd.DataFrame({"A": [100.0, 100, 50, 50]}, DAYS[:4])
    for frame in (walk(10).drop(DAYS[45:60]), flat):
        assert "size of a split" in load(frame).notes[0]
    with pytest.raises(DataError, match="2-for-1"):
        read(flat.to_csv())


def test_volatile_prices_raise_no_alarm():
    rng = np.random.default_rng(1)
    walks = 1e4 * np.exp(rng.normal(0, 0.3, (120, 200)).cumsum(axis=0))
    assert not load(pd.DataFrame(walks, DAYS).add_prefix("S")).notes


def test_a_split_can_be_given_for_prices_already_loaded():
    frame = walk(1.25)
    prices = load(load(frame), splits={"A": {DATE: "5-for-4", "1999-01-04": 2}})
    np.testing.assert_allclose(held_growth(prices), true_growth(frame, 1.25), rtol=1e-10)


def test_a_stated_split_must_fit():
    with pytest.raises(DataError, match=r"applied wrongly.*first day at the new price"):
        load(walk(2), splits={"A": {DAYS[62]: 2}})
    with pytest.raises(DataError, match="no prices for 'B', named in splits="):
        load(walk(), splits={"B": {DATE: 2}})


@pytest.mark.parametrize(
    "splits", [{DATE: 2}, {"A": {"soon": 2}}, {"A": {DATE: 0}}, {"A": {DATE: "1:0"}}, ["A"]]
)
def test_bad_splits(splits):
    with pytest.raises(ParameterError, match="splits must give"):
        load(walk(), splits=splits)


@pytest.mark.parametrize("symbol", ["AAPL", "GE", "KO"])
def test_real_splits_are_all_found_and_give_the_vendors_return(real_prices, symbol):
    raw = pd.read_csv(real_prices / f"market/as_traded/{symbol}.csv", index_col=0).sort_index()
    listed = raw["split_coefficient"][raw["split_coefficient"] != 1].round()
    with pytest.raises(DataError) as refusal:
        load({symbol: raw[["close", "volume"]]})
    assert str({symbol: {date: f"{r:g}:1" for date, r in listed.items()}}) in str(refusal.value)
    prices = load({symbol: raw[["close", "volume"]]}, splits={symbol: listed})
    wanted = (raw["close"] * raw["split_coefficient"] / raw["close"].shift())[1:]
    np.testing.assert_allclose(held_growth(prices), wanted, rtol=1e-5)


@pytest.mark.parametrize("frequency", ["D", "W-FRI", "ME"])
def test_real_crashes_in_adjusted_closes_are_not_refused_and_seldom_noted(real_prices, frequency):
    for name in ("panels/stocks20_wide", "panels/sp100_wide", "multi_asset/TQQQ", "crypto/BTC-USD"):
        close = load(real_prices / f"market/{name}.csv").adjusted_close
        if frequency == "ME":  # Netflix's month from 374.59 to 190.36 is just like a split
            close = close.drop(columns="NFLX", errors="ignore")
        prices = load(close.resample(frequency).last().dropna(how="all"))
        assert sum("split" in note for note in prices.notes) < 10
