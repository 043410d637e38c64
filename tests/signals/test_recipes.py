"""Each published rule in examples/ against the same rule in pandas, on real ETFs."""

import json
import runpy
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from backtester import Stream, backtest, next_orders, timing_luck
from backtester.cli import app_for
from backtester.data import load
from backtester.schedules import Monthly
from backtester.testing import cut
from tests.markets import FREE

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

EXAMPLES = Path(__file__).parents[2] / "examples"
SYMBOLS = "SPY IWM EFA VWO VNQ DBC GLD AGG LQD IEF TLT SHY BIL TIP".split()  # noqa: SIM905
NAMES = {"adaptive": ["leaders", "least_risk"]}
START, END = "2008-06-30", "2026-04-30"


@pytest.fixture(scope="module")
def close(real_prices):
    files = [next(real_prices.glob(f"market/[cmv]*/{symbol}.csv")) for symbol in SYMBOLS]
    return pd.DataFrame(
        {file.stem: pd.read_csv(file, index_col=0, parse_dates=True)["AdjClose"] for file in files}
    )[:END]


def recipe(name):
    found = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    return [found[part] for part in NAMES.get(name, [name])]


def month_ends(close):
    return close.groupby(close.index.to_period("M")).tail(1)


def best(scores, count=1):
    return (scores.rank(axis=1, ascending=False) <= count) / count


def gtaa(close):
    monthly = month_ends(close)[["SPY", "EFA", "IEF", "DBC", "VNQ"]]
    return (monthly > monthly.rolling(10).mean()) / 5


def dual_momentum(close):
    year = month_ends(close).pct_change(12)
    risk_on = year["SPY"] > year["BIL"]
    return best(year[["SPY", "EFA"]]).mul(risk_on, axis=0).assign(AGG=1.0 - risk_on)


def vigilant(score):
    offensive, defensive = score[["SPY", "EFA", "VWO", "AGG"]], score[["LQD", "IEF", "SHY"]]
    risk_on = (offensive > 0).all(axis=1)
    return best(offensive).mul(risk_on, axis=0).join(best(defensive).mul(~risk_on, axis=0))


def vaa(close):
    return vigilant(sum(12 / n * month_ends(close).pct_change(n) for n in (1, 3, 6, 12)))


def haa(close):
    score = sum(month_ends(close).pct_change(n) for n in (1, 3, 6, 12)) / 4
    offensive = score[["SPY", "IWM", "EFA", "VWO", "VNQ", "DBC", "IEF", "TLT"]]
    attack = (best(offensive, 4) * (offensive > 0)).mul(score["TIP"] > 0, axis=0)
    defence = best(score[["BIL", "IEF"]]).mul(1 - attack.sum(axis=1), axis=0)
    return attack.add(defence, fill_value=0)


def least_variance(covariance):
    """Long only: the best of the closed-form answers on every subset."""
    answers = []
    for size in range(1, len(covariance) + 1):
        for held in map(list, combinations(range(len(covariance)), size)):
            weights = np.zeros(len(covariance))
            weights[held] = np.linalg.solve(covariance[np.ix_(held, held)], np.ones(size))
            answers += [weights / weights.sum()] * bool((weights >= 0).all())
    return min(answers, key=lambda weights: weights @ covariance @ weights)


def adaptive(close):
    close = close[["SPY", "IWM", "EFA", "VWO", "VNQ", "IEF", "TLT", "LQD", "DBC", "GLD"]]
    returns, rows = close.pct_change(), {}
    for date, score in month_ends(close).pct_change(6)[START:].dropna().iterrows():
        leaders = score.nlargest(5).index
        covariance = returns[:date].tail(126)[leaders].cov().to_numpy()
        rows[date] = pd.Series(least_variance(covariance), leaders)
    return pd.DataFrame(rows).T.fillna(0)


RULES = [gtaa, dual_momentum, vaa, haa, adaptive]
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)


def growth(weights, close):
    returns = close.loc[weights.index, weights.columns].pct_change()
    return (1 + (weights.shift() * returns).sum(axis=1)).cumprod()


