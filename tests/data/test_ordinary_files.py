"""Tables as users keep them, against what pandas makes of the same numbers."""

import numpy as np
import pandas as pd
import pytest

from backtester import backtest
from backtester.data import load, load_rate, sample
from backtester.data.treasury_bills import BUNDLE
from backtester.errors import DataError
from backtester.signals import Hold


@pytest.fixture(scope="module")
def closes():
    return sample("KO", "PEP").close.iloc[:600].round(2).rename_axis("Date")


@pytest.fixture
def saved(tmp_path):
    def saved(frame, **options):
        frame.to_csv(tmp_path / "X.csv", **options)
        return tmp_path / "X.csv"

    return saved


@pytest.mark.parametrize(
    ("header", "cell", "currency"),
    [
        ("Close", "{}", "GBX"),
        ("Close", "{}", "GBp"),
        ("Close", "{}", "ZAc"),
        ("Close (GBX)", "{}", None),
        ("Close (p)", "{}", None),
        ("Close", "{} GBX", None),
    ],
)
def test_minor_units_become_major_ones(saved, closes, header, cell, currency):
    frame = closes["KO"].map(cell.format).to_frame(header).assign(Dividends=0.0, Volume=700)
    frame.iloc[5, 1] = 0.4
    prices = load(saved(frame.assign(Currency=currency) if currency else frame), adjusted=False)
    np.testing.assert_allclose(prices.close["X"], closes["KO"] / 100)
    assert (prices.dividends["X"].sum(), prices.volume["X"].max()) == (0.004, 700)
    assert "divided by 100" in prices.notes[0]
    assert load([prices]).close.equals(prices.close)


def test_pence_beside_pounds_in_a_dataframe(closes):
    prices = load(closes.set_axis(["A (GBp)", "B (GBP)"], axis=1))
    np.testing.assert_allclose(prices.close, closes / [100, 1])


def test_helper_columns_are_no_assets(saved, closes):
    extras = {"Row": range(1, 601), "Weekday": closes.index.day_of_week + 1}
    extras |= {"KO Market Cap": 4e3 * closes["KO"]}
    assert load(saved(closes.assign(**extras))).symbols == ("KO", "PEP")


def test_an_adjusted_close_belongs_to_its_symbol(saved, closes):
    adjusted = closes["KO"] * np.linspace(0.9, 1, 600)
    prices = load(saved(closes.assign(**{"KO Adj Close": adjusted})))
    assert prices.symbols == ("KO", "PEP")
    np.testing.assert_allclose(prices.close["KO"], adjusted)


@pytest.mark.parametrize("header", ["KO-Volume", "Volume (m)"])
def test_volumes_in_millions_are_refused(saved, closes, header):
    frame = closes.assign(**{header: np.random.default_rng(0).lognormal(3, 0.3, 600)})
    for source in (frame, saved(frame)):
        with pytest.raises(DataError, match="looks like volumes"):
            load(source)


@pytest.mark.parametrize("spelling", ["%YQ%q", "%Y-Q%q", "Q%q %Y"])
def test_quarters_are_dated_at_their_end(saved, closes, spelling):
    ends = closes.resample("QE").last()
    prices = load(saved(ends.set_axis(ends.index.to_period("Q").strftime(spelling))))
    assert prices.time.equals(ends.index)


def test_sampled_closes_keep_their_dates_and_their_beta(closes):
    daily = closes["KO"]
    for weekly in (daily.resample("W-WED").last()[:-1], daily[::5]):
        assert load(weekly.to_frame()).time.equals(weekly.index)
        result = backtest(weekly.to_frame(), Hold(), benchmark=daily, cash_rate=0)
        assert result.metrics["beta"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("encoding", "headers", "symbols"),
    [
        ("gbk", ["开盘", "收盘"], ("X",)),
        ("cp932", ["始値", "終値"], ("X",)),
        ("cp1251", ["Сбербанк", "Газпром"], ("Сбербанк", "Газпром")),
        ("utf-16-le", ["KO", "PEP"], ("KO", "PEP")),
    ],
)
def test_another_encoding_is_refused_with_advice_that_works(
    saved, closes, encoding, headers, symbols
):
    path = saved(closes.set_axis(headers, axis=1), encoding=encoding)
    with pytest.raises(DataError, match=f"encoding=.*{encoding}"):
        load(path)
    assert load(path, encoding=encoding).symbols == symbols


