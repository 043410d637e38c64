import json
import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from statsmodels.tsa.stattools import adfuller, coint

from backtester import Costs, DataError, backtest, evaluate_pair
from backtester.data import Prices, load, sample
from backtester.errors import BacktestWarning, ParameterError
from backtester.research.pairs.evidence import needed_t_statistic
from backtester.rules import StopLoss
from backtester.signals import PairsSpread
from backtester.sizers import Kelly, Proportional
from tests.models.planted import frame, pair, reverting, walk
from tests.report.browser import check_page


def judge(prices, **options):
    return evaluate_pair(prices, "Y", "X", **options)


@pytest.fixture(scope="module")
def planted():
    return judge(pair(0, 0.9))


def test_unrelated_walks_are_hardly_ever_tradable():
    assert sum(judge(pair(seed)).tradable for seed in range(150)) <= 7


def test_pairs_that_revert_usually_are():
    assert sum(judge(pair(seed, 0.95)).tradable for seed in range(40)) >= 32


def test_a_pair_that_stopped_reverting_has_broken_down():
    verdicts = []
    for seed in range(20):
        prices = pair(seed, 0.9)
        since = 1.2 * np.log(prices.X[-400:] / prices.X.iloc[-401])
        since += walk(np.random.default_rng(100 + seed), 400, 0.005)
        prices.iloc[-400:, 0] = prices.Y.iloc[-401] * np.exp(since)
        verdicts.append(judge(prices))
    broken = [each for each in verdicts if each.has_edge and not each.tradable]
    assert len(broken) >= 17
    assert "had an edge, but has broken down" in broken[0].answer
    assert "The relationship has broken down" in broken[0].verdict


def test_the_best_of_several_rules_must_earn_more():
    tries = list(np.random.default_rng(0).normal(size=(4, 5000)))
    assert needed_t_statistic(tries) == pytest.approx(norm.ppf(norm.cdf(2) ** 0.25), abs=0.04)
    assert needed_t_statistic([tries[0]] * 4) == pytest.approx(2, abs=0.04)
    assert needed_t_statistic([tries[0], np.zeros(5000)]) == 2


def test_the_verdict_names_the_best_rule_and_what_it_holds_today(planted):
    best = planted.growth.t_statistic.idxmax()
    assert list(planted.growth.index) == ["forecast", "zscore", "sign", "bands"]
    assert (planted.best_rule, planted.result) == (best, planted.results[best])
    assert f'was "{best}"' in planted.verdict
    assert planted.today.to_dict() == planted.result.targets.iloc[-1].to_dict()
    side = "short" if planted.path.zscore.iloc[-1] > 0 else "long"
    assert f"Today: be {side} {abs(planted.today.Y):.1%} in Y and" in planted.advice
    unrelated = judge(pair(0))
    assert unrelated.advice.startswith("Today: stay out.")
    assert not unrelated.today.any()


def test_a_users_own_rule_is_judged_alone():
    prices, own = pair(0, 0.9, 900), PairsSpread("Y", "X", rule="bands", entry=1.5, max_bars=9)
    ours, named = judge(prices, rule=own), judge(prices, rule="bands", entry=1.5, max_bars=9)
    assert ours.result.equity.equals(backtest(prices, own).equity)
    assert named.result.equity.equals(ours.result.equity)
    assert (ours.best_rule, ours.needed_t_statistic) == ("own", 2)
    several = judge(prices, rule=["sign", own, lambda bars: [1, 0]])
    assert list(several.growth.index) == ["sign", "own", "own 2"]
    for rule, message in (("band", "'bands'"), ([], "is empty"), (StopLoss(0.1), "stop=")):
        with pytest.raises(ParameterError, match=message):
            judge(prices, rule=rule)


def test_breaking_down_is_a_fact_about_the_prices():
    prices = pd.concat([pair(0, 0.9, 1500)[:900], pair(1, bars=1500)[900:]])
    prices[900:] *= prices.iloc[899] / prices.iloc[900]
    terms = {}, {"sizer": Proportional()}, {"costs": Costs(50)}, {"rule": "bands", "stop": 3}
    verdicts = [judge(prices, **each) for each in terms]
    assert verdicts[0].broken_down
    assert len({verdict.lately for verdict in verdicts}) == 1


