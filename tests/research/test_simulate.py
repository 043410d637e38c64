"""`simulate`, against known laws and against `backtest` on each path's prices."""

import json
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from backtester import AsOf, Costs, DataError, LookAheadError, ParameterError, backtest, simulate
from backtester.data import Prices, load, sample
from backtester.research.parallel.dispatcher import Dispatcher
from backtester.rules import Deposits, ManagementFee, StopLoss, Taxes, Withdrawals
from backtester.schedules import Bands
from backtester.signals import RSI, Hold, Momentum, Precomputed, Rank, Sleeves, Vectorized
from backtester.sizers import InverseVolatility, Kelly
from tests.research.test_executors import LOCAL

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

HERE = ThreadPoolExecutor(1)
PLAIN = {"cash_rate": 0, "inflation": 0, "costs": Costs.none(), "executor": HERE}
SIGMA, HISTORY, AHEAD = 0.16, 20, 30


def monthly(log_returns):
    logs = np.append(0, np.cumsum(log_returns))
    return load(
        pd.DataFrame({"A": np.exp(logs)}, pd.date_range("1990", periods=len(logs), freq="ME"))
    )


@cache
def market():
    """Whole bars with dividends, a split, a late listing, holidays and a delisting."""
    random, days = np.random.default_rng(1), pd.bdate_range("2010", "2015-06-17")
    close = pd.DataFrame(50 * np.exp(random.normal(0, 0.01, (len(days), 4)).cumsum(0)), days)
    close.columns = ["B", "A", "LATE", "GONE"]
    close.iloc[600:, 0] /= 2
    close.iloc[:300, 2] = close.iloc[900:, 3] = close.iloc[[700, 1000], 1] = np.nan
    opens = close * random.uniform(0.995, 1.005, close.shape)
    return Prices(
        close,
        open=opens,
        high=np.maximum(opens, close) * 1.004,
        low=np.minimum(opens, close) * 0.996,
        volume=close * 0 + 1e6,
        dividends=(0.01 * close[["B", "A"]])[5::63],
        splits=pd.DataFrame({"B": [2.0]}, days[[600]]),
    )


def test_the_band_of_a_known_law_holds_90_percent_and_the_plain_bootstraps_70():
    """Each history's error in the mean is another quantile of its law, so few are needed."""
    random, histories = np.random.default_rng(0), 24
    truth, covered, deviations = norm(0, SIGMA * AHEAD**0.5), [], []
    for seed in range(histories):
        steps = random.normal(0, SIGMA / 12**0.5, 12 * HISTORY)
        error = norm.ppf((seed + 0.5) / histories) * SIGMA / HISTORY**0.5 / 12
        prices = monthly(steps - steps.mean() + error)
        for uncertain_mean, paths in (True, 200), (False, 60):
            terms = {"paths": paths, "seed": seed, "uncertain_mean": uncertain_mean, **PLAIN}
            future = simulate(prices, {"A": 1}, years=AHEAD, capital=1, rebalance="once", **terms)
            low, high = np.log(future.percentiles.loc[AHEAD, [5, 95]])
            covered.append(truth.cdf(high) - truth.cdf(low))
            deviations.append(np.log(future.final).std())
    assert 0.87 < np.mean(covered[::2]) < 0.93
    assert np.mean(deviations[::2]) == pytest.approx(1.39, abs=0.05)
    assert np.mean(covered[1::2]) == pytest.approx(0.70, abs=0.06)
    assert np.mean(deviations[1::2]) == pytest.approx(0.88, abs=0.08)


def trend(bars):
    return bars.close[-1] > bars.close[max(len(bars) - 30, 0)]


class Contrarian(Momentum):
    def on_block(self, bars, first):
        views = super().on_block(bars, first)
        return views._replace(score=-views.score)


