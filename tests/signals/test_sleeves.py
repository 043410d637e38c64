import numpy as np
import pandas as pd
import pytest

from backtester import Costs, ParameterError, Result, Weights, backtest, next_orders, walk_forward
from backtester.rules import Deposits, StopLoss
from backtester.schedules import Bands
from backtester.signals import Momentum, Rank, Sleeves
from backtester.sizers import InverseVolatility
from tests.markets import walks

CLOSE = walks(300, 4, 7)
FREE = {"costs": Costs.none(), "cash_rate": 0}
TREND = (Momentum(30), InverseVolatility())
BOTH = Sleeves({"core": (0.6, {"A": 0.5, "B": 0.5}), "trend": (0.4, *TREND)})


@pytest.mark.parametrize("rebalance", ["bar", 7, "monthly", "once"])
def test_the_targets_are_the_sleeves_own_times_their_shares(rebalance):
    result = backtest(CLOSE, BOTH, rebalance=rebalance)
    trend = backtest(CLOSE, *TREND, rebalance=rebalance).targets
    pd.testing.assert_frame_equal(result.targets, 0.4 * trend + [0.3, 0.3, 0, 0])


@pytest.mark.parametrize("fill", ["close", "next"])
def test_each_profit_is_that_of_its_own_shares(fill):
    sleeves = Sleeves({"long": (0.7, {"A": 1}), "short": (0.3, {"A": -1, "B": 1})})
    result = backtest(CLOSE, sleeves, rebalance=20, fill=fill, **FREE)
    fills = CLOSE.index[CLOSE.index.get_indexer(result.decisions) + (fill == "next")]
    per_unit = CLOSE.rdiv(result.equity, axis=0).loc[fills].reindex(CLOSE.index).ffill().shift()
    gains = (per_unit * CLOSE.diff()).fillna(0)
    np.testing.assert_allclose(result.sleeves["long"], 0.7 * gains["A"], atol=1e-6)
    np.testing.assert_allclose(result.sleeves["short"], 0.3 * (gains["B"] - gains["A"]), atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"rebalance": Bands(0.02)},
        {"rebalance": "on_change"},
        {"rules": [StopLoss(0.03, cooldown=9)]},
    ],
)
def test_a_sleeve_earns_what_the_account_really_held_for_it(options):
    sleeves = Sleeves(
        {"A": (0.6, {"A": 1}), "B": (0.4, Weights(lambda bars: {"B": len(bars) // 50 % 2}))}
    )
    result = backtest(CLOSE, sleeves, fill="close", **FREE, **options)
    gains = (result.weights.mul(result.equity, axis=0).shift() * CLOSE.pct_change()).fillna(0)
    np.testing.assert_allclose(result.sleeves[["A", "B"]], gains[["A", "B"]], atol=1e-6)


def test_opposite_sleeves_trade_nothing():
    flip = Weights(lambda bars: {"A": (-1) ** len(bars)})
    flop = Weights(lambda bars: {"A": -((-1) ** len(bars))})
    result = backtest(CLOSE, Sleeves({"flip": (0.5, flip), "flop": (0.5, flop)}), cash_rate=0)
    assert (result.equity == 100_000).all()
    assert result.sleeves["shared"].sum() > 0


def test_profits_add_up_and_are_saved(tmp_path):
    result = backtest(CLOSE, BOTH, rebalance="monthly", rules=[Deposits(1000, "monthly")])
    profit = result.equity.iloc[-1] - 100_000 - result.history.deposits.sum()
    assert result.sleeves.sum().sum() == pytest.approx(profit)
    assert result.sleeves["shared"].abs().sum() < 0.1 * result.sleeves["core"].abs().sum()
    assert f"{result.sleeves['core'].sum():,.0f}".lstrip("-") in repr(result)
    saved = Result.load(result.save(tmp_path / "run"))
    pd.testing.assert_frame_equal(
        saved.tables()["sleeves"], result.tables()["sleeves"], check_freq=False
    )


def test_orders_and_walk_forward():
    orders = next_orders(CLOSE, BOTH, holdings={}, cash=1000)
    last = backtest(CLOSE, BOTH).targets.iloc[-1]
    assert orders.table["target"].to_dict() == pytest.approx(last.to_dict())

    def build(share):
        return Sleeves({"a": (share, {"A": 1}), "b": (1 - share, {"B": 1})})

    walk = walk_forward(CLOSE, build, {"share": [0.2, 0.8]}, train=100, test=50, progress=False)
    assert set(walk.targets["A"]) <= {0.2, 0.8}


@pytest.mark.parametrize(
    "make",
    [
        lambda: Sleeves({"a": (60, {"A": 1})}),
        lambda: Sleeves({"a": Momentum(5)}),
        lambda: Sleeves({"a": (1, BOTH)}),
        lambda: backtest(CLOSE, Rank(BOTH)),
    ],
)
def test_refusals(make):
    with pytest.raises(ParameterError):
        make()
