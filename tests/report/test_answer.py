"""What a page says first, and what it leaves out."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm

from backtester import Costs, Result, Weights, backtest, compare, sweep, walk_forward
from backtester.data import Prices, load, sample
from backtester.report.comparison import comparison_page
from backtester.report.formats import signed_rate
from backtester.report.growth_terms import growth_rates, main_steps
from backtester.report.run_page import run_page
from backtester.report.titles import strategy_name
from backtester.rules import Taxes, Withdrawals
from backtester.schedules import Bands, Monthly
from backtester.signals import RSI, Hold, Momentum, Rank, Sleeves
from backtester.sizers import Kelly, RiskParity
from tests.markets import walks

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

PRICES, MIX = sample("KO", "PEP", "JPM"), {"KO": 0.6, "JPM": 0.4}
OPTIONAL = {"Income", "Cash flows", "Taxes", "Sleeves", "Currency", "Timing luck", "By quantile"}


def words_of(page):
    """All that a reader sees, the charts' labels included."""
    charts = [
        (c.title, c.caption, [t.get("name") for t in c.traces], c.layout) for c in page.charts
    ]
    labels = [t["y"] for chart in page.charts for t in chart.traces if isinstance(t["y"], list)]
    titles = [section.title for section in page.sections]
    return " ".join(f"{page.text()} {charts} {labels} {titles} {page.headline}".split())


def test_a_portfolio_opens_with_what_its_money_became_beside_the_benchmark():
    result = backtest(PRICES, MIX, rebalance="quarterly", benchmark="PEP")
    page, years = run_page(result), (result.equity.index[-1] - result.equity.index[0]).days / 365.25
    own, other = (
        f"{(path.iloc[-1] / 1e5) ** (1 / years) - 1:+.1%}"
        for path in (result.equity, result.benchmark)
    )
    fall = 1 - (result.equity / result.equity.cummax()).min()
    assert page.title == "60% KO, 40% JPM, rebalanced quarterly"
    assert page.opening[0] == f"100,000 became {result.equity.iloc[-1]:,.0f} in {years:.1f} years."
    assert page.opening[1].startswith(f"It returned {own} a year, and at worst fell {fall:.1%}")
    assert f"The benchmark (PEP) returned {other}" in page.opening[1]
    assert page.beside["Annual return"] == f"Benchmark {other}"
    for form in (" ".join(repr(result).split()), result._repr_html_()):
        assert form.index(page.opening[1]) < form.index("Sharpe")


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ((MIX,), {"rebalance": "monthly"}),
        ((Hold(),), {"costs": Costs(slippage_bps=900)}),
        ((Hold(), RiskParity()), {}),
        ((Hold(), Kelly(3)), {}),
        (({"KO": 4, "JPM": 4},), {}),
    ],
)
def test_a_portfolio_is_never_told_of_a_signal(strategy, options):
    result = backtest(PRICES, *strategy, start="2019", **options)
    pages = run_page(result), comparison_page(compare({"a": result, "b": backtest(PRICES, MIX)}))
    told = [*map(words_of, pages), repr(result), repr(result.verdict), result._repr_html_()]
    assert not re.findall(r".{0,30}signal.{0,30}", " ".join(told), re.IGNORECASE)


def test_the_parts_add_up_to_the_annual_return_and_no_log_figure_is_shown():
    result = backtest(PRICES, RSI(20), Kelly())
    page, parts = run_page(result), growth_rates(result)["value"]
    assert main_steps(result).sum() == approx(result.metrics["cagr"]) == parts["total"]
    assert page.opening[2].startswith(
        f"Of that {signed_rate(result.metrics['cagr'])}, the signal gave"
    )
    assert "log growth" not in words_of(page).lower()
    assert page.charts[1].name == "waterfall"
    titles = [section.title for section in page.sections]
    assert titles.index("Risk") < titles.index("Trades") < titles.index("How much to bet")


def test_a_kelly_optimum_over_the_whole_account_speaks_of_borrowing():
    def run(mean):
        returns = np.tile([mean + 0.01, mean - 0.01], 300)
        close = pd.DataFrame({"A": np.cumprod(1 + returns)}, pd.bdate_range("2020", periods=600))
        return backtest(close.iloc[1:], Hold(), costs=Costs.none(), cash_rate=0, fill="close")

    large, small = run(5e-4), run(5e-5)  # mean over variance is 5, and 0.5
    assert "499% of the account, so it means borrowing" in large.verdict.sentences[1]
    assert "borrowing" not in small.verdict.sentences[1]
    (curve,) = (chart for chart in run_page(large).charts if chart.name == "growth_curve")
    assert "499% of the account, which means borrowing" in curve.caption


