"""The figures by period and by holding, against pandas and by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import Costs, backtest, quantile_returns, timing_luck
from backtester.analysis.holdings import cash_flows
from backtester.analysis.periods import CRISES, extreme_years, rolling_summary
from backtester.analysis.quantiles import run_quantiles
from backtester.analysis.timing_luck import rebalance_days
from backtester.data import Prices, load, sample
from backtester.rules import Deposits
from backtester.schedules import Monthly
from backtester.signals import RSI, Hold, Momentum, Rank
from tests.markets import table, walks

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

FREE = {"costs": Costs.none(), "cash_rate": 0}


@pytest.fixture(scope="module")
def result():
    return backtest(sample("KO", "PEP", "JPM"), RSI(20), benchmark="JPM", start="2015-06-01")


def test_calendar_years_match_pandas(result):
    paths = pd.DataFrame({"strategy": result.value, "benchmark": result.benchmark})
    ends = paths.groupby(paths.index.year).last()
    expected = ends / ends.shift(fill_value=result.capital) - 1
    years = result.annual_returns
    assert years[list(paths)].to_numpy() == approx(expected.to_numpy())
    assert years["strategy"].tolist() == approx(result.monthly_returns["Year"].tolist())
    assert years["whole_year"].iloc[:2].tolist() == [False, True]


def test_the_best_and_worst_years_are_whole_years():
    time = pd.date_range("2019-11", "2022-02", freq="ME")
    close = pd.DataFrame({"A": [100, 130, *[143] * 12, *[114.4] * 12, 80]}, time)
    years = backtest(close, Hold(), fill="close", **FREE).annual_returns
    assert years["strategy"].tolist() == approx([0.3, 0.1, -0.2, 80 / 114.4 - 1])
    assert extreme_years(years) == {
        "best_year": {"year": 2020, "return": approx(0.1)},
        "worst_year": {"year": 2021, "return": approx(-0.2)},
    }


@pytest.mark.parametrize(
    ("freq", "end", "is_whole"),
    [
        ("B", "2023-12-29", True),
        ("B", "2023-12-28", False),
        ("MS", "2023-12-01", True),
        ("ME", "2023-11-30", False),
        ("W-FRI", "2023-12-29", True),
    ],
)
def test_the_last_year_is_whole_once_no_bar_of_it_is_to_come(freq, end, is_whole):
    close = pd.DataFrame({"A": 100.0 + np.arange(300)}, pd.date_range(None, end, 300, freq))
    assert backtest(close, Hold(), **FREE).annual_returns["whole_year"][2023] == is_whole


def test_rolling_and_trailing_returns_match_pandas(result):
    for years in (1, 3, 5):
        earlier = result.value.asof(result.value.index - pd.DateOffset(years=years))
        expected = ((result.value / earlier.to_numpy()) ** (1 / years) - 1).dropna()
        found = result.rolling_returns[f"strategy_{years}y"].dropna()
        pd.testing.assert_series_equal(found, expected, check_names=False, check_freq=False)
        assert result.trailing_returns["strategy"][years] == approx(expected.iloc[-1])
        summary = rolling_summary(result.rolling_returns).loc[years]
        assert summary.tolist()[:4] == approx(
            [expected.min(), expected.median(), expected.max(), (expected > 0).mean()]
        )
    start = result.benchmark.asof(result.value.index[-1] - pd.DateOffset(years=1))
    assert result.trailing_returns["benchmark"][1] == approx(result.benchmark.iloc[-1] / start - 1)


def test_a_year_of_monthly_bars_is_twelve_of_them_whatever_their_dates():
    time = pd.date_range("2018-01", periods=80, freq="BME")
    run = backtest(pd.DataFrame({"A": 1.01 ** np.arange(80)}, time), Hold(), **FREE)
    assert run.rolling_returns["strategy_1y"].tolist() == approx([1.01**12 - 1] * 68)
    assert run.trailing_returns["strategy"].to_dict() == approx(
        dict.fromkeys((1, 3, 5), 1.01**12 - 1)
    )


def test_only_the_crises_that_a_run_covers_are_named(result):
    assert "Global financial crisis" not in result.crises.index
    covid = result.value["2020-03-23"] / result.value["2020-02-19"] - 1
    assert result.crises["strategy"]["Covid crash"] == approx(covid)
    cut = backtest(sample("KO"), Hold(), start="2020-01-01", end="2020-03-20")
    assert cut.crises.empty


def test_each_crisis_runs_from_the_markets_peak_to_its_low(real_prices):
    close = load(real_prices / "market/core/SPY.csv").close["SPY"]
    spans = [
        close[peak:low] for peak, low in CRISES.values() if pd.Timestamp(peak) > close.index[0]
    ]
    assert len(spans) >= 6
    for span in spans:
        assert (span.iloc[0], span.iloc[-1]) == approx((span.max(), span.min()), rel=0.005)


def test_shares_of_return_by_hand():
    close = table(A=[100, 110, 120], B=[50, 50, 45], C=[10, 11, 12])
    run = backtest(close, {"A": 0.6, "B": 0.3}, fill="close", rebalance="once", **FREE)
    held = run.holdings
    assert held["value"].to_dict() == approx({"A": 72_000, "B": 27_000})
    assert held["weight"].tolist() == approx([72 / 109, 27 / 109])
    assert held["profit"].tolist() == approx([12_000, -3_000])
    assert held["return_share"].tolist() == approx([12 / 9, -3 / 9])


def test_shares_of_risk_are_those_of_the_covariance_matrix():
    close, weights = walks(400, 3, seed=4), np.array([0.7, 0.5, -0.2])
    run = backtest(close, dict(zip(close, weights, strict=True)), fill="close", **FREE)
    returns = close.pct_change().dropna()
    parts = weights * (returns.cov() @ weights)
    assert run.holdings["risk_share"].to_dict() == approx((parts / parts.sum()).to_dict())
    assert run.correlations.to_numpy() == approx(returns.corr().to_numpy())


def test_dividend_income_and_cash_flows_by_hand():
    time = pd.to_datetime(["2023-12-28", "2023-12-29", "2024-01-02", "2024-01-03"])
    close, paid = (pd.DataFrame({"A": x}, time) for x in ([100.0, 99, 99, 97], [0.0, 1, 0, 2]))
    options = {"fill": "close", "rebalance": "once", "dividends": "cash", **FREE}
    run = backtest(Prices(close, dividends=paid), Hold(), **options)
    assert run.income["dividends"].to_dict() == approx({2023: 1000, 2024: 2000})
    assert run.income["dividend_yield"].tolist() == approx([0.01, 0.02])
    saver = backtest(close, Hold(), rules=[Deposits(500, "yearly")], **options)
    flows = cash_flows(saver.history)
    assert flows.loc[2023].tolist() == approx([0, 0, -1000, 99_000])
    assert flows.loc[2024].tolist() == approx([500, 0, *(99_500 * np.array([-2, 97]) / 99)])


@pytest.mark.parametrize("rebalance", ["weekly", Monthly(day=5)])
def test_the_estimate_of_timing_luck_is_near_the_reruns(rebalance):
    prices, signal = sample("MTUM", "USMV", "VLUE"), Rank(Momentum(126), top=1)
    luck = timing_luck(prices, signal, rebalance=rebalance, progress=False, **FREE)
    run = luck.result()
    found = rebalance_days(run.history, run.assumptions["rebalance"])
    expected = luck.table["cagr"] - luck.table["cagr"][luck.day]
    assert expected.max() - expected.min() > 0.01
    assert found.to_dict() == approx(expected.to_dict(), abs=0.002)


def test_a_runs_quantiles_are_those_of_the_study():
    prices = walks(700, 10, seed=1)
    study = quantile_returns(prices, Momentum(60), start="2015-03-31")
    run = backtest(prices, Momentum(60), rebalance="monthly", start="2015-03-31", **FREE)
    found = run_quantiles(run.history)
    expected = study.table["excess"].iloc[:5] * len(study.returns)
    assert found["excess"].tolist() == approx(expected.tolist())
    assert run_quantiles(backtest(prices, Rank(Momentum(60), top=3)).history) is None
