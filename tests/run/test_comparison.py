import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from backtester import backtest, compare
from backtester.cli import main
from backtester.data import load, sample
from backtester.errors import ParameterError
from backtester.report.comparison_text import sentences
from backtester.signals import RSI, Hold
from backtester.sizers import Kelly, MinVariance, Proportional
from tests.analysis import planted
from tests.markets import FREE, replay, walks
from tests.report.browser import check_page


def held(returns, start="2015", freq="B"):
    time = pd.date_range(start, periods=len(returns) + 1, freq=freq)
    close = pd.DataFrame({"A": 100 * np.cumprod(np.append(1, 1 + returns))}, time)
    return backtest(close, Hold(), bars_per_year=252, **FREE)


@pytest.fixture
def twins():
    """The same luck, and one of them a little better."""
    rng = np.random.default_rng(0)
    market = rng.normal(0, 0.01, 500)
    return market, market + rng.normal(0.0003, 0.001, 500)


def test_on_shared_dates_it_is_a_paired_test(twins):
    comparison = compare({"a": held(twins[0]), "b": held(twins[1])})
    edge = comparison.differences.loc["b", "edge"]
    expected = 252 * np.array(stats.ttest_rel(twins[1], twins[0]).confidence_interval())
    assert edge[["low", "high"]].tolist() == pytest.approx(expected, rel=2e-3)
    assert edge["paired"]
    assert "Faster than a by more than luck: b." in repr(comparison)


def test_on_other_dates_the_runs_are_independent(twins):
    comparison = compare({"a": held(twins[0]), "b": held(twins[1], "2020")})
    edge = comparison.differences.loc["b", "edge"]
    expected = 252 * np.array(stats.ttest_ind(twins[1], twins[0]).confidence_interval())
    assert edge[["low", "high"]].tolist() == pytest.approx(expected, rel=5e-3)
    assert not edge["paired"]
    assert "cannot tell" in repr(comparison)
    assert "different dates" in repr(comparison)


def test_a_longer_run_is_compared_only_where_they_overlap(twins):
    longer = held(np.append(twins[0], np.full(100, 0.01)))
    growth = compare([held(twins[0]), longer]).differences.iloc[1]
    assert growth[["mean", "low", "high"]].tolist() == [0, 0, 0]


def test_leverage_changes_growth_and_not_the_edge():
    signal, returns = planted.with_edge(np.random.default_rng(1), edge=0.002)
    runs = {times: planted.run(signal, returns, times, bars_per_year=252) for times in (1, 5)}
    differences = compare(runs).differences.loc["5"]
    gained = np.log(runs[5].equity.iloc[-1] / runs[1].equity.iloc[-1])
    assert differences["mean"].tolist() == pytest.approx([0, gained / 10])


def test_the_edge_is_spoken_of_only_where_it_is_more_than_luck(twins):
    clear = compare({"a": held(twins[0]), "b": held(twins[1])})
    unclear = compare({"a": held(twins[0]), "b": held(twins[1], "2020")})
    gain = f"{252 * np.mean(twins[1] - twins[0]):.1%} a year higher"
    assert f"at the same exposure, its return was {gain}" in clear.to_dict()["sentences"][0]
    assert "same exposure" not in unclear.to_dict()["sentences"][0]


@pytest.mark.parametrize("kind", ["normal", "real"])
def test_of_ten_equal_runs_none_is_said_to_differ_by_more_than_luck(kind):
    rng, real = np.random.default_rng(0), sample().close.dropna().pct_change()[-500:].to_numpy()
    claims = []
    for _ in range(60):
        returns = planted.flipped(real, rng) if kind == "real" else rng.normal(0, 0.01, real.shape)
        prices = load(planted.prices_of(returns))
        sides = rng.choice([-0.1, 0.1], (10, 25, real.shape[1])).repeat(20, axis=1)
        runs = [backtest(prices, Hold(), planted.Given(w), **planted.OPTIONS) for w in sides]
        claims.append("more than luck" in " ".join(sentences(compare(runs))))
    assert sum(claims) <= 6  # 5% would be 3, and uncorrected intervals give 17


def test_the_intervals_of_several_runs_hold_all_at_once(twins):
    runs = {"a": held(twins[0])} | {name: held(twins[1]) for name in "bcdef"}
    expected = stats.ttest_rel(twins[1], twins[0]).confidence_interval(0.99)
    edge = compare(runs).differences.loc["b", "edge"]
    assert edge[["low", "high"]].tolist() == pytest.approx(252 * np.array(expected), rel=5e-3)


def test_a_difference_without_risk_is_not_called_the_same():
    runs = {"a": held(np.full(99, 1e-4)), "b": held(np.full(99, 2e-4))}
    assert "return of b was 1.0% higher in all." in compare(runs).to_dict()["sentences"][0]


def test_one_signal_under_several_sizers_shares_its_dates(tmp_path):
    prices, sizers = walks(300, 3, seed=2), [Proportional(), Kelly(), MinVariance(window=60)]
    comparison = compare(prices, RSI(5), sizers, cash_rate=0.02)
    alone = backtest(prices, RSI(5), cash_rate=0.02, start=prices.index[60])
    assert {run.equity.index[0] for run in comparison.results.values()} == {prices.index[60]}
    pd.testing.assert_series_equal(
        comparison.metrics["Proportional()"], alone.metrics, check_names=False
    )
    seen = check_page(comparison.report(tmp_path / "c.html", title="<b>"), width=390)
    assert seen.charts == len(comparison.figures) == 8
    assert seen.text.startswith("<b>")


@pytest.mark.filterwarnings("ignore:The account was ruined")
def test_a_ruined_run_never_wins():
    prices = pd.DataFrame({"A": [*np.geomspace(100, 200, 99), 118]}, planted.TIME[:100])
    comparison = compare({"safe": replay(prices, {"A": 0.1}), "bold": replay(prices, {"A": 5})})
    assert np.isnan(comparison.differences.loc[("bold", "growth"), "mean"])
    assert comparison.to_dict()["sentences"][-1] == "Ruined: bold."


@pytest.mark.parametrize(
    "arguments", [({},), ({"a": 1, "b": 2},), ([1, 2],), (3,), ("x.csv", RSI())]
)
def test_anything_else_is_refused(arguments):
    with pytest.raises(ParameterError, match=r"Write compare|at least two"):
        compare(*arguments)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["backtester", "compare", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    walks(200, 2, seed=3).to_csv("prices.csv", index_label="Date")
    return run


def test_the_command_crosses_signals_with_sizers(command, tmp_path):
    sizers = ["--sizer", "Proportional", "--sizer", "Kelly"]
    status, out, _ = command(
        "prices.csv", "--signal", "RSI(5)", *sizers, "--json", "--report", "c.html"
    )
    runs, kelly = json.loads(out)["runs"], backtest("prices.csv", RSI(5), Kelly())
    assert (status, list(runs)) == (0, ["Proportional", "Kelly"])
    assert runs["Kelly"]["metrics"] == kelly.metrics.to_dict()
    assert "2 strategies compared" in (tmp_path / "c.html").read_text("utf-8")


def test_the_command_opens_saved_runs_and_will_not_ignore_an_option(command, twins):
    held(twins[0]).save("old.run")
    held(twins[1]).save("[new].run")
    assert "Faster than old by more than luck: [new]." in command("old.run", "[new].run")[1]
    both = ["old.run", "[new].run"]
    for arguments in ([*both, "--start", "2016"], [*both, "--yahoo", "SPY"], ["prices.csv"]):
        status, _, error = command(*arguments)
        assert status == 1
        assert "saved runs" in error
