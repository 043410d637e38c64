"""One asset with a known total return, stated in every way that vendors do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtester import DataError
from backtester.data import load
from tests.data.holding import closes, held_growth

LEVELS = ["Open", "High", "Low", "Close"]


def as_traded(seed=0, split=4.0, bars=500):
    rng = np.random.default_rng(seed)
    splits = np.where(np.arange(bars) == 300, split, 1.0)
    close = (400 * np.exp(np.cumsum(rng.normal(0, 0.01, bars))) / splits.cumprod()).round(2)
    dividends = np.where(np.arange(bars) % 60 == 0, 0.006 * close, 0).round(2)
    columns = dict(zip(LEVELS, (close + step for step in (0.25, 0.5, -0.5, 0)), strict=True))
    columns |= {"Volume": 1000.0, "Dividends": dividends, "Stock Splits": splits}
    return pd.DataFrame(columns, pd.bdate_range("2020-01-01", periods=bars, name="Date"))


def total_growth(bars):
    worth = bars["Stock Splits"] * (bars["Close"] + bars["Dividends"])
    return (worth / bars["Close"].shift()).to_numpy()[1:]


def later(factors):
    return factors[::-1].cumprod()[::-1] / factors


def split_adjusted(bars):
    """As Yahoo has it: its adjusted close takes a dividend off the close before."""
    bars, shares = bars.copy(), later(bars["Stock Splits"])
    bars[[*LEVELS, "Dividends"]] = bars[[*LEVELS, "Dividends"]].div(shares, axis=0)
    bars["Volume"] *= shares
    kept = (1 - bars["Dividends"] / bars["Close"].shift()).fillna(1)
    bars["Adj Close"] = bars["Close"] * later(kept)
    return bars.replace({"Stock Splits": {1.0: 0.0}})


def fully_adjusted(bars):
    bars = split_adjusted(bars)
    bars[LEVELS] = bars[LEVELS].mul(bars.pop("Adj Close") / bars["Close"], axis=0)
    return bars


def with_vendor(bars):
    return bars.assign(**{"Adj Close": split_adjusted(bars)["Adj Close"]})


IN_CASH = {
    "as traded": with_vendor,
    "split-adjusted": split_adjusted,
    "split-adjusted, splits unlisted": lambda b: split_adjusted(b).drop(columns="Stock Splits"),
}
REINVESTED = {
    "adjusted close": lambda b: split_adjusted(b).drop(columns=["Dividends", "Stock Splits"]),
    "adjusted close and splits": lambda b: split_adjusted(b).drop(columns="Dividends"),
    "as traded, no events": lambda b: with_vendor(b).drop(columns=["Dividends", "Stock Splits"]),
    "only an adjusted close": lambda b: split_adjusted(b)[["Adj Close", "Dividends"]],
    "already adjusted": fully_adjusted,
    "adjusted twice over": lambda b: fully_adjusted(b).assign(AdjClose=lambda f: f["Close"]),
}
WAYS = IN_CASH | REINVESTED


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("split", [4.0, 1.5, 1.05, 0.1])
def test_a_holding_earns_the_total_return_once(read, way, split):
    truth = as_traded(split=split)
    vendor = split_adjusted(truth)["Adj Close"].to_numpy()
    prices = read(WAYS[way](truth).to_csv())
    growth = held_growth(prices)
    wanted = total_growth(truth) if way in IN_CASH else vendor[1:] / vendor[:-1]
    np.testing.assert_allclose(growth, wanted, rtol=1e-10)
    assert abs(np.log(growth.prod() * vendor[0] / vendor[-1])) < 2 * 0.0015
    assert prices.includes_dividends is True
    assert not prices.notes


@given(st.integers(0, 10**6), st.sampled_from(list(WAYS)), st.sampled_from([2.0, 7.0, 0.5]))
def test_bars_keep_their_shape_and_their_return(seed, way, split):
    truth = as_traded(seed, split)
    prices = load(WAYS[way](truth))
    worth = prices.adjusted_close.to_numpy()[:, 0]
    np.testing.assert_allclose(worth[1:] / worth[:-1], total_growth(truth), atol=4e-4)
    for level in LEVELS * (way != "only an adjusted close"):
        shape = getattr(prices, level.lower()) / prices.close
        np.testing.assert_allclose(shape["asset"], truth[level] / truth["Close"], rtol=1e-12)


def test_listed_splits_restore_what_traded():
    truth = as_traded()
    prices = load(split_adjusted(truth))
    for field in ("Close", "Volume", "Dividends"):
        np.testing.assert_allclose(getattr(prices, field.lower())["asset"], truth[field])
    adjusted = load(fully_adjusted(truth))
    assert adjusted.splits["asset"].tolist() == truth["Stock Splits"].tolist()
    np.testing.assert_allclose(adjusted.close["asset"], truth["Close"], rtol=0.06)


def test_a_dict_of_frames_in_different_conventions():
    truths = {"A": as_traded(1), "B": as_traded(2)}
    prices = load({"A": split_adjusted(truths["A"]), "B": fully_adjusted(truths["B"])})
    for symbol, truth in truths.items():
        np.testing.assert_allclose(held_growth(prices[symbol]), total_growth(truth), atol=3e-4)


@pytest.mark.parametrize("split", [1.0, 4.0])
def test_whole_cents_with_dividends_could_be_either_kind(split):
    truth = as_traded(split=split)
    with pytest.raises(DataError, match=r"whole cents.*adjusted=False"):
        load(truth)
    growth = held_growth(load(truth, adjusted=False))
    np.testing.assert_allclose(growth, total_growth(truth), rtol=1e-10)


def test_split_adjusted_cents_are_not_mistaken_for_adjusted_prices():
    with pytest.raises(DataError, match="adjusted="):
        load(split_adjusted(as_traded(split=7.0)).drop(columns="Adj Close"))


def two_bars(**columns):
    return pd.DataFrame(columns, pd.to_datetime(["2024-01-02", "2024-01-03"]))


@pytest.mark.parametrize(
    ("columns", "adjusted"),
    [
        ({"Close": [100, 98], "Dividends": [0, 2]}, False),
        ({"Close": [98, 98], "Dividends": [0, 2]}, True),
        ({"Close": [100, 98], "AdjClose": [98, 98], "Dividends": [0, 2]}, None),
        ({"Close": [100, 95], "Dividends": [0, 5], "CapitalGains": [0, 4]}, False),
        ({"Close": [100, 95], "Dividends": [0, 1], "CapitalGains": [0, 4]}, False),
        ({"Close": [50, 50], "Splits": [0, 2]}, None),
        ({"Close": [100, 50], "Splits": [1, 2]}, None),
        ({"Close": [100, 50], "Splits": ["", "2:1"]}, None),
        ({"Close": [10, 100], "Splits": ["", "1/10"]}, None),
    ],
)
def test_a_payout_or_a_split_is_no_gain(columns, adjusted):
    assert held_growth(load(two_bars(**columns), adjusted=adjusted)) == pytest.approx([1], 1e-12)


def test_a_dividend_on_a_day_without_a_price_is_still_paid(read):
    text = "Date,Close,Dividends\n2024-01-02,100,0\n2024-01-03,,2\n2024-01-04,98,0\n"
    assert held_growth(read(text, adjusted=False)) == pytest.approx([1], 1e-12)


def test_a_spin_off_that_only_the_adjusted_close_shows_is_paid_and_noted():
    truth = as_traded()
    truth.loc[truth.index[100], "Dividends"] = 20.0
    stated = split_adjusted(truth)
    stated.loc[truth.index[100], "Dividends"] = 0.0
    prices = load(stated)
    np.testing.assert_allclose(held_growth(prices), total_growth(truth), atol=5e-3)
    assert "first on 2020-05-20" in prices.notes[0]


def test_prices_say_whether_they_include_dividends(read):
    text = "Date,{}\n2024-01-02,10\n2024-01-03,11\n"
    for header, included in {"Close": None, "Adj Close": True, "Close/Last": False}.items():
        assert read(text.format(header)).includes_dividends is included
    prices = read(text.format("Close"), adjusted=True)
    assert (closes(prices), prices.includes_dividends) == ([10, 11], True)
    mixed = load([prices, read(text.format("Close/Last"), "Y.csv")])
    assert mixed.includes_dividends is False
    assert [note.split(". ")[0] for note in mixed.notes] == ["The prices of Y leave dividends out"]


def test_a_hole_in_either_close_is_filled_from_the_other():
    bars = {"Close": [100, np.nan, 104, 106], "AdjClose": [50, 51, np.nan, 53]}
    assert closes(load(pd.DataFrame(bars, pd.date_range("2024", periods=4)))) == [50, 51, 52, 53]


def test_unadjusted_opens_beside_a_lone_adjusted_close_are_not_traded_on():
    prices = load(split_adjusted(as_traded())[["Open", "High", "Low", "Adj Close"]])
    assert prices.quotes.open is None
    assert "only its closes are used" in prices.notes[0]


def test_prices_that_jump_at_their_split_are_not_adjusted_for_dividends():
    truth = as_traded()
    truth[LEVELS] += 0.0031
    np.testing.assert_allclose(held_growth(load(truth)), total_growth(truth), rtol=1e-10)


def test_fractions_of_a_cent_are_taken_as_adjusted_and_that_is_said():
    prices = load(fully_adjusted(as_traded(split=1.0))[["Close", "Dividends"]])
    assert prices.quotes.dividends is None
    assert "adjusted=False" in prices.notes[0]


def test_an_adjusted_close_that_misses_a_split_stops_the_run():
    with pytest.raises(DataError, match="applied wrongly"):
        load(as_traded().assign(AdjClose=lambda bars: bars["Close"]), adjusted=False)


@pytest.mark.parametrize("every", [1, 4])
def test_an_adjusted_close_that_steps_a_bar_after_its_dividend(every):
    time = pd.date_range("2020-01-31", periods=24, freq="ME")
    close = pd.Series(50 * np.exp(np.random.default_rng(0).normal(0, 0.03, 24).cumsum()), time)
    paid = (0.01 + 0.01 * (np.arange(24) % 3)) * close * (np.arange(24) % every == 0)
    paid.iloc[[0, -1]] = 0
    vendor = close * later((1 - paid / close.shift()).shift().fillna(1))
    prices = load(pd.DataFrame({"Close": close, "Adj Close": vendor, "Dividends": paid}))
    np.testing.assert_allclose(prices.dividends["asset"], paid)
    assert not prices.notes
