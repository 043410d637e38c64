"""Tables of returns, and columns that hold no prices."""

import numpy as np
import pandas as pd
import pytest

from backtester import DataError, ParameterError
from backtester.data import load, sample
from tests.data.holding import closes, dates, held_growth

MONTHS = pd.date_range("2024-01-31", periods=3, freq="ME", name="Date")
RETURNS = pd.DataFrame({"A": [0.1, -0.5, 0.2], "B": [np.nan, 0.02, 0.5]}, MONTHS)
WORTH = [[100, np.nan], [110, 100], [55, 102], [66, 153]]
WRITTEN = {
    "fractions": (RETURNS, True),
    "percent": (100 * RETURNS, "percent"),
    "gross": (1 + RETURNS, "gross"),
    "log": (np.log1p(RETURNS), "log"),
    "signs": (RETURNS.map("{:.0%}".format, na_action="ignore"), True),
    "signs, said twice": (RETURNS.map("{:.0%}".format, na_action="ignore"), "percent"),
    "joined headers": (RETURNS.add_suffix(" Return"), True),
    "long": (RETURNS.rename_axis(columns="ticker").stack().to_frame("ret").assign(Close=5), True),
}


@pytest.mark.parametrize(("frame", "unit"), WRITTEN.values(), ids=WRITTEN)
def test_every_return_is_earned(read, frame, unit):
    for prices in (load(frame, returns=unit), read(frame.to_csv(), returns=unit)):
        np.testing.assert_allclose(prices.close[["A", "B"]], WORTH)
        assert dates(prices) == ["2023-12-31", *MONTHS.astype(str)]
        assert (prices.includes_dividends, prices.notes) == (True, ())


def test_a_backtest_on_returns_is_that_on_their_prices():
    prices = sample("KO")
    from_returns = load(prices.close.pct_change(), returns=True)
    assert dates(from_returns) == dates(prices)
    np.testing.assert_allclose(held_growth(from_returns), held_growth(prices), rtol=1e-10)


def test_a_monday_starts_on_friday_and_a_hole_is_told():
    time = pd.bdate_range("2024-01-08", periods=3)
    prices = load(pd.Series([0.1, np.nan, -1], time, name="A"), returns=True)
    assert dates(prices)[0] == "2024-01-05"
    assert closes(prices)[-1] == pytest.approx(0, abs=1e-5)
    assert "no return for A" in prices.notes[0]


FRENCH = """This file was created using the 202407 CRSP database.
Missing data are indicated by -99.99 or -999.


  Average Value Weighted Returns -- Monthly
,Lo 30,Hi 30,Other
192607,   10.00,   -5.00,  -99.99
192608,  -10.00,    2.00,    1.00
192609,    0.00,    1.00,    1.00


  Average Equal Weighted Returns -- Monthly
,Lo 30,Hi 30,Other
192607,    3.00,    3.00,  -99.99

 Annual Factors: January-December
,Lo 30,Hi 30,Other
  1927,   29.47,   -2.04,    3.12

Copyright 2024 Kenneth R. French
"""


def test_kenneth_frenchs_files_as_saved(read):
    prices = read(FRENCH.replace("\n", "\r\n"), "6_Portfolios.CSV", returns="percent")
    assert (dates(prices)[0][:7], prices.symbols) == ("1926-06", ("Lo 30", "Hi 30", "Other"))
    np.testing.assert_allclose(prices.close["Lo 30"], [100, 110, 99, 99])
    np.testing.assert_allclose(prices.close["Other"], [np.nan, 100, 101, 102.01])


def test_compounded_factors_are_prices():
    assert load((1 + RETURNS).cumprod().set_axis(["Mkt-RF", "RF"], axis=1)).symbols[0] == "Mkt-RF"


@pytest.mark.parametrize("frame", [100 * RETURNS, 1 + RETURNS, sample("KO").close])
def test_returns_in_another_unit_are_refused(frame):
    with pytest.raises(DataError, match="tell load how they are written"):
        load(frame, returns=True)


def test_an_unknown_unit():
    with pytest.raises(ParameterError, match="returns must be one of"):
        load(RETURNS, returns="basis points")


def test_gross_returns_and_volumes_are_told_from_prices():
    rng, time = np.random.default_rng(0), pd.bdate_range("2020", periods=250)
    for _ in range(20):
        moves = rng.normal(0, 0.01, 250)
        for values, kind in ((1 + moves, "gross returns"), (1e6 * np.exp(30 * moves), "volumes")):
            with pytest.raises(DataError, match=f"B looks like {kind}"):
                load(pd.DataFrame({"A": 50.0, "B": values}, time))
        rebased, pegged = np.exp(moves.cumsum()), 1 + moves / 50
        assert len(load(pd.DataFrame({"A": rebased, "B": pegged}, time)).symbols) == 2


def test_among_returns_the_words_for_fields_name_assets():
    frame = pd.DataFrame(dict.fromkeys(["Low", "High", "Value", "Dividend", "Size"], 0.01), MONTHS)
    assert load(frame, returns=True).symbols == tuple(frame)
    frame["Total Return"] = 0.02
    with pytest.raises(DataError, match="'Total Return': 'asset'"):
        load(frame, returns=True)
    assert load(frame, returns=True, columns={"Total Return": "asset"}).symbols == tuple(frame)
