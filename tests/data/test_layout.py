"""The same two assets in every layout and container."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from backtester.data import load
from backtester.errors import DataError, ParameterError
from tests.data.holding import closes, dates

TIME = pd.bdate_range("2024-01-12", periods=4, name="Date")
WIDE = pd.DataFrame({"SPY": [470.5, 471, 469.25, 473], "LOW": [220.5, 219, 222, 221.75]}, TIME)
BARS = {
    symbol: pd.DataFrame({"Open": c - 1, "High": c + 1, "Low": c - 2, "Close": c, "Volume": 100})
    for symbol, c in WIDE.items()
}
BY_TICKER = pd.concat(BARS, axis=1, names=["Ticker", "Price"])
LONG = pd.concat(BARS, names=["Symbol"])
LAYOUTS = {
    "wide": WIDE,
    "wide, unnamed dates": WIDE.rename_axis(None),
    "by ticker": BY_TICKER,
    "by field": BY_TICKER.swaplevel(axis=1).sort_index(axis=1, level=0, sort_remaining=False),
    "unnamed levels": BY_TICKER.rename_axis(columns=[None, None]),
    "joined headers": BY_TICKER.set_axis([f"{f}_{s}" for s, f in BY_TICKER], axis=1),
    "R's headers": BY_TICKER.set_axis([f"{s}.{f}" for s, f in BY_TICKER], axis=1),
    "long": LONG,
    "long by date": LONG.swaplevel().sort_index(level=0, sort_remaining=False),
    "long, dates in a column": LONG.reset_index(),
}


def assert_whole(prices, opens=True):
    assert sorted(prices.symbols) == ["LOW", "SPY"]
    assert list(prices.time) == list(TIME)
    np.testing.assert_array_equal(prices.close[list(WIDE)], WIDE)
    if opens:
        np.testing.assert_array_equal(prices.open[list(WIDE)], WIDE - 1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("container", ["frame", "arrow", "csv", "parquet", "xlsx"])
def test_every_layout_in_every_container(tmp_path, layout, container):
    source = frame = LAYOUTS[layout]
    if container == "arrow":
        source = pa.table(frame)
    elif container != "frame":
        source = tmp_path / f"prices.{container}"
        getattr(frame, "to_excel" if container == "xlsx" else f"to_{container}")(source)
    assert_whole(load(source), opens="wide" not in layout)


def test_a_folder_a_list_a_pattern_and_a_dict(tmp_path):
    BARS["SPY"].to_csv(tmp_path / "SPY.CSV")
    BARS["LOW"].to_parquet(tmp_path / "LOW.parquet")
    files = sorted(tmp_path.iterdir())
    for aside in ("README.txt", ".hidden.csv", "~$SPY.xlsx", "chart.png"):
        (tmp_path / aside).write_text("no prices")
    for source in (tmp_path, files, str(tmp_path / "*"), BARS, {**BARS, "LOW": files[0]}):
        assert_whole(load(source))


def test_series():
    assert_whole(load([WIDE["SPY"], WIDE["LOW"]]), opens=False)
    assert_whole(load(WIDE.stack()), opens=False)


def test_a_sheet_an_asset(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame(["Some notes"]).to_excel(book, sheet_name="About")
        for symbol, bars in BARS.items():
            bars.to_excel(book, sheet_name=symbol, startrow=2, startcol=1)
    assert_whole(load(path))
    assert load(path, sheet="LOW").symbols == ("LOW",)
    with pytest.raises(DataError, match=r"no sheet named 'TLT'.*'About', 'SPY', 'LOW'"):
        load(path, sheet="TLT")


def test_a_symbol_in_two_letter_cases_is_one_asset():
    frame = LONG.reset_index()
    frame.loc[0, "Symbol"] = " spy"
    assert_whole(load(frame))


@pytest.mark.parametrize(
    "symbols",
    ["C O V", "NAV SPY", "LOW OPEN", "TIME CODE SPY", "NA DAY", "Value Growth", "stock bond"],
)
def test_tickers_that_are_also_words(read, symbols):
    frame = pd.DataFrame({s: WIDE["SPY"] * (n + 1) for n, s in enumerate(symbols.split())})
    for prices in (load(frame), read(frame.to_csv())):
        assert prices.close.to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize(
    "header", ["Value,Change %", "Close USD,Volume USD", "Close Close price adjusted for splits.,n"]
)
def test_one_asset_beside_other_numbers(read, header):
    assert read(f"Date,{header}\n2024-01-12,5.5,1\n").close.to_dict("list") == {"X": [5.5]}


def test_a_bar_without_a_header(read):
    prices = read(BARS["SPY"].to_csv(header=False))
    assert (closes(prices), prices.low["X"].iloc[0]) == (WIDE["SPY"].tolist(), 468.5)


def test_unknown_headers_are_named_and_never_taken_for_assets(read):
    text = BARS["SPY"].to_csv(header=["Avaus", "Ylin", "Alin", "Loppu", "Vaihto"])
    with pytest.raises(DataError, match="columns="):
        read(text)
    for columns in ({"Loppu": "close"}, {"close": "Loppu"}):
        assert closes(read(text, columns=columns)) == WIDE["SPY"].tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,Open,High,Low\n2024-01-12,2,3,1\n", "no column of closing prices"),
        ("Date,Close,Close\n2024-01-12,2,3\n", "2 different columns named 'close'"),
        ("Date,SPY,SPY\n2024-01-12,2,3\n", "2 are headed 'SPY'"),
        ("2024-01-12,2,3\n2024-01-15,2,3\n", "no header"),
        ("Date,Symbol,Close\n2024-01-12,A,2\n2024-01-12,,3\n", "row 3, column 'Symbol'"),
        ("Date,DTB3\n2024-01-12,5.2\n", "interest rate.*cash_rate"),
        (",Mkt-RF,SMB\n20240112,0.1,-0.2\n", "looks like returns"),
        ("Date,SPY\n2024-01-12,0.01\n2024-01-15,-0.02\n", "returns=True"),
    ],
)
def test_tables_that_hold_no_prices(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_two_files_for_one_symbol_must_agree(save):
    first, second = (save(BARS[s].to_csv(), f"{s}/X.csv") for s in BARS)
    assert dates(load([first, first])) == list(TIME.astype(str))
    with pytest.raises(DataError, match="different prices for X"):
        load([first, second])


@pytest.mark.parametrize(
    "options",
    [
        {"adjusted": "yes"},
        {"dayfirst": "no"},
        {"decimal": ";"},
        {"timezone": "Mars"},
        {"encoding": "runes"},
        {"encoding": "hex"},
        {"columns": ["close"]},
        {"columns": {"Loppu": "Preis"}},
        {"accept_jumps": 3},
    ],
)
def test_bad_options(read, options):
    with pytest.raises(ParameterError):
        read(WIDE.to_csv(), **options)


def test_sheets_that_repeat_assets_are_not_mixed(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        WIDE.assign(Remark="none").to_excel(book, sheet_name="Prices")
        (WIDE / WIDE.iloc[0]).to_excel(book, sheet_name="Rebased")
    assert_whole(prices := load(path), opens=False)
    assert "only 'Prices' was read" in prices.notes[0]


def test_a_date_a_time_and_a_close_without_a_header(read):
    prices = read("2024.01.15,09:30,1.5\n2024.01.15,09:31,1.6\n")
    assert (dates(prices)[1], closes(prices)) == ("2024-01-15 09:31:00", [1.5, 1.6])
