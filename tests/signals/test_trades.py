"""Entries, exits and orders, against fills worked out by hand."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from backtester import (
    BacktestError,
    Costs,
    Distance,
    Enter,
    Exit,
    LookAheadError,
    ParameterError,
    Result,
    Stream,
    backtest,
    next_orders,
    sweep,
    walk_forward,
)
from backtester.data import Prices, load
from backtester.engine import clock
from backtester.events import RestingOrder, Stop, Targets
from backtester.rules import NoTradeBand, StopLoss, WholeShares
from backtester.signals import Filter, Hold, Precomputed, Trades, Vectorized
from backtester.sizers import EqualWeight, Kelly, RiskPerTrade, VolatilityTarget
from tests.markets import lines, market, table

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

FREE = {"costs": Costs.none(), "cash_rate": 0, "capital": 1000}
FLAT = (100, 100, 100, 100)
FIELDS = ("close", "open", "high", "low", "volume", "dividends", "splits")


def bars_of(*rows, **fields):
    """Each row is open, high, low and close."""
    named = dict(zip(("open", "high", "low", "close"), np.transpose(rows), strict=True)) | fields
    return Prices(**{name: table(A=values) for name, values in named.items()})


def on(*rows, value=1.0):
    return table(A=[value * (row in rows) for row in range(12)])


def fills(prices, signal, sizer=None, **options):
    """As (row, side, price)."""
    result = backtest(prices, signal, sizer, **(FREE | options))
    made = lines(result, "trade", "stop_loss", "trailing_stop", "take_profit")
    return [(row, np.sign(shares), price) for row, _, shares, price, _ in made]


def always(price):
    return lambda close: close * 0 + price


@pytest.mark.parametrize(
    ("terms", "bar", "expected"),
    [
        ({"limit": always(98)}, (100, 101, 97, 99), [(1, 98)]),
        ({"limit": always(98)}, (100, 101, 98, 99), []),  # touched, but not traded through
        ({"limit": always(98)}, (96, 101, 95, 99), [(1, 96)]),
        ({"stop": always(102)}, (100, 102, 99, 101), [(1, 102)]),
        ({"stop": always(102)}, (104, 105, 99, 101), [(1, 104)]),
        ({"stop_loss": 0.05}, (100, 101, 95, 99), [(1, 100), (-1, 95)]),
        ({"stop_loss": always(3)}, (110, 111, 95, 99), [(1, 110), (-1, 107)]),
        ({"take_profit": 0.05}, (100, 106, 99, 99), [(1, 100), (-1, 105)]),
        ({"take_profit": 0.05}, (100, 105, 99, 99), [(1, 100)]),
        ({"stop_loss": 0.05, "take_profit": 0.05}, (100, 110, 90, 108), [(1, 100), (-1, 95)]),
        ({"trailing_stop": 0.05}, (100, 110, 99, 103), [(1, 100), (-1, 105)]),
        # The high may have come before the limit filled, and the low after the stop did.
        ({"limit": always(98), "take_profit": always(2)}, (100, 104, 97, 99), [(1, 98)]),
        ({"stop": always(102), "stop_loss": always(3)}, (100, 104, 98, 103), [(1, 102), (-1, 99)]),
        ({"hold": "day"}, (101, 104, 98, 103), [(1, 101), (-1, 103)]),
    ],
)
@pytest.mark.parametrize("side", [1, -1])
def test_one_bar(terms, bar, expected, side):
    def mirrored(price):
        return 100 + side * (price - 100)

    opening, *extremes, close = map(mirrored, bar)
    terms = terms | {
        name: lambda close, given=terms[name]: mirrored(given(close))
        for name in terms.keys() & {"limit", "stop"}
    }
    signal = Trades(**{"enter" if side > 0 else "short": on(0)}, **terms)
    prices = bars_of(FLAT, (opening, max(extremes), min(extremes), close))
    assert fills(prices, signal) == [(1, side * way, mirrored(price)) for way, price in expected]


def test_a_gap_past_the_stop_fills_at_the_open_and_the_close_may_enter_again():
    prices = bars_of(FLAT, FLAT, (90, 92, 89, 91), (93, 94, 92, 93))
    signal = Trades(on(0, 1, 2), stop_loss=0.05)
    assert fills(prices, signal) == [(1, 1, 100), (2, -1, 90), (3, 1, 93)]


@pytest.mark.parametrize(("expires", "expected"), [(2, []), (3, [(3, 1, 98)])])
def test_an_order_lasts_its_bars(expires, expected):
    prices = bars_of(FLAT, FLAT, FLAT, (100, 100, 97, 99))
    assert fills(prices, Trades(on(0), limit=always(98), expires=expires)) == expected


RISING = bars_of(*[(100 + 2 * bar, 102 + 2 * bar, 99 + 2 * bar, 101 + 2 * bar) for bar in range(7)])


@pytest.mark.parametrize(
    ("fill", "expected"),
    [
        ("next", [(1, 1, 102), (3, -1, 106)]),
        ("close", [(0, 1, 101), (2, -1, 105)]),
        ("next_close", [(1, 1, 103), (3, -1, 107)]),
    ],
)
def test_max_bars_under_each_fill(fill, expected):
    assert fills(RISING, Trades(on(0), max_bars=2), fill=fill) == expected


@pytest.mark.parametrize("rules", [[], [WholeShares()]])
def test_any_signal_can_fill_at_the_next_close(rules):
    assert fills(RISING, Hold(), fill="next_close", rebalance="once", rules=rules) == [(1, 1, 103)]


@pytest.mark.parametrize(("fill", "first"), [("close", 0), ("next", 1)])
def test_overnight_earns_every_gap_and_nothing_else(fill, first):
    result = backtest(RISING, Trades(always(1), hold="overnight"), fill=fill, **FREE)
    gaps = (RISING.open / RISING.close.shift())["A"].iloc[first + 1 :]
    assert result.equity.iloc[-1] == pytest.approx(1000 * gaps.prod())
    assert result.decompose().value("signal") == pytest.approx((gaps - 1).sum())


def test_intraday_trades_are_flat_at_each_days_close():
    days = pd.bdate_range("2024-01-01", periods=4)
    time = pd.DatetimeIndex(
        [day + pd.Timedelta(hours=hour) for day in days for hour in (10, 13, 16)]
    )
    close = pd.DataFrame({"A": 100.0 + np.arange(12)}, time)
    prices = Prices(close, open=close - 0.5)
    by_day = backtest(prices, Trades(always(1), hold="day"), **FREE).weights["A"]
    assert by_day.round().tolist() == [0, 1, 0] + [1, 1, 0] * 3
    by_night = backtest(prices, Trades(always(1), hold="overnight"), **FREE).weights["A"]
    assert by_night.round().tolist() == [0, 0, 1] * 4


def test_shares_are_held_unless_a_schedule_resizes_them():
    signal, sizer = Trades(on(0), stop_loss=0.1), RiskPerTrade(0.05)
    assert fills(RISING, signal, sizer) == [(1, 1, 102)]
    assert fills(RISING, signal, sizer, rebalance=3) == [(1, 1, 102), (4, -1, 108)]
    assert fills(RISING, signal, sizer, rebalance=3, rules=[NoTradeBand(0.1)]) == [(1, 1, 102)]


def test_risk_per_trade_loses_its_risk_at_the_stop():
    prices = bars_of(FLAT, (100, 100, 95, 97), (97, 97, 80, 85))
    signal = Trades(on(0), limit=always(96), stop_loss=always(6))
    assert backtest(prices, signal, RiskPerTrade(0.02), **FREE).equity.iloc[-1] == pytest.approx(
        980
    )
    with pytest.raises(ParameterError, match="A of 2024-01-01 has none"):
        backtest(prices, Trades(on(0)), RiskPerTrade())
    with pytest.raises(ParameterError, match="needs a signal with a stop"):
        backtest(prices, Hold(), RiskPerTrade())


def test_a_new_trade_does_not_borrow_against_an_open_one():
    prices = table(A=[100] * 4, B=[100] * 4)
    signal = Trades(table(A=[1, 0, 0, 0], B=[0, 1, 0, 0]))
    result = backtest(prices, signal, EqualWeight(), **FREE)
    assert result.weights.sum(axis=1).max() == pytest.approx(1)


def test_a_split_and_a_dividend_move_the_stop_with_the_price():
    rows = FLAT, FLAT, (50, 50, 50, 50), (45, 45, 45, 45), (45, 45, 40, 41)
    prices = bars_of(*rows, splits=[1, 1, 2, 1, 1], dividends=[0, 0, 0, 5, 0])
    assert fills(prices, Trades(on(0), stop_loss=0.1)) == [(1, 1, 100), (4, -1, 40.5)]
    ready = Trades(on(3), limit=prices.close - 1)  # a ready table is in traded prices
    assert fills(prices, ready) == [(4, 1, 44)]


def test_a_nearer_rule_stops_first_and_a_further_one_does_not():
    prices, signal = bars_of(FLAT, FLAT, (100, 100, 80, 85)), Trades(on(0), stop_loss=0.1)
    for rule, final in ((0.05, 950), (0.15, 900)):
        result = backtest(prices, signal, rules=[StopLoss(rule)], **FREE)
        assert result.equity.iloc[-1] == pytest.approx(final)


def test_a_run_that_starts_in_a_trade_joins_it():
    assert fills(RISING, Trades(on(0), on(4)), start="2024-01-03") == [(1, 1, 106), (3, -1, 110)]


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"stop_loss": 0.05}, "stop_loss"),
        ({"trailing_stop": 0.05}, "trailing_stop"),
        ({"take_profit": 0.05}, "take_profit"),
    ],
)
@pytest.mark.parametrize("bar", [(50, 55, 45, 50), (45, 55, 45, 50), (55, 55, 45, 50)])
def test_the_ledger_and_a_stream_name_a_stop_or_target(terms, reason, bar):
    prices = bars_of(FLAT, FLAT, FLAT, bar, splits=[1, 1, 1, 2])
    signal = Trades(on(1), **terms)
    ledger = backtest(prices, signal, start=prices.time[1], **FREE).ledger
    assert ledger["event"].tolist() == ["trade", "split", reason]
    stream = Stream("A", signal, **FREE)
    for row, time in enumerate(prices.time):
        given = {name: getattr(prices.quotes, name)[row] for name in (*FIELDS[:4], "splits")}
        events = stream.push(time, **given)
    assert [event.reason for event in events if isinstance(event, Stop)] == [reason]


@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
def test_a_time_exit_is_told_from_a_condition(fill):
    signal = Trades(on(0, 6), on(8), max_bars=3)
    result = backtest(bars_of(*[FLAT] * 11), signal, fill=fill, **FREE)
    assert result.trades["reason"].tolist() == ["entry", "max_bars", "entry", "exit"]
    assert "held for its max_bars" in str(result.explain(result.trades["time"][1]))


@pytest.mark.parametrize("drop", [False, True])
def test_a_filter_bars_entries_closes_trades_and_keeps_the_orders(drop):
    dip = (100, 100, 97, 100)
    prices = bars_of(FLAT, dip, dip, FLAT, FLAT, dip, FLAT, dip, dip, (100, 100, 90, 100))
    signal = Trades(on(0, 1, 5, 7), limit=always(98), expires=3, stop_loss=always(3))
    filtered = Filter(signal, Precomputed(on(1, 2, 5, 7, 8, 9)), drop)
    # The first entry is barred, the second is closed, and the third is withdrawn before its dip.
    made = fills(prices, filtered, start=prices.time[1])
    assert made == [(1, 1, 98), (3, -1, 100), (7, 1, 98), (8, -1, 95)]
    twice = Filter(Filter(signal, Precomputed(on(*range(8)))), filtered.when, drop)
    assert fills(prices, twice, start=prices.time[1]) == [*made[:3], (8, -1, 100)]
    sized = backtest(prices, filtered, RiskPerTrade(0.01), **FREE)
    assert sized.equity.iloc[-1] == pytest.approx(1000 * (1 + 0.01 * 2 / 3) * 0.99)


def test_a_watched_asset_is_never_entered():
    prices = market(60, 2, 1)
    result = backtest(prices, Trades(always(1), limit=lambda close: close * 0.99), watch=["B"])
    assert result.weights["A"].any()
    assert not result.weights["B"].any()


def test_a_signal_reads_its_trade_adds_to_it_and_scales_out():
    seen = []

    def pyramid(bars):
        trade = bars["A"].trade
        seen.append((trade.size, trade.entry_price, trade.bars_held, trade.stop_price))
        orders = {0: Enter(stop_loss=Distance(20)), 2: Enter(stop_loss=Distance(10))}
        return (orders | {3: Exit(stop=105), 4: Exit(0.5), 5: Exit()}).get(len(bars) - 1)

    result = backtest(RISING, pyramid, lambda forecast, _: forecast.score / 4, **FREE)
    held = [(1, 102, 1, 82), (1, 102, 2, 82), (2, 104, 3, 96), (2, 104, 4, 105), (1, 104, 5, 105)]
    np.testing.assert_equal(seen, [(0, np.nan, 0, np.nan), *held, (0, np.nan, 0, np.nan)])
    first = 250 / 102
    second = (1000 + 4 * first) / 4 / 106
    half = -(first + second) / 2
    assert [line[2] for line in lines(result, "trade")] == pytest.approx(
        [first, second, half, half]
    )


def test_a_list_has_one_order_an_asset():
    def second(bars):
        return [None, Enter()] if len(bars) == 1 else None

    weights = backtest(table(A=[100] * 3, B=[100] * 3), second, **FREE).weights
    assert weights.iloc[-1].tolist() == [0, 0.5]


def test_a_signal_of_scores_has_a_trade_too(monkeypatch):
    def three_bars(bars):
        return 1.0 if len(bars) < 3 else float(0 < bars.trade.bars_held[0] < 3)

    expected = [(1, 1, 102), (4, -1, 108)]
    assert fills(RISING, three_bars) == expected
    monkeypatch.setattr(clock, "BLOCK_CELLS", 1)
    assert fills(RISING, three_bars) == expected


PRICES = market(300, 3, 5, ragged=True)
TERMS = {"expires": 2, "stop_loss": 0.03, "trailing_stop": 0.04, "take_profit": 0.05, "max_bars": 6}


def dips(**terms):
    def rose(close):
        return close > close.shift()

    return Trades(rose, limit=lambda close: 0.99 * close, lookback=2, **(TERMS | terms))


def dips_bar_by_bar(bars):
    rose = (bars.close[-1] > bars.close[-2]) & (bars.trade.side == 0)
    return Enter(rose * 1.0, limit=0.99 * bars.close[-1], **TERMS)


dips_bar_by_bar.warmup = 2


@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
def test_both_kinds_of_signal_and_a_stream_agree(fill, monkeypatch):
    whole = backtest(PRICES, dips(), RiskPerTrade(), fill=fill, end="2030")
    assert len(whole.round_trips) > 60
    stream = Stream(PRICES.symbols, dips_bar_by_bar, RiskPerTrade(), fill=fill)
    for bar, time in enumerate(PRICES.time):
        stream.push(time, **{name: getattr(PRICES.quotes, name)[bar] for name in FIELDS})
    others = [
        stream.result(),
        backtest(PRICES, dips_bar_by_bar, RiskPerTrade(), fill=fill, end="2030"),
    ]
    monkeypatch.setattr(clock, "BLOCK_CELLS", 20)
    others.append(backtest(PRICES, dips(), RiskPerTrade(), fill=fill, end="2030"))
    for other in others:
        np.testing.assert_allclose(other.equity, whole.equity, rtol=1e-12)
        np.testing.assert_allclose(other.decompose().terms, whole.decompose().terms, atol=1e-12)


def test_a_pickled_stream_goes_on_reading_its_trade():
    stream = Stream(PRICES.symbols, dips_bar_by_bar, RiskPerTrade())
    for bar, time in enumerate(PRICES.time):
        if bar == 60:
            stream = pickle.loads(pickle.dumps(stream))
        stream.push(time, **{name: getattr(PRICES.quotes, name)[bar] for name in FIELDS})
    whole = backtest(PRICES, dips(), RiskPerTrade(), end="2030")
    np.testing.assert_allclose(stream.result().equity, whole.equity, rtol=1e-12)


def test_the_signal_is_the_same_under_every_sizer_and_the_terms_sum(tmp_path):
    sizers = None, RiskPerTrade(), Kelly(), VolatilityTarget(EqualWeight())
    results = [backtest(PRICES, dips(), sizer, start=PRICES.time[80]) for sizer in sizers]
    for result in results:
        growth = result.decompose()
        assert result.signal_alone.edge == results[0].signal_alone.edge
        assert growth.terms.sum() == pytest.approx(np.log(result.equity.iloc[-1] / result.capital))
        np.testing.assert_allclose(growth.by_bar.sum(), growth.terms, atol=1e-10)
        np.testing.assert_allclose(growth.by_asset["timing"].sum(), growth.terms["timing"])
    assert Result.load(result.save(tmp_path / "run")).decompose().terms.equals(growth.terms)


def test_the_signal_is_credited_with_its_own_prices():
    """Bought at 98 and sold at 103 within a bar that closes where it opened."""
    prices = bars_of(FLAT, (100, 104, 97, 104), FLAT, FLAT)
    growth = backtest(
        prices, Trades(on(0), limit=always(98), take_profit=always(5)), **FREE
    ).decompose()
    assert growth.value("signal") == pytest.approx(0.05)
    assert growth.value("sizing") == pytest.approx(0)
    assert abs(growth.terms["execution"]) < 0.002


def test_orders_on_random_walks_are_not_taken_for_skill():
    findings = []
    for seed in range(20):
        walk = 100 * np.exp(np.random.default_rng(seed).normal(0, 0.001, (800, 100)).cumsum())
        days = walk.reshape(800, 100)
        prices = bars_of(*np.transpose([days[:, 0], days.max(1), days.min(1), days[:, -1]]))
        findings.append(backtest(prices, dips(), **FREE).signal_alone.finding)
    assert findings.count("edge") <= 2


def test_a_comparisons_warm_up_is_not_scored():
    prices = market(200, 1, 2)
    signal = Trades(lambda close: close > close.rolling(30).mean(), max_bars=3)
    assert backtest(prices, signal).equity.index[0] == prices.time[29]


def test_look_ahead_is_refused_in_any_table():
    prices = market(600, 1, 2)
    tomorrow = prices.adjusted_close.shift(-1) > prices.adjusted_close
    for signal, culprit in (
        (Trades(lambda close: close.shift(-1) > close, max_bars=1), "Trades' enter"),
        (Trades(always(1), limit=lambda low: low.shift(-1) * 1.001, max_bars=1), "Trades' limit"),
        (Trades(always(1), limit=prices.low.shift(-1) * 1.001, max_bars=1), "Trades' limit"),
        (Trades(tomorrow, ~tomorrow), "Trades looks"),
        (Trades(tomorrow, stop_loss=0.2), "Trades looks"),
        (
            Trades(always(1), take_profit=(prices.high.shift(-1) - prices.close).clip(0.01)),
            "take_p",
        ),
    ):
        with pytest.raises(LookAheadError, match=culprit):
            backtest(prices, signal)


def test_knowing_the_next_days_direction_is_refused(real_prices):
    spy = load(real_prices / "market/core/SPY.csv")
    rises = spy.close.shift(-1) > spy.open.shift(-1)
    for signal in (Trades(rises, hold="day"), Vectorized(lambda close: rises.loc[close.index])):
        with pytest.raises(LookAheadError):
            backtest(spy, signal)


@pytest.mark.parametrize("seed", range(3))
def test_honest_orders_are_never_refused(seed):
    prices = market(1500, 1, seed)
    for terms in ({"limit": lambda low: low}, {"stop": lambda high: high}, {"limit": prices.low}):
        signal = Trades(always(1), max_bars=1, stop_loss=0.01, take_profit=0.01, **terms)
        assert len(backtest(prices, signal).round_trips) > 200


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        (
            Trades(on(2), stop=always(90)),
            "On 2024-01-03.* stop to buy A at 90, below the adjusted close of 105",
        ),
        (Trades(short=on(2), stop=always(110)), "On 2024-01-03.* stop to sell A at 110, above"),
        (Trades(on(2), limit=always(-1)), "On 2024-01-03.* no price"),
        (Trades(on(2), stop_loss=always(-1)), "On 2024-01-03.* not between zero and the"),
        (
            lambda bars: Exit(stop=200) if bars.trade.side else Enter(),
            "On 2024-01-02.* at 200, above",
        ),
        (lambda bars: Enter(stop_loss=5), "On 2024-01-01.* give a fraction, or Distance"),
        (lambda bars: None, "returned None on every bar"),
        (lambda bars: Enter(expires=0), "count of bars"),
        (lambda bars: Enter("all"), "give numbers"),
        (lambda bars: Enter() if len(bars) > 2 else 1, "returned orders after scores"),
    ],
)
def test_an_order_that_cannot_be_valid(signal, message):
    with pytest.raises(BacktestError, match=message):
        backtest(RISING, signal)


def described(orders):
    return [(o.kind, round(o.shares, 6), np.fmax(o.limit, o.stop), o.after_entry) for o in orders]


def test_a_stream_and_next_orders_give_the_resting_orders():
    signal = Trades(on(0), limit=always(80), stop_loss=0.1, take_profit=0.25, lookback=1)
    stream = Stream("A", signal, RiskPerTrade(0.04), **FREE)
    events = stream.push("2024-01-01", 100, 100, 100, 100)
    before = [("entry", 5, 80, False), ("stop_loss", -5, 72, True), ("take_profit", -5, 100, True)]
    assert described(e for e in events if isinstance(e, RestingOrder)) == before
    assert all(e.weights == {"A": 0} for e in events if isinstance(e, Targets))
    events = stream.push("2024-01-02", 85, 90, 90, 79)
    after = [("stop_loss", -5, 72, False), ("take_profit", -5, 100, False)]
    assert described(e for e in events if isinstance(e, RestingOrder)) == after

    terms = {"costs": Costs.none(), "cash": 1000}
    orders = next_orders(bars_of(FLAT), signal, RiskPerTrade(0.04), holdings={}, **terms)
    assert (len(orders.table), described(orders.resting.itertuples())) == (0, before)
    prices = bars_of(FLAT, (90, 90, 79, 85))
    orders = next_orders(prices, signal, RiskPerTrade(0.04), holdings={"A": 5}, **terms)
    assert (len(orders.table), described(orders.resting.itertuples())) == (0, after)


def test_next_orders_enter_and_exit_at_market():
    terms = {"costs": Costs.none(), "cash": 1130}
    orders = next_orders(RISING, Trades(on(6), stop_loss=always(13)), holdings={}, **terms)
    assert orders.table["order"].tolist() == pytest.approx([10])
    assert described(orders.resting.itertuples()) == [("stop_loss", -10, 100, True)]
    orders = next_orders(RISING, Trades(on(0), on(6), stop_loss=0.5), holdings={"A": 7}, **terms)
    assert (orders.table["order"].tolist(), len(orders.resting)) == ([-7], 0)


def test_a_sweep_gives_each_backtest():
    def strategy(stop_loss, risk):
        return dips(stop_loss=stop_loss), RiskPerTrade(risk)

    grid = {"stop_loss": [0.02, 0.05], "risk": [0.005, 0.01]}
    table = sweep(PRICES, strategy, grid, executor=ThreadPoolExecutor(1)).table
    for row in table.reset_index().itertuples():
        alone = backtest(PRICES, dips(stop_loss=row.stop_loss), RiskPerTrade(row.risk))
        assert row.sharpe == pytest.approx(alone.metrics["sharpe"])
        assert row.signal_edge == pytest.approx(alone.decompose().value("signal"))


def test_a_walk_forward_judges_each_spell_by_its_own_trades():
    def strategy(bars):
        return Trades(always(1), limit=lambda close: 0.995 * close, max_bars=bars)

    prices, options = market(500, 1, 8), FREE | {"executor": ThreadPoolExecutor(1)}
    result = walk_forward(prices, strategy, {"bars": [2, 9]}, train=60, test=40, **options)
    terms = result.decompose().terms
    assert result.choices["bars"].nunique() == 2
    assert terms.sum() == pytest.approx(np.log(result.equity.iloc[-1] / 1000))
    assert abs(terms["execution"]) < 0.06


def test_functions_get_the_tables_that_they_name_on_one_scale():
    prices = market(200, 2, 3)

    def within(low, close, *, high):
        return (close - low) / (high - low)

    def of_series(high, low, close):
        return within(low.to_numpy(), close.to_numpy(), high=high.to_numpy()).reshape(len(close))

    expected = within(prices.low, prices.close, high=prices.high) / 2
    for signal in (Vectorized(within), Vectorized(of_series, each_asset=True)):
        np.testing.assert_allclose(backtest(prices, signal).targets, expected, atol=1e-12)
    with pytest.raises(BacktestError, match="takes low, which these prices lack"):
        backtest(prices.adjusted_close, Vectorized(within))
    outside = Vectorized(lambda close: close > prices.high.shift().loc[close.index])
    assert any("reads prices from outside" in note for note in backtest(prices, outside).notes)


@pytest.mark.parametrize("role", ["stop_loss", "take_profit"])
def test_a_level_given_for_a_distance_is_pointed_out(role):
    def notes(share):
        signal = Trades(always(1), **{role: lambda close: share * close})
        return [note for note in backtest(PRICES, signal).notes if "not the level" in note]

    assert notes(0.95)[0].startswith(f"Trades' {role} is about as large as the price")
    assert not notes(0.05)
