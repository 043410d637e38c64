import re

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, backtest
from backtester.analysis.diagnosis import Cause
from backtester.data import sample
from backtester.report.verdict import ADVICE
from backtester.rules import StopLoss, WholeShares
from backtester.signals import RSI, Hold, PairsSpread
from backtester.sizers import Kelly, MinVariance, RiskParity
from tests.analysis import planted
from tests.markets import replay, table, walks


def edge(seed=0, **planting):
    return planted.with_edge(np.random.default_rng(seed), **planting)


@pytest.mark.filterwarnings("ignore:The account was ruined")
def test_a_real_edge_at_three_times_kelly_is_blamed_on_the_sizing():
    verdicts = [planted.run(*edge(seed), times=18).verdict for seed in range(100)]
    assert {verdict.focus for verdict in verdicts} == {"sizing"}
    assert all(verdict.sentences[-1].startswith("Work on the sizing") for verdict in verdicts)
    assert "times the hindsight Kelly bet" in verdicts[0].sentences[1]
    assert sum("has an edge that" in verdict.sentences[0] for verdict in verdicts) >= 75


def test_the_same_edge_at_half_kelly_is_not():
    assert (
        sum(planted.run(*edge(seed), times=3).verdict.focus == "sizing" for seed in range(100)) <= 3
    )


def test_noise_is_blamed_on_the_signal():
    verdicts = [planted.run(*edge(seed, edge=0), costs=Costs()).verdict for seed in range(100)]
    assert sum(verdict.focus == "signal" for verdict in verdicts) >= 95


def test_risk_parity_is_not_blamed_where_it_is_the_best_book():
    rng, volatility = np.random.default_rng(0), np.array([0.03, 0.06, 0.12, 0.18, 0.3]) / 252**0.5
    focuses = []
    for _ in range(60):
        shocks = rng.normal(size=(planted.BARS, 6))
        shocks = 0.7**0.5 * shocks[:, 1:] + 0.3**0.5 * shocks[:, :1]
        prices = planted.prices_of(volatility * (shocks + 0.5 / 252**0.5))
        run = backtest(prices, Hold(), RiskParity(), rebalance="monthly", cash_rate=0)
        focuses.append(run.verdict.focus)
    assert focuses.count("sizing") <= 3


@pytest.mark.parametrize(
    ("size", "sizer", "least", "most"),
    [
        (0.0009, lambda signal, rng: signal * rng.lognormal(0, 1, len(signal)), 0.35, 0.7),
        (0, lambda signal, rng: signal * rng.lognormal(0, 1, len(signal)), 0, 0.05),
        (0.0009, lambda signal, rng: np.abs(signal), 0.8, 1),
        (0.0009, lambda signal, rng: signal / 20, 0, 0),
    ],
    ids=["random leverage", "random leverage and no edge", "always long", "timid"],
)
@pytest.mark.filterwarnings("ignore:The account was ruined")
def test_a_sizer_is_blamed_for_its_shape_and_not_for_its_size(size, sizer, least, most):
    rng, causes = np.random.default_rng(0), []
    for _ in range(100):
        signal, returns = planted.with_edge(rng, size)
        causes.append(planted.sized(signal, sizer(signal, rng) / 2, returns).diagnosis.cause)
    assert least <= np.mean([cause.focus == "sizing" for cause in causes]) <= most


def test_a_sure_loss_of_shape_is_the_sizings_fault_though_the_signal_shows_no_edge():
    rng = np.random.default_rng(0)
    returns, held = rng.normal(0, 0.01, planted.BARS), np.ones(planted.BARS)
    verdict = planted.sized(held, 1 - 0.1 * np.sign(np.roll(returns, -1)), returns).verdict
    assert (verdict.signal, verdict.focus) == ("none", "sizing")
    assert "varying the leverage" in verdict.sentences[1]


@pytest.mark.filterwarnings("ignore:The account was ruined")
def test_a_full_kelly_bet_is_seldom_blamed():
    assert sum(planted.run(*edge(seed), 6).verdict.focus == "sizing" for seed in range(200)) <= 10