def test_less_than_a_year_is_not_annualised():
    prices = pair(0, 0.9, 1500).set_axis(pd.date_range("2024-01-02", periods=1500, freq="min"))
    verdict = judge(prices, cash_rate=0)
    made = np.log(verdict.result.equity.iloc[-1] / 100_000)
    assert f"{made:+.1%} in all" in verdict.verdict
    shown = " ".join((repr(verdict) + verdict._repr_html_()).split())
    assumed = r"rate:? \S+ a year|a year to borrow"  # rates that were given, not measured
    assert "a year" not in re.sub(assumed, "", shown)


def test_the_spread_is_one_thing(planted):
    assert planted.spread.equals(planted.path.spread)
    y, x = np.log(pair(0, 0.9)).T.values
    assert planted.residual.values == pytest.approx(y - np.polyval(np.polyfit(x, y, 1), x))


@pytest.mark.parametrize("hedges", [2, 7])
def test_a_basket_is_judged_with_johansens_test(hedges):
    rng = np.random.default_rng(0)
    legs, betas = {f"X{n}": walk(rng) for n in range(hedges)}, np.linspace(0.6, -0.3, hedges)
    prices = frame({"Y": betas @ [*legs.values()] + reverting(rng, 0.8), **legs})
    basket = evaluate_pair(prices, "Y", list(legs))
    assert basket.tradable
    assert basket.johansen.rank == 1
    assert basket.johansen.betas == pytest.approx(betas, abs=0.03)
    assert basket.path[[f"beta_{x}" for x in legs]].median().values == pytest.approx(betas, abs=0.1)
    assert "Johansen's test finds one mix" in basket.verdict
    assert not re.search(r"\b(nan|inf)\b", repr(basket) + basket._repr_html_())
    assert json.loads(json.dumps(basket.to_dict(), allow_nan=False))["x"] == list(legs)
    assert not evaluate_pair(prices.assign(Y=prices.X0 * prices.X1), "Y", list(legs)).tradable


def test_noise_in_the_closing_prints_is_named_and_refused():
    rng = np.random.default_rng(1)
    x = walk(rng, 1500)
    verdict = judge(frame({"Y": x + rng.normal(0, 1e-3, 1500), "X": x}), costs=Costs.none())
    assert verdict.tradable is False
    assert verdict.growth.at_close.forecast > 0.1
    assert "noise in the closing prints" in verdict.verdict