def test_percent_signs_bring_advice_that_works(saved, closes):
    path = saved(closes.pct_change()[1:].map("{:.8%}".format))
    with pytest.raises(DataError, match="returns=True"):
        load(path)
    np.testing.assert_allclose(load(path, returns=True).close, 100 * closes / closes.iloc[0])


def test_a_split_that_could_be_a_bad_month_is_noted(saved):
    months = pd.date_range("2010-01-31", periods=60, freq="ME", name="Date")
    close = 90 * np.exp(np.random.default_rng(3).normal(0, 0.06, 60).cumsum())
    frame = pd.DataFrame({"A": close / np.where(np.arange(60) < 30, 1, 1.5)}, months).round(2)
    for source in (frame, saved(frame)):
        assert "2012-07-31, the size of a split of 3-for-2" in load(source).notes[0]
        assert not load(source, splits={"A": {"2012-07-31": "3:2"}}).notes


def test_percentages_that_pass_for_fractions_are_refused():
    bills = pd.read_csv(BUNDLE, index_col=0, parse_dates=True).iloc[:, 0].rename("r")
    for rates in (bills["2010"] + 1e-4, bills["2021"] + 1e-4):
        with pytest.raises(DataError, match="look like percentages"):
            load_rate(rates)
        np.testing.assert_allclose(load_rate(rates / 100), rates / 100)


@pytest.mark.parametrize("fault", ["none", "late listing", "empty row", "split", "zero"])
def test_a_wide_file_reads_the_same_at_once_as_asset_by_asset(saved, closes, fault):
    moves = np.random.default_rng(2).normal(0, 0.01, (600, 20))
    frame = pd.DataFrame(100 * np.exp(moves.cumsum(0)), closes.index).add_prefix("S").round(2)
    cells, factor = {
        "none": (np.s_[:0, 0], 1),
        "late listing": (np.s_[:50, 0], np.nan),
        "empty row": (np.s_[9, :], np.nan),
        "split": (np.s_[300:, 3], 0.5),
        "zero": (np.s_[7, 3], 0),
    }[fault]
    frame.iloc[cells] *= factor
    path = saved(frame)
    if fault in ("split", "zero"):
        with pytest.raises(DataError, match=r"X\.csv, row \d+ .*'S3'"):
            load(path)
    else:
        pd.testing.assert_frame_equal(load(path).close, load([path]).close)
        np.testing.assert_array_equal(load(path).close, frame.dropna(how="all"))


@pytest.mark.parametrize("zone", ["Europe/London", "Asia/Kolkata", "Asia/Tokyo", "America/Chicago"])
def test_months_that_start_at_a_local_midnight_in_utc_end_with_their_month(saved, closes, zone):
    months = closes.resample("MS").last()
    prices = load(saved(months.tz_localize(zone).tz_convert("UTC")))
    assert prices.time.equals(closes.resample("ME").last().index)


def test_half_years_are_dated_at_their_end(closes):
    time = load(closes.resample("6MS").last()).time
    assert list(time.strftime("%Y-%m-%d")[:2]) == ["2014-06-30", "2014-12-31"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_large_file_whose_only_accent_is_in_its_last_row(tmp_path, encoding):
    days = pd.bdate_range("2020-01-01", periods=400).strftime("%Y-%m-%d")
    rows = [f"KO,{day},50,{'padding ' * 3200}" for day in days]  # 10 MB
    text = "\n".join(["Symbol,Date,Close,Memo", *rows, "Nestlé,2020-01-03,90,", ""])
    (path := tmp_path / "long.csv").write_text(text, encoding)
    assert load(path).close.loc["2020-01-03"].to_dict() == {"KO": 50, "Nestlé": 90}