SPENDING = [Withdrawals(2500, "monthly", indexed=True), ManagementFee(0.01)]
TAXES = Taxes(short_term=0.3, long_term=0.15, dividends=0.15, interest=0.3)
STRATEGIES = {
    "weights": ({"B": 0.6, "LATE": 0.3}, None, {"rebalance": "quarterly", "rules": SPENDING}),
    "taxes": ({"B": 0.6, "A": 0.3}, None, {"rebalance": Bands(0.02), "rules": [TAXES]}),
    "months": (Rank(Momentum(months=[3, 6], skip=1), top=2), None, {"rebalance": "monthly"}),
    "lookback": (Rank(Momentum(60, skip=5), bottom=1), None, {"rebalance": 10}),
    "subclass": (Rank(Contrarian(60), top=1), None, {"rebalance": "monthly"}),
    "learning": (Momentum(months=2), Kelly(), {"rebalance": "monthly", "fill": "close"}),
    "stops": (RSI(10), InverseVolatility(), {"rebalance": "weekly", "rules": [StopLoss(0.02)]}),
    "python": (trend, None, {"rebalance": "on_change", "dividends": "cash", "inflation": 0.03}),
    "pandas": (Vectorized(lambda high: high.ffill().diff(9) > 0), None, {"watch": "A"}),
    "sleeves": (Sleeves({"a": (0.5, RSI(5)), "b": (0.5, {"A": 1})}), None, {"end": "2014"}),
}


@pytest.mark.parametrize("method", ["bootstrap", "history"])
@pytest.mark.parametrize("name", STRATEGIES)
def test_a_path_equals_a_backtest_on_its_prices(name, method):
    signal, sizer, options = STRATEGIES[name]
    terms = {"years": 3.5, "paths": 3, "method": method, "executor": HERE}
    future = simulate(market(), signal, sizer, **terms, **options)
    run = backtest(future.prices(2), signal, sizer, **future.options(2))
    outcome = future.outcomes.iloc[2]
    assert outcome["final_nominal"] == pytest.approx(run.equity.iloc[-1], rel=1e-9)
    assert outcome["final"] == pytest.approx(run.real["equity"].iloc[-1], rel=1e-9)
    assert outcome["max_drawdown"] == pytest.approx(run.metrics["max_drawdown"], rel=1e-9)
    assert outcome["lowest"] == pytest.approx(run.real["value"].min() / 100_000, rel=1e-9)
    assert np.isnan(outcome["depleted_after"]) == (run.depleted_on is None)
    assert future.result(2).equity.equals(run.equity)


def test_a_future_bar_is_one_whole_real_bar():
    real, random = market(), np.random.default_rng(2)
    rate = pd.Series(random.uniform(0.01, 0.05, len(real)), real.time)
    index = pd.Series(100 * np.exp(random.uniform(0, 2e-4, len(real)).cumsum()), real.time)
    terms = {"cash_rate": rate, "inflation": index, "uncertain_mean": False, "block_years": 0.25}
    future = simulate(real, Hold(), years=12, paths=1, executor=HERE, **terms)
    path, options, past = future.prices(0), future.options(0), len(real)
    pd.testing.assert_frame_equal(
        path.close[:past], real.close, check_freq=False, check_index_type=False
    )
    source = pd.Index(rate).get_indexer(options["cash_rate"][past:])
    assert source.min() > 300  # when every asset was listed
    for ratio in (
        lambda prices: prices.adjusted_close.ffill().pct_change(),
        lambda prices: (prices.dividends / prices.close).fillna(0),
        lambda prices: prices.low / prices.close,
    ):
        np.testing.assert_allclose(
            ratio(path).iloc[past:, :3], ratio(real).iloc[source, :3], atol=1e-12
        )
    level = future.result(0).real["price_level"]
    np.testing.assert_allclose(level.pct_change()[1:], index.pct_change().iloc[source], atol=1e-12)
    assert path.close["GONE"][past:].isna().all()
    assert (np.diff(source) != 1).sum() == pytest.approx(12 / 0.25, rel=0.4)


def test_a_future_year_has_as_many_bars_as_a_real_one():
    time = simulate(sample(), {"KO": 1}, years=10, paths=1).prices(0).time[len(sample()) :]
    assert len(time) / 10 == pytest.approx(252, abs=1)
    assert time.day_of_week.max() == 4
    assert (sample().time[-1] + pd.DateOffset(years=10) - time[-1]).days in range(3)


