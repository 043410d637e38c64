"""Scores, records, fills, explanations and the chart of trades."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from backtester import (
    BacktestError,
    BlockSignal,
    Costs,
    Forecast,
    Result,
    Stream,
    Views,
    backtest,
    walk_forward,
)
from backtester.cli import app_for
from backtester.data import Prices, sample
from backtester.rules import Deposits, NoTradeBand, StopLoss, TakeProfit, TrailingStop
from backtester.schedules import Bands
from backtester.signals import Blend, Filter, Momentum, PairsSpread, Rank, Trades, Vectorized

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

DAYS = pd.bdate_range("2024-01-01", periods=8)
CLOSE = pd.DataFrame({"A": [100.0, 100, 101, 102, 103, 90, 91, 92]}, DAYS)
FREE = {"costs": Costs.none(), "cash_rate": 0, "capital": 1010}
WALKS = pd.DataFrame(
    100 * np.exp(np.random.default_rng(3).normal(0, 0.01, (120, 2)).cumsum(axis=0)),
    pd.bdate_range("2024-01-01", periods=120),
    ["A", "B"],
)
SIXTY = {"A": 0.6, "B": 0.4}


def said(result, date, symbol=None):
    return " ".join(result.explain(date, symbol).sentences)


def per_bar(bars):
    mean = bars.close[-5:].mean(axis=0) if len(bars) >= 5 else np.full(2, np.nan)
    bars.record(mean=mean, ratio=bars.close[-1, 0] / bars.close[-1, 1])
    return np.sign(bars.close[-1] - mean)


class InBlocks(BlockSignal):
    def on_block(self, bars, first):
        mean = bars.frame().rolling(5).mean().to_numpy()[first:]
        bars.record(mean=mean, ratio=bars.close[first:, 0] / bars.close[first:, 1])
        return Views(np.sign(bars.close[first:] - mean))


class Wrapper:
    def __init__(self):
        self.inner = InBlocks()

    def on_bar(self, bars):
        return self.inner.on_bar(bars)


def whole(close, record):
    mean = close.rolling(5).mean()
    record(mean=mean, ratio=close["A"] / close["B"])
    return np.sign(close - mean)


@pytest.mark.parametrize(
    "signal",
    [
        per_bar,
        InBlocks(),
        Wrapper(),
        Vectorized(whole, 5),
        Trades(lambda close, record: whole(close, record) > 0, max_bars=3, lookback=5),
    ],
)
def test_records_equal_pandas_in_a_backtest_a_stream_and_a_saved_run(signal, tmp_path):
    result, stream = backtest(WALKS, signal), Stream(["A", "B"], signal).prime(WALKS[:110])
    early = stream.result()
    for time, row in WALKS[110:].iterrows():
        stream.push(time, row)
    saved = Result.load(result.save(tmp_path / "a.run"))
    for run in (result, early, stream.result(), saved):
        time = run.equity.index
        assert np.allclose(run.records["mean"], WALKS.rolling(5).mean().loc[time])
        assert np.allclose(run.records["ratio"], (WALKS["A"] / WALKS["B"]).loc[time])
    pd.testing.assert_frame_equal(saved.trades, result.trades)
    assert repr(saved.explain("2024-03-05")) == repr(result.explain("2024-03-05"))
    assert list(result.tables()["records"]) == ["mean:A", "mean:B", "ratio"]


def test_the_checks_reruns_record_nothing():
    class Lengths(BlockSignal):
        def on_block(self, bars, first):
            bars.record(length=len(bars))
            return Views(np.sign(bars.returns[first:]))

    def lengths(close, record):
        record(length=len(close))
        return close.pct_change()

    for signal in (Lengths(), Vectorized(lengths), Vectorized(lengths, each_asset=True)):
        assert (backtest(WALKS, signal).records["length"].to_numpy() == len(WALKS)).all()


def test_one_assets_record_leaves_the_others():
    def each(bars):
        for number, symbol in enumerate(bars.symbols):
            bars[symbol].record(place=number)
        return [1, 1]

    assert backtest(WALKS, each).records["place"].iloc[-1].to_dict() == {"A": 0, "B": 1}


@pytest.mark.parametrize(("value", "words"), [("high", "takes numbers"), ([1, 2, 3], "shape")])
def test_a_bad_record_is_named(value, words):
    with pytest.raises(BacktestError, match=f"(?s)2024-01-01.*{words}"):
        backtest(WALKS, lambda bars: bars.record(x=value) or [1, 1])


def test_scores_are_the_signals_own_on_every_bar():
    result = backtest(WALKS, Vectorized(lambda close: close.pct_change()), rebalance="monthly")
    assert np.allclose(result.scores, WALKS.pct_change()[1:])


def test_fills_add_up_to_the_account():
    result = backtest(WALKS, per_bar, costs=Costs(commission_bps=3, slippage_bps=7), cash_rate=0)
    trades = result.trades
    assert np.allclose(trades["cost"], 0.001 * (trades["shares"] * trades["price"]).abs())
    held = trades.groupby("symbol", observed=True)["position"].last() @ WALKS.iloc[-1]
    charged = result.ledger.query("event in ('borrow_fee', 'margin_interest')")["cash"].sum()
    cash = result.capital - trades["value"].sum() - trades["cost"].sum() + charged
    assert cash + held == pytest.approx(result.equity.iloc[-1])
    assert set(trades["reason"]) == {"entry", "reversal", "rebalance"}


def test_a_signals_own_stop_is_told_and_marked():
    enter = pd.DataFrame({"A": DAYS[1] == DAYS}, DAYS)
    result = backtest(CLOSE, Trades(enter, stop_loss=0.05), **FREE)
    assert result.trades[["reason", "price", "shares"]].to_numpy().tolist() == [
        ["entry", 101, 10],
        ["stop_loss", 90, -10],
    ]
    assert result.trades["decided"].tolist() == [DAYS[1], pd.NaT]
    assert "from 0 to 1" in said(result, DAYS[2])
    assert "100.0%, against 0.0% held. Bought 10 at 101" in said(result, DAYS[2])
    assert "no order to exit. Its stop stood at 95.95" in said(result, DAYS[4])
    assert "reached the stop loss. Its stop stood at 95.95. Sold 10 at 90" in said(result, DAYS[5])
    assert "flat" in said(result, DAYS[7])
    traces = {trace.name: list(trace.y) for trace in result.plot().data}
    assert (traces["Long"], traces["Stop"]) == ([101], [90])


def test_a_rules_stop_is_named():
    result = backtest(CLOSE, {"A": 1}, rules=[StopLoss(0.05)], **FREE)
    stopped = result.trades.query("reason == 'stop_loss'")["time"].item()
    assert "under StopLoss(" in said(result, stopped)
    assert "kept it out" in said(result, DAYS[7])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rebalance": "monthly"}, "decided on 2024-01-31. The next was on 2024-02-29"),
        ({"rebalance": "on_change"}, "No score changed at the close of 2024-02-13"),
        ({"rebalance": Bands(0.2, 0.9)}, "within its band"),
        ({"rules": [NoTradeBand(0.2)]}, "NoTradeBand left it alone"),
    ],
)
def test_a_day_without_a_trade_says_why(options, words):
    explanation = backtest(WALKS, SIXTY, **options).explain("2024-02-14")
    assert words in " ".join(explanation.sentences)
    assert "Why nothing traded on 2024-02-14" in explanation._repr_html_()


def test_a_signal_without_views_is_the_reason():
    assert "never had a view" in said(backtest(WALKS, lambda bars: [np.nan] * 2), "2024-02-14")


def test_a_walk_forward_keeps_each_chosen_settings_records():
    def build(period):
        return Vectorized(lambda close, record: record(period=period) or close.diff(period))

    walk = walk_forward(WALKS, build, {"period": [2, 9]}, train=40, test=20)
    periods = walk.records["period"].dropna().astype(int)
    assert len(periods)
    for time, period in periods.items():
        assert np.array_equal(np.sign(walk.scores.loc[time]), np.sign(WALKS.diff(period).loc[time]))


def test_a_deposit_is_a_reason():
    result = backtest(WALKS, SIXTY, rebalance="once", rules=[Deposits(1000, "monthly")])
    assert set(result.trades["reason"][2:]) == {"deposit"}


def test_dates_and_symbols_that_are_not_in_the_run():
    result = backtest(WALKS, SIXTY)
    assert "no bar" in said(result, "2024-01-06")
    for call, words in (
        (lambda: result.explain("2020-01-02"), "outside the run"),
        (lambda: result.explain("soon"), "takes a date"),
        (lambda: result.plot("C"), "The symbols are A, B"),
        (lambda: result.plot("A", start="2030"), "no bars"),
        (result.plot, "Name what to plot"),
    ):
        with pytest.raises(BacktestError, match=words):
            call()


def test_a_pair_is_one_view(tmp_path):
    result = backtest(sample("KO", "PEP"), PairsSpread("KO", "PEP"))
    result = Result.load(result.save(tmp_path / "pair.run"))
    assert list(result.scores) == ["KO:PEP"]
    assert "the score of KO:PEP" in said(result, result.trades["time"][0], "KO:PEP")
    traces = {trace.name: trace for trace in result.plot("KO:PEP").data}
    assert "zscore, KO" in traces
    assert len(traces["Long"].x) + len(traces["Short"].x) == min(len(result.round_trips), 300)


@pytest.mark.parametrize("file", sorted((Path(__file__).parent / "format_1").glob("*.run")))
def test_a_first_release_run_is_explained(file):
    result = Result.load(file)
    fill = result.trades.iloc[0]
    assert f"{abs(fill['shares']):,.6g}" in said(result, fill["time"], fill["symbol"])
    assert result.plot(fill["symbol"]).data
    assert result.records.shape == (len(result.equity), 0)


def test_the_command_takes_prices_or_a_saved_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WALKS.rename_axis("date").to_csv("walks.csv")
    result = backtest("walks.csv", SIXTY, rebalance="monthly")
    result.save("a.run")
    for source in ("walks.csv --weights A=60,B=40 --rebalance monthly", "a.run --report a.html"):
        ran = CliRunner().invoke(app_for(), f"explain {source} --date 2024-02-01 --json")
        assert json.loads(ran.stdout)["sentences"] == result.explain("2024-02-01").sentences
    assert "Trades in A" in Path("a.html").read_text("utf-8")
    assert "no effect" in str(
        CliRunner().invoke(app_for(), "explain a.run --signal Hold").exception
    )


RISES = pd.DataFrame([[100.0] * 4, *[[104.0, 101, 103, 98]] * 2], DAYS[:3], list("ABCD"))


def test_a_rank_is_explained_by_its_place_and_the_score_that_was_needed(tmp_path):
    signal = Rank(Filter(Momentum(1), when=Momentum(1)), top=2)
    result = backtest(RISES, signal, rebalance="once")
    stream = Stream(list(RISES), signal, rebalance="once")
    for time, row in RISES.iterrows():
        stream.push(time, row)
    for run in (result, stream.result(), Result.load(result.save(tmp_path / "run"))):
        assert "ranked 2nd of 3, with 0.03, which put it in the top 2." in said(run, DAYS[2], "C")
        assert "ranked 3rd of 3, with 0.01, but the top 2 needed 0.03." in said(run, DAYS[2], "B")
        assert "A filter rejected it, so it was not ranked." in said(run, DAYS[2], "D")


def test_each_of_several_ranks_is_named_and_counted_within_its_group():
    groups = {"up": ["A", "C"], "rest": ["B", "D"]}
    signal = Blend([Rank(Momentum(1)), Rank(Momentum(1), bottom=0.5, groups=groups)])
    told = said(backtest(RISES, signal), DAYS[2], "C")
    assert "ranked 2nd of 4 by Momentum(lookback=1), with 0.03. " in told
    assert "2nd of 2 in up by Momentum(lookback=1), with 0.03, which put it in the bottom 1" in told


def test_the_rules_levels_are_drawn_and_told(tmp_path):
    """Bought at 100, it splits in two, peaks at 120 and is stopped 10% below that."""
    close = pd.DataFrame({"A": [100.0, 100, 55, 60, 50, 50]}, DAYS[:6])
    prices = Prices(close, splits=(close * 0 + 1).mask(close == 55, 2))
    result = backtest(prices, {"A": 1}, rules=[TrailingStop(0.1), TakeProfit(0.5)], **FREE)
    for run in (result, Result.load(result.save(tmp_path / "run"))):
        drawn = {trace.name: np.array(trace.y) for trace in run.plot("A").data}
        scale, gap = drawn["A"][0] / 100, np.nan
        np.testing.assert_allclose(drawn["Stop level"] / scale, [gap, 90, 99, 108, 108, gap])
        np.testing.assert_allclose(drawn["Target level"] / scale, [gap, 150, 150, 150, 150, gap])
        assert "Its stop stood at 54 and its target stood at 75." in said(run, DAYS[4])


def test_a_signals_own_stop_is_not_put_down_to_a_rule():
    signal = Trades(lambda close: close == 101, stop_loss=0.05)
    told = said(backtest(CLOSE, signal, rules=[StopLoss(0.5)]), DAYS[5])
    assert told.startswith("A: the price reached the stop loss. Its stop stood at 96.9. Sold")


def test_a_pairs_stop_is_told_of_the_pair():
    def pair(bars):
        return Forecast(score=[1], legs=[{"A": 0.5, "B": -0.5}])

    told = said(backtest(CLOSE.assign(B=50.0), pair, rules=[StopLoss(0.03)]), DAYS[5], "B")
    assert "B: the profit of A:B as a whole reached the stop loss, under StopLoss(" in told


@pytest.mark.parametrize(
    ("signal", "symbol"),
    [
        (Trades(lambda close: close > 0), "A"),
        (lambda bars: [1, 1], "A"),
        (lambda bars: Forecast(score=[1], legs=[{"A": 0.5, "B": -0.5}]), "B"),
    ],
)
def test_a_sale_for_leaving_the_universe_says_so(signal, symbol):
    members = pd.DataFrame({"A": DAYS[3] > DAYS, "B": True}, DAYS)
    result = backtest(CLOSE.assign(B=50.0), signal, universe=members)
    sold = result.trades["time"][result.trades["reason"] == "exit"].iloc[0]
    assert "A was outside the universe" in said(result, sold, symbol)
    assert "The signal ordered" not in said(result, sold, symbol)
    assert "A was outside the universe" in said(result, DAYS[7], "A")
    assert "universe" not in said(result, DAYS[1])


def test_a_watched_asset_is_said_to_be_so(tmp_path):
    result = backtest(CLOSE.assign(B=50.0), lambda bars: [1, 1], watch="B")
    saved = type(result).load(result.save(tmp_path / "run.npz"))
    assert "It is only watched" in said(saved, DAYS[3], "B")
    assert "It is only watched" in said(result, DAYS[3], "B")
