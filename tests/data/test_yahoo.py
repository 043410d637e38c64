import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yfinance
from pyarrow import parquet
from typer.testing import CliRunner

from backtester import DataError, LookAheadError, backtest
from backtester.cli import app_for
from backtester.cli.price_options import PriceOptions
from backtester.data import load_rate, yahoo
from backtester.data.remote import cache
from backtester.errors import ParameterError
from backtester.signals import Hold
from tests.data.fake_yahoo import CLOSES, NEW_YORK, chart, unplugged
from tests.data.holding import closes, dates, held_growth


def stored(server):
    return {path.name: path.read_bytes() for path in server.folder.iterdir()}


def test_prices_and_progress(server, capsys):
    prices = yahoo("spy, TLT", session=server.session)
    assert prices.close.to_dict("list") == {"SPY": CLOSES, "TLT": [90, 91, 92, 93]}
    assert dates(prices) == ["2024-01-02", "2024-01-03", "2024-01-04", "2024-01-05"]
    assert prices.includes_dividends is True
    printed = capsys.readouterr()
    assert (printed.out, "[2/2] Fetching TLT" in printed.err) == ("", True)


def test_both_ends_are_included(server):
    assert closes(yahoo(["SPY"], "2024-01-03", "2024-01-04")) == [101, 99]


def test_dividends_and_splits_count_once(server):
    server.charts["SPY"] = chart([50.0, 49.5, 49.5, 51.0], dividends={1: 0.5}, splits={2: 2})
    prices = yahoo("SPY")
    assert closes(prices) == [100, 99, 49.5, 51]
    np.testing.assert_allclose(held_growth(prices), [1, 1, 51 / 49.5], rtol=1e-10)
    earlier = yahoo("SPY", end="2024-01-03")  # the split lies beyond the range
    assert (closes(earlier), earlier.dividends["SPY"].tolist()) == ([100, 99], [0, 1])
    assert closes(yahoo("SPY", end="2024-01-02")) == [100]


def test_a_repeat_sends_no_request(server):
    first = yahoo("SPY,TLT", "2024-01-01")
    server.requests.clear()
    assert yahoo("SPY,TLT", "2024-01-01").close.equals(first.close)
    server.now = "2025-01-01"  # a range that is over never expires
    assert closes(yahoo("SPY", "2024-01-03", "2024-01-05")) == CLOSES[1:]
    assert server.requests == []


def test_an_earlier_start_or_a_refresh_asks_again(server):
    yahoo("SPY", "2024-01-05")
    assert closes(yahoo("SPY", "2024-01-02")) == CLOSES
    server.charts["SPY"] = chart([1.0, 2.0, 3.0, 4.0])
    assert closes(yahoo("SPY", "2024-01-02", refresh=True)) == [1, 2, 3, 4]


def test_old_history_is_never_joined_to_readjusted_history(server):
    yahoo("SPY")
    server.now = "2024-01-09 12:00"
    server.charts["SPY"] = chart([*(close / 2 for close in CLOSES), 51.0], splits={4: 2})
    np.testing.assert_allclose(held_growth(yahoo("SPY")), [1.01, 99 / 101, 102 / 99, 1])


def test_the_unfinished_day_is_dropped_until_it_is_over(server):
    for server.now, bars in (
        ("2024-01-05 11:00", 3),
        ("2024-01-05 16:05", 3),
        ("2024-01-05 17:00", 4),
    ):
        assert closes(yahoo("SPY")) == CLOSES[:bars]
        assert closes(yahoo("SPY", end="2024-01-05")) == CLOSES[:bars]


@pytest.mark.parametrize("early", [CLOSES[:3], [*CLOSES[:3], None]])
def test_a_last_close_that_comes_late_is_not_missed_for_good(server, early):
    server.charts["SPY"], server.now = chart(early), "2024-01-06 01:00"
    assert closes(yahoo("SPY", end="2024-01-05")) == CLOSES[:3]
    server.charts["SPY"], server.now = chart(CLOSES), "2024-01-08 09:00"
    assert closes(yahoo("SPY", end="2024-01-05")) == CLOSES


