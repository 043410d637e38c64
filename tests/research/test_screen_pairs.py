import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.api import OLS, WLS, add_constant
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.adfvalues import mackinnonp
from statsmodels.tsa.stattools import adfuller, coint
from statsmodels.tsa.tsatools import lagmat

from backtester import Costs, DataError, backtest, screen_pairs
from backtester.data import Prices, sample
from backtester.errors import ParameterError
from backtester.models import OU
from backtester.models.screening import LogPrices, p_values
from backtester.research.pairs.screen_text import in_words
from backtester.signals import Precomputed
from backtester.sizers import AsWeights
from tests.models.planted import pair, reverting, universe
from tests.research.test_executors import LOCAL


@pytest.mark.parametrize("lags", [None, 0, 1, 7])
def test_the_statistics_are_those_of_statsmodels_on_the_bars_in_common(lags):
    close = sample("KO", "PEP", "QUAL", "MTUM").close.iloc[:700]
    close.iloc[:150, 0] = close.iloc[[300, 301, 600], 2] = np.nan
    setting = {} if lags is None else {"maxlag": lags, "autolag": None}
    logs = np.log(close)
    table = screen_pairs(close, str(close.index[499].date()), lags=lags)
    assert len(table) == 6
    for row in table.itertuples():
        y, x = logs[[row.y, row.x]].iloc[:500].dropna().T.values
        assert (row.statistic, row.p_value) == pytest.approx(coint(y, x, **setting)[:2], abs=1e-8)
        assert row.p_value <= row.reverse_p_value
        assert row.reverse_p_value == pytest.approx(coint(x, y, **setting)[1], abs=1e-8)
        beta = np.polyfit(x, y, 1)[0]
        assert (row.beta, row.bars) == pytest.approx((beta, len(y)))
        assert row.half_life == pytest.approx(OU.fit(y - beta * x).half_life)
        later = logs[[row.y, row.x]].iloc[500:].dropna().T.values
        assert row.later_p_value == pytest.approx(coint(*later, **setting)[1], abs=1e-8)


def test_p_values_are_mackinnons_over_the_whole_range():
    statistics = np.append(np.linspace(-25, 4, 200), -np.inf)
    assert p_values(statistics) == pytest.approx(
        [mackinnonp(t, N=2) for t in statistics], abs=1e-14
    )


def weighted_statistic(y, x, lags, by_aic):
    spread = OLS(y, add_constant(x)).fit().resid
    squares = pd.Series(np.diff(spread) ** 2)
    local = pd.Series([squares.mean(), *squares]).ewm(alpha=0.06, adjust=False).mean()
    weights = 1 / (local[1:].to_numpy() + squares.mean() / 100)
    spread = y - add_constant(x) @ WLS(y[1:], add_constant(x[1:]), weights).fit().params
    changes, weights = lagmat(np.diff(spread), lags, "both", "in"), weights[lags:]
    regressors = np.column_stack([spread[lags:-1], changes[:, 1:]])
    sizes = range(1, lags + 2) if by_aic else [lags + 1]
    fits = [WLS(changes[:, 0], regressors[:, :size], weights).fit(cov_type="HC1") for size in sizes]
    return min(fits, key=lambda fit: fit.aic).tvalues[0]


@pytest.mark.parametrize("lags", [None, 0, 3])
def test_q_values_allow_for_every_pair_both_directions_and_changing_volatility(lags):
    prices = universe(0, 10, 3, 800)
    table, logs = screen_pairs(prices, 1, lags=lags), np.log(prices)
    robust = [
        weighted_statistic(*logs[[r.y, r.x]].values.T, r.lags, lags is None)
        for r in table.itertuples()
    ]
    tested = np.where(table.statistic < -3.55, robust, table.statistic)
    assert (tested != table.statistic).any()
    expected = multipletests(np.minimum(2 * p_values(tested), 1), method="fdr_bh")[1]
    assert table.q_value.values == pytest.approx(expected)
    assert table.p_value.is_monotonic_increasing


