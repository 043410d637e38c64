"""A rule that scores each leg, held as one position."""

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, Weights, backtest, evaluate_pair
from backtester.errors import ParameterError
from backtester.rules import StopLoss
from backtester.signals import Basket, Blend, PairsSpread, Sleeves, Trades, Vectorized
from tests.models.planted import pair, universe

DAYS = pd.bdate_range("2024-01-01", periods=8)
FREE = {"costs": Costs.none(), "cash_rate": 0, "fill": "close"}
LEGS = ["Y", "X"]
# Both fall 10%, which costs the pair nothing. Then Y falls by 9 more: 4.5% of the pair's size.
FALL = pd.DataFrame(
    {"X": [100.0, 100, 90, 90, 90, 90, 90, 90], "Y": [100.0, 100, 90, 90, 81, 81, 81, 81]}, DAYS
)
LONG_Y = {
    "function": lambda bars: {"Y": 1, "X": -1},
    "table": Vectorized(lambda close: 0 * close + [-1, 1]),
    "weights": {"Y": 0.5, "X": -0.5},
    "trades": Trades(
        lambda close: 0 * close + [0, 1] > 0, short=lambda close: 0 * close + [1, 0] > 0
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore:After a stop")


def fade(close):
    ratio = close["Y"] / close["X"]
    side = np.sign(ratio.rolling(20).mean() - ratio)
    return pd.DataFrame({"Y": side, "X": -0.5 * side})


@pytest.mark.parametrize("sleeved", [False, True])
@pytest.mark.parametrize("kind", LONG_Y)
def test_a_stop_watches_the_pair_and_closes_both_legs(kind, sleeved):
    signal = Basket(LONG_Y[kind], LEGS)
    signal = Sleeves({"pair": (1.0, signal)}) if sleeved else signal
    result = backtest(FALL, signal, rules=[StopLoss(0.03)], rebalance="once", **FREE)
    (trip,) = result.round_trips.to_dict("records")
    assert (trip["symbol"], trip["side"], trip["closed"]) == ("Y:X", "long", DAYS[4])
    assert trip["return"] == pytest.approx(-0.045)
    assert not result.weights[DAYS[4] :].any(axis=None)
    assert {trace.name: len(trace.x) for trace in result.plot("Y:X").data}["Stop"] == 1
    assert "the profit of Y:X as a whole" in result.explain(DAYS[4], "Y:X").sentences[0]


@pytest.mark.parametrize("marked", [lambda signal: signal, Weights])
def test_it_holds_what_the_signal_would_and_leaves_other_assets_alone(marked):
    prices = pair(0, 0.9, 300).assign(Z=pair(1, bars=300)["X"])
    signal = marked(Vectorized(lambda close: fade(close).assign(Z=0.3 + 0 * fade(close)["Y"])))
    tied, loose = backtest(prices, Basket(signal, LEGS)), backtest(prices, signal)
    assert tied.equity.to_numpy() == pytest.approx(loose.equity.to_numpy(), rel=1e-12)
    turns = (fade(prices)["Y"].dropna()[:-1].diff() != 0).sum()
    assert tied.round_trips["symbol"].value_counts().to_dict() == {"Y:X": turns, "Z": 1}


def test_evaluate_pair_runs_the_same_basket():
    prices = pair(0, 0.9, 300)
    judged = evaluate_pair(prices, "Y", "X", rule=Vectorized(fade)).result
    tied = backtest(prices, Basket(Vectorized(fade), LEGS))
    assert judged.round_trips.values.tolist() == tied.round_trips.values.tolist()


@pytest.mark.parametrize("kind", ["function", "trades"])
def test_no_leg_is_held_while_another_is_outside_the_universe(kind):
    members = pd.DataFrame({"X": True, "Y": [True] * 3 + [False] * 2 + [True] * 3}, DAYS)
    result = backtest(FALL, Basket(LONG_Y[kind], LEGS), universe=members, **FREE)
    assert (result.weights != 0).sum(axis=1).tolist() == [2, 2, 2, 0, 0, 2, 2, 2]


def test_a_basket_without_its_first_leg_is_still_stopped():
    signal = Basket(lambda bars: {"X": 0, "Y": 1}, ["X", "Y"])
    result = backtest(FALL, signal, rules=[StopLoss(0.03)], **FREE)
    assert result.round_trips[["symbol", "closed"]].values.tolist() == [["Y:X", DAYS[2]]]


def test_baskets_blend_and_a_pair_passes_through():
    prices, spread = universe(0, 2, 2, 200), PairsSpread("P0", "W0", rule="sign")
    own = Basket(lambda bars: {"P1": 1, "W1": -1}, ["P1", "W1"])
    assert set(backtest(prices, Blend([own, spread])).round_trips["symbol"]) == {"P0:W0", "P1:W1"}
    wrapped = backtest(prices, Basket(spread, ["P0", "W0"]))
    assert wrapped.equity.equals(backtest(prices, spread).equity)


def test_a_stop_on_one_leg_and_bad_legs_are_refused():
    with pytest.raises(ParameterError, match="would close one leg of Y:X"):
        backtest(FALL, Basket(Trades(lambda close: close > 0, stop_loss=0.03), LEGS))
    for legs in "Y", ["Y", "Y"]:
        with pytest.raises(ParameterError, match="two or more different legs"):
            Basket(LONG_Y["function"], legs)