def test_the_means_are_drawn_jointly():
    steps = np.random.default_rng(0).normal(0, 0.04, 120)
    close = monthly(steps).close
    future = simulate(close.assign(TWIN=3 * close["A"]), Hold(), years=10, paths=1, **PLAIN)
    path = future.prices(0).close
    np.testing.assert_allclose(path["TWIN"] / path["A"], 3, rtol=1e-6)


@pytest.mark.parametrize("method", ["bootstrap", "history"])
def test_a_steady_market_gives_the_balance_worked_by_hand(method):
    """Two deposits and then spending, at the same ages in every period. Prices end in 2010."""
    rules = [Deposits(1000, "yearly", end=2012), Withdrawals(1500, "yearly", start=2013)]
    prices = load(monthly(np.zeros(251)).close + 0.0)
    terms = {"method": method, "paths": 2, "capital": 2000, "rules": rules, **PLAIN}
    assert simulate(prices, {"A": 1}, years=4, **terms).final.iloc[-1] == pytest.approx(1000)
    future = simulate(prices, {"A": 1}, years=6, **terms)
    assert future.success_rate == 0
    np.testing.assert_allclose(future.wealth.iloc[-1], [2000, 3000, 4000, 2500, 1000, 0, 0])
    assert future.outcomes["depleted_after"].iloc[-1] == pytest.approx(4 + 1 / 12, abs=0.01)
    assert "lasts 6 years in 0% of" in future.sentences[0]


def test_history_starts_in_every_month_and_counts_independent_periods():
    prices = monthly(np.random.default_rng(0).normal(0, 0.04, 300))
    future = simulate(prices, {"A": 1}, years=10, method="history", capital=1, **PLAIN)
    growth = (prices.close["A"].shift(-120) / prices.close["A"]).dropna()
    np.testing.assert_allclose(future.final, growth)
    assert future.final.index.equals(growth.index)
    assert "only 2 independent periods" in " ".join(future.sentences)


def finals(prices=None, **terms):
    terms = {"years": 2, "paths": 12, "rebalance": "monthly", "executor": HERE, **terms}
    return simulate(prices or market(), Rank(Momentum(months=3), top=1), **terms).final


def test_a_seed_gives_one_answer_on_any_executor(monkeypatch):
    expected = finals()
    monkeypatch.setattr(Dispatcher, "delay", 0)
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1) as process:
        for executor in None, threads, process:
            assert finals(executor=executor).equals(expected)
    assert finals(paths=5).equals(expected[:5])
    assert not finals(seed=1).isin(expected).any()
    np.testing.assert_allclose(finals(market()[["GONE", "A", "LATE", "B"]]), expected, rtol=1e-9)


def test_files_are_read_once_and_not_by_each_worker(tmp_path):
    (rates := tmp_path / "rates.csv").write_text("date,rate\n2009-01-02,0.02\n2015-06-01,0.03\n")
    future = simulate(market(), {"A": 0.5}, years=1, paths=3, cash_rate=rates, executor=HERE)
    rates.unlink()
    with ThreadPoolExecutor(1) as other:
        assert future.trade_off([1], executor=other).loc[1].equals(future.summary)


def test_dask_gives_the_same_answer():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=1, protocol="tcp", **LOCAL) as client:
        assert finals(executor=client).equals(finals())


def test_several_strategies_meet_the_same_paths(tmp_path):
    strategies = {"all": {"A": 1}, "<b>same</b>": ({"A": 1}, None), "rsi": RSI(5)}
    futures = simulate(market(), strategies, years=2, paths=8, executor=HERE)
    assert futures.final["all"].equals(futures.final["<b>same</b>"])
    assert futures["rsi"].final.equals(simulate(market(), RSI(5), years=2, paths=8).final)
    assert list(json.loads(json.dumps(futures.to_dict()))["strategies"]) == list(strategies)
    assert "<b>same" not in futures.report(tmp_path / "futures.html").read_text("utf-8")
    assert "ahead of all on 0% of them, and behind on 0%" in " ".join(repr(futures).split())


