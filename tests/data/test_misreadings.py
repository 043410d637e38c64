"""Files that would load with wrong returns if their headers were taken at a glance."""

import pandas as pd
import pytest

from backtester import DataError
from backtester.data import load
from tests.data.holding import closes, dates

DAYS = ["2024-01-12", "2024-01-15", "2024-01-16"]
CLOSES = [50.5, 51.25, 49.75]


def table(header, *cells):
    """Each of `cells` is a row's text after its date, with {} for the close."""
    rows = zip(DAYS, cells * (3 // len(cells)), CLOSES, strict=True)
    return header + "\n" + "".join(f"{d},{c.format(close, day=d)}\n" for d, c, close in rows)


ONE_ASSET = {
    "R's row names": table('"Open","Close"', "50,{}"),
    "a settlement beside a last trade": table("Date,Last,Settle", "50,{}"),
    "a fund's size": table("Date,NAV,Shares Outstanding,Total Net Assets", "{},1000,50000"),
    "returns": table("Date,X,Return", "{},1.01"),
    "a total return index": table("Date,PX_LAST,TOT_RETURN_INDEX_GROSS_DVDS", "50,{}"),
    "a yield": table("Date,Close,Dividend yield", "{},1", "{},2", "{},3"),
    "a factor that never changes": table("Date,Close,Adj Factor", "{},1"),
    "pounds": table("Date,Open (GBP),Close (GBP)", "50,{}"),
    "a volume as long as a Unix time": "volume,close,when\n"
    + "".join(f"1500000000,{close},{day}\n" for day, close in zip(DAYS, CLOSES, strict=True)),
    "Yahoo's page": table("Date,Open,Close,Adj Close", "50,52,{}") + "2024-01-15,0.4 Dividend\n",
    "Yahoo's page from a spreadsheet": table("Date,Open,Close,Adj Close", "50,52,{}")
    + "2024-01-15,4:1 Stock Splits,,\n",
}


@pytest.mark.parametrize("text", ONE_ASSET.values(), ids=ONE_ASSET)
def test_the_close_is_found(read, text):
    prices = read(text)
    assert (prices.symbols, dates(prices), closes(prices)) == (("X",), DAYS, CLOSES)


@pytest.mark.parametrize(
    "text",
    [
        table("A,,B,\nDate,Close,Date,Close", "{},{day},7"),
        table("Date,A,Date,B", "{},{day},7"),
        table("Date,A Close,A Adj Close,B", "52,{},7"),
    ],
)
def test_no_asset_is_lost(read, text):
    assert read(text).close.to_dict("list") == {"A": CLOSES, "B": [7, 7, 7]}


OTHER_DAYS = ("{},2024-01-12,7", "{},2024-01-16,8", "{},2024-01-17,9")
REFUSED = {
    "unquoted decimal commas": (table("Date,Close", "50,25"), "row 2.* 3 cells.* header has 2"),
    "unquoted thousands": (table("Date,Close,Volume", "1,200.5,9"), "row 2.* 4 cells"),
    "dates of its own": (table("A Date,A Close,B Date,B Close", *OTHER_DAYS), "row 3.*'B Date'"),
    "a second close": (table("Date,Close,Date.1,Close.1", *OTHER_DAYS), "'Close.1' may hold"),
    "volume is no asset": (table("DATE,KO,VOLUME", "{},900"), "no column of closing"),
    "nor are dividends": (table("Date,Dividends", "0.4"), "no column of closing"),
    "nor are two sides of a quote": (table("Date,Bid,Ask", "{},52"), "no column of closing"),
    "unknown dividends": (table("Date,Close,Gross dividend", "{},0", "{},1", "{},0"), "'Gross div"),
    "unknown splits": (table("Date,Close,Split event", "{},", "{},2:1", "{},"), "'Split event'"),
    "a factor": (table("Date,Close,adj_factor", "{},1", "{},2", "{},2"), "'adj_factor': 'ignore'"),
    "a NAV with dividends": (table("Date,NAV,Dividend", *["10.1234,0.1"] * 3), "adjusted="),
    "a bar without a date": (table("Date,Close\nToday,55", "{}"), "row 2.*'Today'"),
    "dates along a row": (f",{','.join(DAYS)}\nKO,1.5,1.6,1.7\n", "Transpose"),
}


@pytest.mark.parametrize(("text", "reason"), REFUSED.values(), ids=REFUSED)
def test_what_would_be_misread_is_refused(read, text, reason):
    with pytest.raises(DataError, match=reason):
        read(text)


def test_a_doubtful_column_can_be_named_or_left_out(read):
    text = table("Date,Close,Gross dividend", "{},0", "{},1", "{},0")
    for field, paid in (("dividends", [0, 1, 0]), ("ignore", [0, 0, 0])):
        prices = read(text, columns={"Gross dividend": field}, adjusted=False)
        assert prices.dividends["X"].tolist() == paid


def test_a_split_in_words(read):
    prices = read(table("Date,Close,Split", "150,", "100,3-for-2", "100,"))
    assert prices.adjusted_close["X"].tolist() == [150, 150, 150]


def test_a_dividend_filled_down_its_column_is_not_paid_every_day():
    frame = pd.DataFrame({"close": 50.0, "dividend": 0.4}, pd.bdate_range("2024", periods=9))
    with pytest.raises(DataError, match="again on bar after bar"):
        load(frame, adjusted=False)
    accruing = frame.assign(dividend=0.007)  # 5% a year
    monthly = frame.set_axis(pd.date_range("2024", periods=9, freq="ME"))
    for real in (accruing, monthly):
        assert load(real, adjusted=False).dividends.iloc[-1, 0] == real["dividend"].iloc[-1]


def test_a_sheet_a_field(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for sheet, values in {"Open": 50, "Close": 52, "Adj Close": CLOSES}.items():
            pd.DataFrame({"KO": values}, pd.to_datetime(DAYS)).to_excel(book, sheet_name=sheet)
    assert closes(load(path)) == CLOSES


@pytest.mark.parametrize("zone", [True, False])
def test_midnights_by_a_clock_further_west_keep_their_dates(zone):
    time = pd.DatetimeIndex(DAYS, tz="America/New_York").tz_convert("America/Los_Angeles")
    assert dates(load(pd.Series(CLOSES, time if zone else time.tz_localize(None)))) == DAYS


def test_a_market_that_is_open_on_sundays_keeps_them():
    days = ["2024-01-11", "2024-01-14", "2024-01-15"]
    time = pd.DatetimeIndex([f"{day} 17:25" for day in days], tz="Asia/Jerusalem")
    assert dates(load(pd.Series(CLOSES, time))) == days


def test_decimal_marks_that_a_spreadsheet_dropped():
    time = pd.bdate_range("2024", periods=7)
    with pytest.raises(DataError, match=r"4998 to 501.*decimal marks were lost"):
        load(pd.DataFrame({"KO": [4998, 501, 5022, 503, 5011, 499, 5005]}, time))
    pennies = [0.001, 0.0001] * 3 + [0.001]
    assert closes(load(pd.DataFrame({"KO": pennies}, time))) == pennies


def wide(*headers):
    """A price under each header, but for a volume under one that ends so."""
    columns = [
        [900, 2500, 700] if header.endswith("Volume") else [(n + 1) * close for close in CLOSES]
        for n, header in enumerate(headers)
    ]
    return pd.DataFrame(dict(zip(headers, columns, strict=True)), pd.to_datetime(DAYS))


@pytest.mark.parametrize(
    "headers",
    [
        "Large Value,Small Value,Large Growth",
        "Low Vol,High Yield,Dividend Growth,Total Return",
        "US,US Dividend",
        "60% Equity,Gold Price,SPY",
    ],
)
def test_a_name_may_hold_the_word_for_a_field(read, headers):
    frame = wide(*headers.split(","))
    for prices in (load(frame), read(frame.to_csv())):
        assert prices.close.to_dict("list") == frame.to_dict("list")


def test_a_volume_or_a_year_among_assets_is_no_asset(read):
    prices = read(wide("SPY", "SPY Volume", "QQQ").assign(Year=2024).rename_axis("Date").to_csv())
    assert prices.symbols == ("SPY", "QQQ")
    assert prices.volume["SPY"].tolist() == [900, 2500, 700]


def test_prices_that_are_left_out_are_noted_until_they_are_named(read):
    text = wide("Close", "SPY").to_csv()
    assert "'SPY' may hold other assets" in read(text).notes[0]
    for field, symbols in (("asset", ("X", "SPY")), ("ignore", ("X",))):
        prices = read(text, columns={"SPY": field})
        assert (prices.symbols, prices.notes) == (symbols, ())


def test_a_negative_volume_is_unknown(read):
    prices = read(table("Date,Close,Volume", "{},5", "{},-1", "{},7"))
    assert prices.volume["X"].fillna(0).tolist() == [5, 0, 7]


@pytest.mark.parametrize("step", [1, -1])
def test_without_a_header_the_open_is_told_from_the_close(read, step):
    close = pd.Series([50.0, 52, 51, 54, 53, 50], pd.bdate_range("2024", periods=6))
    bars = pd.DataFrame({"open": close.shift(fill_value=49) + 0.1, "high": 55, "low": 48})
    bars = bars.assign(close=close)[::step]
    assert closes(read(bars.to_csv(header=False))) == close.tolist()
    with pytest.raises(DataError, match="no header"):
        read(bars[["close", "high", "low", "open"]].to_csv(header=False))