@pytest.mark.parametrize(
    ("interval", "freq", "start", "now"),
    [
        ("1h", "h", "2024-01-05 09:30", "2024-01-05 13:00"),
        ("1wk", "W-FRI", "2024-01-05 09:30", "2024-01-26 12:00"),
        ("1mo", "BME", "2024-01-31 09:30", "2024-04-30 12:00"),
    ],
)
def test_the_unfinished_bar_of_any_length_is_dropped(server, interval, freq, start, now):
    server.charts["SPY"], server.now = chart(CLOSES, start, freq), now
    assert closes(yahoo("SPY", "2024", interval=interval)) == CLOSES[:3]
    server.requests.clear()
    assert closes(yahoo("SPY", "2024", interval=interval)) == CLOSES[:3]
    assert server.requests == []


def test_a_delayed_quote_leaves_its_bar_unfinished(server):
    server.now, quoted = "2024-01-05 13:35", pd.Timestamp("2024-01-05 13:20", tz=NEW_YORK)
    facts = {"regularMarketTime": int(quoted.timestamp())}
    server.charts["SPY"] = chart(CLOSES, "2024-01-05 09:30", "h", **facts)
    assert closes(yahoo("SPY", "2024", interval="1h")) == CLOSES[:3]


def test_a_rate_limit_is_retried_with_back_off(server):
    server.fault = lambda symbol: len(server.waits) < 2 and (429, "Too Many Requests")
    assert closes(yahoo("SPY")) == CLOSES
    assert server.waits == [2, 4]


@pytest.mark.parametrize("known", ["SPY", "TLT"])  # yfinance looks a new symbol's zone up first
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda symbol: (429, "Too Many Requests"), "rate limit still refused SPY after 5 tries"),
        (lambda symbol: (503, "<html>Service unavailable</html>"), "for SPY, or is down"),
        (lambda symbol: (200, "Will be right back"), "for SPY, or is down"),
        (lambda symbol: (200, "{}"), "for SPY, or is down"),
        (lambda symbol: (500, '{"chart": {"error": {"description": "Oops"}}}'), "or is down"),
        (unplugged, "could not be reached for SPY"),
    ],
)
def test_a_failure_has_its_message_and_leaves_the_cache_whole(server, known, fault, message):
    yahoo(known)
    before, server.fault = stored(server), fault
    with pytest.raises(DataError, match=message):
        yahoo("SPY", refresh=True)
    assert stored(server) == before
    server.fault = lambda symbol: None
    assert closes(yahoo("SPY", refresh=True)) == CLOSES
    assert yfinance.config.debug.hide_exceptions


def test_unknown_symbols_are_all_named(server):
    with pytest.raises(DataError, match=r"(?s)does not know the symbol SPYY.*symbol TTL"):
        yahoo("SPYY,SPY,TTL")


@pytest.mark.parametrize("span", [("2020", "2021"), ("2024-01-06", None), (None, "2020")])
def test_an_empty_range(server, span):
    with pytest.raises(DataError, match="no bars of SPY in that range"):
        yahoo("SPY", *span)


def test_an_asset_without_bars_in_the_range_is_not_left_out(server):
    server.charts["NEW"] = chart([5.0], "2024-01-05 09:30")
    with pytest.raises(DataError, match="no bars of NEW"):
        yahoo("SPY,NEW", end="2024-01-04")


def test_odd_symbols_are_safe_as_file_names(server, tmp_path):
    symbols = ["^GSPC", "BRK-B", "BRK_B", "EURUSD=X", "M&M.X", "CON", "../X", "A?B#C", "Z" * 300]
    server.charts = {symbol: chart([n + 1.0, n + 1.5]) for n, symbol in enumerate(symbols)}
    for _ in ("fetched", "cached"):
        assert yahoo(symbols).close.iloc[0].tolist() == list(range(1, len(symbols) + 1))
    assert {path.parent for path in tmp_path.rglob("*.parquet")} == {server.folder}
    assert len(stored(server)) == len(symbols)


def test_currencies_and_exchanges(server):
    server.charts["VOD.L"] = chart(CLOSES, zone="Europe/London", currency="GBp")
    server.charts["CSPX.L"] = chart(CLOSES, zone="Europe/London")
    with pytest.raises(DataError, match=r"SPY in USD, VOD\.L in GBP"):
        yahoo("SPY,VOD.L")
    prices = yahoo("SPY,CSPX.L")
    assert (len(prices), prices.notes) == (4, ())
    with pytest.raises(LookAheadError):
        backtest(prices, Hold(), fill="close")


def test_a_flip_of_unit_stops_a_download_too(server):
    server.charts["SPY"] = chart([600.0, 610.0, 6.1])
    with pytest.raises(DataError, match="change of unit"):
        yahoo("SPY", repair=False)
    assert closes(yahoo("SPY", repair=False, accept_jumps=True)) == [600, 610, 6.1]