def test_the_planted_truth_is_recovered(planted):
    assert planted.tradable is True
    assert planted.verdict.startswith("Y:X is tradable")
    assert planted.betas.values == pytest.approx(1.2, abs=0.05)
    assert planted.ou[1:] == pytest.approx((0.9, 0.005), rel=0.02)
    assert planted.half_life == pytest.approx(6.6, rel=0.2)
    assert planted.partial_autocorrelation[1] == pytest.approx(0.9, abs=0.03)
    assert planted.partial_autocorrelation.iloc[1:].abs().max() < 0.07
    assert planted.tests.reverts.tolist()[:4] == [True, True, False, False]
    assert planted.tests.p_value.engle_granger == pytest.approx(
        coint(*np.log(pair(0, 0.9)).T.values)[1]
    )
    far = planted.forecast(200).iloc[-1]
    assert (far["mean"], far["variance"] ** 0.5) == pytest.approx((0, 0.005 / 0.19**0.5), abs=1e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_lags_are_those_that_statsmodels_chooses():
    prices = sample("KO", "PEP")
    y, x = np.log(prices.close).T.values
    theirs = [coint(y, x)[0], *(adfuller(series)[0] for series in (y, x, y - x))]
    ours = evaluate_pair(prices, "KO", "PEP", rule="sign").tests.statistic.drop("johansen")
    assert ours.values == pytest.approx(theirs)


def test_the_band_holds_the_true_hedge_ratio():
    paths = pd.concat(judge(pair(seed, 0.95, 1000)).path for seed in range(20))
    assert ((paths.low < 1.2) & (paths.high > 1.2)).mean() > 0.95
    assert (paths.high - paths.low).median() < 8 * paths.beta.std()


def test_theory_is_what_a_true_pair_earns_for_free_and_more_than_it_really_does(planted):
    growth = planted.growth.drop("bands")
    assert growth.at_close.values == pytest.approx(growth.theory.values, rel=0.2)
    assert (growth.earned < growth.at_close).all()
    assert planted.theory.kelly_growth == pytest.approx(261 * 0.026316, rel=0.15)
    assert planted.theory.sign_profit / planted.theory.zscore_profit == pytest.approx(0.797885)
    assert np.isnan(judge(pair(0, 0.9, 300), sizer=Proportional()).growth.theory.forecast)


def test_at_the_break_even_cost_the_growth_is_gone(planted):
    costly = judge(
        pair(0, 0.9), costs=Costs(slippage_bps=planted.break_even_bps), rule=planted.best_rule
    )
    assert abs(costly.earnings.growth) < 0.01 * planted.earnings.growth
    assert not costly.tradable


@pytest.mark.filterwarnings("ignore:Kelly .* did not cover the costs")
def test_interest_on_cash_is_no_edge():
    verdict = judge(pair(2), cash_rate=0.08, sizer=Kelly(0.05), rule="forecast")
    assert verdict.result.metrics.cagr > 0.07
    assert abs(verdict.earnings.growth) < 0.01
    assert not verdict.tradable


def test_only_the_dates_that_both_cover_are_judged_whatever_else_is_loaded():
    prices = pair(3, 0.9, 900)
    ragged = prices.assign(Z=prices.X + 1, X=prices.X[100:700])
    costs = Costs(per_asset={"Z": {"slippage_bps": 50}})
    assert judge(ragged, costs=costs).reasons == judge(prices[100:700]).reasons
    window = judge(prices, start="2011", end="2012")
    assert window.path.index[[0, -1]].year.tolist() == [2011, 2012]
    assert window.result.equity.index.equals(window.path.index)


def test_theory_counts_the_bars_that_both_legs_have():
    prices = pair(3, 0.9, 900)
    every_day = prices.resample("D").asfreq().assign(X=lambda days: days.X.ffill())
    assert judge(every_day).theory.values == pytest.approx(judge(prices).theory.values)


def test_legs_that_close_at_different_times_have_no_result_at_the_close():
    verdict = judge(Prices(pair(4, bars=400), exchanges={"Y": "Tokyo", "X": "New York"}))
    assert verdict.growth.at_close.isna().all()
    assert "not tradable" in repr(verdict)


@pytest.mark.parametrize("case", ["ruin", "no trade", "explosive", "shortest"])
def test_an_odd_run_gets_a_true_text_and_page(case):
    prices, options, words = pair(5, 0.9, 400), {}, "tradable"
    if case == "ruin":
        prices.iloc[300:, 0] *= 1.3
        prices.iloc[303:, 0] *= 1.4
        options, words = {"sizer": Kelly(3, None), "rule": "forecast"}, "ruined the account"
    elif case == "no trade":
        options, words = {"costs": Costs(borrow_fee=1), "rule": "forecast"}, "nothing was traded"
        prices = frame({"X": np.log(prices.X / 100), "Y": np.log(prices.X / 100 + prices.Y / 1e4)})
    elif case == "explosive":
        prices["Y"] = prices.X * np.exp(
            1e-3 * 1.015 ** np.arange(400) + np.log(prices.Y / prices.X**1.2) / 10
        )
    else:
        prices = prices[:120]
    with warnings.catch_warnings(action="ignore", category=BacktestWarning):
        verdict = judge(prices, **options)
    assert words in verdict.verdict
    assert case == "shortest" or not verdict.tradable
    assert not re.search(r"\b(nan|inf)\b", repr(verdict) + verdict._repr_html_())
    assert len(verdict.figures()) == 8


def test_the_page_draws_every_chart_and_keeps_a_symbol_as_text(tmp_path):
    y = "<img src=x>\x1b[2J"
    verdict = evaluate_pair(pair(6, 0.9, 500).rename(columns={"Y": y}), y, "X")
    charts, text = check_page(verdict.report(tmp_path / "pair.html"))
    assert charts == 8
    assert "<img src=x>" in text
    assert "\x1b" not in repr(verdict)
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["y"] == y


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda p: p.assign(X=3.0), "X never moves"),
        (lambda p: p.assign(X=2 * p.Y), "move as one"),
        (lambda p: p.assign(X=np.repeat([3.0, 4.0], 150)), "hardly ever moves"),
    ],
)
@pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
def test_a_flat_or_copied_leg_is_not_tradable(change, reason, tmp_path):
    verdict = judge(change(pair(7, bars=300)))
    assert verdict.tradable is False
    assert verdict.to_dict()["tradable"] is False
    assert repr(verdict).startswith("Y:X is not tradable: it has no spread.")
    assert reason in verdict.verdict
    assert reason in verdict.report(tmp_path / "pair.html").read_text("utf-8")
    with pytest.raises(AttributeError, match="without a spread has no 'half_life'"):
        verdict.half_life  # noqa: B018


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p[:100], "on 100 bars, and judging a pair takes 120"),
        (lambda p: p.rename(columns={"X": "Z"}), "no prices for 'X'"),
    ],
)
def test_prices_that_hold_no_pair_are_refused(change, message):
    with pytest.raises(DataError, match=message):
        judge(change(pair(7, bars=300)))