def test_a_month_is_never_stretched_to_a_year():
    dates = {"start": "2020-03-23", "end": "2020-04-30"}
    held, timed = (backtest(PRICES, signal, **dates) for signal in (MIX, RSI(5)))
    for page in (run_page(held), run_page(timed), comparison_page(compare([held, timed]))):
        assert not re.findall(r"Edge a year|Annual return|, a year|% a year \(", words_of(page))
    total = timed.equity.iloc[-1] / 1e5 - 1
    assert main_steps(timed).sum() == approx(total)
    gain = PRICES.adjusted_close["JPM"]["2020-03-23":"2020-04-30"].pct_change().sum()
    edges = run_page(held).sections[-1].items[-1].frame["Edge in all"]
    assert float(edges["JPM"].split("%")[0]) == approx(100 * gain, abs=0.5)


def test_a_series_of_cash_rates_is_named_with_its_mean():
    rates = pd.Series(0.03, pd.date_range("2000", "2030", freq="MS"))
    fact = run_page(backtest(PRICES, MIX, cash_rate=rates)).facts["Cash rate"]
    assert fact == "The rates that you gave, as known at each close: 3.00% a year on average"


def test_a_section_and_its_json_appear_only_where_they_apply():
    rates = pd.Series(np.linspace(0.8, 1, len(PRICES)), PRICES.time)
    euros = load(PRICES.close, currency="EUR", fx=rates, quoted_in="USD")
    retiree = [Withdrawals(4000, "yearly"), Taxes(short_term=0.3, long_term=0.15)]
    paid = 0 * PRICES.close
    paid.iloc[::63] = 0.2
    paying = Prices(PRICES.close, dividends=paid)
    runs = [
        (backtest(PRICES, MIX), {}),
        (backtest(paying, MIX, rules=retiree), {"Cash flows", "Taxes", "Income"}),
        (backtest(PRICES, Sleeves({"a": (0.5, MIX), "b": (0.5, RSI())})), {"Sleeves"}),
        (backtest(euros, MIX), {"Currency"}),
        (backtest(PRICES, Rank(Momentum(126), top=1), rebalance="monthly"), {"Timing luck"}),
        (backtest(walks(300, 10, seed=0), Momentum(20)), {"By quantile"}),
    ]
    keys = {"Currency": "currency_growth", "By quantile": "quantiles"}
    for result, expected in runs:
        assert OPTIONAL & {section.title for section in run_page(result).sections} == set(expected)
        data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        found = {
            name for name in OPTIONAL if keys.get(name, name.lower().replace(" ", "_")) in data
        }
        assert found == set(expected)
        assert {"answer", "annual_returns", "holdings", "latest_trades"} <= data.keys()


def test_a_comparison_ranks_its_runs_and_says_whether_the_lead_could_be_luck():
    close = walks(800, 2, seed=0)
    close["C"] = close["A"] * np.exp(0.001 * np.arange(800))
    runs = compare(close, {name: {name: 1} for name in "AC"}, cash_rate=0)
    lead = runs["C"].metrics["cagr"] - runs["A"].metrics["cagr"]
    opening = comparison_page(runs).opening
    assert re.findall(r"(\w) \(", opening[0]) == ["C", "A"]
    assert opening[-1] == (
        f"C comes first, {lead:.1%} a year ahead of A, by more than luck would explain."
    )
    assert f"was {lead:.1%} a year higher" in runs.to_dict()["sentences"][0]
    twins = compare(close, {name: {name: 1} for name in "AB"})
    assert twins.to_dict()["answer"][-1].endswith("but that could be luck.")


def test_a_sweep_and_a_walk_forward_say_what_was_tested_and_how_sure_they_are():
    grid, options = {"period": [5, 10, 20]}, {"progress": False}
    swept = sweep(PRICES, RSI, grid, **options)
    said = swept.to_dict()["sentences"]
    assert said[0] == "The sweep tested 3 settings of period (5, 10, 20)."
    assert (
        f"is period={swept.best['period']}. It returned {signed_rate(swept.best['cagr'])}"
        in said[1]
    )
    assert f"beats cash is {int(100 * swept.best['deflated_sharpe'])}%" in said[-1]
    walked = walk_forward(PRICES, RSI, grid, **options)
    said, sure = walked.to_dict()["answer"], walked.to_dict()["confidence"]["beats_cash"]
    assert f"is period={walked.choices['period'].iloc[-1]}." in said[1]
    assert f"beats cash is {int(100 * sure)}%" in said[-2]
    assert sure == approx(
        norm.cdf(walked.metrics["sharpe"] * (len(walked.equity) / 252) ** 0.5), abs=0.03
    )


