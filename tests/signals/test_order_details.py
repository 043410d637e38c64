"""The rarer cases of additions, reversals and resting orders, worked out by hand."""

import numpy as np
import pytest
from pytest import approx

from backtester import (
    BacktestError,
    BacktestWarning,
    Distance,
    Enter,
    Exit,
    ParameterError,
    Stream,
    Weights,
    backtest,
    next_orders,
)
from backtester.data import Prices, load
from backtester.events import RestingOrder
from backtester.rules import WholeShares
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.signals import Sleeves, Trades
from backtester.sizers import EqualWeight, RiskPerTrade
from tests.markets import lines, market, table, walks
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


def weights_of(prices, signal, sizer, **options):
    return backtest(prices, signal, sizer, **FREE | options).weights["A"].tolist()


@pytest.mark.parametrize("fill", ["next", "close"])
@pytest.mark.parametrize(("cap", "expected"), [(0.5, 0.5), (1, 1), (1.1, 1.1), (2, 1.2)])
def test_additions_stop_at_the_sizers_leverage(fill, cap, expected):
    unit = Enter(stop_loss=0.1)  # 40% of equity each
    signal, sizer = script(unit, unit, unit), RiskPerTrade(0.04, max_leverage=cap)
    assert weights_of(bars_of(*[FLAT] * 4), signal, sizer, fill=fill)[-1] == approx(expected)


def test_an_addition_without_room_has_a_line_in_the_ledger_and_no_order():
    signal = script(Enter(), Enter(limit=95))
    result = backtest(bars_of(FLAT, FLAT, (100, 100, 90, 100)), signal, EqualWeight(), **FREE)
    assert result.ledger["event"].tolist() == ["trade", "cut"]
    stream = Stream("A", signal, EqualWeight(), **FREE)
    stream.push("2024-01-01", 100, 100)
    assert not any(isinstance(x, RestingOrder) for x in stream.push("2024-01-02", 100, 100))


@pytest.mark.parametrize("sizer", [RiskPerTrade(0.01), EqualWeight()])
@pytest.mark.parametrize("seed", range(6))
def test_pyramids_on_several_assets_never_borrow(sizer, seed):
    def pyramid(bars):
        close, trade = bars.close[-1], bars.trade
        return Enter(1.0 * (trade.size < 4), stop=1.005 * close, stop_loss=0.05)

    gross = backtest(market(300, 4, seed), pyramid, sizer, **FREE).weights.sum(axis=1)
    assert 0.9 < gross.max() < 1 + 1e-9


def test_a_second_trade_gets_what_the_first_leaves_of_a_leverage_under_one():
    close = table(A=[100] * 3, B=[100] * 3)
    signal = Trades(table(A=[1, 0, 0], B=[0, 1, 0]), stop_loss=0.1)
    result = backtest(close, signal, RiskPerTrade(0.04, max_leverage=0.5), **FREE)
    assert result.weights.iloc[-1].tolist() == approx([0.4, 0.1])


@pytest.mark.parametrize(("close", "distance"), [(180, 0.5), (95, 0.1)])
def test_an_account_that_joins_a_trade_risks_no_more_than_asked(close, distance):
    """The stop stands at 90. One that has come nearer gives no larger a position."""
    prices = table(A=[100, 100, (100 + close) / 2, close, close])
    strategy = Trades(on(0), stop_loss=0.1), RiskPerTrade(0.01)
    assert weights_of(prices, *strategy, start="2024-01-04")[-1] == approx(0.01 / distance)
    orders = next_orders(prices, *strategy, holdings={}, cash=1000, costs=FREE["costs"])
    assert orders.table["value"].item() == approx(10 / distance)


def test_with_closes_alone_a_limit_fills_at_the_close():
    signal = Trades(on(0), limit=always(99), take_profit=0.1)
    assert fills(table(A=[100, 90, 120]), signal) == [(1, 1, 90), (2, -1, 120)]


def test_a_limit_never_fills_above_the_bars_high():
    prices = Prices(table(A=[100, 91]), high=table(A=[100, 95]), low=table(A=[100, 90]))
    assert fills(prices, Trades(on(0), limit=always(99))) == [(1, 1, 95)]


WITH_HOLIDAYS = table(A=[100, np.nan, np.nan, 95, 96, np.nan, np.nan, 97, 98, 99], B=[1] * 10)