def test_a_crash_makes_no_discoveries_among_unrelated_prices():
    close = sample().close["2020-02":"2022"]
    moves, rng = np.log(close).diff().fillna(0), np.random.default_rng(0)
    flipped = (moves.mul(rng.choice([-1, 1], len(moves)), axis=0) for _ in range(60))
    tables = [screen_pairs(np.exp(each.cumsum()), 1) for each in flipped]
    assert sum(2 * len(table) * table.p_value[0] <= 0.05 for table in tables) > 12
    assert sum((table.q_value <= 0.05).any() for table in tables) <= 3


def test_a_pair_whose_spread_has_a_crash_in_it_is_still_found():
    close = sample().close["2016":]
    shocks = np.log(close["XOM"]).diff().fillna(0).to_numpy() / 4
    close = close.assign(TWIN=close["KO"] * np.exp(lfilter([1], [1, -0.9], shocks)))
    best = screen_pairs(close, 1).iloc[0]
    assert {best.y, best.x} == {"KO", "TWIN"}
    assert best.q_value < 0.01


def test_a_hundred_walks_typically_give_no_discovery():
    found = [
        (screen_pairs(universe(seed, 100), lags=1).q_value <= 0.05).any() for seed in range(10)
    ]
    assert sum(found) <= 1


def test_five_planted_pairs_are_found_among_a_hundred_walks_and_pay_later():
    table = screen_pairs(universe(1, 100, 5))
    found = table.head(5)
    assert (found.q_value <= 0.05).all()
    assert (table.q_value <= 0.05).sum() <= 6
    assert {frozenset(p) for p in zip(found.y, found.x, strict=True)} == {
        frozenset([f"P{n}", f"W{n}"]) for n in range(5)
    }
    assert found.half_life.median() == pytest.approx(13.5, rel=0.25)
    assert (found.later_sharpe > 0.5).all()
    assert abs(table.later_sharpe[5:].mean()) < 0.2
    assert "made money after costs" in " ".join(in_words(table, 5).split())


@pytest.mark.parametrize("name", ["FEAR", "ZZZ"])  # first in the alphabet, and last
def test_an_asset_that_reverts_alone_makes_no_discoveries(name):
    prices = universe(2, 6, 1)
    prices[name] = 20 * np.exp(reverting(np.random.default_rng(0), 0.9, 2520))
    table = screen_pairs(prices, 1, lags=1)
    (found,) = table[table.q_value <= 0.05].itertuples()
    assert {found.y, found.x} == {"P0", "W0"}
    assert f"reverts by itself ({name})" in " ".join(in_words(table, 3).split())
    row = next(table[table.x == name].itertuples())
    y, x = np.log(prices[[row.y, name]]).T.values
    both_ways = [coint(*legs, maxlag=1, autolag=None)[1] for legs in ((y, x), (x, y))]
    assert [row.p_value, row.reverse_p_value] == pytest.approx(both_ways, abs=1e-8)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_reverting_alone_is_the_dickey_fuller_test_at_one_percent():
    rng = np.random.default_rng(0)
    logs = np.array([reverting(rng, phi, 1000) for phi in np.linspace(0.96, 1, 60)])
    theirs = np.array([adfuller(log, 1, autolag=None)[1] for log in logs])
    clear = np.abs(theirs - 0.01) > 0.001
    assert 10 < (theirs < 0.01).sum() < 50
    assert (LogPrices.of(np.exp(logs.T), 1).reverts_alone() == (theirs < 0.01))[clear].all()


def test_the_ranking_never_sees_the_later_bars_or_the_order_of_columns():
    prices = universe(3, 5, 1, 600)
    changed = pd.concat([prices.iloc[:420], prices.iloc[420:] * np.linspace(0.8, 1.2, 6)])
    ours, theirs = screen_pairs(prices), screen_pairs(changed.iloc[:, ::-1])
    formed = [name for name in ours if not name.startswith("later")]
    pd.testing.assert_frame_equal(ours[formed], theirs[formed], check_exact=True)
    assert (ours.later_return != theirs.later_return).all()