def test_the_command_line_joins_downloads_and_files(server, save):
    path = save("Date,Close\n2024-01-05,7\n")
    assert PriceOptions([path], "SPY").read().close.iloc[-1].to_dict() == {"X": 7, "SPY": 102}
    assert "SPY  (Yahoo's SPY)" in CliRunner().invoke(app_for(), ["check", "--yahoo", "SPY"]).output


def test_an_index_is_not_said_to_include_dividends(server):
    server.charts["^GSPC"] = chart(CLOSES, instrumentType="INDEX")
    assert yahoo("^GSPC").includes_dividends is None


def test_the_bill_rate(server):
    server.charts["^IRX"] = chart([5.25, 0.0, -0.05], instrumentType="INDEX")
    assert load_rate("^IRX").tolist() == pytest.approx([0.0525, 0, -0.0005])


@pytest.mark.parametrize(
    "arguments",
    [
        [""],
        [3],
        ["SPY", "01/02/2024"],
        ["SPY", "2024", "2023"],
        ["SPY", "2030"],
        ["SPY", None, None, "2d"],
    ],
)
def test_bad_arguments_send_no_request(server, arguments):
    with pytest.raises(ParameterError):
        yahoo(*arguments)
    assert server.requests == []


@pytest.mark.parametrize("damage", ["another format", "cut", "a changed byte", "a changed name"])
def test_a_cache_file_that_cannot_be_trusted_is_fetched_again(server, monkeypatch, damage):
    with monkeypatch.context() as patch:
        patch.setattr(cache, "FORMAT", cache.FORMAT + (damage == "another format"))
        yahoo("SPY")
    (path,) = server.folder.iterdir()
    content = bytearray(path.read_bytes())
    last_of_closes = parquet.read_metadata(path).row_group(0).column(3).data_page_offset - 1
    content[last_of_closes] ^= damage == "a changed byte"
    if damage == "a changed name":
        content = pd.read_parquet(path).rename(columns={"Dividends": "Dividendr"}).to_parquet()
    path.write_bytes(content[:-100] if damage == "cut" else content)
    server.requests.clear()
    assert closes(yahoo("SPY")) == CLOSES
    assert server.requests


def test_a_cache_that_cannot_be_written_costs_no_prices(server, capsys):
    server.folder.write_text("a file in its way")
    assert closes(yahoo("SPY")) == CLOSES
    assert "cannot be cached" in capsys.readouterr().err