@pytest.mark.parametrize(
    "signal",
    [
        Trades(on(0), limit=always(99), max_bars=3),
        script({"A": Enter(limit=99, max_bars=3)}),
        lambda bars: {
            "A": Enter(limit=99) if len(bars) == 1 else Exit(bars["A"].trade.bars_held // 3)
        },
    ],
)
def test_holidays_count_towards_no_time_limit(signal):
    assert fills(WITH_HOLIDAYS, signal) == [(3, 1, 95), (8, -1, 98)]


def test_two_sides_without_any_exit_get_a_note():
    with pytest.warns(BacktestWarning, match="keeps its first trade"):
        assert len(backtest(RISING, Trades(on(0), short=on(2))).round_trips) == 1
    assert not backtest(RISING, Trades(on(0), on(2), short=on(2), cover=on(0)), **FREE).notes


def test_a_fixed_distance_is_shown_how_to_be_a_table():
    with pytest.raises(ParameterError, match=r"prices.close \* 0 \+ 5"):
        Trades(on(0), stop_loss=Distance(5))


def test_neither_a_reinvestment_nor_a_partial_exit_adds_to_a_trips_size():
    prices = Prices(table(A=[100, 100, 150, 200, 200]), dividends=table(A=[0, 0, 0, 20, 0]))
    trip = backtest(prices, script(Enter(), None, None, Exit(0.5)), **FREE).round_trips.iloc[0]
    assert (trip["size"], trip["return"]) == approx((1000, 1.2))


@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
def test_an_entry_waits_for_the_exit_that_pays_for_it(fill):
    close = table(A=[100, 100, 100, np.nan, np.nan, 100], B=[50] * 6)
    signal = script({"A": Enter()}, None, None, {"A": Exit(), "B": Enter()})
    weights = backtest(close, signal, EqualWeight(), fill=fill, **FREE).weights
    assert weights.iloc[-2:].to_numpy() == approx(np.eye(2))


def test_a_stream_that_opens_on_a_holiday_lists_the_stop_of_the_trade_that_it_joins():
    signal = script({"A": Enter(stop_loss=0.1)})
    stream = Stream(["A", "B"], signal, RiskPerTrade(0.02), start="2024-01-03", **FREE)
    for day, close in enumerate([100, 100, np.nan], 1):
        events = stream.push(f"2024-01-0{day}", [close, 1])
    assert [(x.shares, x.stop) for x in events if isinstance(x, RestingOrder)] == [approx((-2, 90))]


def still(bars=12):
    return table(A=[100] * bars, B=[100] * bars, C=[100] * bars)


@pytest.mark.parametrize("sizer", [RiskPerTrade(0.01), EqualWeight()])
def test_what_a_partial_exit_keeps_takes_up_room(sizer):
    entry = Enter(stop_loss=0.01)
    signal = script({"A": entry}, None, {"A": Exit(0.25), "B": entry})
    weights = backtest(still(), signal, sizer, **FREE).weights
    assert weights.iloc[-1].tolist() == approx([0.75, 0.25, 0])


@pytest.mark.parametrize(("cap", "expected"), [(2, 0.8), (1, 0.2)])
def test_a_resting_reversal_frees_no_room_and_makes_no_entry_wait(cap, expected):
    entry, reversal = Enter(stop_loss=0.01), Enter(-1, stop=50, expires=99, stop_loss=0.02)
    signal = script({"A": entry}, {"A": reversal}, None, {"B": entry})
    result = backtest(still(), signal, RiskPerTrade(0.008, max_leverage=cap), **FREE)
    assert result.weights.iloc[-1].tolist() == approx([0.8, expected, 0])
    assert not lines(result, "wait")


@pytest.mark.parametrize(("cap", "in_a_sleeve"), [(1, False), (2, False), (1, True)])
def test_next_orders_size_an_entry_beside_a_held_winner_as_the_backtest_does(cap, in_a_sleeve):
    close, entry = still(), Enter(stop_loss=0.01)
    close.iloc[4:, 0] = 105
    signal = script({"A": entry, "C": entry}, None, {"C": Exit()}, None, None, {"B": entry})
    strategy = signal, RiskPerTrade(0.01, cap)
    strategy = (Sleeves({"only": (1, *strategy)}),) if in_a_sleeve else strategy
    trades = backtest(close, *strategy, **FREE).trades.set_index("symbol")
    held = {"A": trades.loc["A", "shares"]}
    terms = {"cash": 1000 - 100 * held["A"], "costs": FREE["costs"]}
    orders = next_orders(close[:6], *strategy, holdings=held, **terms).table["order"]
    assert orders.to_dict() == approx({"B": trades.loc["B", "shares"]})


@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
@pytest.mark.parametrize("seed", range(8))
def test_no_mix_of_orders_borrows_across_holidays(fill, seed):
    def busy(bars):
        draws = np.random.default_rng([seed, len(bars)]).random(3)
        orders = [Exit(0.4), Exit(), Enter(), Enter(), None, None, None]
        return [orders[int(7 * draw)] for draw in draws] if len(bars) > 1 else Enter()

    close = walks(200, 3, seed, 0.02)
    close = close.mask(np.random.default_rng(seed).random(close.shape) < 0.05).fillna(close[:1])
    weights = backtest(close, busy, EqualWeight(), fill=fill, **FREE).weights
    assert 0.99 < weights.sum(axis=1).max() < 1 + 1e-9


def test_a_plain_signal_may_borrow_after_taking_over_from_trades():
    """A walk-forward hands one account from signal to signal."""
    setup = Setup.of(load(still()), Options(**FREE))
    trades = setup.clock(script({"A": Enter()}, None, {"A": Exit()}), EqualWeight())
    trades.run(0, 3)
    plain = setup.clock(lambda bars: Weights({"A": 1, "B": 0.5}), None)
    plain.resume(trades.account)
    plain.run(3, 6)
    assert trades.account.holdings().tolist() == approx([10, 5, 0])