def test_the_later_score_is_what_the_engine_earns_on_the_same_weights():
    prices = pair(4, 0.9, 1000)
    costs = Costs(1, 2, 0, 0.02, per_asset={"X": {"slippage_bps": 6, "borrow_fee": 0.04}})
    (row,) = screen_pairs(prices, costs=costs).itertuples()
    y, x = np.log(prices[row.y]), np.log(prices[row.x])
    spread = y - np.polyval(np.polyfit(x[:700], y[:700], 1), x)
    held = (-spread / spread[:700].std(ddof=0) / 2).clip(-1, 1)[700:] / (1 + row.beta)
    weights = pd.DataFrame({row.y: held, row.x: -row.beta * held})
    result = backtest(prices[700:], Precomputed(weights), AsWeights(), costs=costs, cash_rate=0)
    years = (prices.index[-1] - prices.index[700]).days / 365.25
    assert row.later_return == pytest.approx(result.returns.sum() / years, rel=1e-5)
    assert row.later_sharpe == pytest.approx(result.metrics.sharpe, rel=5e-3)


def test_a_bar_that_one_leg_misses_is_left_out_of_the_later_score():
    prices = pair(4, 0.9, 600)
    gappy, days = prices.copy(), prices.index[[450, 451, 520]]
    gappy.loc[days, "X"] = np.nan
    ours, theirs = (screen_pairs(each, "2011-06") for each in (gappy, prices.drop(days)))
    assert ours.later_sharpe[0] == pytest.approx(theirs.later_sharpe[0])


def test_a_pairs_later_score_does_not_depend_on_the_pairs_before_it():
    prices = universe(1, 4, bars=400)
    second = prices.columns[1]
    prices.iloc[370:, 0] = prices.iloc[[300, 320], 2] = np.nan
    costs = Costs(per_asset={second: {"slippage_bps": 30}})
    for row in screen_pairs(prices, costs=costs).itertuples():
        own = costs if second in (row.y, row.x) else Costs()
        (alone,) = screen_pairs(prices[[row.y, row.x]], costs=own).itertuples()
        assert row.later_return == pytest.approx(alone.later_return, rel=1e-9)


def test_every_pair_is_traded_on_the_later_bars():
    table = screen_pairs(universe(1, 30, bars=400), lags=1)
    assert table[["later_return", "later_sharpe"]].count().tolist() == [435, 435]


def test_groups_keep_pairs_within_them_and_count_only_those_tries(tmp_path):
    prices, groups = universe(1, 4, 2, 900), {"a": ["W0", "P0", "W2"], "b": ["W1", "P1"]}
    table, every = screen_pairs(prices, groups=groups), screen_pairs(prices)
    assert sorted(table.group) == ["a", "a", "a", "b"]
    assert all({row.y, row.x} <= {*groups[row.group]} for row in table.itertuples())
    assert table.q_value[0] / every.q_value[0] == pytest.approx(4 / 15)
    assert "no group for W3" in in_words(table, 4)
    with pytest.raises(DataError, match="No two of the symbols"):
        screen_pairs(prices, groups={"W0.L": "a", "P0.L": "a"})


def test_distance_is_gatevs_and_so_is_the_later_rule():
    prices = universe(2, 3, 1, 1000).assign(NEW=lambda p: p.W0[400:] + 1)
    prices["P0"] /= (prices.W0 / 100) ** 0.2
    table = screen_pairs(prices, method="distance")
    paths = prices[:700] / prices.iloc[0]
    gaps = [paths[row.y] - paths[row.x] for row in table.itertuples()]
    expected = [(gap**2).mean() ** 0.5 for gap in gaps]
    assert table.distance.values == pytest.approx(expected, nan_ok=True)
    assert table.distance[:6].is_monotonic_increasing
    assert table.distance[6:].isna().all()
    y, x = table.y[0], table.x[0]
    assert {y, x} == {"P0", "W0"}
    later = prices[[y, x]][700:]
    gap = later[y] / later[y].iloc[0] - later[x] / later[x].iloc[0]
    side = (0 * gap).where(gap * gap.shift().fillna(0) <= 0)
    side = side.mask(gap.abs() > 2 * gaps[0].std(ddof=0), -np.sign(gap)).ffill()
    weights = pd.DataFrame({y: side / 2, x: -side / 2})
    result = backtest(later, Precomputed(weights), AsWeights(), cash_rate=0)
    years = (later.index[-1] - later.index[0]).days / 365.25
    assert len(result.round_trips) > 2
    assert table.later_return[0] == pytest.approx(result.returns.sum() / years, rel=1e-5)
    assert "ranked by distance" in " ".join(in_words(table, 3).split())