WRITER = """
import os, pathlib, sys
from backtester.data.remote import cache
path = pathlib.Path(sys.argv[1])
found = cache.read_cached(path)
if sys.argv[2] == "killed":
    os.fsync = lambda file: (os.ftruncate(file, 100), os.kill(os.getpid(), 9))
print(flush=True), input()
for _ in range(40):
    cache.write_cached(path, found)
    assert cache.read_cached(path).bars.equals(found.bars)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL")
def test_the_cache_survives_two_writers_and_a_kill_in_mid_write(server):
    yahoo("SPY")
    (path,) = server.folder.iterdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path, fate], **pipes)
        for fate in ("lives", "lives", "killed")
    ]
    for writer in writers:  # all start together
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0, -signal.SIGKILL]
    server.requests.clear()
    assert (closes(yahoo("SPY")), server.requests) == (CLOSES, [])
    (abandoned,) = server.folder.glob("*.partial")
    os.utime(abandoned, (0, 0))
    yahoo("SPY", refresh=True)
    assert list(server.folder.iterdir()) == [path]


def test_yahoos_own_responses(server, real_prices):
    server.now = "2026-01-01"
    paths = sorted((real_prices / "yahoo_json").iterdir())
    assert paths
    for path in paths:
        (result,) = json.loads(path.read_text())["chart"]["result"]
        server.charts["X"] = result
        yahoo("X", refresh=True)
        server.requests.clear()
        prices = yahoo("X")
        assert server.requests == []
        close = pd.Series(result["indicators"]["quote"][0]["close"], result["timestamp"])
        paid = {e["date"]: e["amount"] for e in result["events"].get("dividends", {}).values()}
        if not paid:  # recorded without its dividends, which only the adjusted close shows
            close[:] = result["indicators"]["adjclose"][0]["adjclose"]
        wanted = close.add(pd.Series(paid, dtype=float), fill_value=0) / close.shift()
        np.testing.assert_allclose(held_growth(prices), wanted[1:], rtol=1e-10, err_msg=path.name)


@pytest.mark.parametrize(("interval", "rule"), [("1wk", "W"), ("1mo", "ME"), ("3mo", "QE")])
def test_longer_bars_are_built_from_days(server, interval, rule):
    close = 50 * np.exp(np.random.default_rng(0).normal(0, 0.01, 260).cumsum())
    paid = {30: 0.25, 102: 0.5}
    server.charts["OLD"] = chart(
        close.tolist(), "2023-01-02 09:30", dividends=paid, splits={103: 2}
    )
    server.charts["NEW"] = chart(close[3:].tolist(), "2023-01-05 09:30")
    days = pd.DataFrame({"close": close, "paid": 0.0}, pd.bdate_range("2023-01-02", periods=260))
    days.iloc[list(paid), 1] = list(paid.values())
    days["day"], days["shares"] = days.index, np.where(np.arange(260) < 103, 2, 1)
    last, prices = days.resample(rule).last(), yahoo("OLD,NEW", interval=interval)
    assert prices.time.tolist() == last["day"].tolist()
    np.testing.assert_allclose(prices.close["NEW"], last["close"])
    for found, adjusted in (
        (prices.close, last["close"]),
        (prices.open, days["close"].resample(rule).first()),
        (prices.high, days["close"].resample(rule).max()),
        (prices.dividends, days["paid"].resample(rule).sum()),
    ):
        np.testing.assert_allclose(found["OLD"], adjusted * last["shares"])
    assert prices.splits["OLD"].prod() == 2


@pytest.mark.parametrize(
    ("end", "last"),
    [("2023-09-15", "2023-08-31"), ("2023-09-29", "2023-09-29"), (2023, "2023-12-29")],
)
def test_a_month_that_is_not_over_by_the_end_is_left_out(server, end, last):
    server.charts["SPY"] = chart([9.0] * 264, "2023-01-02 09:30")
    assert dates(yahoo("SPY", end=end, interval="1mo"))[-1] == last


def test_a_funds_evening_close_is_fetched_that_evening(server):
    late = chart(CLOSES, instrumentType="MUTUALFUND")
    server.charts["F"], server.now = chart(CLOSES[:3]) | {"meta": late["meta"]}, "2024-01-05 16:30"
    assert closes(yahoo("F")) == CLOSES[:3]
    server.charts["F"], server.now = late, "2024-01-05 22:00"
    assert closes(yahoo("F")) == CLOSES


def test_an_index_closes_with_its_citys_shares(server):
    for symbol in ("^FCHI", "MC.PA"):
        server.charts[symbol] = chart(CLOSES, zone="Europe/Paris", currency="EUR")
    assert set(yahoo("^FCHI,MC.PA").exchanges.values()) == {"Europe"}


def test_a_bad_session_is_not_called_an_outage(server):
    with pytest.raises(ParameterError, match="session must be"):
        yahoo("SPY", session="x")
    assert closes(yahoo("SPY")) == CLOSES


@pytest.fixture
def bad_at_both_ends(server):
    """Bars from 2023-07-03 to 2024-01-05, with a negative close on the 11th and on the last."""
    close = (100 + np.arange(135) + np.arange(135) % 3).astype(float)
    close[[10, -1]] = -5
    server.charts["SPY"] = chart(close.tolist(), "2023-07-03 09:30")
    return ["--yahoo", "SPY", "--no-repair", "--start", "2023-10-02", "--end", "2023"]


def test_the_bars_before_start_warm_up_as_far_back_as_they_are_sound(bad_at_both_ends):
    prices = yahoo("SPY", "2023-10-02", "2023", warm_up=True, repair=False)
    assert dates(prices)[0] == "2023-07-18"
    assert "before 2023-07-18 hold an error" in prices.notes[0]
    printed = (
        CliRunner().invoke(app_for(), ["run", *bad_at_both_ends, "--signal", "RSI(20)"]).stdout
    )
    assert "2023-10-02 to 2023-12-29" in printed


@pytest.mark.parametrize(
    "command",
    [
        ["check"],
        ["orders", "--cash", "1000"],
        ["compare", "--signal", "Hold", "--signal", "RSI(5)"],
    ],
)
def test_start_and_end_reach_yahoo(bad_at_both_ends, command):
    assert CliRunner().invoke(app_for(), [*command, *bad_at_both_ends]).exit_code == 0
    assert CliRunner().invoke(app_for(), [*command, *bad_at_both_ends[:3]]).exit_code != 0