@each_rule
def test_a_recipe_equals_the_rule_in_pandas(rule, close):
    weights = rule(close)[START:].reindex(columns=SYMBOLS, fill_value=0.0)
    options = {"rebalance": "monthly", "start": START, "capital": 1, **FREE}
    result = backtest(load(close, adjusted=True), *recipe(rule.__name__), **options)
    assert result.decisions.equals(weights.index)
    targets = result.targets.loc[weights.index].reindex(columns=SYMBOLS, fill_value=0.0)
    np.testing.assert_allclose(targets, weights, rtol=0, atol=1e-9)
    np.testing.assert_allclose(result.equity[weights.index], growth(weights, close), rtol=1e-9)


@each_rule
def test_a_stream_and_the_orders_follow_the_backtest(rule, close):
    """Good Friday made the 28th the last trading day of March 2024."""
    close, strategy = close["2022-10":"2024-04"], recipe(rule.__name__)
    prices, weights = load(close, adjusted=True), rule(close).loc["2024-03-28"]
    stream = Stream(prices.symbols, *strategy, rebalance="monthly", **FREE)
    stream.prime(cut(prices, len(close) - 45))
    for time, row in close.tail(45).iterrows():
        stream.push(time, row)
    whole = backtest(prices, *strategy, rebalance="monthly", **FREE)
    np.testing.assert_allclose(stream.result().equity, whole.equity, rtol=1e-10)
    today = load(close[:"2024-03-28"], adjusted=True)
    orders = next_orders(today, *strategy, holdings={}, cash=1e5, rebalance="monthly")
    assert orders.table["target"].to_dict() == pytest.approx(weights[weights > 0].to_dict())


@each_rule
def test_a_recipe_runs_from_the_command_line(rule, close, tmp_path):
    name, file = rule.__name__, tmp_path / "etfs.csv"
    close["2023":].to_csv(file)
    line = ["run", str(file), "--adjusted", "--rebalance", "monthly", "--json"]
    for flag, part in zip(("--signal", "--sizer"), NAMES.get(name, [name]), strict=False):
        line += [flag, f"{EXAMPLES / name}.py:{part}"]
    printed = json.loads(CliRunner().invoke(app_for(), line, catch_exceptions=False).stdout)
    expected = backtest(load(file, adjusted=True), *recipe(name), rebalance="monthly")
    assert printed["metrics"]["cagr"] == pytest.approx(expected.metrics["cagr"])


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("gtaa", "2006-11-06"),
        ("dual_momentum", "2008-05-30"),
        ("vaa", "2006-03-10"),
        ("haa", "2008-05-30"),
        ("adaptive", "2006-08-07"),
    ],
)
def test_a_rule_waits_for_the_history_of_its_youngest_fund(close, name, start):
    """VWO has prices from 2005-03-10, DBC from 2006-02-06 and BIL from 2007-05-30."""
    result = backtest(load(close[:"2008"], adjusted=True), *recipe(name), rebalance="monthly")
    assert result.equity.index[0] == pd.Timestamp(start)


def test_vaa_on_another_day_of_the_month_counts_back_from_that_day(close):
    prices, options = load(close[:"2012"], adjusted=True), {"start": START, **FREE}
    luck = timing_luck(prices, *recipe("vaa"), progress=False, **options)
    result = backtest(prices, *recipe("vaa"), rebalance=Monthly(day=9), **options)
    days = result.decisions[1:]
    then = {n: close.asof(days - pd.DateOffset(months=n)).to_numpy() for n in (1, 3, 6, 12)}
    weights = vigilant(sum(12 / n * (close.loc[days] / then[n] - 1) for n in then))
    np.testing.assert_allclose(result.targets.loc[days, weights.columns], weights, atol=1e-9)
    assert luck.table.loc[9, "cagr"] == pytest.approx(result.metrics["cagr"])
    assert luck.spread > 0.04


def test_a_long_recipe_has_a_heading_in_words_and_is_given_in_full_below(close):
    result = backtest(load(close["2024":], adjusted=True), *recipe("vaa"), rebalance="monthly")
    assert str(result).startswith("Top 1 by 1/3/6/12-month momentum, filtered by")
    assert "Momentum(months=" in str(result)
