"""Limit and stop orders, and leaving things alone, on cases worked by hand."""

import numpy as np
import pytest
from pytest import approx

from backtester import (
    BacktestError,
    BlockSizer,
    Costs,
    Forecast,
    Orders,
    Status,
    Stream,
    backtest,
    next_orders,
)
from backtester.engine import clock
from backtester.events import RestingOrder
from backtester.rules import StopLoss, TakeProfit, VolumeCap
from backtester.signals import Hold
from tests.markets import lines, market, one_asset, table

NAN = np.nan
FREE = {"costs": Costs.none(), "cash_rate": 0, "capital": 1000}
QUIET = (100, 100, 100, 100)


class Script(BlockSizer):
    """Gives the orders written for a bar, and leaves the book alone on any other."""

    def __init__(self, by_bar):
        self.by_bar = by_bar

    def plan(self, decisions):
        hold = Orders(np.zeros(len(decisions.bars.symbols)), Status.HOLD)
        return lambda decision, held, equity: self.by_bar.get(decisions.due[decision], hold)


def candles(*bars, **fields):
    opens, high, low, close = zip(QUIET, *bars, strict=True)
    return one_asset(close, open=opens, high=high, low=low, **fields)


def run(prices, *orders, **options):
    return backtest(prices, Hold(), Script(dict(enumerate(orders))), **FREE | options)


def fills(result, *events):
    return [(line[0], line[3]) for line in lines(result, *events or ["trade"])]


@pytest.mark.parametrize("fill", ["next", "close"])
@pytest.mark.parametrize(
    ("side", "prices", "bar", "price"),
    [
        (1, {"limit": 95}, (99, 101, 94, 100), 95),
        (1, {"limit": 95}, (99, 101, 95, 100), None),  # touched, and not traded through
        (1, {"limit": 95}, (92, 101, 90, 100), 92),
        (1, {"stop": 105}, (101, 105, 99, 100), 105),
        (1, {"stop": 105}, (101, 104, 99, 100), None),
        (1, {"stop": 105}, (108, 109, 99, 100), 108),
        (-1, {"limit": 105}, (101, 106, 99, 100), 105),
        (-1, {"limit": 105}, (101, 105, 99, 100), None),
        (-1, {"limit": 105}, (107, 108, 99, 100), 107),
        (-1, {"stop": 95}, (99, 101, 95, 100), 95),
        (-1, {"stop": 95}, (93, 101, 90, 100), 93),
        (1, {"stop": 105, "limit": 106}, (101, 110, 99, 109), 105),
        (1, {"stop": 105, "limit": 106}, (108, 110, 107, 109), None),
        (1, {"stop": 105, "limit": 106}, (108, 110, 104, 109), 106),
        (1, {"stop": 105, "limit": 103}, (101, 110, 99, 109), None),  # the low may have come first
        (1, {"stop": 105, "limit": 103}, (101, 110, 99, 102), 103),
        (1, {"stop": 105, "limit": 105}, (101, 110, 99, 109), 105),
        (1, {"stop": 105, "limit": 107}, (106, 110, 99, 109), 106),
        (1, {"stop": 105, "limit": 106}, (101, 104, 99, 100), None),
        (-1, {"stop": 95, "limit": 94}, (99, 101, 90, 91), 95),
        (-1, {"stop": 95, "limit": 97}, (99, 101, 90, 91), None),
        (-1, {"stop": 95, "limit": 97}, (99, 101, 90, 98), 97),
        (1, {"limit": 95}, (95, 101, 95, 100), None),
        (1, {"limit": 1.1 * 90}, (100, 101, 99, 100), None),  # 99, but for rounding
        (1, {"limit": 95}, (99, 101, 94.9999, 100), 95),
        (1, {"stop": 105}, (101, 104.9999, 99, 100), None),
    ],
)
def test_where_an_order_fills(side, prices, bar, price, fill):
    result = run(candles(bar), Orders([side], **prices), fill=fill)
    assert fills(result) == ([(1, price)] if price else [])
    assert len(lines(result, "expired")) == (price is None)
    assert result.equity.iloc[-1] == approx(1000 * (1 + side * (bar[3] / (price or bar[3]) - 1)))