def test_the_legs_are_two_symbols():
    with pytest.raises(ParameterError, match="two different assets"):
        evaluate_pair(pair(7, bars=300), "Y", "Y")
    with pytest.raises(ParameterError, match="Name two symbols"):
        evaluate_pair(pair(7, bars=300), ["Y"], ["X"])


@pytest.mark.filterwarnings("ignore:Kelly .* did not cover the costs")
def test_the_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "pair.py"))
    assert "KO:PEP is not tradable" in capsys.readouterr().out
    assert "Hedge ratio" in (tmp_path / "pair.html").read_text("utf-8")


def real_pair(folder, name, **options):
    y, x = name.split(":")
    kind = "core" if x == "SPY" else "pairs"
    prices = load([folder / "market" / kind / f"{symbol}.csv" for symbol in (y, x)])
    return evaluate_pair(prices, y, x, **options)


@pytest.mark.parametrize("name", ["QQQ:SPY", "EWC:EWA", "GDX:GLD", "KO:PEP", "VOO:SPY"])
def test_real_pairs_never_ruin_the_account(real_prices, name):
    verdict = real_pair(real_prices, name)
    assert not verdict.result.ruined
    assert verdict.result.returns.min() > -0.25
    assert "SPY" not in name or not verdict.tradable


def test_voo_against_spy_is_noise_in_the_closing_prints(real_prices):
    assert "noise in the closing prints" in real_pair(real_prices, "VOO:SPY").verdict
    assert not real_pair(real_prices, "VOO:SPY", costs=Costs.none()).tradable


def test_qqq_against_spy_has_tangs_persistent_spread(real_prices):
    core = load(real_prices / "market" / "core").adjusted_close["2010":"2023-11"]
    spread = evaluate_pair(core, "QQQ", "SPY").path.spread[core.index[250] :].values
    assert spread[1:] @ spread[:-1] / (spread[:-1] @ spread[:-1]) == pytest.approx(0.988, abs=5e-4)


def test_keeping_together_is_told_apart_from_paying(planted, real_prices):
    prices = load([real_prices / "market" / "as_traded" / f"{leg}.csv" for leg in ("KO", "PEP")])
    y, x = np.log(prices.adjusted_close.dropna()).T.values
    gap = y - np.polyval(np.polyfit(x[:-250], y[:-250], 1), x)
    distance = np.sqrt(np.mean(gap[-250:] ** 2)) / gap[:-250].std()
    told = evaluate_pair(prices, "KO", "PEP").reasons[-1]
    assert told.startswith("The legs have kept together")
    assert f"{distance:.1f} times their usual distance" in told
    assert "But keeping together is not paying" in told
    assert "The relationship has not broken down. Lately" in planted.verdict


@pytest.mark.parametrize("seed", range(12))
def test_the_earlier_line_has_the_verdicts_test_at_one_percent(seed):
    rng = np.random.default_rng(seed)
    x = walk(rng, 1000)
    y = x + walk(rng, 1000, 0.001) + rng.normal(0, 0.003, 1000)  # noise that one lag would pass
    verdict = judge(frame({"Y": y, "X": x}), rule="sign")
    assert np.isnan(verdict.lately.straying) == (coint(y[:-250], x[:-250])[1] > 0.01)


