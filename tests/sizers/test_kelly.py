"""Kelly and ConstrainedKelly in a run: fees, trading costs and limits."""

import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter

from backtester import Costs, Forecast
from backtester.data import Prices
from backtester.rules import Multipliers
from backtester.signals import Drift, Hold, Precomputed
from backtester.sizers import ConstrainedKelly, Kelly, MinVariance, VolatilityTarget
from tests.sizers.markets import (
    FRICTIONLESS,
    closes_of,
    forecasting,
    noted,
    random_returns,
    run,
    trades,
)

RETURNS = random_returns(300, 4)
CLOSES = closes_of(RETURNS)


def first_bet(annual_mean, sizer, costs, assets=1, **options):
    """On assets with a volatility of 20% a year."""
    signal = forecasting([annual_mean / 252] * assets, [0.04 / 252] * assets)
    result = run(
        CLOSES.iloc[:25, :assets], signal, sizer, costs=costs, bars_per_year=252, **options
    )
    return result.targets.iloc[0].tolist()


@pytest.mark.parametrize(
    ("mean", "weight"),
    [
        (0.05, 0.75),  # (0.05 − 0.02) / 0.04
        (0.07, 1.0),  # 1.25 at the cash rate, but 0.875 at the margin rate
        (0.115, 2.0),  # (0.115 − 0.035) / 0.04
        (0.016, 0.0),  # the fee is more than the edge
        (-0.005, -0.5),  # (−0.005 − 0.02 + 0.005) / 0.04
    ],
)
def test_kelly_borrows_and_shorts_only_where_it_pays(mean, weight):
    assert first_bet(mean, Kelly(1, None), Costs(short_rebate=1), cash_rate=0.02) == approx(
        [weight]
    )


def test_a_trade_must_gain_more_over_its_horizon_than_it_costs():
    costs = Costs(commission_bps=4, slippage_bps=6)
    assert first_bet(0.03, ConstrainedKelly(1, horizon=5), costs) == [0]  # gains 6 bp
    assert first_bet(0.03, ConstrainedKelly(1, horizon=25.2), costs) == approx([0.02 / 0.04])


def test_each_assets_own_costs_are_weighed():
    price = CLOSES.A2.iloc[20]
    own = {"A1": {"slippage_bps": 10}, "A2": {"commission_per_share": 0.002 * price}}
    sizer, costs = ConstrainedKelly(1, horizon=25.2, shrinkage=1), Costs(0, 0, 0, 0, per_asset=own)
    assert first_bet(0.03, sizer, costs, 3) == approx([0.75, 0.5, 0.25])
    costs = Costs(0, 0, 0, 0, per_asset={"A1": {"borrow_fee": 0.02}})
    assert first_bet(-0.03, Kelly(1, shrinkage=1), costs, 2) == approx([-0.75, -0.25])


def test_inside_its_no_trade_region_the_book_is_left_alone():
    signal, costs = forecasting([2e-4], [4e-4]), Costs(slippage_bps=10)
    lazy, eager = (run(CLOSES[["A0"]], signal, k(), costs=costs) for k in (ConstrainedKelly, Kelly))
    assert len(trades(lazy)) < len(trades(eager)) / 4
    assert lazy.weights.A0.iloc[-1] == approx(0.25, abs=0.03)


def test_without_costs_or_limits_it_is_kelly():
    plain, constrained = (
        run(CLOSES, Drift(), k(), **FRICTIONLESS) for k in (Kelly, ConstrainedKelly)
    )
    np.testing.assert_allclose(constrained.targets, plain.targets, atol=1e-12)


def test_the_turnover_penalty_pulls_towards_the_drifted_holdings():
    mean, penalty = np.full(4, 4e-4), 1e-3
    sizer = ConstrainedKelly(1, None, turnover_penalty=penalty, window=100, shrinkage=0)
    signal = forecasting(mean, RETURNS.tail(100).var().to_numpy())
    before, after = run(CLOSES, signal, sizer, **FRICTIONLESS).targets.to_numpy()[-2:]
    latest = RETURNS.to_numpy()[-1]
    drifted = before * (1 + latest) / (1 + before @ latest)
    expected = np.linalg.solve(
        RETURNS.tail(100).cov() + penalty * np.eye(4), mean + penalty * drifted
    )
    np.testing.assert_allclose(after, expected, atol=1e-10)