@pytest.mark.parametrize(
    ("signal", "sizer", "title"),
    [
        (
            "Rank(signal=Momentum(months=[1, 3]), top=3)",
            "Kelly(fraction=0.5)",
            "Top 3 by 1/3-month momentum, sized by half Kelly",
        ),
        (
            "Fallback(signal=Filter(signal=Hold(), when=MovingAverage(months=10)), to=100% SHY)",
            "Proportional()",
            "All assets, filtered by the 10-month average, else 100% SHY",
        ),
        ("Rank(signal=RSI(period=5), top=0.1)", "AsWeights()", "Top 10% by 5-bar RSI"),
        ("Vectorized(<lambda>)", "RiskParity()", "A custom rule, sized by risk parity"),
        ("GoldenCross(fast=50)", "my_sizer", "Golden cross, sized by my sizer"),
        ("RSI(n=3)", "Proportional()", "RSI"),
    ],
)
def test_titles_are_plain_words(signal, sizer, title):
    assert strategy_name(signal, sizer) == title


def test_alpha_is_not_called_beating_the_benchmark():
    """Fading the market earns less than holding it, at any risk, whatever its alpha."""
    prices, grid = sample("MTUM"), {"period": [5, 10]}
    swept, walked = (run(prices, RSI, grid, progress=False) for run in (sweep, walk_forward))
    assert walked.metrics["sharpe"] < walked.benchmark_metrics["sharpe"]
    for text in (str(swept), str(walked)):
        text = " ".join(text.split())
        assert "a return that the benchmark's moves do not explain" in text
        assert "beats the benchmark" not in text.lower()
        assert "The benchmark (MTUM) returned" in text
    assert f"Latest: {walked.choices['period'].iloc[-1]}-bar RSI" in str(walked)


def test_a_return_on_borrowed_money_says_so_at_once():
    levered, plain = (backtest(PRICES, {"KO": weight}) for weight in (1.5, 1))
    said = "borrowed: on average its positions came to 150% of the account."
    assert levered.to_dict()["answer"][1].endswith(f"The portfolio {said}")
    assert "borrowed" not in " ".join(plain.to_dict()["answer"])
    assert f"levered {said}" in compare({"plain": plain, "levered": levered}).to_dict()["answer"][1]


def test_an_hourly_run_is_dated_in_plain_words():
    close = walks(60, 1, 0)
    close.index = pd.date_range("2024-01-02 09:00", periods=60, freq="h", tz="UTC")
    assert backtest(close, Hold()).to_dict()["answer"][0].endswith("by 2024-01-04 20:00 UTC.")


@pytest.mark.parametrize(
    ("rebalance", "words"),
    [
        ("bar", "rebalanced every bar"),
        (21, "rebalanced every 21 bars"),
        (Monthly(day=5), "rebalanced monthly"),
        (Bands(), "rebalanced by bands"),
        (["2020-01-02"], "rebalanced on 1 given date"),
        ("once", "bought and held"),
    ],
)
def test_a_portfolio_s_title_says_when_it_is_rebalanced(rebalance, words):
    title = backtest(PRICES, MIX, rebalance=rebalance).to_dict()["title"]
    assert title == f"60% KO, 40% JPM, {words}"


def test_one_asset_has_nothing_to_rebalance():
    assert str(backtest(PRICES, {"KO": 1})).startswith("100% KO\n")
    assert str(backtest(PRICES, {"KO": 0.5})).startswith("50% KO, rebalanced every bar\n")


def test_the_verdict_says_when_small_scores_left_the_account_in_cash(tmp_path):
    result = backtest(PRICES, lambda bars: [0.09, -0.06, 0.03])  # a third of each: 6% in all
    said = "Only 6.0% of the account was invested on average"
    assert result.verdict.sentences[-1].startswith(said)
    assert "by investing only 6.0% of the account" in result.verdict.sentences[1]
    assert " ".join(str(result).split()).count(said) == 1
    assert Result.load(result.save(tmp_path / "small.run")).verdict == result.verdict


@pytest.mark.parametrize(
    ("signal", "sizer"),
    [
        (lambda bars: [0.6, 0, 0], None),  # few bets, but not small ones
        (lambda bars: Weights({"KO": 0.1, "PEP": 0.1}), None),
        ({"KO": 0.1}, None),
        (Momentum(50), Kelly(0.05)),
    ],
)
def test_a_small_exposure_that_was_asked_for_is_not_put_down_to_the_scores(signal, sizer):
    result = backtest(PRICES, signal, sizer)
    assert result.metrics["leverage"] < 1 / 3
    assert "default sizer" not in str(result.verdict)
