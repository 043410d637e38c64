"""`watch=` and `universe=`."""

import numpy as np
import pandas as pd
import pytest

from backtester import (
    BacktestError,
    BacktestWarning,
    BlockSizer,
    Costs,
    Stream,
    Weights,
    backtest,
    next_orders,
)
from backtester.signals import Drift, Hold, Momentum, Rank
from backtester.sizers import InverseVolatility, Kelly
from tests.markets import walks

CLOSE = walks(200, 4, 5)
FREE = {"costs": Costs.none(), "cash_rate": 0, "fill": "close"}
DAYS = [str(day.date()) for day in CLOSE.index[[0, 59, 60, 119, 120]]]
MEMBERS = pd.DataFrame({"A": [1, 1, 1], "B": [1, 0, 1], "C": [0, 1, 1]}, CLOSE.index[[0, 60, 120]])
MASK = MEMBERS.reindex(CLOSE.index).ffill().assign(D=0) > 0
FILES = [
    "date,A,B,C\n{0},TRUE,TRUE,FALSE\n{2},TRUE,FALSE,TRUE\n{4},TRUE,TRUE,TRUE\n",
    "Date;A;B;C\n{0};1;1;\n{2};1;;1\n{4};x;1;1\n",
    'date,tickers\n{0},"A,B"\n{2},"A,C"\n{4},"A,B,C"\n',
    "date,symbol\n{0},A\n{0},B\n{2},A\n{2},C\n{4},A\n{4},B\n{4},C\n",
    "date,tickers\n{0},\"['A', 'B']\"\n{2},\"['A', 'C']\"\n{4},\"['A', 'B', 'C']\"\n",
    "ticker,as_of\na,{0}\nb,{0}\na,{2}\nc,{2}\na,{4}\nb,{4}\nc,{4}\n",
    "ticker,from,to\nA,{0},9999-12-31\nB,{0},{1}\nC,{2},Present\nB,{4},-\n",
    "ticker,start_date,end_date\nA,{0},\nB,{0},{1}\nC,{2},\nB,{4},\n",
]


@pytest.mark.parametrize("sizer", [None, InverseVolatility(), Kelly()])
def test_a_watched_asset_changes_nothing(sizer):
    signal = Rank(Momentum(10), top=2)
    alone = backtest(CLOSE[["A", "B", "C"]], signal, sizer)
    watching = backtest(CLOSE.assign(D=CLOSE["D"].iloc[30:150]), signal, sizer, watch="D")
    np.testing.assert_allclose(watching.equity, alone.equity)
    np.testing.assert_allclose(watching.benchmark, alone.benchmark)


@pytest.mark.parametrize("signal", [Hold(), Drift()])
def test_it_is_no_part_of_kellys_market(signal):
    alone = backtest(CLOSE[["A", "B", "C"]], signal, Kelly(shrinkage=0)).targets
    watching = backtest(CLOSE, signal, Kelly(shrinkage=0), watch="D").targets
    np.testing.assert_allclose(watching, alone.assign(D=0), atol=1e-9)


def test_a_signal_sees_it_and_no_sizer_can_buy_it():
    def rose(bars):
        return np.full(4, bars["D"].close[-1] > bars["D"].close[0])

    result = backtest(CLOSE, rose, lambda f, p: np.full(4, f.score[0] / 4), watch=["D"])
    assert (result.targets["A"] > 0).equals(CLOSE["D"] > CLOSE["D"].iloc[0])
    assert not result.weights["D"].any()


@pytest.mark.parametrize("signal", [Weights(CLOSE * 0 + 0.25), Weights(Hold())])
def test_a_weight_that_may_not_be_held_is_noted(signal):
    with pytest.warns(BacktestWarning, match="gave weight to D while watched"):
        assert not backtest(CLOSE, signal, watch="D").targets["D"].any()


class Everything(BlockSizer):
    def plan(self, decisions):
        return np.full((len(decisions.due), 4), 0.25)


def test_a_block_sizer_holds_members_alone():
    result = backtest(CLOSE, Hold(), Everything(), universe=MEMBERS)
    np.testing.assert_array_equal(result.targets, 0.25 * MASK)
    assert "3 assets, each while" in repr(result)