def test_a_split_is_not_a_move():
    prices = pair(5, 0.9, 400)
    splits, traded = prices * 0 + 1, prices.copy()
    splits.iloc[100, 0], traded.iloc[100:, 0] = 4, prices.Y[100:] / 4
    pd.testing.assert_frame_equal(screen_pairs(Prices(traded, splits=splits)), screen_pairs(prices))


def test_pairs_that_cannot_be_tested_come_last_and_are_not_counted():
    prices = pair(6, 0.9, 400)
    table = screen_pairs(prices.assign(FLAT=5.0, NEW=prices.X[250:] + 1, COPY=prices.Y), 0.7)
    assert table.p_value.notna().tolist() == [True] * 3 + [False] * 7
    assert (table.y[0], table.x[0], table.p_value[0]) == ("COPY", "Y", 0)
    assert table.q_value[2] == pytest.approx(screen_pairs(prices).q_value[0])
    assert "7 more had too few bars" in " ".join(in_words(table, 10).split())


def test_the_whole_history_can_be_the_formation():
    table = screen_pairs(pair(7, bars=200), 1)
    assert table.bars[0] == 200
    assert table.filter(like="later").isna().all(axis=None)


def test_processes_give_the_same_table():
    prices = universe(8, 50, bars=200)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(screen_pairs(prices, executor=pool), screen_pairs(prices))


def test_dask_is_sent_the_prices_once(monkeypatch):
    distributed = pytest.importorskip("distributed")
    prices, sent = universe(8, 50, bars=200), []
    with distributed.Client(processes=False, n_workers=1, protocol="tcp", **LOCAL) as client:
        send = client.register_plugin
        monkeypatch.setattr(client, "register_plugin", lambda p, name: sent.append(send(p, name)))
        for executor in client, client.get_executor():
            table = screen_pairs(prices, executor=executor)
            pd.testing.assert_frame_equal(table, screen_pairs(prices))
    assert len(sent) == 2


def test_a_terminal_is_shown_progress(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with ThreadPoolExecutor(1) as pool:
        screen_pairs(universe(9, 3, bars=200), executor=pool, progress=False)
        assert not capsys.readouterr().err.count("Testing")
        screen_pairs(universe(9, 3, bars=200), executor=pool)
        assert "Testing 3 pairs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"formation": 252}, ParameterError, "share of the bars"),
        ({"formation": "soon"}, ParameterError, "must be a date"),
        ({"formation": 0.1}, DataError, "has 20 bars"),
        ({"lags": 100}, ParameterError, "from 0 to 68"),
        ({"costs": Costs(min_commission=1)}, ParameterError, "cannot charge min_commission"),
        ({"method": "gatev"}, ParameterError, "'distance'"),
        ({"executor": 4}, ParameterError, "Executor"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        screen_pairs(pair(0, bars=200), **options)


def test_one_asset_is_no_universe():
    with pytest.raises(DataError, match="from 2 to 5,000 assets, not 1"):
        screen_pairs(pair(0, bars=200)[["Y"]])


def test_a_plain_backtest_does_not_import_the_research():
    code = "from backtester import backtest; import sys; print(*sys.modules)"
    assert b"backtester.research" not in subprocess.check_output([sys.executable, "-c", code])