def test_with_closes_alone_an_order_fills_at_the_close():
    assert fills(run(one_asset([100, 90]), Orders([1], limit=95))) == [(1, 90)]
    assert fills(run(one_asset([100, 110]), Orders([1], stop=105))) == [(1, 110)]


def test_a_stop_is_touched_in_spite_of_rounding():
    assert fills(run(candles((101, 110, 99, 100)), Orders([1], stop=1.1 * 100))) == [(1, 110)]


@pytest.mark.parametrize(
    ("side", "stop", "low", "high", "price"),
    [(1, 105, 99, 112, 105), (1, 105, 107, 112, 107), (-1, 95, 88, 93, 93)],
)
def test_a_missing_open_is_as_near_the_last_close_as_the_range_allows(side, stop, low, high, price):
    prices = one_asset([100, high - 1], high=[100, high], low=[100, low])
    assert fills(run(prices, Orders([side], stop=stop))) == [(1, price)]


def test_a_stop_that_was_set_off_leaves_its_limit_resting():
    prices = candles((101, 110, 99, 109), (104, 104, 102, 104))
    result = run(prices, Orders([1], stop=105, limit=103, expires=2))
    assert fills(result, "resting", "trade") == [(0, 105), (2, 103)]


@pytest.mark.parametrize(("held", "limit"), [(1, 110), (-1, 90)])
def test_an_order_s_side_is_that_of_the_change(held, limit):
    prices, first = candles(QUIET, (100, 120, 80, 100)), Orders([held])
    assert fills(run(prices, first, Orders([held / 2], limit=limit))) == [(1, 100), (2, limit)]
    assert not lines(run(prices, first, Orders([held], limit=limit)), "resting")


def test_a_limit_to_buy_does_not_borrow_while_the_sale_that_pays_for_it_rests():
    close = table(A=[100, 100, 100], B=[100, 100, 80])
    result = run(close, Orders([0.6, 0]), Orders([0, 1], limit=[110, 90]))
    assert lines(result, "trade")[1:] == [(2, "B", 5, 80, -400)]


def test_an_earlier_bar_s_stop_price_is_not_used_again():
    close = table(A=[100, 110, 120], B=[100, 100, 80])
    result = run(close, Orders([0.5, 0], stop=[105, NAN]), Orders([0, 0.2], limit=[NAN, 90]))
    assert fills(result) == [(1, 110), (2, 80), (2, 120)]


def test_an_order_neither_fills_nor_ages_on_a_bar_without_a_price():
    close = table(A=[100, NAN, 99, 90], B=[1] * 4)
    assert fills(run(close, Orders([1, 0], limit=95)), "trade", "expired") == [(2, 0)]
    assert fills(run(close, Orders([1, 0], limit=95, expires=2))) == [(3, 90)]


def test_an_order_rests_until_it_expires():
    prices = candles(QUIET, QUIET, (100, 100, 90, 100))
    assert fills(run(prices, Orders([1], limit=95, expires=3))) == [(3, 95)]
    result = run(prices, Orders([1], limit=95, expires=2))
    assert result.ledger["event"].tolist() == ["resting", "expired"]
    assert fills(result, "resting", "expired") == [(0, 95), (2, 0)]


@pytest.mark.parametrize(
    ("second", "events"),
    [
        (Orders([0.3], keep=True), ["resting", "trade"]),
        (Orders([0.3], cancel=True), ["resting", "cancelled"]),
        (Orders([0]), ["resting", "cancelled"]),
        (Orders([1], limit=80), ["resting", "cancelled", "resting", "expired"]),
    ],
)
def test_a_later_decision_keeps_or_withdraws_it(second, events):
    result = run(candles(QUIET, (100, 100, 90, 100)), Orders([1], limit=95, expires=5), second)
    assert result.ledger["event"].tolist() == events


def test_a_kept_asset_is_not_traded_and_its_target_is_its_weight():
    close = table(A=[100, 200, 200], B=[10, 10, 10])
    result = run(close, Orders([0.5, 0.5]), Orders([0, 0], keep=[True, False]), fill="close")
    assert [line[:3] for line in lines(result, "trade")] == [
        (0, "A", 5),
        (0, "B", 50),
        (1, "B", -50),
    ]
    assert result.targets["A"].tolist() == approx([0.5, 2 / 3, 2 / 3])


