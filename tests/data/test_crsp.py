"""CRSP's files. A holder must earn RET, whichever of the other columns were downloaded."""

import io

import numpy as np
import pandas as pd
import pytest

from backtester import DataError
from backtester.data import load
from tests.data.holding import closes, held_growth

# A quote without a trade, a split, two dividends on one day, a day without a price, a spin-off.
DAILY = """PERMNO,date,TICKER,COMNAM,SHRENDDT,DIVAMT,FACPR,PRC,VOL,RET,RETX,CFACPR,vwretd
10001,20240108,OLD,3B CORP,,,,400,1000,C,C,5,0.01
10001,20240109,OLD,3B CORP,,,,-440,-99,0.1,0.1,5,-0.01
10001,20240110,NEW,3B CORP,20240328,0,3,99,4000,-0.1,-0.1,1.25,0.01
10001,20240111,NEW,3B CORP,,1,0,99,4000,0.030303,0,1.25,0.01
10001,20240111,NEW,3B CORP,,2,0,99,4000,0.030303,0,1.25,0.01
10001,20240112,NEW,3B CORP,,,,0,0,-99,-99,1.25,0.01
10001,20240116,NEW,3B CORP,,,,100,4000,0.010101,0.010101,1.25,0.01
10001,20240117,NEW,3B CORP,,20,0.25,80,4000,0,0,1,0.01
"""
GROWTH = [1.1, 0.9, 102 / 99, 100 / 99, 1]


def without(*columns):
    return pd.read_csv(io.StringIO(DAILY), dtype=str).drop(columns=list(columns))


@pytest.mark.parametrize(
    "dropped",
    [
        "",
        "RET RETX",
        "RET RETX CFACPR",
        "DIVAMT FACPR",
        "DIVAMT FACPR CFACPR",
        "DIVAMT FACPR CFACPR RETX",
    ],
)
def test_the_return_is_crsps(read, dropped):
    frame = without(*dropped.split())
    for prices in (read(frame.to_csv(index=False)), load(frame)):
        assert (prices.symbols, prices.includes_dividends, prices.notes) == (("NEW",), True, ())
        assert closes(prices) == [400, 440, 99, 99, 100, 80]
        np.testing.assert_allclose(held_growth(prices), GROWTH, atol=2e-6)
        assert prices.splits["NEW"].iloc[2] == 4
        assert prices.dividends["NEW"].iloc[3] == pytest.approx(3, abs=1e-4)


def test_returns_alone(read):
    prices = read(without("PRC").to_csv(index=False))
    assert closes(prices)[-1] == pytest.approx(100 * np.prod(GROWTH))


def test_prices_alone_may_hide_a_split(read):
    text = without("DIVAMT", "FACPR", "CFACPR", "RET", "RETX").to_csv(index=False)
    with pytest.raises(DataError, match="4-for-1"):
        read(text)


MONTHLY = """PERMNO,date,TICKER,DLRET,PRC,VOL,RET
1,2020-01-31,X,,10,5,B
1,2020-02-28,X,,11,5,0.1
1,2020-03-31,,-0.3,,,
2,2020-01-31,X,,20,5,0.5
2,2020-02-28,X,-1,10,5,-0.5
3,2020-01-31,Y,,20,5,0
3,2020-02-28,Y,S,22,5,0.1
"""


def test_delistings_and_a_ticker_that_is_used_twice(read):
    prices = read(MONTHLY)
    assert prices.symbols == ("X-1", "X-2", "Y")
    last = prices.adjusted_close.ffill().iloc[-1]
    np.testing.assert_allclose(last, [7.7, 0, 22], atol=1e-6)
    assert prices.volume["Y"].iloc[0] == 500
    assert read(MONTHLY, columns={"PERMNO": "symbol"}).symbols == ("1", "2", "3")


CIZ = """PERMNO,SecInfoStartDt,Ticker,DlyCalDt,DlyDelFlg,DlyPrc,DlyRet,DlyOrdDivAmt,DlyFacPrc
7,1999-01-22,Z,2024-01-08,N,100,0.01,0,1
7,1999-01-22,Z,2024-01-09,N,10,0.01,1,10
7,1999-01-22,Z,2024-01-10,Y,0,-0.4,0,1
"""


@pytest.mark.parametrize("text", [CIZ, CIZ.replace("Dly", "Mth")])
def test_ciz_names(read, text):
    np.testing.assert_allclose(held_growth(read(text)), [1.01, 0.6])


def test_real_prices_in_crsps_layout(real_prices, read):
    raw = pd.read_csv(real_prices / "market/as_traded/AAPL.csv", index_col=0).sort_index()
    growth = (
        (raw["close"] + raw["dividend_amount"]) * raw["split_coefficient"] / raw["close"].shift()
    )
    frame = pd.DataFrame({"PERMNO": 14593, "PRC": raw["close"], "RET": (growth - 1).round(6)})
    prices = read(frame.rename_axis("date").to_csv())
    np.testing.assert_allclose(held_growth(prices), growth[1:], atol=3e-6)
    np.testing.assert_allclose(prices.dividends["14593"], raw["dividend_amount"], atol=1e-3)
