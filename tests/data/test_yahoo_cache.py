"""What the cache keeps, and what it serves when Yahoo cannot."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester import DataError, backtest
from backtester.data import load, load_rate, treasury_bills, yahoo
from tests.data.fake_yahoo import CLOSES, NEW_YORK, chart, unplugged
from tests.data.holding import closes, dates

DAYS = pd.bdate_range("2024-01-02", "2024-07-31")
PRICE = pd.Series(100 * np.exp(np.random.default_rng(0).normal(0, 0.005, len(DAYS)).cumsum()), DAYS)


def serve(server, now, split=None, dividend=None):
    """Three bars a day at `PRICE`, as Yahoo shows them `now`, after any 2-for-1 split."""
    server.now, known = now, PRICE[:now]
    has_split = split is not None and split < now
    scale = 0.5 if has_split else 1.0

    def bars(interval):
        each = 1 if interval == "1d" else 3
        events = {"splits": {DAYS.get_loc(split) * each: 2}} if has_split else {}
        if dividend is not None and dividend < now:
            events["dividends"] = {DAYS.get_loc(dividend) * each: 0.2 * scale}
        found = chart((known * scale).repeat(each).tolist(), **events)
        opens = (known.index + pd.Timedelta("09:30:00")).tz_localize(NEW_YORK).as_unit("s").asi8
        stamps = (opens[:, None] + 300 * np.arange(each)).ravel().tolist()
        moved = dict(zip(found["timestamp"], stamps, strict=True))
        for kind in found["events"].values():
            for event in kind.values():
                event["date"] = moved[event["date"]]
        return found | {"timestamp": stamps}

    server.charts["X"] = bars


@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.parametrize(
    ("later", "split", "dividend"),
    [
        ("2024-04-06", None, None),
        ("2024-04-06", "2024-03-20", "2024-02-15"),  # the two downloads overlap
        ("2024-07-06", "2024-06-12", "2024-02-15"),  # they do not
        ("2024-07-06", "2024-04-10", "2024-03-20"),  # both events fall between them
    ],
)
def test_intraday_bars_outlive_yahoos_window(server, later, split, dividend, refresh):
    serve(server, "2024-03-02", split, dividend)
    before = yahoo("X", interval="5m")
    serve(server, later, split, dividend)
    after = yahoo("X", interval="5m", refresh=refresh)
    pd.testing.assert_frame_equal(after.close.iloc[: len(before)], before.close)
    traded = PRICE.where(PRICE.index < (split or "2100"), PRICE / 2)
    np.testing.assert_allclose(closes(after), traded[after.time.tz_localize(None).normalize()])
    assert after.splits["X"].prod() == (2 if split else 1)
    assert np.count_nonzero(after.dividends["X"]) == bool(dividend)
    assert ["between 2024-03-01 and" in note for note in after.notes] == [True] * ("07" in later)


def test_a_day_split_by_the_windows_edge_pays_its_dividend_once(server):
    serve(server, "2024-03-02", dividend="2024-02-15")
    yahoo("X", interval="5m")
    serve(server, "2024-04-15 10:22", dividend="2024-02-15")  # the window opens at 09:32
    assert yahoo("X", interval="5m").dividends["X"].sum() == pytest.approx(0.2)


def test_intraday_requests_fit_yahoos_windows(server):
    serve(server, "2024-06-01")
    assert len(yahoo("X", "2024-05-06", "2024-05-24", "1m")) == 15 * 3
    assert dates(yahoo("X", end="2024-05-23", interval="5m"))[-1].startswith("2024-05-23")
    (note,) = yahoo("X", "2024-01-02", interval="5m").notes
    assert "between 2024-01-02 and 2024-04-02" in note
    with pytest.raises(DataError, match="last 60 days only"):
        yahoo("X", end="2024-02", interval="5m")


def test_a_cached_range_serves_offline(server):
    yahoo("SPY", "2024-01-03")
    server.now, server.fault = "2024-02-01", unplugged
    assert yahoo("SPY", "2024-01-03", "2024-01-05").notes == ()
    stale = yahoo("SPY", "2024-01-03")
    assert (closes(stale), "end on 2024-01-05" in stale.notes[0]) == (CLOSES[1:], True)
    assert closes(yahoo("SPY", "2024-01-04", "2024-01-05", warm_up=True))[-2:] == CLOSES[2:]
    with pytest.raises(DataError, match="could not be reached"):
        yahoo("SPY", "2023")


def test_the_bill_rate_serves_offline(server):
    server.charts["^IRX"] = chart([5.25, 5.2], instrumentType="INDEX")
    online = load_rate("^IRX")
    server.now, server.fault = "2024-02-01", unplugged
    assert load_rate("^IRX").equals(online)


@pytest.fixture
def first_release(server):
    """Files that the first release wrote on 2024-01-06, from made-up bars."""
    shutil.copytree(Path(__file__).with_name("cache_format_1"), server.folder)
    return server


def test_format_1_opens_whole(first_release):
    first_release.fault = unplugged
    spy, pence, fund = (yahoo(symbol) for symbol in ("SPY", "P.L", "FUND"))
    assert (closes(spy), spy.splits["SPY"].tolist()) == ([100, 99, 49.5, 51], [1, 1, 2, 1])
    assert spy.dividends["SPY"].tolist() == [0, 1, 0, 0]
    assert "not been through yfinance's repair" in spy.notes[0]
    assert (closes(pence), pence.dividends["P.L"].sum()) == ([8, 7.8, 7.9, 8], 0.2)
    assert fund.adjusted_close["FUND"].tolist()[:3] == pytest.approx([100, 101, 101])
    assert closes(yahoo("MINUTES", "2024-01-05", interval="5m")) == [10, 11, 12]
    months = yahoo("MONTHS", interval="1mo")
    assert (closes(months), dates(months)[0]) == ([20, 21, 22, 23], "2023-09-29")


def test_format_1_is_fetched_again_once_yahoo_answers(first_release):
    assert closes(yahoo("SPY", end="2024-01-05")) == CLOSES
    first_release.requests.clear()
    assert (yahoo("SPY", end="2024-01-05").notes, first_release.requests) == ((), [])


def test_format_1_is_not_replaced_by_the_next_owner_of_its_symbol(first_release):
    first_release.now, first_release.charts["SPY"] = "2024-06-01", chart([7.0], "2024-05-31 09:30")
    for _ in range(2):
        assert closes(yahoo("SPY", end="2024-01-05")) == [100, 99, 49.5, 51]


def test_format_1_keeps_the_intraday_bars_that_yahoo_has_dropped(first_release):
    first_release.now = "2024-06-01"
    first_release.charts["MINUTES"] = chart([13.0, 14.0], "2024-05-31 09:30", "5min")
    assert closes(yahoo("MINUTES", interval="5m")) == [10, 11, 12, 13, 14]


def test_yahoo_extends_the_default_cash_rate(server):
    ends = pd.Timestamp(treasury_bills.bundled_yields().known_from[-1])
    first = pd.offsets.BDay().rollforward(ends + pd.Timedelta(days=70))
    server.now = str(first + pd.Timedelta(days=20))
    server.charts["X"] = chart([10.0] * 4, first + pd.Timedelta("09:30:00"), "D")
    server.charts["^IRX"] = chart([5.3, 0.0, 9.0], first + pd.Timedelta("09:30:00"), "D")

    def in_cash(prices):
        result = backtest(prices, lambda bars: [0.0])
        return 365 * result.equity.pct_change().to_numpy()[1:], result.notes

    rates, notes = in_cash(load([yahoo("X")])[["X"]])
    assert (rates[1:], notes) == (pytest.approx([0.054466, 0], abs=1e-6), ())
    server.fault = lambda symbol: symbol == "^IRX" and (429, "Too Many Requests")
    carried, (note,) = in_cash(yahoo("X", cache=server.folder / "other"))
    assert (carried, "was carried" in note) == (pytest.approx([rates[0]] * 3), True)
    assert server.waits == []