@pytest.mark.parametrize(("leverage", "focus"), [(1, "signal"), (5, "signal"), (8, "sizing")])
def test_leverage_that_turns_a_real_gain_into_a_loss_is_not_blamed_on_the_signal(leverage, focus):
    result = backtest(
        sample()[["MTUM", "QUAL", "SIZE", "USMV", "VLUE"]], Hold(), planted.Geared(leverage / 5)
    )
    assert result.verdict.focus == focus
    assert ("Consider a smaller bet" in result.verdict.sentences[-1]) == (leverage == 5)


def test_every_cause_has_its_advice():
    assert ADVICE.keys() == set(Cause)


@pytest.mark.parametrize("rebalance", ["bar", "monthly"])
def test_the_sentence_the_tables_and_the_charts_give_one_figure(rebalance):
    prices = sample()[["MTUM", "USMV", "KO"]].close.dropna()
    result = backtest(prices, RSI(5), MinVariance(window=300), rebalance=rebalance)
    years = (result.equity.index[-1] - result.equity.index[0]).days / 365.25
    timing = result.decompose().estimate("timing")
    assert result.signal_alone.table.loc["timing"].tolist() == pytest.approx(timing.per(years))
    said = re.search(r"timing \w+ ([\d.]+)% a year \(±([\d.]+)%", result.verdict.sentences[0])
    shown = np.abs(timing.per(years)) * 100
    assert [float(figure) for figure in said.groups()] == pytest.approx(shown, abs=0.05)
    (line,) = (trace for trace in result.figures["signal"].data if trace.name == "Timing")
    assert line.y[-1] == pytest.approx(timing.value)


@pytest.mark.parametrize(
    ("options", "finding", "focus", "words"),
    [
        ({"times": 12}, "edge", "nothing", "Make sure you can trade at the close"),
        ({"costs": Costs(slippage_bps=12)}, "edge", "costs", "Work on the costs"),
        ({"fill": "next"}, "paper", "execution", "only on paper"),
        ({"rebalance": "monthly"}, "paper", "rebalancing", "gone stale"),
    ],
)
def test_each_planted_leak_of_a_fast_edge_is_named(options, finding, focus, words):
    verdict = planted.run(*edge(edge=0.0015), **options).verdict
    assert (verdict.signal, verdict.focus) == (finding, focus)
    assert words in str(verdict)


@pytest.mark.parametrize(
    ("options", "focus", "words"),
    [
        ({"times": 10}, "nothing", "No part stands out"),
        ({"times": 1}, "nothing", "times the hindsight Kelly bet"),
        ({"rules": [StopLoss(0.001)]}, "rules", "the rules cost"),
    ],
)
def test_a_lasting_edge_survives_the_next_price(options, focus, words):
    verdict = planted.run(*edge(edge=0.0015, holding=20), fill="next", **options).verdict
    assert (verdict.signal, verdict.focus) == ("edge", focus)
    assert words in str(verdict)


def test_the_sentences_carry_the_runs_own_numbers():
    signal, returns = edge(edge=0.0015)
    result = planted.run(signal, returns, times=2, costs=Costs(1, 0, 0, 0))
    years = (planted.TIME[-1] - planted.TIME[0]).days / 365.25
    timing = (signal[:-1] - signal[:-1].mean()) @ returns[1:] / years
    paid = (
        result.ledger.query("event == 'commission'").groupby("time")["cash"].sum()
        / result.equity.shift().fillna(1e5)
    ).sum()
    assert f"its timing earned {timing:.1%} a year" in result.verdict.sentences[0]
    assert f"Trading cost {-paid / years:.1%} a year" in result.verdict.sentences[2]


def test_the_cash_rate_is_told_apart_from_the_signal():
    sentences = backtest(walks(600, 1, seed=0), Hold(), cash_rate=0.04).verdict.sentences
    assert "over cash" in sentences[0]
    assert "the cash rate added 4.0% a year" in sentences[2]