def test_a_pair_without_an_earlier_line_is_told_which_test_it_failed():
    told = evaluate_pair(sample("KO", "PEP"), "KO", "PEP").reasons
    assert told[-2].startswith("The two prices are cointegrated")
    assert "Before the last 250 bars they were not shown to be cointegrated at the" in told[-1]


def test_a_rule_that_hardly_bets_does_not_speak_for_the_pair():
    def timid(bars):
        return 0.005 * np.sign(np.log(bars.close[-1] / 100) @ [-1, 1]) * np.array([1, -1])

    prices = pair(0, 0.9, 1500, beta=1)
    verdict = judge(prices, rule=[timid, lambda bars: -200 * timid(bars)])
    assert verdict.growth.t_statistic["own"] > 3
    assert (verdict.best_rule, verdict.tradable) == ("own 2", False)
    assert "Left out, for having hardly bet: your rule." in verdict.reasons
    idle = judge(prices, rule=lambda bars: [0, 0])
    assert idle.answer == "Y:X is not tradable by the rule tried, which hardly bet."


def test_a_rule_that_is_seldom_in_but_gains_by_it_does_speak():
    rare = PairsSpread("Y", "X", rule="bands", entry=2.5)
    verdict = judge(pair(0, 0.8), rule=[rare, lambda bars: [1, -1]])
    assert verdict.result.weights.abs().sum(axis=1).mean() < 0.05
    assert (verdict.best_rule, verdict.tradable) == ("own", True)


@pytest.mark.parametrize(
    "files",
    [
        ("core/SPY", "core/VOO"),
        ("spdr_sectors/XLU", "vanguard_sectors/VPU"),
        ("multi_asset/LQD", "multi_asset/AGG"),
        ("core/QQQ", "multi_asset/TQQQ"),
    ],
)
def test_close_substitutes_are_judged_by_a_rule_that_trades(real_prices, files):
    prices = load([real_prices / "market" / f"{file}.csv" for file in files])
    verdict = evaluate_pair(prices, *(file.split("/")[1] for file in files))
    assert verdict.best_rule != "forecast"
    assert verdict.reasons[0].startswith("None of the 3 rules that bet beat cash after costs.")


def test_kelly_is_not_said_never_to_have_bet_when_it_made_small_bets(real_prices):
    prices = load([real_prices / "market" / "multi_asset" / f"{leg}.csv" for leg in ("LQD", "AGG")])
    result = evaluate_pair(prices, "LQD", "AGG").results["forecast"]
    assert 0 < result.targets.abs().sum(axis=1).max() < 0.01
    assert result.notes[0].startswith("Kelly never bet as much as 1% of the account: ")


def test_kelly_warns_only_the_user_who_chose_it():
    with warnings.catch_warnings(action="error"):
        judge(pair(0), rule="forecast")
    with pytest.warns(BacktestWarning, match="Kelly"):
        judge(pair(0), rule="forecast", sizer=Kelly())


def test_a_rule_that_only_holds_the_legs_has_no_edge():
    prices = pair(0, bars=1500).mul(np.exp(np.arange(1500) / 700), axis=0)
    verdict = judge(prices, rule=lambda bars: [1, 1])
    assert verdict.earnings.t_statistic > 5
    assert not verdict.tradable
    assert "its gain came from holding the legs" in verdict.verdict


def test_a_rule_that_scores_each_leg_has_the_pairs_round_trips():
    def holds_the_cheaper(bars):
        gap = np.log(bars.close[-1] / 100) @ [1, -1]
        return [gap < 0, gap >= 0]

    prices = pair(0, 0.8, 1500, beta=1)
    sides = np.sign(np.log(prices.X / prices.Y))
    verdict = judge(prices, rule=lambda bars: sides.iloc[len(bars) - 1] * np.array([1, -1]))
    trips = verdict.result.round_trips
    assert set(trips.symbol) == {"Y:X"}
    assert len(trips) == (sides[:-1].diff() != 0).sum()
    assert judge(prices.mul(np.exp(np.arange(1500) / 700), axis=0), rule=holds_the_cheaper).tradable