def test_a_breach_that_the_turnover_cap_cannot_mend_is_mended_with_the_least_trading():
    returns = RETURNS.copy()
    returns.loc[200, "A0"] = 0.5
    sizer = ConstrainedKelly(long_only=True, max_weight=0.2, max_turnover=0.02)
    result = run(closes_of(returns), forecasting([1e-3] * 4, [1e-4] * 4), sizer, costs=Costs.none())
    jump = CLOSES.index[201]
    held, target = result.weights.loc[jump], result.targets.loc[jump]
    assert held.A0 > 0.25
    assert target.tolist() == approx([0.2, *held[1:]])
    assert noted(result, f"more than max_turnover, first on {jump.date()}")
    assert not noted(result, "solver")


def test_closing_a_position_with_no_view_counts_towards_the_turnover():
    scores = CLOSES * 0 + 1
    scores.iloc[200:, 0] = np.nan
    sizer = MinVariance(net_exposure=(0.5, 1), max_weight={"A0": 0.05}, max_turnover=0.12)
    result = run(CLOSES, Precomputed(scores), sizer)
    assert (result.targets.A0[CLOSES.index[200] :] == 0).all()
    assert (result.targets - result.weights)[3:].abs().sum(axis=1).max() <= 0.12 + 1e-9
    assert result.notes == ()


def test_where_there_is_no_solution_the_book_is_held_and_the_result_says_so():
    scores = CLOSES * 0 + 1
    scores.iloc[100:105, :2] = np.nan  # two assets cannot fill the book at 40% each
    result = run(CLOSES, Precomputed(scores), MinVariance(max_weight=0.4), fill="close")
    failed = CLOSES.index[100:105]
    assert result.ledger[result.ledger.event == "solver_failure"].time.tolist() == failed.tolist()
    assert not trades(result).time.isin(failed).any()
    assert (result.weights.A0[failed] != 0).all()
    assert noted(result, "on 5 bar(s), and the book was held")


def test_a_target_return_is_annual_in_a_run():
    mean = np.array([0.02, 0.05, 0.08, 0.12])
    signal, sizer = forecasting(mean / 252, [1e-4] * 4), MinVariance(target_return=0.09)
    targets = run(CLOSES, signal, sizer, cash_rate=0.03, **FRICTIONLESS).targets
    np.testing.assert_allclose(targets @ mean, 0.09)
    np.testing.assert_allclose(targets.sum(axis=1), 1)


def test_bars_before_the_start_teach_the_sizer_as_much_as_trading_them():
    whole = run(CLOSES, Hold(), Kelly()).targets
    late = run(CLOSES, Hold(), Kelly(), start=CLOSES.index[200]).targets
    assert late.abs().max().max() > 0.01
    np.testing.assert_allclose(late, whole.loc[late.index], atol=1e-12)


def test_a_fee_per_share_is_weighed_at_the_quoted_price_of_a_contract():
    quoted = CLOSES.iloc[:25, :1].copy()
    splits = quoted * 0 + 1
    splits.iloc[10], quoted.iloc[10:] = 4, quoted.iloc[10:] / 4
    costs = Costs(0, 0, 0, 0, commission_per_share=0.002 * 50 * quoted.A0.iloc[20])
    signal, sizer = forecasting([0.03 / 252], [0.04 / 252]), ConstrainedKelly(1, horizon=25.2)
    terms = {"costs": costs, "bars_per_year": 252, "rules": [Multipliers({"A0": 50})]}
    result = run(Prices(quoted, splits=splits), signal, sizer, **terms)
    assert result.targets.A0.iloc[0] == approx((0.03 - 0.02) / 0.04)


