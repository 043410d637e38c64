"""Signals that enter and exit, inside other signals, against books worked out by hand."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, Enter, Result, Stream, backtest, next_orders, sweep, walk_forward
from backtester.data import Prices
from backtester.engine import clock
from backtester.events import RestingOrder, Targets
from backtester.rules import NoTradeBand, StopLoss, WholeShares
from backtester.schedules import Bands
from backtester.signals import (
    Blend,
    Fallback,
    Filter,
    Momentum,
    Neutral,
    Precomputed,
    Rank,
    Sleeves,
    Trades,
)
from backtester.sizers import EqualWeight, RiskPerTrade, VolatilityTarget
from tests.markets import market, table
from tests.signals.test_trades import FIELDS, FLAT, FREE, PRICES, always, dips, dips_bar_by_bar
from tests.strategies import spread

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

SIXTY_FORTY = {"A": 0.6, "B": 0.4}


def bars_of(**assets):
    """Each row is open, high, low and close, or one price for all four."""
    rows = {name: np.array([np.broadcast_to(x, 4) for x in own]) for name, own in assets.items()}
    fields = enumerate(("open", "high", "low", "close"))
    return Prices(**{field: table(**{n: x[:, k] for n, x in rows.items()}) for k, field in fields})


def on(**assets):
    flags = table(**{name: [row in rows for row in range(50)] for name, rows in assets.items()})
    return lambda close: flags.loc[close.index]


def book(prices, signal, sizer=None, **options):
    """The fills, as (row, symbol, shares, price)."""
    trades = backtest(prices, signal, sizer, **(FREE | options)).trades
    rows = prices.time.get_indexer(trades["time"])
    return list(
        zip(rows, trades["symbol"], *trades[["shares", "price"]].round(6).T.values, strict=True)
    )


def turtle(side="enter"):
    way = 1 if side == "enter" else -1
    return Trades(**{side: on(A=[1])}, stop=always(100 + 25 * way), stop_loss=always(15))


GENTLE = bars_of(A=[100, 100, (115, 125, 115, 125), 125, (125, 125, 90, 100), 100], B=[50] * 6)


def test_a_turtle_trades_its_own_shares_beside_a_sixty_forty():
    both = Sleeves({"core": (0.5, SIXTY_FORTY), "turtle": (0.5, turtle(), RiskPerTrade(0.06))})
    # At 125 the equity is 1,075. The sleeve risks 6% of half that, on a stop 15 away: 2.15 shares.
    made = [(1, "A", 3, 100), (1, "B", 4, 50), (2, "A", 2.15, 125), (4, "A", -2.15, 110)]
    assert book(GENTLE, both, rebalance="once") == made
    result = backtest(GENTLE, both, rebalance="once", **FREE)
    assert result.trades["reason"].tolist() == ["entry", "entry", "add", "stop_loss"]
    assert result.equity.iloc[-1] == pytest.approx(1000 - 0.03 * 1075)


def test_the_core_is_rebalanced_around_the_shares_of_an_open_trade():
    both = Sleeves({"core": (0.5, SIXTY_FORTY), "turtle": (0.5, turtle(), RiskPerTrade(0.06))})
    result = backtest(GENTLE, both, **FREE)
    shares = result.weights.mul(result.equity, axis=0) / GENTLE.close
    equity = 1045 + 0.3 * 1045 / 115 * 10  # the core is restored at the open of 115
    own = 0.03 * equity / 15
    assert shares["A"].iloc[3] == pytest.approx(0.3 * equity / 125 + own)
    assert result.trades.set_index("reason")["shares"]["stop_loss"] == pytest.approx(-own)
    assert result.weights.iloc[-1].tolist() == pytest.approx([0.3, 0.2])
    assert result.sleeves["turtle"].sum() == pytest.approx(-15 * own, rel=0.01)


def test_a_short_trade_is_netted_against_a_long_sleeve_through_a_split():
    rows = [100, 100, (80, 80, 75, 75), 37.5, (37.5, 50, 37.5, 50)]
    prices = bars_of(A=rows)
    fields = {name: getattr(prices, name) for name in FIELDS[:4]}
    prices = Prices(**fields, splits=table(A=[1, 1, 1, 2, 1]))
    both = Blend([{"A": 1}, turtle("short")], [0.4, 0.5])
    # At 75 the equity is 900, so the short is 6 shares, which become 12.
    assert book(prices, both, rebalance="once") == [
        (1, "A", 4, 100),
        (2, "A", -6, 75),
        (4, "A", 12, 45),
    ]


def test_two_trades_in_one_asset_keep_their_own_stops():
    prices = bars_of(A=[100, 100, (100, 100, 70, 80)])
    both = Blend([Trades(on(A=[0]), stop_loss=0.2), Trades(on(A=[0]), stop_loss=0.1)], [0.7, 0.3])
    assert book(prices, both) == [(1, "A", 10, 100), (2, "A", -7, 80), (2, "A", -3, 90)]
    made = [(1, "A", 3, 100), (2, "A", -1, 80), (2, "A", -2, 90)]
    assert book(prices, both, RiskPerTrade(0.02)) == made


@pytest.mark.parametrize("rebalance", ["bar", "once", "on_change", Bands(0.1)])
def test_a_fallback_is_held_until_an_order_fills_and_again_after_the_stop(rebalance):
    signal = Fallback(turtle(), to="B")
    made = [
        (1, "B", 20, 50),
        (2, "A", 8, 125),
        (2, "B", -20, 50),
        (4, "A", -8, 110),
        (5, "B", 17.6, 50),
    ]
    assert book(GENTLE, signal, rebalance=rebalance) == made


@pytest.mark.parametrize(("fill", "lag"), [("next", 1), ("close", 0), ("next_close", 1)])
def test_a_fallback_makes_way_for_a_market_order_at_the_same_prices(fill, lag):
    prices = bars_of(A=[100] * 7, B=[(40, 50, 40, 50)] * 7)
    price = 40 if fill == "next" else 50
    signal = Fallback(Trades(on(A=[2]), on(A=[4]), stop_loss=0.5), to="B")
    made = book(prices, Blend([signal], [1]), fill=fill, rebalance="once")
    assert [(row - lag, name, paid) for row, name, _, paid in made] == [
        (0, "B", price), (2, "A", 100), (2, "B", price), (4, "A", 100), (4, "B", price)
    ]  # fmt: skip
    assert [shares * paid for *_, shares, paid in made] == [1000, 1000, -1000, -1000, 1000]


def test_a_fallback_to_trades_sizes_them_by_what_is_left():
    made = book(GENTLE, Fallback({"B": 0.75}, to=turtle()), rebalance="once")
    assert made == [(1, "B", 15, 50), (2, "A", 2, 125), (4, "A", -2, 110)]


def test_neutral_hedges_a_trade_only_while_it_is_open():
    signal = Neutral(Trades(on(A=[1], B=[]), stop=always(125), stop_loss=always(15)))
    made = book(GENTLE, signal, rebalance="once")
    assert made[:4] == [(2, "A", 4, 125), (3, "A", -2, 125), (3, "B", -5, 50), (4, "A", -4, 110)]
    assert made[4:] == [(5, "A", 2, 100), (5, "B", 5, 50)]


def test_rank_picks_among_the_trades_and_keeps_their_stops():
    def by_strength(bars):
        return Enter(np.array([3, 2, 0]), stop_loss=0.1) if len(bars) == 1 else None

    prices = bars_of(A=[100, 100, (100, 100, 80, 80), 80], B=[50] * 4, C=[10] * 4)
    made = [(1, "A", 10, 100), (2, "A", -10, 90), (3, "B", 18, 50)]
    assert book(prices, Rank(by_strength, top=1)) == made
    assert book(prices, Rank(by_strength, top=3))[-1] == (2, "A", round(-10 / 3, 6), 90)


def test_a_condition_reads_the_position_and_not_a_resting_order():
    signal = Filter({"B": 1}, when=turtle(), on="A")
    assert book(GENTLE, signal) == [(3, "B", 20, 50), (5, "B", -20, 50)]


@pytest.mark.parametrize("cells", [2**15, 7])
def test_a_filter_treats_both_kinds_of_signal_alike(cells, monkeypatch):
    monkeypatch.setattr(clock, "BLOCK_CELLS", cells)
    when = Precomputed(PRICES.close.notna().mul(np.arange(300) % 9 < 6, axis=0))
    one, other = (backtest(PRICES, Filter(x, when)) for x in (dips(), dips_bar_by_bar))
    assert "stop_loss" in set(other.trades["reason"])
    np.testing.assert_allclose(one.equity, other.equity, rtol=1e-12)


def test_an_open_trade_is_not_sold_and_the_rest_does_not_borrow():
    prices = bars_of(A=[100, 100, 200, 200], B=[50] * 4)
    both = Blend([Trades(on(A=[0])), {"B": 1}])
    result = backtest(prices, both, **FREE)
    assert result.weights.iloc[-1].tolist() == pytest.approx([2 / 3, 1 / 3])
    assert "cut" in set(result.ledger["event"])


def test_whole_shares_do_not_leak_from_a_trade_to_the_core():
    prices = bars_of(A=[*[100, 101] * 20, (100, 100, 50, 50)])
    both = Blend([{"A": 1}, Trades(on(A=[0]), stop_loss=0.2)], [0.333, 0.5])
    *_, (_, _, shares, price) = book(prices, both, rules=[WholeShares()], capital=10_000)
    assert price == pytest.approx(80.8)
    assert shares in (-49, -50)


def test_rules_act_on_the_net_position():
    prices = bars_of(A=[100, 100, 101, (100, 100, 80, 80), 80, 80], B=[50] * 6)
    both = Blend([SIXTY_FORTY, Trades(always(1), limit=always(10))], [0.8, 0.2])
    rules = [StopLoss(0.1), NoTradeBand(0.03)]
    made = [(1, "A", 4.8, 100), (1, "B", 6.4, 50), (3, "A", -4.8, 90)]
    assert book(prices, both, rules=rules) == made


@pytest.mark.parametrize("rebalance", ["bar", 7])
@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
@pytest.mark.parametrize("sizer", [None, RiskPerTrade(), EqualWeight()])
def test_one_sleeve_of_everything_is_the_plain_run(sizer, fill, rebalance):
    options = {"fill": fill, "rebalance": rebalance, "end": "2030"}
    plain = backtest(PRICES, dips(), sizer, **options)
    sleeve = backtest(PRICES, Sleeves({"all": (1, dips(), sizer)}), **options)
    pd.testing.assert_frame_equal(sleeve.trades, plain.trades)
    np.testing.assert_allclose(sleeve.sleeves["shared"], 0, atol=1e-6)


@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
def test_halves_of_one_signal_add_up_to_it(fill):
    prices, options = market(300, 3, 5), FREE | {"fill": fill}
    whole = backtest(prices, Blend([dips()], [0.5]), **options)
    halves = backtest(prices, Blend([dips(), dips()], [0.25, 0.25]), **options)
    np.testing.assert_allclose(halves.equity, whole.equity, rtol=1e-3)
    assert halves.decompose().value("signal") == pytest.approx(whole.decompose().value("signal"))


@pytest.mark.parametrize("rebalance", ["bar", "monthly", "on_change", Bands(0.02)])
@pytest.mark.parametrize("fill", ["next", "close", "next_close"])
def test_a_sleeve_that_never_trades_changes_nothing(fill, rebalance):
    prices, options = market(200, 3, 5), {"fill": fill, "rebalance": rebalance}
    core = {"core": (0.7, SIXTY_FORTY), "pair": (0.2, {"C": -1})}
    idle = Trades(always(1), limit=always(1e-3))
    plain = backtest(prices, Sleeves(core), dividends="cash", **options)
    netted = backtest(prices, Sleeves(core | {"idle": (0.1, idle)}), dividends="cash", **options)
    np.testing.assert_allclose(netted.equity, plain.equity, rtol=1e-10)


COMBINED = {
    "sleeves": Sleeves({"core": (0.6, SIXTY_FORTY), "dips": (0.4, dips(), RiskPerTrade(0.02))}),
    "fallback": Fallback(Filter(dips_bar_by_bar, Momentum(5)), to="A"),
    "blend": Filter(Blend([dips(), Momentum(9), spread], [0.5, 0.3, 0.1]), Momentum(20)),
    "neutral": Neutral(dips()),
    "rank": Rank(dips(), top=2),
    "nested": Sleeves({"a": (0.5, Fallback(dips(), "A")), "b": (0.5, dips(stop_loss=0.01))}),
}


@pytest.mark.parametrize("name", COMBINED)
def test_a_stream_and_any_order_of_columns_agree(name, tmp_path):
    turn, prices = list(COMBINED).index(name), market(120, 3, 5, ragged=True)
    sizer = (None, VolatilityTarget(EqualWeight(), window=20))[turn % 3 == 2]
    options = {"fill": ("next", "close")[turn == 3], "rebalance": ("bar", "weekly")[turn % 2]}
    whole = backtest(prices, COMBINED[name], sizer, end="2030", **options)
    assert "stop_loss" in set(whole.trades["reason"])
    stream = Stream(prices.symbols, COMBINED[name], sizer, **options)
    for bar, time in enumerate(prices.time):
        stream.push(time, **{field: getattr(prices.quotes, field)[bar] for field in FIELDS})
    turned = backtest(prices[["C", "A", "B"]], COMBINED[name], sizer, end="2030", **options)
    for other in (stream.result(), turned, Result.load(whole.save(tmp_path / "run"))):
        np.testing.assert_allclose(other.equity, whole.equity, rtol=1e-10)
        np.testing.assert_allclose(other.decompose().terms, whole.decompose().terms, atol=1e-10)


def test_the_signal_is_credited_with_each_parts_own_prices():
    """Half is bought at 98 and sold at 103, and the other half is held throughout."""
    prices = bars_of(A=[FLAT, FLAT, (100, 104, 97, 104), FLAT, FLAT])
    dip = Trades(on(A=[1]), limit=always(98), take_profit=always(5))
    growth = backtest(prices, Blend([dip, {"A": 1}]), rebalance="once", **FREE).decompose()
    assert growth.value("signal") == pytest.approx(0.5 * 0.05 + 0.5 * (0.04 - 4 / 104))
    assert growth.value("sizing") == pytest.approx(0)


def test_a_fallback_is_credited_to_the_signal_while_it_makes_room():
    """Half of B is sold at the close to pay for A. The other half then gaps up by 10%."""
    prices = bars_of(A=[100, 100, (100, 100, 97, 98), 98, 98], B=[50, 50, 50, 55, 55])
    dip = Trades(on(A=[1], B=[]), limit=always(98))
    growth = backtest(prices, Fallback(dip, to="B"), **FREE).decompose()
    assert growth.value("signal") == pytest.approx(0.5 * 0.1)
    assert growth.value("sizing") == pytest.approx(0, abs=1e-12)


def test_explain_says_when_two_signals_orders_were_netted():
    prices = bars_of(A=[100, 100, 110, 110])
    both = Blend([Trades(on(A=[0]), take_profit=0.05), Trades(on(A=[1]))], [0.5, 0.2])
    result = backtest(prices, both, **FREE)
    assert result.trades["shares"].tolist() == pytest.approx([5, 0.2 * 1050 / 110 - 5])
    first, second = (result.explain(time).sentences[0] for time in result.trades["time"])
    assert "net of" not in first
    assert second.endswith("That is the net of 2 signals' orders at this price.")


def test_streams_and_orders_give_a_trades_own_shares():
    dip = Trades(on(A=[0]), limit=always(80), stop_loss=0.1, lookback=1)
    both = Sleeves({"core": (0.5, {"A": 1}), "dip": (0.5, dip, RiskPerTrade(0.08))})
    stream = Stream("A", both, rebalance="once", **FREE)
    events = stream.push("2024-01-01", 100, 100, 100, 100)
    resting = [(e.kind, e.shares) for e in events if isinstance(e, RestingOrder)]
    assert resting == [("entry", pytest.approx(5)), ("stop_loss", pytest.approx(-5))]
    assert [e.weights for e in events if isinstance(e, Targets)] == [{"A": pytest.approx(0.5)}]
    events = stream.push("2024-01-02", 85, 100, 100, 79)
    resting = [(e.kind, e.shares, e.stop) for e in events if isinstance(e, RestingOrder)]
    assert resting == [("stop_loss", pytest.approx(-4.5), 72)]
    assert not any(isinstance(e, Targets) for e in events)

    prices = bars_of(A=[FLAT, (100, 100, 79, 100)])
    terms = {"costs": Costs.none(), "rebalance": "monthly", "cash": 100}
    orders = next_orders(prices, both, holdings={"A": 9}, **terms)
    assert orders.table.empty
    assert orders.resting["shares"].tolist() == pytest.approx([-4])


def test_an_addition_beside_another_signal_buys_only_its_own_unit():
    def twice(bars):
        return Enter(0.2) if len(bars) < 3 else None

    prices = bars_of(A=[100, 100, 200, 200])
    made = book(prices, Blend([twice, {"A": 0.2}], [1, 1]), rebalance="once")
    assert made == [(1, "A", 4, 100), (2, "A", 0.2 * 1400 / 200, 200)]


def test_parts_share_a_sizers_weight_in_proportion_to_their_size():
    prices = bars_of(A=[100, 100, (100, 100, 80, 80)])
    both = Blend([Trades(on(A=[0]), stop_loss=0.1), {"A": 1}], [0.2, 0.6])
    made = book(prices, both, EqualWeight(), rebalance="once")
    assert made == [(1, "A", 10, 100), (2, "A", -2.5, 90)]


def test_a_stopped_core_stays_barred_while_a_trade_places_orders():
    prices = bars_of(A=[100, 100, *[80] * 6], B=[50] * 8)
    both = Blend([{"A": 1}, Trades(on(A=[], B=range(8)), limit=always(10))])
    made = book(prices, both, rebalance=4, rules=[StopLoss(0.1)])
    assert made == [(1, "A", 5, 100), (2, "A", -5, 80)]


def test_neutral_does_not_hedge_an_order_that_only_rests():
    assert not book(GENTLE, Neutral(Trades(on(A=range(6), B=[]), limit=always(10))))


def test_orders_join_a_trade_that_the_holdings_do_not_account_for():
    both = Blend([{"A": 1}, Trades(on(A=[0]))], [0.5, 0.4])
    terms = {"costs": Costs.none(), "holdings": {"A": 5.5}, "cash": 450}
    orders = next_orders(bars_of(A=[100] * 4), both, **terms)
    assert orders.table["value"].tolist() == pytest.approx([350])


def stop_orders(orders):
    return orders.resting.query("kind == 'stop_loss'")["shares"].tolist()


def test_orders_divide_a_holding_among_trades_by_their_sizes():
    prices, terms = bars_of(A=[100] * 4), {"costs": Costs.none(), "holdings": {"A": 8}, "cash": 200}
    stays, leaves = Trades(on(A=[0]), stop_loss=0.1), Trades(on(A=[0]), on(A=[3]))
    orders = next_orders(prices, Blend([stays, stays], [0.6, 0.2]), **terms)
    assert orders.table.empty
    assert stop_orders(orders) == pytest.approx([-6, -2])
    orders = next_orders(prices, Blend([stays, leaves], [0.6, 0.2]), **terms)
    assert orders.table["value"].tolist() == pytest.approx([-200])
    assert stop_orders(orders) == pytest.approx([-6])


def test_orders_hedge_a_trade_that_was_entered_today():
    prices = bars_of(A=[100, 100, (100, 100, 90, 100)], B=[50] * 3)
    dip = Trades(on(A=[1], B=[]), limit=always(95), stop_loss=0.2)
    orders = next_orders(prices, Neutral(dip), holdings={"A": 5}, cash=500, costs=Costs.none())
    assert orders.table["value"].to_dict() == pytest.approx({"A": -250, "B": -250})
    assert stop_orders(orders) == pytest.approx([-5])


@pytest.mark.parametrize("beside", [lambda trade: trade, lambda trade: Blend([trade], [1])])
def test_a_streams_stop_is_for_the_shares_that_a_resizing_leaves(beside):
    """Half of 1,000 is bought at 100. At 300, half of the equity is 3⅓ shares."""
    signal = beside(Trades(on(A=[0], B=[]), stop_loss=0.1, lookback=1))
    stream = Stream(["A", "B"], signal, rebalance=2, **FREE)
    for time, price in zip(GENTLE.time, (100, 100, 300), strict=False):
        events = stream.push(time, [price, 50])
    assert [e.weights["A"] for e in events if isinstance(e, Targets)] == pytest.approx([0.5])
    assert [e.shares for e in events if isinstance(e, RestingOrder)] == pytest.approx([-10 / 3])


def test_a_sweep_and_a_walk_forward_of_netted_signals():
    def build(share):
        return Blend([dips(), SIXTY_FORTY], [share, 1 - share]) if share else dips()

    prices, options = market(300, 2, 8), {"executor": ThreadPoolExecutor(1)}
    for row in (
        sweep(prices, build, {"share": [0.3, 0.7]}, **options).table.reset_index().itertuples()
    ):
        alone = backtest(prices, build(row.share))
        assert row.signal_edge == pytest.approx(alone.decompose().value("signal"))
    walk = walk_forward(prices, build, {"share": [0, 0.5]}, train=30, test=20, **options)
    assert walk.choices["share"].nunique() == 2
    assert walk.decompose().terms.sum() == pytest.approx(np.log(walk.equity.iloc[-1] / 1e5))


def test_what_rounding_leaves_of_parts_that_cancel_is_not_held():
    """A speck of a position would open a round trip, and fix the level of a rule's stop."""
    prices, trade = bars_of(A=[100] * 3), Trades(on(A=[0]))
    refused = Blend([trade, {"A": 1}], [0.01, 0.06])
    assert book(prices, refused, lambda forecast, portfolio: [0.0]) == []
    assert book(prices, Blend([trade, trade, Trades(short=on(A=[0]))], [0.1, 0.7, 0.8])) == []