def test_the_trade_off_is_kellys():
    """With m/v = 1, growth peaks at 1, and c ever halves with a chance of 0.5^(2/c - 1)."""
    steps = np.random.default_rng(0).normal(size=12_000)
    steps = (steps - steps.mean()) / steps.std() * 0.4 / 260**0.5 + 0.08 / 260
    close = pd.DataFrame({"A": np.exp(steps.cumsum())}, pd.bdate_range("1970", periods=len(steps)))
    terms = {
        "uncertain_mean": False,
        "block_years": 0.001,
        "rebalance": 5,
        "fill": "close",
        **PLAIN,
    }
    table = simulate(close, {"A": 1}, years=60, paths=200, **terms).trade_off(
        [0.5, 1, 2], executor=HERE
    )
    assert table["median_final"].idxmax() == 1
    np.testing.assert_allclose(table["chance_of_halving"], [0.125, 0.5, 0.92], atol=0.08)


def test_a_kelly_sizers_page_tries_its_own_fractions(tmp_path):
    terms = {"years": 2, "paths": 4, "rebalance": "monthly", "executor": HERE}
    future = simulate(sample("KO"), Hold(), Kelly(0.5), **terms)
    assert "By fraction of Kelly" in future.report(tmp_path / "future.html").read_text("utf-8")
    quarter = simulate(sample("KO"), Hold(), Kelly(0.25), **terms)
    assert future.to_dict()["trade_off"]["0.25"] == quarter.summary.to_dict()
    assert set(future.figures) == {"wealth", "drawdowns", "final", "trade_off"}
    assert "typically worth" in future._repr_html_()
    assert pickle.loads(pickle.dumps(future)).prices(1).close.equals(future.prices(1).close)


def test_notes_say_what_resampling_loses():
    def notes(signal):
        return " ".join(simulate(market(), signal, years=1, paths=1).notes)

    assert "looks back 12 months" in notes(Momentum(months=12))
    assert "looks back" not in notes(RSI(5))
    assert "GONE have ended" in notes(Hold())
    outside = AsOf(pd.Series(1.0, market().time), lag="1D")
    assert "not resampled" in notes(lambda bars: np.full(4, bars.as_of(outside)[-1]))


def test_look_ahead_is_still_refused():
    with pytest.raises(LookAheadError):
        simulate(market(), Vectorized(lambda close: close.shift(-1) > close), years=1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"years": 30}, "needs 7.5 years of history to resample, and there are 4.3.*LATE begin"),
        ({"years": 1, "start": "2014"}, "needs 3 years of history"),
        ({"years": 6, "method": "history"}, "needs more than 6 years"),
        ({"paths": 10**9}, "paths must be a whole number from 1 to 100,000"),
        ({"years": 500}, "at most 100"),
        ({"method": "normal"}, "'bootstrap', 'history'"),
        ({"years": 5, "block_years": 4}, "shorter blocks"),
        ({"years": 5, "benchmark": "A"}, "several strategies"),
        ({"years": 5, "rules": [Deposits(100, end=2012)]}, "over before it began"),
        ({"years": 5, "signal": Momentum(5000)}, "needs 5001 bars"),
        ({"years": 5, "signal": Rank(Precomputed(market().close.shift(3)))}, "no rows for a"),
    ],
)
def test_refusals(given, message):
    with pytest.raises((DataError, ParameterError), match=message):
        simulate(market(), **{"signal": Hold(), **given})


def test_intraday_bars_are_not_resampled():
    close = pd.DataFrame({"A": 1.0}, pd.date_range("2020", periods=99, freq="h"))
    with pytest.raises(DataError, match="daily or longer"):
        simulate(close, Hold())


def test_a_portfolios_title_says_how_often_it_is_rebalanced():
    future = simulate(sample("KO", "PEP"), {"KO": 0.6, "PEP": 0.4}, years=5, paths=2, **PLAIN)
    assert "5 years of 60% KO, 40% PEP, rebalanced every bar" in repr(future)
