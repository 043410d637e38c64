"""Weights as a signal and as a benchmark, fixed portfolios, and comparing them."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from backtester import (
    BacktestError,
    BacktestWarning,
    Costs,
    DataError,
    ParameterError,
    Stream,
    Weights,
    backtest,
    compare,
    next_orders,
    sweep,
    timing_luck,
)
from backtester.cli import app_for
from backtester.cli.run_options import read_benchmark
from backtester.cli.values import weights_in
from backtester.rules import Multipliers
from backtester.signals import Hold, Momentum, Precomputed, Rank, Vectorized
from backtester.sizers import EqualWeight, FixedWeights, Proportional
from tests.markets import walks

CLOSE = walks(200, 4, 3)
MIX = {"A": 0.6, "B": 0.4}
FREE = {"costs": Costs.none(), "cash_rate": 0, "fill": "close"}
TABLE = CLOSE[["A", "B"]] * 0 + [0.6, 0.4]


def grown(weights, close=CLOSE):
    return (1 + close[list(weights)].pct_change().fillna(0) @ pd.Series(weights)).cumprod()


def with_a_stranger():
    """C also trades on Saturdays, and begins earlier. D ends early."""
    days = pd.date_range(CLOSE.index[0] - pd.Timedelta(days=30), CLOSE.index[-1])
    close = CLOSE.reindex(days[days.day_of_week < 6].union(CLOSE.index))
    close["C"], close.loc[close.index[-90] :, "D"] = 50 + np.sin(np.arange(len(close))), np.nan
    return close


@pytest.mark.parametrize(
    "signal",
    [
        MIX,
        pd.Series(MIX),
        {"A": 60, "B": 40},
        {"A": "60%", "B": "40%"},
        Weights(MIX),
        lambda bars: Weights(MIX),
        Weights(lambda bars: MIX),
        Weights(TABLE),
        Precomputed(Weights(TABLE)),
        Vectorized(lambda close: Weights(close[["A", "B"]] * 0 + [0.6, 0.4])),
    ],
)
def test_weights_are_held_as_they_stand(signal):
    result = backtest(CLOSE, signal, **FREE)
    np.testing.assert_allclose(result.equity, 100_000 * grown(MIX))
    np.testing.assert_allclose(result.history.signal[-1][:2], [0.6, 0.4])
    assert not result.notes


def test_under_another_sizer_they_are_scores():
    assert backtest(CLOSE, MIX, EqualWeight()).targets.iloc[-1].tolist() == [0.5, 0.5]


def test_no_weights_is_cash_from_the_first_bar():
    result = backtest(CLOSE, lambda bars: Weights(MIX if len(bars) > 50 else {}), **FREE)
    assert len(result.equity) == 200
    assert (result.equity.iloc[:51] == 100_000).all()


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        ({"A": 60, "B": 30}, "add up to 90"),
        ({"A": 0.6, "Z": 0.4}, "no prices for 'Z'"),
        ({"A": np.nan}, "A's weight"),
        ({}, "empty"),
        (lambda bars: Weights({"A": 60, "B": 40}), "100 times equity"),
        (lambda bars: Weights({"Z": 1}), "no prices for 'Z'"),
        (Weights(TABLE * 100), "100 times equity"),
    ],
)
def test_bad_weights_are_refused(signal, message):
    with pytest.raises(BacktestError, match=message):
        backtest(CLOSE, signal)


@pytest.mark.parametrize("signal", [lambda bars: MIX, Precomputed(TABLE)])
def test_bare_weights_are_diluted_and_noted(signal):
    with pytest.warns(BacktestWarning, match=r"Weights\("):
        assert backtest(CLOSE, signal).targets.iloc[-1].tolist() == [0.3, 0.2, 0, 0]
    assert not backtest(CLOSE, signal, Proportional()).notes


@pytest.mark.parametrize("strategy", [(MIX,), (Hold(), FixedWeights(MIX))])
def test_other_assets_play_no_part(strategy):
    alone = backtest(CLOSE[["A", "B"]], MIX, rebalance=7)
    among = backtest(with_a_stranger(), *strategy, rebalance=7)
    assert json.dumps(among.to_dict()) == json.dumps(alone.to_dict())


def test_an_asset_that_only_the_options_name_is_not_traded():
    options = {"benchmark": "C", "rules": [Multipliers({"D": 50})]}
    result = backtest(with_a_stranger(), MIX, **options)
    np.testing.assert_allclose(result.equity, backtest(CLOSE, MIX).equity)
    c = with_a_stranger()["C"][CLOSE.index]
    np.testing.assert_allclose(result.benchmark, 100_000 * c / c.iloc[0])


def test_it_starts_when_all_its_assets_are_listed():
    young = CLOSE.assign(B=CLOSE["B"].iloc[120:])
    with pytest.warns(BacktestWarning, match="first price of B"):
        assert backtest(young, MIX).equity.index[0] == CLOSE.index[120]


def test_a_stream_skips_the_bars_of_other_assets():
    close, stream = with_a_stranger(), Stream(list(CLOSE), MIX, rebalance=7, benchmark="C")
    stream.prime(close.iloc[:100])
    for time, row in close.iloc[100:].iterrows():
        stream.push(time, row.to_numpy())
    whole = backtest(close, MIX, rebalance=7, benchmark="C")
    np.testing.assert_allclose(stream.result().equity, whole.equity)
    np.testing.assert_allclose(stream.result().benchmark, whole.benchmark)


def test_sweeps_and_timing_luck_ignore_other_assets():
    close = with_a_stranger()
    swept = sweep(close, lambda a: {"A": a, "B": 1 - a}, {"a": [0.2, 0.6]}, progress=False)
    alone = backtest(CLOSE[["A", "B"]], MIX)
    assert swept.table["sharpe"][1] == pytest.approx(alone.metrics["sharpe"])
    assert swept.result(1).metrics["alpha"] == pytest.approx(alone.metrics["alpha"])
    luck = timing_luck(close, MIX, rebalance="weekly", progress=False)
    assert luck.table["cagr"][-1] == pytest.approx(
        backtest(CLOSE, MIX, rebalance="weekly").metrics["cagr"]
    )


def test_orders_sell_what_the_portfolio_does_not_name():
    orders = next_orders(CLOSE, MIX, holdings={"D": 100}, cash=0, costs=Costs.none())
    worth = 100 * CLOSE["D"].iloc[-1]
    assert orders.table["value"].to_dict() == pytest.approx(
        {"D": -worth, "A": 0.6 * worth, "B": 0.4 * worth}
    )


def test_weights_as_the_benchmark():
    result = backtest(CLOSE, {"A": 1}, benchmark={"C": 0.5, "D": 0.2}, cash_rate=0.05)
    cash = 0.05 * CLOSE.index.to_series().diff().dt.days.fillna(0) / 365
    returns = CLOSE[["C", "D"]].pct_change().fillna(0) @ [0.5, 0.2] + 0.3 * cash
    np.testing.assert_allclose(result.benchmark, 100_000 * (1 + returns).cumprod())
    assert result.assumptions["benchmark"] == "50% C, 20% D"


def test_a_dict_of_prices_is_still_equal_weights():
    result = backtest(CLOSE, {"A": 1}, benchmark={"C": CLOSE["C"], "D": CLOSE["D"]})
    np.testing.assert_allclose(result.benchmark, 100_000 * grown({"C": 0.5, "D": 0.5}))


def test_a_benchmarks_weights_must_cover_the_run():
    with pytest.raises(DataError, match="benchmark's D has no price"):
        backtest(with_a_stranger(), MIX, benchmark={"C": 0.5, "D": 0.5})


def test_another_run_as_the_benchmark(tmp_path):
    policy = backtest(CLOSE, MIX, rebalance="quarterly")
    for benchmark in policy, policy.save(tmp_path / "policy.run"):
        result = backtest(CLOSE, Momentum(20), benchmark=benchmark)
        value = policy.equity[result.equity.index]
        np.testing.assert_allclose(result.benchmark, 100_000 * value / value.iloc[0])


def test_portfolios_are_compared_on_their_shared_dates():
    close = CLOSE.assign(C=CLOSE["C"].iloc[40:], D=CLOSE["D"].iloc[:150])
    runs = compare(close, [MIX, {"C": 1}, {"D": 1}, (Hold(), FixedWeights({"A": 1}))], **FREE)
    expected = 100_000 * grown(MIX, CLOSE.iloc[40:150])
    np.testing.assert_allclose(runs["60% A, 40% B"].equity, expected)
    assert "different benchmarks" not in repr(runs)
    assert "different benchmarks" in repr(compare([backtest(CLOSE, w) for w in (MIX, {"A": 1})]))
    assert "different benchmarks" not in repr(compare(close, [MIX, {"A": 1}], benchmark="B"))
    with pytest.raises(ParameterError, match="two or more portfolios"):
        compare(CLOSE, MIX)


def test_compared_strategies_share_a_benchmark_of_all_that_they_can_hold():
    for strategies, held in ([{"A": 1}, {"B": 1}], "AB"), ([{"A": 1}, Hold()], CLOSE.columns):
        equal = CLOSE[list(held)].pct_change().mean(axis=1).fillna(0)
        for run in compare(CLOSE, strategies).results.values():
            np.testing.assert_allclose(run.benchmark, 100_000 * (1 + equal).cumprod())
            assert run.assumptions["benchmark"].startswith("equal weights in A")


def test_a_shared_benchmark_may_end_before_the_runs_do():
    close = CLOSE.assign(A=CLOSE["A"].iloc[:100], B=CLOSE["B"].iloc[:100])
    ranks = [Rank(Momentum(5), top=1, among=among) for among in (["A"], ["A", "B"])]
    first, second = compare(close, ranks, end=close.index[-1]).results.values()
    assert first.benchmark.equals(second.benchmark)
    assert first.benchmark.iloc[-1] == first.benchmark[close.index[99]]


def test_the_text_of_weights():
    assert weights_in("GC=F=60, BRK-B = 0.4;^GSPC=-5%") == {
        "GC=F": 60,
        "BRK-B": 0.4,
        "^GSPC": "-5%",
    }
    assert weights_in("A=0,6,B=0,4") is None
    assert [read_benchmark(text) for text in ("GC=F", "TSE:7203", "A=1")] == [
        "GC=F",
        "TSE:7203",
        {"A": 1},
    ]


def test_the_command_line(tmp_path):
    CLOSE.rename_axis("date").to_csv(path := tmp_path / "prices.csv")

    def run(command, *flags):
        done = CliRunner().invoke(app_for(), [command, str(path), "--json", *flags])
        return json.loads(done.stdout) if done.exit_code == 0 else str(done.exception)

    expected = backtest(CLOSE, MIX, benchmark={"C": 0.5, "D": 0.5}).metrics
    for text in "A=60,B=40", "A=0.6,B=0.4", "A=60%,B=40%":
        told = run("run", "--weights", text, "--benchmark", "C=50,D=50")
        assert told["metrics"]["alpha"] == pytest.approx(expected["alpha"])
    runs = run("compare", "--weights", "A=60,B=40", "--weights", "A=100")["runs"]
    assert runs["A=60,B=40"]["metrics"]["cagr"] == pytest.approx(expected["cagr"])
    rows = run("sweep", "--weights", "A=x,B=0.4", "--grid", "x=0.2,0.6")["rows"]
    assert any(row["cagr"] == pytest.approx(expected["cagr"]) for row in rows)
    assert "A's weight must be" in run("run", "--weights", "A=x")
    assert "not both" in run("run", "--weights", "A=1", "--signal", "RSI")