@pytest.mark.parametrize(
    ("phi", "rebalance", "bars"),
    [(0.9, "bar", 10), (0, "monthly", 21), (0.5, 3, 3 / (1 - 0.5**3)), (0.999, "bar", 63)],
)
def test_a_trade_has_as_long_to_pay_as_the_forecast_lasts_up_to_a_quarter(phi, rebalance, bars):
    shocks = np.random.default_rng(1).normal(0, 1e-4 * np.sqrt(1 - phi**2), 3001)
    closes, means = closes_of(random_returns(3000, 1)), lfilter([1], [1, -phi], shocks)
    terms = {"costs": Costs(0, 1, 0, 0), "rebalance": rebalance, "bars_per_year": 252}
    sizer = ConstrainedKelly(1, None)
    result = run(closes, lambda past: Forecast([means[len(past) - 1]], [1e-4]), sizer, **terms)
    # A trade stops where the gain of a little more, over the horizon, is its cost of 1 bp.
    bar = closes.index.get_loc(trades(result).time.iloc[-1]) - 1
    gain = means[bar] - 1e-4 * result.targets.A0[closes.index[bar]]
    assert 1e-4 / abs(gain) == approx(bars, rel=0.15)


def test_minimum_variance_leaves_out_a_score_of_zero():
    sizer = MinVariance(shrinkage=0, long_only=False)
    weights = run(CLOSES, lambda bars: [1, 0, 1, 1], sizer).targets.iloc[-1]
    raw = np.linalg.solve(RETURNS.drop(columns="A1").tail(252).cov(), np.ones(3))
    assert weights.tolist() == approx(np.insert(raw / raw.sum(), 1, 0))


def test_a_target_far_above_the_forecasts_does_not_lever_the_book_without_end():
    signal = forecasting(np.array([0.02, 0.03, 0.04, 0.05]) / 252, [1e-4] * 4)
    sizer = MinVariance(target_return=0.5, target_strength=0.9)
    np.testing.assert_allclose(run(CLOSES, signal, sizer).targets.abs().sum(axis=1), 2)


@pytest.mark.parametrize(("span", "weight"), [((0.7, 0.9), 0.7), ((-0.3, -0.1), -0.1)])
def test_a_group_that_lists_late_does_not_hold_the_others_up(span, weight):
    closes, sizer = (
        CLOSES.assign(A0=CLOSES.A0[100:]),
        MinVariance(window=50, long_only=False, groups={"new": (["A0"], span)}),
    )
    result = run(closes, Hold(), sizer)
    others = run(CLOSES.drop(columns="A0"), Hold(), MinVariance(window=50, long_only=False))
    np.testing.assert_allclose(result.targets.iloc[:80, 1:], others.targets.iloc[:80], atol=1e-9)
    assert result.targets.A0.iloc[-1] == approx(weight)
    assert result.notes == ()


def test_the_result_keeps_the_return_that_kelly_expected():
    sizers = Kelly(0.5, None), VolatilityTarget(Kelly(0.5, None), 0.05)
    plain, scaled = (run(CLOSES, Hold(), s, rebalance=10, **FRICTIONLESS) for s in sizers)
    assert 252 * plain.history.promised[:10] == approx(np.full(10, 0.5 * 0.4**2))
    scale = scaled.targets.A0 / plain.targets.A0
    np.testing.assert_allclose(scaled.history.promised, scale * plain.history.promised)


def test_a_volatility_target_passes_a_failure_on():
    scores = CLOSES * 0 + 1
    scores.iloc[100:105, :2] = np.nan
    result = run(CLOSES, Precomputed(scores), VolatilityTarget(MinVariance(max_weight=0.4)))
    assert (result.ledger.event == "solver_failure").sum() == 5
    assert (result.weights.A0[CLOSES.index[100:106]] > 0).all()


@pytest.mark.parametrize("cap", [2, 1, 0.5])
def test_scarce_capital_shrinks_the_market_without_tilting_it(cap):
    closes = closes_of(random_returns(600, 4) * [0.4, 0.8, 1.2, 1.6])
    free = run(closes, Hold(), Kelly(), rebalance="monthly", costs=Costs.none()).targets
    targets = run(closes, Hold(), Kelly(max_leverage=cap), rebalance="monthly").targets
    assert (targets.sum(axis=1) < free.sum(axis=1) - 0.1).all()
    np.testing.assert_allclose(targets.min(axis=1), targets.max(axis=1), rtol=1e-6)
