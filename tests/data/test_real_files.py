"""Vendors' own files, against what pandas reads from them."""

import numpy as np
import pandas as pd
import pytest

from backtester import DataError
from backtester.data import load, load_rate
from tests.data.holding import closes, dates, held_growth

# Each file's last bar, as its text has it.
LAST_BARS = {
    "alpha_vantage.csv": ("2020-12-11", 122.41),
    "binance_klines.csv": ("2022-01-31 23:00:00+00:00", 38466.9),
    "investing_com.csv": ("2026-07-23", 7408.3),
    "investing_com_km_volume.csv": ("2026-05-20", 520.08),
    "investing_com_spanish.csv": ("2025-03-13", 12855.99),
    "metatrader4.csv": ("2019-09-20 20:00:00", 1.10167),
    "nasdaq_com.csv": ("2023-04-04", 165.63),
    "nasdaq_com_old_excel.csv": ("2020-02-28", 273.36),
    "stooq_bulk.txt": ("2024-10-29", 233.78),
    "stooq_web.csv": ("2025-05-27", 591.15),
    "tiingo.csv": ("2018-01-19", 1143.5),
    "tradingview_unix.csv": ("2021-12-07", 4686.76),
    "yahoo_web.csv": ("2017-12-29", 266.86),
    "yahoo_web_excel_dayfirst_nulls.csv": ("2022-10-27", 53.7),
    "yfinance_appended_mixed_dates.csv": ("2026-06-18", 298.01),
    "yfinance_history_tz.csv": ("2025-05-30", 200.85),
    "yfinance_multilevel.csv": ("2025-10-27", 115290.97),
}
SYMBOLS = {
    "excel_multisheet.xlsx": ("BTC-USD", "ETH-USD", "GLDM", "C6L.SI", "Z74.SI"),
    "long_tidy.csv": ("META", "GOOG"),
    "yfinance_multi_GENERATED.csv": ("MSFT", "NVDA"),
    "yfinance_multi_by_ticker_GENERATED.csv": ("MSFT", "NVDA"),
}


@pytest.mark.parametrize("name", LAST_BARS)
def test_files_of_one_asset(real_prices, name):
    prices = load(real_prices / "formats" / name)
    assert (dates(prices)[-1], closes(prices)[-1]) == pytest.approx(LAST_BARS[name])


@pytest.mark.parametrize("name", SYMBOLS)
def test_files_of_several_assets(real_prices, name):
    assert load(real_prices / "formats" / name).symbols == SYMBOLS[name]


def test_every_market_file_loads_with_all_its_bars(real_prices):
    market = real_prices / "market"
    others = ("rates", "macro", "vendor_errors")
    paths = [path for path in market.glob("*/*") if path.parent.name not in others]
    assert len(paths) > 60
    for path in paths:
        rows = [row for row in path.read_text().split("\n") if row[:1].isdigit()]
        assert len(load(path)) == sum("null" not in row for row in rows), path


def test_dividends_in_cash_match_the_formula_and_the_vendor(real_prices):
    names = {"adjusted_close": "AdjClose", "Adj Close": "AdjClose", "dividend_amount": "Dividends"}
    tried = 0
    for path in (real_prices / "market").glob("*/*"):
        raw = pd.read_csv(path, index_col=0).rename(columns=names | {"close": "Close"}).sort_index()
        if path.parent.name in ("rates", "vendor_errors") or not {*names.values()} < {*raw}:
            continue
        growth, tried = held_growth(load(path)), tried + 1
        worth = (raw["Close"] + raw["Dividends"]) * raw.get("split_coefficient", 1)
        wanted = (worth / raw["Close"].shift())[1:]
        np.testing.assert_allclose(growth, wanted, rtol=1e-10, err_msg=str(path))
        drift = np.log(growth.prod() * raw["AdjClose"].iloc[0] / raw["AdjClose"].iloc[-1])
        assert abs(drift) * 252 / len(raw) < 0.0015, path
    assert tried > 50


@pytest.mark.parametrize("name", ["yf_history/NVDA.csv", "pairs/KO.csv"])
def test_adjusted_closes_are_not_adjusted_again(real_prices, name):
    close = pd.read_csv(path := real_prices / "market" / name)["Close"].to_numpy()
    np.testing.assert_allclose(held_growth(load(path)), close[1:] / close[:-1], rtol=1e-10)


def test_panels_load_untouched(real_prices):
    for path in (real_prices / "market/panels").iterdir():
        np.testing.assert_allclose(load(path).close, pd.read_csv(path, index_col=0), rtol=1e-12)


@pytest.mark.parametrize(("name", "cause"), [("AET.L", "unit"), ("4063.T", "split")])
def test_vendors_errors_stop_the_run(real_prices, name, cause):
    path = real_prices / f"market/vendor_errors/{name}.csv"
    with pytest.raises(DataError, match=rf"{name}\.csv, row \d+ .*'Close'.*{cause}"):
        load(path)
    assert "accepted as real" in load(path, accept_jumps=True).notes[-1]


def test_fred_and_yahoo_agree_on_the_bill_rate(real_prices):
    fred, yahoo = (load_rate(real_prices / f"market/rates/{n}.csv") for n in ("DTB3", "IRX"))
    assert fred.iloc[0] == pytest.approx(0.0527)
    assert (fred - yahoo).abs().mean() == pytest.approx(0.00016, abs=2e-5)
    assert load_rate(real_prices / "formats/fred_dot_missing.csv").iloc[1] == pytest.approx(0.0011)
    assert load_rate(real_prices / "formats/fred_blank_missing.csv").iloc[-1] == pytest.approx(
        0.0359
    )
