import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from typer.testing import CliRunner

from backtester import BacktestError, LookAheadError, quantile_returns
from backtester.cli import app_for
from backtester.data import Prices, load
from backtester.signals import Filter, Hold, Momentum, Precomputed
from tests.markets import market, table, walks
from tests.strategies import spread

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")


def assert_as_in_pandas(study, scores, earned, quantiles):
    for time, row in scores.iterrows():
        own = row.dropna()
        bins = pd.qcut(own, quantiles, labels=False) + 1
        expected = earned.loc[time, own.index]
        np.testing.assert_allclose(study.returns.loc[time], expected.groupby(bins).mean())
        assert study.ic[time] == pytest.approx(spearmanr(own, expected).statistic)
    assert study.returns.index.equals(scores.index)


def test_real_stocks_that_list_late_give_what_pandas_and_scipy_do(real_prices):
    file = real_prices / "market/panels/stocks20_wide.csv"
    close = pd.read_csv(file, index_col=0, parse_dates=True)["2005":]
    signal = Momentum(months=12, skip=1)
    study = quantile_returns(load(close, adjusted=True), signal, 4, fill="close")
    monthly = close.groupby(close.index.to_period("M")).tail(1)[:-1]
    scores = (monthly.shift(1) / monthly.shift(12) - 1)[12:-1]
    assert_as_in_pandas(study, scores, monthly.shift(-1) / monthly - 1, 4)
    top, years = study.returns[4], (monthly.index[-1] - scores.index[0]).days / 365.25
    assert study.table.loc[4, "cagr"] == pytest.approx((1 + top).prod() ** (1 / years) - 1)
    assert study.table["excess"].iloc[-1] == pytest.approx((top - study.returns[1]).mean())


def test_returns_start_at_the_next_price_and_leave_out_what_is_rejected_or_watched():
    close = walks(120, 10, 0)
    signal = Filter(Momentum(5), when=lambda bars: np.arange(10) > 0)
    study = quantile_returns(close, signal, 2, rebalance=10, watch=["B"])
    fills = close.shift(-1)[5::10]
    scores = close.pct_change(5)[5::10][:-1].drop(columns=["A", "B"])
    assert_as_in_pandas(study, scores, fills.shift(-1) / fills - 1, 2)


def test_a_delisted_asset_keeps_its_loss():
    close = table(A=[10, 10, 10, 10, 5, np.nan, np.nan], B=[10] * 7, C=[10] * 7)
    study = quantile_returns(close, lambda bars: [3, 2, 1], 3, rebalance=3, fill="close")
    assert study.returns[3].tolist() == [0, -0.5]


@pytest.mark.parametrize("side", [1, 0, -1])
def test_a_planted_edge_is_found_and_noise_is_not(side):
    drift = np.linspace(-1, 1, 10)
    close = walks(1500, 10, 2) * np.exp(np.outer(np.arange(1500), 0.002 * side * drift))
    study = quantile_returns(close, lambda bars: drift)
    assert study.mean_ic.side == side
    assert ["luck.", "higher returns", "lower returns"][side] in study.sentences[-1]


def test_equal_scores_are_said_to_rank_nothing():
    study = quantile_returns(market(100, 5, 0), Hold(), rebalance="weekly")
    assert "nothing is ranked" in repr(study)
    assert study.table["cagr"].isna().all()


def test_scores_that_know_the_future_are_refused():
    close = walks(600, 10, 0)
    with pytest.raises(LookAheadError):
        quantile_returns(close, Precomputed(close.pct_change(5).shift(-5)))


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (Momentum(5), {"quantiles": 1}, "from 2 to 100"),
        (Momentum(5), {"quantiles": 6}, "fewer quantiles"),
        (Momentum(5), {"rebalance": "once"}, "0 whole period"),
        (Momentum(5), {"capital": 1}, "has no capital"),
        (Momentum(months=60), {}, "never had a view"),
        (spread, {}, "not views with legs"),
    ],
)
def test_what_cannot_be_sorted_is_refused(signal, options, message):
    with pytest.raises(BacktestError, match=message):
        quantile_returns(walks(100, 5, 0), signal, **options)


def test_the_command_prints_and_writes_what_python_gives(tmp_path):
    prices, csv, page = (tmp_path / name for name in ("prices.csv", "out.csv", "out.html"))
    walks(200, 6, 0).to_csv(prices)
    line = ["quantiles", prices, "--signal", "Momentum(10)", "--quantiles", 3, "--json"]
    for _ in range(2):  # the second replaces the files of the first
        done = CliRunner().invoke(
            app_for(), list(map(str, [*line, "--csv", csv, "--report", page]))
        )
    study = quantile_returns(prices, Momentum(10), 3)
    assert json.loads(done.stdout)["mean_ic"]["value"] == pytest.approx(study.mean_ic.value)
    np.testing.assert_allclose(pd.read_csv(csv)["ic"], study.ic)
    assert "-bar momentum</h1>" in page.read_text("utf-8")


def test_a_fill_at_the_next_close_passes_over_the_open():
    close = walks(120, 10, 0)
    prices = Prices(close, open=walks(120, 10, 1))
    study = quantile_returns(prices, Momentum(5), 2, rebalance=10, fill="next_close")
    fills = close.shift(-1)[5::10]
    assert_as_in_pandas(study, close.pct_change(5)[5::10][:-1], fills.shift(-1) / fills - 1, 2)
