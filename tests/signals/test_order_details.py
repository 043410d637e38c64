"""The rarer cases of additions, reversals and resting orders, worked out by hand."""

import numpy as np
import pytest
from pytest import approx

from backtester import BacktestError, Distance, Enter, Exit, Stream, backtest
from backtester.events import RestingOrder
from backtester.rules import WholeShares
from backtester.signals import Trades
from backtester.sizers import RiskPerTrade
from tests.signals.test_trades import FLAT, FREE, RISING, always, bars_of, fills, on

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")


def script(*orders):
    """One for each bar from the first."""
    return lambda bars: orders[len(bars) - 1] if len(bars) <= len(orders) else None


def reasons(prices, signal):
    return backtest(prices, signal, **FREE).trades["reason"].tolist()


def test_an_exit_at_market_is_not_called_a_stop_when_the_open_gaps():
    prices = bars_of(FLAT, FLAT, (90, 90, 90, 90))
    assert reasons(prices, Trades(on(0), on(1), stop_loss=0.05)) == ["entry", "exit"]


def test_an_addition_beyond_the_stop_is_withdrawn_with_the_trade():
    signal = script(Enter(stop_loss=0.05), Enter(limit=90, expires=5))
    prices = bars_of(FLAT, FLAT, (100, 100, 85, 85), (85, 85, 85, 85))
    assert fills(prices, signal) == [(1, 1, 100), (2, -1, 95)]


@pytest.mark.parametrize(
    ("stop", "expected"), [(95, [(2, -1, 95)]), (90, [(2, -1, 95), (3, -1, 86)])]
)
def test_a_reversal_fills_at_the_stop_loss_and_outlasts_a_nearer_one(stop, expected):
    signal = script(Enter(stop_loss=0.05), Enter(-1, stop=stop, expires=2))
    prices = bars_of(FLAT, FLAT, (100, 100, 85, 85), (86, 86, 86, 86))
    assert fills(prices, signal)[1:] == expected
    assert backtest(prices, signal, **FREE).weights["A"].iloc[-1] < 0


def test_an_addition_keeps_the_time_limit():
    assert fills(RISING, script(Enter(0.5, max_bars=3), Enter(0.25)))[-1] == (4, -1, 108)


def test_a_trade_that_runs_out_of_time_may_be_reversed_in_the_same_order():
    assert reasons(RISING, Trades(on(0), short=on(2), max_bars=2))[:2] == ["entry", "reversal"]


def test_an_exit_is_at_market_though_the_other_sides_entry_has_a_limit():
    signal = Trades(on(0), on(1), short=on(1), limit=always(101))
    assert fills(bars_of(FLAT, FLAT, FLAT), signal) == [(1, 1, 100), (2, -1, 100)]


@pytest.mark.parametrize("role", ["limit", "stop", "stop_loss", "trailing_stop", "take_profit"])
def test_an_entry_is_not_placed_while_one_of_its_prices_is_missing(role):
    def with_a_gap(close):
        return (close * 0 + (5 if "_" in role else 103)).mask(close == 103)

    assert not fills(RISING, Trades(on(1), **{role: with_a_gap}))


def test_a_target_is_measured_from_a_fill_that_gapped():
    prices = bars_of(FLAT, (120, 140, 120, 140))
    assert fills(prices, Trades(on(0), take_profit=0.1)) == [(1, 1, 120), (1, -1, 132)]


def test_a_shorts_trailing_stop_follows_a_bar_that_reaches_no_level():
    prices = bars_of(FLAT, FLAT, (99, 99, 90, 91), (91, 97, 91, 96))
    assert fills(prices, Trades(short=on(0), trailing_stop=0.05)) == [(1, -1, 100), (3, 1, 95)]


def test_a_stop_that_is_moved_by_hand_is_no_longer_called_trailing():
    signal = script(Enter(trailing_stop=0.1), Exit(stop=97))
    assert reasons(bars_of(FLAT, FLAT, (100, 100, 96, 96)), signal) == ["entry", "stop_loss"]


@pytest.mark.parametrize("fill", ["close", "next_close"])
def test_a_days_trade_is_not_entered_at_the_days_last_close(fill):
    result = backtest(RISING, Trades(always(1), hold="day"), fill=fill, **FREE)
    entries = result.trades.query("shares > 0")
    assert not entries["price"].isin(RISING.close["A"]).any()
    assert not result.weights["A"].any()


def test_a_shorts_target_must_be_above_zero():
    with pytest.raises(BacktestError, match=r"On 2024-01-01.*distance"):
        backtest(RISING, Trades(short=on(0), take_profit=always(150)))


@pytest.mark.parametrize(
    ("terms", "shares"),
    [
        ({"stop_loss": 0.1, "trailing_stop": 0.05}, 2),
        ({"stop_loss": 0.05, "trailing_stop": 0.1}, 2),
        ({"stop_loss": always(10), "limit": always(120)}, 1),  # it will fill at 100, not 120
    ],
)
def test_the_risk_is_from_the_likely_fill_to_the_nearer_stop(terms, shares):
    result = backtest(bars_of(FLAT, FLAT), Trades(on(0), **terms), RiskPerTrade(0.01), **FREE)
    assert result.trades["shares"].tolist() == approx([shares])


def resting(signal, closes, sizer=None, splits=1, **options):
    """After the last close, on which any split falls: kind, shares, price and bars left."""
    stream = Stream("A", signal, sizer, **FREE | options)
    for day, close in enumerate(closes, 1):
        split = splits if day == len(closes) else 1
        events = stream.push(f"2024-01-0{day}", close, close, close, close, splits=split)
    orders = [event for event in events if isinstance(event, RestingOrder)]
    return [(x.kind, approx(x.shares), approx(np.fmin(x.limit, x.stop)), x.expires) for x in orders]


def test_a_resting_order_counts_down_and_follows_a_split():
    signal = script(Enter(limit=80, expires=3))
    assert resting(signal, [100]) == [("entry", 12.5, 80, 3)]
    assert resting(signal, [100, 50], splits=2) == [("entry", 25, 40, 2)]


def test_a_resting_order_is_for_whole_shares_where_the_account_is():
    assert resting(script(Enter(limit=80)), [100], rules=[WholeShares()]) == [("entry", 12, 80, 1)]


def test_a_trailing_stop_is_named_before_and_after_its_entry():
    for closes, price in ([100], 90), ([100, 100, 120], 110):
        orders = resting(script(Enter(trailing_stop=0.1)), closes)
        assert orders == [("trailing_stop", -10, price, None)]


def test_a_stop_is_for_what_a_partial_exit_leaves():
    signal = script(Enter(stop_loss=0.1), Exit(0.4))
    assert resting(signal, [100, 100]) == [("stop_loss", -6, 90, None)]


def test_a_resting_addition_is_for_the_new_unit_and_its_stop_for_both():
    signal = script(Enter(0.4, stop_loss=0.1), Enter(0.4, limit=95, stop_loss=Distance(15)))
    assert resting(signal, [100, 100]) == [
        ("stop_loss", -4, 90, None),
        ("entry", 400 / 95, 95, 1),
        ("stop_loss", -4 - 400 / 95, 80, None),
    ]
