"""Real funds, through 2008 and 2020."""

from functools import cache

import numpy as np
import pytest

from backtester.data import load
from backtester.signals import RSI, Drift, Hold
from backtester.sizers import (
    HRP,
    ConstrainedKelly,
    EmpiricalKelly,
    EqualWeight,
    FixedWeights,
    InverseVolatility,
    Kelly,
    MaxSharpe,
    MinCVaR,
    MinVariance,
    Proportional,
    RiskParity,
    VolatilityTarget,
)
from tests.sizers.markets import noted, run

FOLDERS = ["core", "multi_asset", "pairs", "spdr_sectors", "vanguard_sectors"]
KINDS = [Kelly, ConstrainedKelly, EmpiricalKelly, MinVariance, InverseVolatility, RiskParity]


@pytest.fixture(scope="module")
def funds(real_prices):
    return cache(lambda folder: load(real_prices / "market" / folder))


@pytest.mark.parametrize("signal", [Hold(), Drift(), RSI()], ids=repr)
@pytest.mark.parametrize("folder", FOLDERS)
def test_no_default_sizer_is_ruined(funds, folder, signal):
    prices = funds(folder)
    fixed = FixedWeights(dict(zip(prices.close[:1].dropna(axis=1), [0.6, 0.4], strict=False)))
    plain = [Proportional(), EqualWeight(), fixed, VolatilityTarget(EqualWeight())]
    for sizer in [*(kind() for kind in KINDS), *plain]:
        result = run(prices, signal, sizer)
        assert result.equity.index[0].year < 2008 < 2020 < result.equity.index[-1].year
        assert result.equity.min() > 0.05 * result.capital, sizer
        assert not noted(result, "solver"), sizer


@pytest.mark.parametrize("signal", [Hold(), Drift(), RSI()], ids=repr)
@pytest.mark.parametrize(
    "sizer", [HRP(), MaxSharpe(), MinCVaR(), RiskParity(max_weight={"BIL": 0.1})], ids=repr
)
def test_the_invested_sizers_always_solve_and_never_borrow(funds, sizer, signal):
    result = run(funds("multi_asset"), signal, sizer, rebalance="monthly", start="2009")
    assert not noted(result, "solver")
    assert result.targets.abs().sum(axis=1).max() == pytest.approx(1)
    assert result.equity.min() > 0.3 * result.capital


@pytest.mark.parametrize("kind", [Kelly, ConstrainedKelly])
def test_the_bounce_in_a_bill_funds_price_does_not_set_the_account_churning(funds, kind):
    prices = funds("multi_asset")
    others = prices[[symbol for symbol in prices.symbols if symbol != "BIL"]]
    beside, without = (run(p, RSI(), kind()).metrics for p in (prices, others))
    assert beside.turnover < 1.2 * without.turnover
    assert beside.volatility < 1.1 * without.volatility


@pytest.mark.parametrize("kind", [ConstrainedKelly, MinVariance])
def test_limits_hold_on_every_bar(funds, kind):
    defensive = ["XLP", "XLU", "XLV"]
    sizer = kind(
        min_weight=-0.1,
        max_weight=0.3,
        max_leverage=1.4,
        net_exposure=(0.8, 1.1),
        groups={"defensive": (defensive, (0.1, 0.5)), "tech": (["XLK", "XLC"], 0.2)},
        equalities=[({"XLB": 1, "XLI": -1}, 0)],
        max_turnover=0.25,
    )
    result = run(funds("spdr_sectors"), Drift(), sizer)
    targets = result.targets
    turnover = (targets - result.weights)[1:].abs().sum(axis=1)
    for values, lower, upper in [
        (targets.to_numpy(), -0.1, 0.3),
        (targets.abs().sum(axis=1), 0, 1.4),
        (targets.sum(axis=1), 0.8, 1.1),
        (targets[defensive].sum(axis=1), 0.1, 0.5),
        (targets.XLK + targets.XLC, -1, 0.2),
        (targets.XLB - targets.XLI, 0, 0),
        (turnover, 0, 0.25),
    ]:
        assert lower - 1e-8 <= values.min() <= values.max() <= upper + 1e-8
        assert np.isclose(values.min(), lower) or np.isclose(values.max(), upper)  # it did bind
    assert result.notes == ()


def test_xlre_and_xlc_join_once_they_have_enough_history(funds):
    prices = funds("spdr_sectors")
    targets = run(prices, Hold(), RiskParity()).targets
    assert targets.index[0] == prices.time[20]
    np.testing.assert_allclose(targets.sum(axis=1), 1)
    for symbol in ("XLRE", "XLC"):
        joins = prices.close[symbol].dropna().index[227]
        assert ((targets[symbol] > 0) == (targets.index >= joins)).all()
