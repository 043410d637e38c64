"""MaxSharpe, MinCVaR, HRP and risk budgets, against cvxpy, SciPy and answers by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.stats import norm

from backtester import Forecast, sizers
from backtester.errors import BacktestError, ParameterError
from backtester.signals import Drift, Hold
from backtester.sizers import HRP, MaxSharpe, MinCVaR, RiskParity
from tests.sizers.markets import closes_of, forecasting, noted, random_returns, run
from tests.strategies import ARGUMENTS

cp = pytest.importorskip("cvxpy")

KINDS = [MaxSharpe, MinCVaR, HRP, RiskParity]
GROUP = {"first": (["A0", "A1", "A2"], (0.55, 0.8))}
# Our limits, and the same on weights w that sum to k.
LIMITS = [
    ({"long_only": True}, lambda w, k: [w >= 0]),
    ({"min_weight": 0.05, "max_weight": 0.2}, lambda w, k: [w >= 0.05 * k, w <= 0.2 * k]),
    (
        {"long_only": True, "groups": GROUP, "equalities": [({"A0": 1, "A5": -2}, 0)]},
        lambda w, k: [w >= 0, sum(w[:3]) >= 0.55 * k, sum(w[:3]) <= 0.8 * k, w[0] == 2 * w[5]],
    ),
    ({"max_leverage": 1.2}, lambda w, k: [cp.norm1(w) <= 1.2 * k]),
    ({"max_leverage": None}, lambda w, k: []),
]


def best(objective, limits, variable):
    tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
    cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL, **tight)
    return variable.value


def cvar(returns, bets, confidence=0.95):
    level = cp.Variable()
    losses = cp.pos(-100 * np.asarray(returns) @ bets - level)
    return level + cp.mean(losses) / (1 - confidence)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("limits", "stated"), LIMITS)
def test_max_sharpe_is_the_best_ratio(limits, stated, seed):
    cov = random_returns(200, 7, seed).cov() * 252
    mean = np.random.default_rng(seed).uniform(0.03, 0.12, 7)
    w, k = cp.Variable(7), cp.Variable(nonneg=True)
    rules = [(mean - 0.02) @ w == 1, sum(w) == k, *stated(w, k)]
    theirs = best(cp.quad_form(w, cov.to_numpy()), rules, w)
    ours = MaxSharpe(**limits).solve(mean, cov, rate=0.02)
    assert ours.to_numpy() == approx(theirs / theirs.sum(), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("limits", "stated"), LIMITS)
def test_min_cvar_is_the_linear_programs(limits, stated, seed):
    returns, w = random_returns(150, 7, seed), cp.Variable(7)
    theirs = best(cvar(returns, w, 0.9), [sum(w) == 1, *stated(w, 1)], w)
    assert MinCVaR(0.9, **limits).solve_returns(returns).to_numpy() == approx(theirs, abs=1e-6)


def test_min_cvar_of_normal_returns():
    cov, mean = random_returns(200, 5).cov().to_numpy() * 252, np.linspace(0, 0.2, 5)
    w, multiple = cp.Variable(5), norm.pdf(norm.ppf(0.95)) / 0.05
    loss = multiple * cp.norm(np.linalg.cholesky(cov).T @ w) - mean @ w
    theirs = best(loss, [sum(w) == 1, w >= 0], w)
    assert MinCVaR(long_only=True).solve(mean, cov) == approx(theirs, abs=2e-5)


def test_min_cvar_in_a_run_reads_the_windows_own_returns_on_each_side():
    returns, side, w = random_returns(140, 5), np.array([1, -1, 1, 0, 1]), cp.Variable(5)
    ours = run(closes_of(returns), lambda bars: side, MinCVaR(window=120)).targets.iloc[-1]
    rules = [side @ w == 1, cp.multiply(side, w) >= 0, w[3] == 0]
    assert ours.to_numpy() == approx(best(cvar(returns[-120:], w), rules, w), abs=1e-6)


def test_min_cvar_of_baskets_limits_their_netted_assets():
    returns, x = random_returns(130, 3), cp.Variable(2)
    legs = [{"A0": 0.5, "A1": -0.5}, {"A2": 0.5, "A1": -0.5}]
    baskets = np.array([[0.5, 0], [-0.5, -0.5], [0, 0.5]])
    sizer = MinCVaR(window=120, max_weight={"A0": 0.1})
    result = run(closes_of(returns), lambda bars: Forecast(score=[1, 1], legs=legs), sizer)
    theirs = best(cvar(returns[-120:] @ baskets, x), [sum(x) == 1, x >= 0, x[0] <= 0.2], x)
    assert result.targets.iloc[-1].to_numpy() == approx(baskets @ theirs, abs=1e-6)


@pytest.mark.parametrize("assets", [6, 90])
def test_risk_contributions_are_the_budgets(assets):
    cov = random_returns(300, assets).cov()
    weights = RiskParity({"A0": 0.5, "A1": 0, "A2": 0.001}).solve(None, cov)
    shares = weights * (cov @ weights) / (weights @ cov @ weights)
    assert shares.tolist() == approx([0.5, 0, 0.001, *[0.499 / (assets - 3)] * (assets - 3)])
    assert weights.sum() == approx(1)


@pytest.mark.parametrize("quiet", [1, 0.01])
@pytest.mark.parametrize(("limits", "stated"), LIMITS[:3])
def test_limited_risk_parity_is_the_convex_programs(limits, stated, quiet):
    cov, w = (random_returns(200, 7) * [1, 1, 1, quiet, 1, 3, 1]).cov() * 1e4, cp.Variable(7)
    theirs = best(cp.quad_form(w, cov.to_numpy()) - sum(cp.log(w)), stated(w, sum(w)), w)
    ours = RiskParity(**limits).solve(None, cov)
    assert ours.to_numpy() == approx(theirs / theirs.sum(), abs=2e-5)


@pytest.mark.parametrize("limit", [{"max_weight": {"A0": 0}}, {"groups": {"none": (["A0"], 0)}}])
def test_an_asset_that_a_limit_shuts_out_has_no_risk_budget(limit):
    cov = random_returns(200, 5).cov()
    without = RiskParity().solve(None, cov.iloc[1:, 1:])
    assert RiskParity(**limit).solve(None, cov).tolist() == approx([0, *without], abs=1e-8)


def halved(cov, order):
    if len(order) == 1:
        return pd.Series(1.0, order)
    halves, safety = (order[: len(order) // 2], order[len(order) // 2 :]), []
    for half in halves:
        weights = 1 / np.diag(cov.loc[half, half])
        safety.append(weights.sum() ** 2 / (weights @ cov.loc[half, half] @ weights))
    return pd.concat(
        [halved(cov, h) * s / sum(safety) for h, s in zip(halves, safety, strict=True)]
    )


@pytest.mark.parametrize("linkage", ["ward", "single"])
def test_hrp_halves_the_dendrograms_leaves(linkage):
    side = np.array([1, 1, -1, 1, 1, -1, 1, 1, 1])
    returns = random_returns(130, 9)
    signed = returns[-120:] * side
    distances = squareform(np.sqrt((1 - signed.corr()) / 2), checks=False)
    leaves = hierarchy.leaves_list(hierarchy.linkage(distances, linkage, optimal_ordering=True))
    theirs = halved(signed.cov(), returns.columns[leaves]).sort_index()
    sizer = HRP(linkage, window=120, shrinkage=0)
    ours = run(closes_of(returns), lambda bars: side, sizer).targets.iloc[-1]
    assert ours.tolist() == approx((side * theirs).tolist())
    assert sizer.solve(None, signed.cov().iloc[::-1, ::-1]).to_dict() == approx(theirs.to_dict())


def test_hrp_shares_out_what_a_cap_takes():
    cov = np.diag([1 / 6, 1 / 3, 1])
    assert HRP().solve(None, cov) == approx([0.6, 0.3, 0.1])
    assert HRP(max_weight=0.48).solve(None, cov) == approx([0.48, 0.39, 0.13])


@pytest.mark.parametrize("kind", KINDS)
def test_late_listings_duplicates_and_limits(kind):
    returns = random_returns(330, 4).assign(twin=lambda table: table.A0)
    closes = closes_of(returns)
    closes.iloc[:60, 3] = np.nan
    result = run(closes, Hold(), kind(max_weight=0.3), rebalance=10)
    targets = result.targets.iloc[10:]
    assert targets.sum(axis=1).to_numpy() == approx(1)
    assert 0 <= targets.min().min() <= targets.max().max() <= 0.3 + 1e-9
    assert targets.A3[: closes.index[270]].max() == 0 < targets.A3.max()
    assert noted(result, "singular")
    if kind is not HRP:
        assert targets.A0.to_numpy() == approx(targets.twin.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_more_assets_than_returns(kind):
    options = {} if kind is MinCVaR else {"shrinkage": 0}
    result = run(closes_of(random_returns(40, 30)), Hold(), kind(window=20, **options), rebalance=7)
    assert result.targets.sum(axis=1).to_numpy() == approx(1)
    assert not noted(result, "solver")


def test_a_bill_fund_is_cash_to_max_sharpe_and_is_named_where_it_crowds_out_the_rest():
    returns = random_returns(300, 3)
    closes = closes_of(returns.assign(BIL=2e-4 - returns.A0 / 200 + returns.A1[::-1].values / 200))
    assert not run(closes, Drift(), MaxSharpe(), rebalance=21).targets.BIL.any()
    for kind in KINDS[1:]:
        assert noted(run(closes, Hold(), kind(), rebalance=21), "max_weight={'BIL': 0.2}")
        assert not run(closes, Hold(), kind(max_weight={"BIL": 0.2}), rebalance=21).notes


def test_max_sharpe_holds_cash_when_nothing_beats_it():
    closes, losing = closes_of(random_returns(40, 2)), forecasting([-1e-4, -2e-4], [1e-4, 1e-4])
    result = run(closes, losing, MaxSharpe(long_only=True))
    assert noted(result, "held cash")
    assert not result.targets.any(axis=None)
    floored = run(closes, losing, MaxSharpe(min_weight=0.1))
    assert floored.targets.iloc[-1].tolist() == approx([0.1, 0.1])
    with pytest.raises(BacktestError, match="more than the rate"):
        MaxSharpe(long_only=True).solve([0.01, 0.02], np.eye(2), rate=0.03)
    with pytest.raises(BacktestError, match="no maximum"):
        MaxSharpe(max_leverage=None).solve([-0.05, 0.02], np.eye(2))


@pytest.mark.parametrize("kind", KINDS)
def test_limits_that_conflict_are_named(kind):
    with pytest.raises(ParameterError, match=r"min_weight=0\.4 and max_weight"):
        kind(min_weight=0.4, max_weight={"A0": 0.2})
    with pytest.raises(ParameterError, match=r"net_exposure=1\.0 and max_weight=0\.2"):
        run(closes_of(random_returns(40, 3)), Hold(), kind(max_weight=0.2))
    with pytest.raises(ParameterError, match="no option 'max_turnover'"):
        kind(max_turnover=0.1)


@pytest.mark.parametrize("name", sizers.__all__)
def test_a_wrong_keyword_gets_our_own_error(name):
    with pytest.raises(ParameterError, match=f"{name} has no option 'lookback'"):
        getattr(sizers, name)(*ARGUMENTS.get(name, ()), lookback=60)


@pytest.mark.parametrize("seed", range(3))
def test_min_cvar_with_many_tied_returns(seed):
    returns = (random_returns(2000, 5, seed) * [1, 1, 1, 0.05, 0.008]).round(4)
    for limits in ({}, {"long_only": False, "max_leverage": 2}):
        result = run(closes_of(returns), Hold(), MinCVaR(**limits), rebalance=20)
        assert not noted(result, "solver")


@pytest.mark.parametrize("kind", [MaxSharpe, MinCVaR])
def test_a_forecast_is_held_long_unless_hedges_are_allowed(kind):
    returns = random_returns(80, 2)
    closes = closes_of(returns.assign(A1=2 * returns.A0 + returns.A1 / 10))
    signal = forecasting([5e-4, 1e-4], [1e-4, 4e-4])
    assert run(closes, signal, kind()).targets.iloc[-1].tolist() == approx([1, 0])
    assert run(closes, signal, kind(long_only=False)).targets.A1.iloc[-1] < -0.1