def test_keep_lets_a_waiting_target_fill_and_cancel_does_not():
    close = table(A=[100, NAN, 125], B=[1] * 3)
    assert fills(run(close, Orders([1, 0]), Orders([0, 0], keep=True))) == [(2, 125)]
    assert fills(run(close, Orders([1, 0]), Orders([0, 0], cancel=True))) == []


def test_prices_are_on_the_scale_of_the_bars_and_follow_later_splits():
    prices = candles((50,) * 4, (25, 25, 20, 25), splits=[1, 2, 2])
    assert fills(run(prices, Orders([0]), Orders([1], limit=96))) == [(2, 24)]


def test_a_dividend_does_not_set_off_a_limit():
    prices = candles((94, 94, 94, 94), dividends=[0, 6])
    assert fills(run(prices, Orders([1], limit=95))) == []


@pytest.mark.parametrize(("side", "kind"), [(1, "limit"), (-1, "stop")])
def test_a_price_is_split_and_then_lowered_by_the_dividend(side, kind):
    prices = candles((48, 48, 40, 48), splits=[1, 2], dividends=[0, 2])
    assert fills(run(prices, Orders([side], **{kind: 90}))) == [(1, 43)]


def test_a_stop_to_buy_never_sells():
    result = run(candles(QUIET, (100, 150, 100, 150)), Orders([0.5]), Orders([0.51], stop=140))
    assert fills(result) == [(1, 100)]
    assert len(lines(result, "rejected")) == 1


def test_what_volume_leaves_of_a_limit_order_rests_and_of_a_stop_waits():
    options = {"rules": [VolumeCap(0.1)]}
    prices = candles((100, 106, 94, 100), QUIET, (100, 100, 94, 100), volume=[40] * 4)
    assert fills(run(prices, Orders([1], limit=95, expires=9), **options)) == [(1, 95), (3, 95)]
    assert fills(run(prices, Orders([1], stop=105), **options)) == [(1, 105), (2, 100), (3, 100)]


@pytest.mark.filterwarnings("ignore:After a stop")
@pytest.mark.parametrize(
    ("entry", "bar", "exits"),
    [
        ({"limit": 95}, (100, 120, 94, 96), []),  # the high may have come before the entry
        ({"limit": 95}, (100, 120, 94, 110), [(1, 104.5)]),
        ({"limit": 95}, (100, 101, 80, 96), [(1, 85.5)]),
        ({"stop": 105}, (100, 120, 99, 106), [(1, 115.5)]),
        ({"stop": 105}, (100, 120, 90, 106), [(1, 94.5)]),  # the low may have come after it
    ],
)
def test_an_exit_in_the_bar_of_the_entry_assumes_the_worse(entry, bar, exits):
    result = run(candles(bar), Orders([1], **entry), rules=[StopLoss(0.1), TakeProfit(0.1)])
    assert fills(result, "stop_loss", "take_profit") == exits


def test_a_stop_loss_comes_before_a_limit_to_sell_and_cancels_it():
    prices = candles(QUIET, (100, 120, 85, 100))
    result = run(prices, Orders([1]), Orders([0], limit=110), rules=[StopLoss(0.1)])
    assert result.ledger["event"].tolist() == ["trade", "resting", "cancelled", "stop_loss"]


