"""With many more assets than bars, no covariance matrix is formed, and no answer changes."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from backtester import backtest
from backtester.signals import RSI, Drift, Hold
from backtester.sizers import (
    HRP,
    ConstrainedKelly,
    EmpiricalKelly,
    Kelly,
    MaxSharpe,
    MinCVaR,
    MinVariance,
    RiskParity,
)
from backtester.sizers.estimation import matrices
from backtester.sizers.optimization import solver
from backtester.sizers.optimization.leaf_order import leaf_order

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")


def one_factor(bars, assets):
    steps = np.random.default_rng(0).normal(0.0005, 0.01, (bars, assets + 1))
    logs = (steps[:, :1] + steps[:, 1:]).cumsum(axis=0)
    return pd.DataFrame(100 * np.exp(logs), pd.bdate_range("2015", periods=bars)).add_prefix("A")


def prices():
    """With a late listing, a delisting, and two assets that move as one."""
    close = one_factor(70, 45)
    close.iloc[:35, 3] = close.iloc[45:, 4] = np.nan
    close.iloc[:, 7] = close.iloc[:, 30]
    return close


@pytest.mark.parametrize(
    ("signal", "sizer"),
    [
        (Hold(), Kelly(window=12)),
        (RSI(5), Kelly(window=12, long_only=False, max_leverage=None)),
        (Drift(), ConstrainedKelly(window=12, max_weight=0.05, turnover_penalty=1e-3)),
        (RSI(5), ConstrainedKelly(window=12, max_turnover=0.2)),
        (Drift(), EmpiricalKelly(window=12)),
        (Hold(), MinVariance(window=12, max_weight=0.03)),
        (Hold(), MinVariance(window=12, min_weight=0.01, max_weight=1 / 44)),
        (Drift(), MinVariance(window=12, target_return=0.1, target_strength=0.5)),
        (Drift(), MaxSharpe(window=12)),
        (Hold(), MinCVaR(window=12)),
        (RSI(5), RiskParity(window=12, max_weight=0.04)),
        (Hold(), HRP(window=12)),
    ],
    ids=repr,
)
def test_a_factor_model_gives_the_weights_of_the_whole_matrix(signal, sizer, monkeypatch):
    close = prices()
    whole = backtest(close, signal, sizer, rebalance=12)
    monkeypatch.setattr(matrices, "MANY_VIEWS", 0)
    monkeypatch.setattr(solver, "FEWEST_ROWS", 3)
    lean = backtest(close, signal, sizer, rebalance=12)
    assert whole.targets.abs().sum(axis=1).max() > 0.1
    np.testing.assert_allclose(lean.targets, whole.targets, atol=1e-7)
    assert lean.notes == whole.notes


def test_the_solver_forms_only_the_rows_that_it_needs(monkeypatch):
    formed, rows = [], matrices.FactorModel.rows
    monkeypatch.setattr(
        matrices.FactorModel, "rows", lambda *given: formed.extend(given[2]) or rows(*given)
    )
    close = one_factor(41, 600)
    result = backtest(close, Drift(), ConstrainedKelly(window=40, long_only=True))
    assert 0 < np.count_nonzero(result.targets.iloc[-1]) <= len(formed) < 300


@pytest.mark.parametrize("method", ["ward", "single", "complete", "average"])
def test_the_leaves_are_in_scipys_optimal_order(method):
    rng = np.random.default_rng(0)
    for count in (3, 4, 5, 9, 20, 47):
        returns = rng.normal(size=(5, count, 4)) @ rng.normal(size=(5, 4, 60))
        correlation = np.array([np.corrcoef(x + rng.normal(size=x.shape)) for x in returns])
        for matrix, order in zip(correlation, leaf_order(correlation, method), strict=True):
            distances = squareform(np.sqrt((1 - matrix).clip(min=0) / 2), checks=False)
            merges = hierarchy.linkage(distances, method, optimal_ordering=True)
            assert order.tolist() == hierarchy.leaves_list(merges).tolist()
