"""A pair or basket is one position: in its round trips, its stops and its chart."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx

from backtester import Costs, Forecast, Result, Stream, backtest, sweep, walk_forward
from backtester.analysis.baskets import basket_value
from backtester.data import Prices, load
from backtester.rules import StopLoss, TakeProfit, TrailingStop, WholeShares
from backtester.signals import Blend, Hold, PairsSpread, RollingPairs, Sleeves
from backtester.sizers import AsWeights, Kelly
from tests.markets import table
from tests.models.planted import pair, universe

pytestmark = pytest.mark.filterwarnings("ignore:.*stayed out for good")

FREE = {"costs": Costs.none(), "cash_rate": 0, "fill": "close", "capital": 1000}
AB = {"A": 0.5, "B": -0.5}


def run(prices, scores, legs=(AB,), **options):
    def signal(bars):
        return Forecast(score=np.atleast_1d(scores[min(len(bars), len(scores)) - 1]), legs=legs)

    return backtest(prices, signal, AsWeights(), **FREE | options)


def stops(result):
    lines = result.ledger[
        result.ledger["event"].isin(["stop_loss", "trailing_stop", "take_profit"])
    ]
    bars = result.equity.index.get_indexer(lines["time"])
    return list(zip(bars, lines["event"], lines["symbol"], lines["price"], strict=True))


def test_a_pair_makes_one_round_trip_with_both_legs_profit():
    result = run(table(A=[100, 120, 120, 108], B=[50, 55, 55, 55]), [1, 0, -1, -1])
    trips = result.round_trips
    assert trips[["symbol", "side", "bars"]].values.tolist() == [
        ["A:B", "long", 1],
        ["A:B", "short", 1],
    ]
    assert trips["profit"].tolist() == approx([100 - 50, 52.5])
    assert trips["return"][0] == approx(0.05)
    assert result.trip_summary["all"][["trips", "still_open", "win_rate"]].tolist() == [2, 1, 1]
    assert basket_value(result.history, "A:B").tolist() == approx([1, 1.05, 1.05, 0.9975])


@pytest.mark.parametrize("other", [0.5, -0.5, -1])
def test_pairs_that_share_a_leg_each_keep_their_own_profit(other):
    close = table(A=[100, 110, 110], B=[100, 104, 104], C=[100, 98, 98])
    scores, legs = [[1, other], [0, 0]], [AB, {"C": 0.5, "B": -0.4}]
    trips = run(close, scores, legs).round_trips.set_index("symbol")
    assert trips["profit"].to_dict() == approx({"A:B": 50 - 20, "C:B": other * (-10 - 16)})
    assert trips["size"].to_dict() == approx({"A:B": 1000, "C:B": abs(other) * 900})


def test_pairs_whose_shared_leg_nets_to_nothing_are_still_whole():
    close = table(A=[100, 110, 110], B=[100, 104, 104], C=[100, 98, 98])
    trips = run(close, [[1, -1], [0, 0]], [AB, {"C": 0.5, "B": -0.5}]).round_trips
    assert trips.set_index("symbol")["profit"].to_dict() == approx({"A:B": 30, "C:B": 30})


@pytest.mark.parametrize(
    ("signal", "sizer"),
    [
        (PairsSpread([("P0", "W0"), ("P1", "W0"), ("P1", "W1")]), Kelly()),
        (PairsSpread([("P0", "W0"), ("P1", "W0")], rule="bands"), None),
        (RollingPairs(120, 40, 3, max_q=1, rule="zscore"), None),
    ],
)
def test_the_trips_add_up_to_the_account_and_are_saved(signal, sizer, tmp_path):
    close = universe(0, 2, 2, 500, 0.8)
    dividends = (close * 0).add(np.arange(500) % 60 == 7, axis=0)
    result = backtest(Prices(close, dividends=dividends), signal, sizer, cash_rate=0)
    interest = result.ledger.query("event == 'margin_interest'")["cash"].sum()
    trips = result.round_trips
    assert trips["profit"].sum() + interest == approx(result.equity.iloc[-1] - result.capital)
    assert set(trips["symbol"]) <= set(result.scores)
    again = Result.load(result.save(tmp_path / "pairs.run"))
    assert again.round_trips.equals(trips)
    name = trips["symbol"][0]
    marks = [trace for trace in again.plot(name).data if trace.name in ("Long", "Short")]
    assert sum(len(mark.x) for mark in marks) == (trips["symbol"] == name).sum()


def test_a_pair_trades_on_the_same_dates_beside_one_that_shares_its_hedge():
    close, both = universe(1, 2, 2, 600, 0.8), [("P0", "W0"), ("P1", "W0")]
    alone, among = (
        backtest(close, PairsSpread(p, rule="bands")).round_trips for p in (both[:1], both)
    )
    among = among[among["symbol"] == "P0:W0"]
    assert among["opened"].tolist() == alone["opened"].tolist()
    assert among["return"].values == approx(alone["return"].values, abs=5e-4)


@pytest.mark.parametrize(
    "beside",
    [
        lambda pair: Sleeves({"pair": (0.5, pair), "rest": (0.5, Hold())}),
        lambda pair: Blend([pair, Hold()]),
    ],
)
def test_a_pair_stays_whole_beside_other_holdings_of_its_legs(beside):
    close, signal = pair(1, 0.8, 600), PairsSpread("Y", "X", rule="bands")
    alone, among = (backtest(close, each, **FREE).round_trips for each in (signal, beside(signal)))
    assert among["symbol"].value_counts().to_dict() == {"Y:X": len(alone), "X": 1, "Y": 1}
    assert among["return"][among["symbol"] == "Y:X"].values == approx(
        alone["return"].values, abs=1e-3
    )


def test_a_pair_in_a_sleeve_and_in_a_stream_is_stopped_as_it_is_alone():
    close, signal = pair(0, 0.97, 500), PairsSpread("Y", "X", rule="bands", entry=1)
    options = FREE | {"rules": [StopLoss(0.005)]}
    alone, stream = (
        stops(backtest(close, signal, **options)),
        Stream(list(close), signal, **options),
    )
    for time, row in close.iterrows():
        stream.push(time, row)
    assert len(alone) > 4
    assert stops(stream.result()) == alone
    assert stops(backtest(close, Sleeves({"pair": (1, signal)}), **options)) == alone


def test_legs_that_fall_together_are_not_stopped():
    close = table(A=[100, 70, 50], B=[100, 70, 50])
    prices = Prices(close, open=close, low=close * 0.8, high=close * 1.2)
    rules = [StopLoss(0.05), TrailingStop(0.05), TakeProfit(0.05)]
    assert not stops(run(prices, [1], rules=rules))
    assert not stops(run(prices, [1], rules=rules, fill="next"))


@pytest.mark.parametrize(
    ("rule", "a", "bar"),
    [
        (StopLoss(0.05), [100, 95, 94.1, 94, 90], 3),  # B costs it 2% throughout
        (TakeProfit(0.05), [100, 110, 113.9, 114, 120], 3),
        (TrailingStop(0.05), [100, 124, 113.1, 113, 90], 3),  # 5% off 1.10 is 1.045
    ],
)
def test_a_stop_watches_the_combined_profit_and_closes_both_legs(rule, a, bar):
    result = run(table(A=a, B=[100] + [104] * 4), [1], rebalance="once", rules=[rule])
    assert stops(result) == [(bar, rule.field, "A", a[bar]), (bar, rule.field, "B", 104)]


def test_a_pair_that_gaps_is_stopped_at_the_open():
    prices = Prices(table(A=[100, 100], B=[100, 100]), open=table(A=[100, 85], B=[100, 99]))
    assert [s[2:] for s in stops(run(prices, [1], rules=[StopLoss(0.05)]))] == [
        ("A", 85),
        ("B", 99),
    ]


def test_legs_that_close_at_different_times_are_stopped_at_the_next_price():
    close = table(A=[100, 100, 100, 99, 98], B=[100, 100, 120, 120, 120])
    prices = Prices(close, exchanges={"A": "Tokyo", "B": "New York"})
    result = run(prices, [1], rules=[StopLoss(0.05)], fill="next")
    assert stops(result) == [(3, "stop_loss", "A", 99), (3, "stop_loss", "B", 120)]


@pytest.mark.parametrize("rule", [StopLoss(0.01), TrailingStop(0.01, 3)])
def test_a_sweep_stops_a_pair_as_a_backtest_does(rule):
    def build(stop):
        return PairsSpread("Y", "X", rule="bands", entry=1, stop=stop), None

    prices = pair(0, 0.97, 600)
    table = sweep(prices, build, {"stop": [2, 9]}, rules=[rule], progress=False).table
    alone = [backtest(prices, *build(stop), rules=[rule]).metrics.cagr for stop in (2, 9)]
    assert sorted(table["cagr"]) == approx(sorted(alone))


def test_a_split_or_a_dividend_is_no_loss_to_a_pair():
    prices = Prices(
        table(A=[100, 50, 40, 40], B=[100] * 4),
        splits=table(A=[1, 2, 1, 1], B=[1] * 4),
        dividends=table(A=[0, 0, 10, 0], B=[0] * 4),
    )
    assert not stops(run(prices, [1], rebalance="once", rules=[StopLoss(0.01), TakeProfit(0.01)]))


@pytest.mark.parametrize("rule", ["bands", "zscore"])
def test_every_stopped_trip_has_lost_at_least_the_distance(rule):
    options = FREE | {"fill": "next", "rules": [StopLoss(0.01)]}
    prices, signal = pair(0, 0.97), PairsSpread("Y", "X", rule=rule)
    result = backtest(prices, signal, **options)
    times = result.ledger.query("event == 'stop_loss'")["time"]
    stopped = result.round_trips["closed"].isin(times)
    assert stopped.sum() > 2
    assert (result.round_trips["return"][stopped] <= -0.01).all()
    assert (result.round_trips["return"][~stopped] > -0.01).all()
    assert backtest(prices[["X", "Y"]], signal, **options).equity.values == approx(
        result.equity.values
    )


def test_ewa_against_ewc_counts_the_pairs_trades(real_prices):
    prices = load([real_prices / "market" / "pairs" / f"{s}.csv" for s in ("EWA", "EWC")])
    summary = backtest(prices, PairsSpread("EWA", "EWC", rule="bands"), cash_rate=0).trip_summary[
        "all"
    ]
    assert (summary["trips"], summary["win_rate"]) == (34, approx(0.76, abs=0.03))


SHARING = [AB, {"C": 0.5, "B": -0.5}]


def by_views(forecast, portfolio):
    """A sizer that the account pauses for."""
    return forecast.score


@pytest.mark.parametrize("sizer", [AsWeights(), by_views])
@pytest.mark.parametrize("other", [1, -0.5, -1])
@pytest.mark.parametrize("fill", ["close", "next"])
def test_pairs_that_share_a_leg_are_each_stopped_on_their_own_profit(fill, other, sizer):
    """A:B loses 6%, and the other gains as much as that, so together they are flat."""
    close = table(A=[100, 88, 88], B=[100] * 3, C=[100, 100 + 12 / other, 100 + 12 / other])
    signal = lambda bars: Forecast(score=[1, other], legs=SHARING)  # noqa: E731
    prices = Prices(close, open=close.shift().bfill())
    result = backtest(prices, signal, sizer, **FREE | {"fill": fill}, rules=[StopLoss(0.05)])
    made = result.trades.query("reason == 'stop_loss'")
    assert made[["symbol", "price"]].values.tolist() == [["A", 88], ["B", 100]]
    assert made["shares"].tolist() == approx([-5, 5])
    assert result.weights.iloc[-1].tolist() == approx([0, -other / 2, other / 2])
    trips = result.round_trips.set_index("symbol")
    assert trips["profit"].to_dict() == approx({"A:B": -60, "C:B": 60})
    assert trips["closed"].isna().tolist() == [False, True]


def test_a_pair_is_not_stopped_by_its_neighbours_loss_and_keeps_its_own_stop():
    close = table(A=[100, 70, 70, 70], B=[100] * 4, C=[100, 100, 91, 89])
    result = run(close, [[1, 1]], SHARING, rebalance="once", rules=[StopLoss(0.05)])
    assert [(bar, symbol) for bar, _, symbol, _ in stops(result)] == [
        (1, "A"), (1, "B"), (3, "B"), (3, "C")
    ]  # fmt: skip
    trips = result.round_trips.set_index("symbol")
    assert trips["profit"].to_dict() == approx({"A:B": -150, "C:B": -55})
    assert trips["bars"].to_dict() == {"A:B": 1, "C:B": 3}


def test_a_holding_beside_a_pair_is_stopped_at_its_own_level_and_leaves_the_pair():
    close = table(A=[100, 85, 85], B=[100, 85, 85])
    prices = Prices(close, open=close.shift().bfill(), low=close, high=close.shift().bfill())
    result = run(prices, [[1, 0.3]], [AB, {"A": 1}], rules=[StopLoss(0.1)])
    assert stops(result) == [(1, "stop_loss", "A", 90)]
    assert result.trades.query("reason == 'stop_loss'")["shares"].tolist() == approx([-3])
    assert result.weights.iloc[-1].tolist() == approx([0.5, -0.5])


def test_a_stop_follows_its_pair_when_the_views_change_places():
    def signal(bars):
        return Forecast(score=[1, 1], legs=SHARING[:: 1 if len(bars) % 2 else -1])

    close = table(A=[100, 96, 92, 88, 88], B=[100] * 5, C=[100] * 5)
    with pytest.warns(match="A:B stayed out for good"):
        result = backtest(close, signal, AsWeights(), **FREE, rules=[StopLoss(0.05)])
    assert [(bar, symbol) for bar, _, symbol, _ in stops(result)] == [(3, "A"), (3, "B")]


@pytest.mark.parametrize("rule", [StopLoss(0.002), TrailingStop(0.002, 5), TakeProfit(0.003)])
def test_a_pair_is_stopped_on_the_same_dates_beside_one_that_shares_its_hedge(rule, tmp_path):
    close, both = universe(1, 2, 2, 600, 0.9), [("P0", "W0"), ("P1", "W0")]
    prices = Prices(close, dividends=(close * 0).add((np.arange(600) % 60 == 7) / 9, axis=0))

    def trips(pairs):
        signal = PairsSpread(pairs, rule="bands", entry=1)
        result = backtest(prices, signal, rules=[rule], cash_rate=0)
        assert Result.load(result.save(tmp_path / "run")).round_trips.equals(result.round_trips)
        return result.round_trips.query("symbol == 'P0:W0'"), len(stops(result))

    (alone, count), (among, _) = trips(both[:1]), trips(both)
    assert count > 10
    assert among["closed"].tolist() == alone["closed"].tolist()
    assert among["return"].values == approx(alone["return"].values, abs=1e-3)


TRIANGLE = [AB, {"B": 0.5, "C": -0.5}, {"C": 0.5, "A": -0.49}]


def test_a_stop_on_a_view_that_offset_the_others_does_not_lever_the_account():
    """Three pairs hold A against D at a gross of 2. Without B:C, they would come to 4."""
    legs = [AB, {"B": 0.5, "C": -0.5}, {"C": 0.5, "D": -0.5}]
    close = table(A=[100, 90, 90], B=[100, 90, 90], C=[100, 110, 110], D=[100, 110, 110])
    result = run(close, [[2, 2, 2]], legs, rules=[StopLoss(0.05)])
    assert {symbol for *_, symbol, _ in stops(result)} == {"B", "C"}
    assert result.weights.to_numpy()[1:] == approx(np.array([[0.5, -0.5, 0.5, -0.5]] * 2))
    assert "cut" in set(result.ledger["event"])


def test_views_that_nearly_cancel_are_counted_and_stopped_at_the_size_that_the_account_holds():
    close = table(A=[100, 100, 100], B=[100, 120, 120], C=[100, 100, 100])
    result = run(close, [[100, 100, 100]], TRIANGLE, rules=[StopLoss(0.05)])  # 100% in A
    assert result.trades["value"].abs().max() <= 1000
    assert result.round_trips["size"].max() < 2000


def test_a_pair_that_is_stopped_on_the_bar_that_it_opened_is_one_trip():
    prices = Prices(table(A=[100, 80], B=[100, 100]), open=table(A=[100, 100], B=[100, 100]))
    trips = run(prices, [1], fill="next", rules=[StopLoss(0.05)]).round_trips
    assert trips[["side", "bars", "profit"]].values.tolist() == [["long", 0, approx(-100)]]


def test_a_neighbours_change_does_not_bring_back_half_of_a_stopped_pair():
    close = table(A=[100, 80, 80, 80], B=[100] * 4, C=[100] * 4)
    scores, rules = [[1, 1], [1, 1], [1, 0.5]], [StopLoss(0.05, cooldown=1)]
    result = run(close, scores, SHARING, rebalance="on_change", rules=rules)
    assert result.weights.iloc[-1].tolist() == approx([0, -0.25, 0.25])


def test_a_stop_on_a_shared_leg_trades_whole_shares():
    close = table(A=[100, 80], B=[70, 70], C=[100, 100])
    result = run(close, [[1, 0.7]], SHARING, rules=[StopLoss(0.05), WholeShares()])
    assert len(stops(result)) == 2
    assert (result.trades["shares"] % 1 == 0).all()


def test_a_pair_keeps_its_loss_through_a_split():
    """A falls 6%, splits in two and falls as much again, which is 6% of the pair."""
    close = table(A=[100, 94, 47, 44], B=[100] * 4)
    prices = Prices(close, splits=table(A=[1, 1, 2, 1], B=[1] * 4))
    result = run(prices, [1], rebalance="once", rules=[StopLoss(0.055)])
    assert stops(result) == [(3, "stop_loss", "A", 44), (3, "stop_loss", "B", 100)]


def test_a_walk_forward_stops_pairs_that_change_between_spells():
    def build(hedge):
        return PairsSpread([("P0", "W0"), ("P1", hedge)], rule="bands", entry=1)

    options = {"rules": [StopLoss(0.002, 3)], "executor": ThreadPoolExecutor(1), "cash_rate": 0}
    prices, grid = universe(1, 2, 2, 500, 0.9), {"hedge": ["W0", "W1"]}
    walk = walk_forward(prices, build, grid, train=60, test=30, **options)
    assert walk.choices["hedge"].nunique() == 2
    stopped = walk.trades.query("reason == 'stop_loss'").groupby("time")["symbol"].agg(set)
    assert len(stopped) > 5
    assert all(legs & {"P0", "P1"} and legs & {"W0", "W1"} for legs in stopped)