def test_holding_a_rising_market_is_not_called_timing():
    rng = np.random.default_rng(1)
    returns = rng.normal(0.001, 0.01, planted.BARS)
    held, biased = (
        planted.run(1 + rng.normal(0, k, planted.BARS), returns).verdict for k in (0, 1)
    )
    assert (held.signal, biased.signal) == ("tilt", "tilt")
    assert "never changes" in held.sentences[0]
    assert "no proven timing" in biased.sentences[0]


def test_a_late_listing_does_not_make_holding_a_timing_signal():
    prices = walks(400, 2, seed=0)
    prices.iloc[:150, 1] = np.nan
    assert "only as assets are listed" in backtest(prices, lambda bars: [1, 1]).verdict.sentences[0]


def test_rules_that_prevent_ruin_are_credited_and_execution_is_not_blamed():
    close = table(A=[100, 99, 90, 80.5, 80.01, 60, 61])
    result = replay(close, {"A": 5}, rebalance="once", rules=[StopLoss(0.005)])
    assert "without its rules the account would have been ruined" in result.verdict.sentences[2]
    assert result.decompose().terms["execution"] == pytest.approx(0, abs=1e-12)
    assert result.decompose().terms.sum() == pytest.approx(np.log(result.equity.iloc[-1] / 1000))


def test_a_slow_signal_on_a_rising_market_is_left_undecided():
    returns = np.random.default_rng(2).normal(0.001, 0.01, planted.BARS)
    verdict = planted.run(1 + returns.cumsum(), returns, times=0.3).verdict
    assert verdict.sentences[0].startswith("The data cannot tell")
    assert "too slowly" in verdict.sentences[0]


@pytest.mark.filterwarnings("ignore:The account was ruined")
def test_ruin_is_told_with_its_date_and_its_leverage():
    verdict = replay(table(A=[100, 101, 102, 60]), {"A": 3}).verdict
    assert verdict.focus == "sizing"
    assert "ruined on 2024-01-04 at an exposure of 300.0%" in verdict.sentences[-1]


def test_an_order_that_never_filled_is_told():
    verdict = backtest(walks(99, 1, seed=0), Hold(), capital=5, rules=[WholeShares()]).verdict
    assert "never traded" in verdict.sentences[1]
    assert "none was filled" in verdict.sentences[2]


def test_five_bars_claim_nothing_and_are_not_annualised():
    verdict = backtest(table(A=[100, 101, 102, 103, 104]), Hold()).verdict
    assert (verdict.signal, verdict.focus) == ("too_short", "data")
    assert "a year" not in str(verdict)


def test_rsi_on_voo_was_harmed_by_its_short_bias_and_its_timing_could_be_luck(real_prices):
    close = pd.read_csv(real_prices / "market/core/VOO.csv", index_col=0, parse_dates=True)
    result = backtest(
        close["AdjClose"].rename("VOO"), RSI(20), end="2023-11-30", capital=1, **planted.OPTIONS
    )
    growth = result.decompose()
    assert result.equity.iloc[-1] == pytest.approx(1.0474, abs=5e-5)
    assert result.exposure["net"].mean() == pytest.approx(-0.134, abs=5e-4)
    largest = result.exposure["gross"][:-1].max()  # the signal's book is the account's over this
    figures = np.array([growth.terms["tilt"], *growth.estimate("timing")]) * largest
    assert figures == pytest.approx([-0.2437, 0.3077, 0.446], abs=5e-4)
    assert "no edge that can be told from luck" in result.verdict.sentences[0]
    assert "its short bias, which did the harm" in result.verdict.sentences[-1]


def test_the_gap_between_twin_funds_is_an_edge_only_on_paper(real_prices):
    files = [real_prices / f"market/core/{symbol}.csv" for symbol in ("VOO", "SPY")]
    assert backtest(files, PairsSpread("VOO", "SPY"), Kelly()).verdict.signal == "paper"