class Dips(BlockSizer):
    """Market orders at first, so that the first limit arrives in the middle of a run."""

    def __init__(self, pauses):
        self.pauses = pauses

    def plan(self, decisions):
        due, close = decisions.due[:, None], decisions.bars.close[decisions.due]
        weights = (due // 4 + np.arange(3)) % 2 / 3
        limit = np.where(due > 9, close * np.where(weights > 0, 0.99, 1.01), NAN)

        def orders(rows):
            return Orders(
                weights[rows], limit=limit[rows] if (due[rows] > 9).any() else None, expires=3
            )

        return (lambda decision, *_: orders(decision)) if self.pauses else orders(slice(None))


@pytest.mark.parametrize("seed", range(3))
def test_orders_are_the_same_in_any_blocks_paused_or_streamed(seed, monkeypatch):
    prices, options = market(60, 3, seed, ragged=True), {"rebalance": 4, "cash_rate": 0}
    whole = backtest(prices, Hold(), Dips(False), **options)
    assert {"resting", "expired"} <= set(whole.ledger["event"])
    assert "margin_interest" not in set(whole.ledger["event"])
    others = [backtest(prices, Hold(), Dips(True), **options)]
    monkeypatch.setattr(clock, "BLOCK_CELLS", 3)
    others += [Stream(prices.symbols, Hold(), Dips(False), **options).prime(prices).result()]
    for other in others:
        assert other.ledger["event"].tolist() == whole.ledger["event"].tolist()
        np.testing.assert_allclose(other.equity, whole.equity, rtol=1e-12)


def test_next_orders_says_that_an_order_rests():
    sizer = Script({1: Orders([1], limit=95)})
    orders = next_orders(candles(QUIET), Hold(), sizer, holdings={}, cash=1000)
    assert "The order for A has a limit or a stop" in " ".join(orders.notes)


class Answers(BlockSizer):
    def __init__(self, answer):
        self.answer = answer

    def plan(self, decisions):
        return self.answer


GOOD = np.zeros((3, 2))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (np.zeros((2, 2)), r"returned shape \(2, 2\); .* shape \(3, 2\)"),
        (np.zeros((3, 1)), r"returned shape \(3, 1\)"),
        (None, "returned None"),
        (GOOD.astype(complex), "returned array"),
        (np.array([[0, 0], [0, NAN], [0, 0]]), "not finite, for B on 2024-01-02"),
        (lambda *_: 0.5, r"On 2024-01-01, .* returned shape \(\)"),
        (lambda *_: [np.inf, 0], "not finite, for A on 2024-01-01"),
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (Orders(GOOD, status=7), "unknown status"),
        (Orders(GOOD, keep=[True] * 3), r"keep is not numbers that fit \(3, 2\)"),
        (Orders(GOOD, limit=[5, -1]), "no price, for B on 2024-01-01"),
        (Orders(GOOD, limit=5, expires=0), "bad expires"),
    ],
)
def test_a_plan_that_cannot_be_run_is_refused(answer, message):
    with pytest.raises(BacktestError, match=message):
        backtest(table(A=[1, 1, 1], B=[1, 1, 1]), Hold(), Answers(answer), **FREE)


def test_legs_take_market_orders_only():
    def pair(bars):
        return Forecast(score=[1], legs=[{"A": 0.5, "B": -0.5}])

    with pytest.raises(BacktestError, match="limit or stop orders for views with legs"):
        backtest(table(A=[1, 1, 1], B=[1, 1, 1]), pair, Answers(Orders(GOOD, limit=1)), **FREE)


def test_a_stream_counts_down_a_sizers_order():
    stream = Stream("A", Hold(), Script({0: Orders(np.ones(1), limit=80, expires=3)}), **FREE)
    events = [event for day in "12" for event in stream.push(f"2024-01-0{day}", 100)]
    assert [event.expires for event in events if isinstance(event, RestingOrder)] == [3, 2]


def test_a_limit_fills_before_the_rules_stop_that_lies_beyond_it():
    orders = Orders(np.array([0.5])), Orders(np.ones(1), limit=95)
    result = run(candles(QUIET, (100, 100, 85, 85)), *orders, rules=[StopLoss(0.1, 5)])
    assert fills(result, "trade", "stop_loss") == [(1, 100), (2, 95), (2, 90)]


def test_a_stop_does_not_bar_the_other_side_that_was_already_ordered():
    orders = Orders(np.ones(1)), Orders(-np.ones(1))
    result = run(candles(QUIET, (80, 80, 80, 80)), *orders, rules=[StopLoss(0.1)])
    assert fills(result, "stop_loss", "trade") == [(1, 100), (2, 80), (2, 80)]
    assert result.weights["A"].iloc[-1] == approx(-1)