def test_members_are_held_and_are_the_benchmark():
    result = backtest(CLOSE, Hold(), universe=MEMBERS, **FREE)
    growth = (1 + CLOSE.pct_change()[MASK.shift(fill_value=False)].mean(axis=1).fillna(0)).cumprod()
    np.testing.assert_allclose(result.equity, 100_000 * growth)
    np.testing.assert_allclose(result.benchmark, 100_000 * growth)


def test_only_members_are_ranked():
    result = backtest(CLOSE, Rank(Momentum(10), top=1), universe=MEMBERS)
    best = CLOSE.pct_change(10)[MASK].iloc[10:].idxmax(axis=1)
    assert result.targets.idxmax(axis=1).tolist() == best.tolist()


@pytest.mark.parametrize("text", FILES)
def test_each_layout_of_a_file(text, tmp_path):
    (path := tmp_path / "members.csv").write_text(text.format(*DAYS))
    tables = [path] if ";" in text else [path, pd.read_csv(path)]
    for universe in tables:
        held = backtest(CLOSE, Hold(), universe=universe).targets > 0
        np.testing.assert_array_equal(held, MASK)


def test_the_dates_are_the_members_and_missing_members_are_noted():
    close = CLOSE.assign(**dict.fromkeys("DEFGH", CLOSE["D"].iloc[150:]))
    with pytest.warns(BacktestWarning, match="1 of the universe's 4 members have no prices: Z"):
        assert len(backtest(close, Hold(), universe=MEMBERS.assign(Z=1)).equity) == 200


def test_a_stream_agrees():
    signal, options = Rank(Momentum(10), top=1), {"universe": MEMBERS.iloc[1:], "watch": "A"}
    stream = Stream(list(CLOSE), signal, **options)
    for time, row in CLOSE.iterrows():
        stream.push(time, row)
    with pytest.warns(BacktestWarning, match="when the universe does"):
        np.testing.assert_allclose(
            stream.result().equity, backtest(CLOSE, signal, **options).equity
        )


def test_orders_sell_a_non_member_and_never_a_watched_asset():
    orders = next_orders(CLOSE, Hold(), holdings={"D": 10}, cash=0, universe=MEMBERS)
    assert orders.table["order"]["D"] == -10
    with pytest.raises(BacktestError, match="D is held"):
        next_orders(CLOSE, Hold(), holdings={"D": 10}, cash=0, watch="D")


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (Hold(), {"watch": "Z"}, "'Z', named in watch"),
        (Hold(), {"watch": list(CLOSE)}, "Every asset is watched"),
        ({"A": 1}, {"watch": "A"}, "has a weight, and is watched"),
        (Hold(), {"universe": MEMBERS.add_suffix(".L")}, "none of the assets"),
        (Hold(), {"universe": ["A"]}, "dated table"),
        (Hold(), {"universe": MEMBERS.replace(0, "left")}, "'left' is not 1"),
        (Hold(), {"universe": MEMBERS.shift(900, freq="D")}, "no listed member"),
    ],
)
def test_refusals(signal, options, message):
    with pytest.raises(BacktestError, match=message):
        backtest(CLOSE, signal, **options)


@pytest.mark.filterwarnings("ignore:600 of the universe")
def test_each_dates_members_may_be_a_dict_or_a_series():
    lists = {time: list(row.index[row > 0]) for time, row in MEMBERS.iterrows()}
    others = [f"Z{number}" for number in range(600)]
    long = pd.Series({time: np.array([*others, *own, *others]) for time, own in lists.items()})
    for universe in lists, long, MEMBERS.stack(), MEMBERS.to_dict("index"):
        np.testing.assert_array_equal(backtest(CLOSE, Hold(), universe=universe).targets > 0, MASK)


def test_a_share_class_is_matched_however_it_is_marked():
    close, members = CLOSE.rename(columns={"B": "BRK-B"}), MEMBERS.rename(columns={"B": "BRK.B"})
    np.testing.assert_array_equal(backtest(close, Hold(), universe=members).targets > 0, MASK)
    both = close.rename(columns={"D": "BRK.B"})
    assert not backtest(both, Hold(), universe=members).targets["BRK-B"].any()
