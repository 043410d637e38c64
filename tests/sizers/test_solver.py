"""Both ways through the program, against cvxpy on random problems."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from backtester import BacktestError
from backtester.contracts import Legs
from backtester.sizers import ConstrainedKelly, MinVariance
from backtester.sizers.optimization.limits import Limits
from backtester.sizers.optimization.problem import Charges, Constraints, Objective
from backtester.sizers.optimization.solver import QuadraticProgram

cp = pytest.importorskip("cvxpy")


def random_moments(rng, assets):
    returns = rng.normal(size=(3 * assets + 5, assets)) + rng.normal(size=(3 * assets + 5, 1))
    return rng.normal(0.05, 0.08, assets), np.cov((returns * rng.uniform(0.03, 0.3, assets)).T)


def random_limits(rng, symbols):
    """Any mix of the limits. Equal weights meet them all, and so does a small enough trade."""
    share = 1 / len(symbols)
    choices = {
        "long_only": True,
        "max_weight": share * rng.uniform(1.2, 4),
        "min_weight": {symbols[0]: share / 2, symbols[-1]: -0.05},
        "max_leverage": rng.choice([1.0, 1.3, 2.0]),
        "net_exposure": [1.0, (0.5, 1.1)][rng.integers(2)],
        "groups": {"a": (symbols[:2], 2.5 * share), "b": (symbols[1:3], (1.5 * share, 0.9))},
        "equalities": [({symbols[0]: 1, symbols[2]: -1}, 0.0)],
        "max_turnover": rng.uniform(0.25, 0.8),
    }
    return {name: limit for name, limit in choices.items() if rng.random() < 0.45}


def near_equal_weights(rng, assets):
    return (1 + rng.uniform(-0.2, 0.2, assets)) / assets


def in_cvxpy(limits, weights, held, symbols):
    """The limits, as the manual words them."""

    def total(members):
        return sum(weights[symbols.index(symbol)] for symbol in members)

    def within(value, span):
        return [value >= span[0], value <= span[1]] if isinstance(span, tuple) else [value == span]

    floors = limits.get("min_weight", {})
    rules = [total([symbol]) >= floor for symbol, floor in floors.items()]
    if "long_only" in limits:
        rules += [weights >= 0]
    if cap := limits.get("max_weight"):
        rules += [weights <= cap, *(total([s]) >= -cap for s in symbols if s not in floors)]
    if limits.get("max_leverage"):
        rules += [cp.norm1(weights) <= limits["max_leverage"]]
    if "net_exposure" in limits:
        rules += within(cp.sum(weights), limits["net_exposure"])
    for members, span in limits.get("groups", {}).values():
        rules += (
            within(total(members), span) if isinstance(span, tuple) else [total(members) <= span]
        )
    for row, value in limits.get("equalities", ()):
        rules += [sum(times * total([symbol]) for symbol, times in row.items()) == value]
    if "max_turnover" in limits:
        rules += [cp.norm1(weights - held) <= limits["max_turnover"]]
    return rules


def minimise(loss, rules):
    """Return whether there is a solution."""
    problem = cp.Problem(cp.Minimize(100 * loss), rules)
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-11)
    return problem.status.startswith("optimal")


pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.mark.parametrize("seed", range(60))
def test_solve_matches_cvxpy(seed):
    rng = np.random.default_rng(seed)
    symbols = [f"A{asset}" for asset in range(rng.integers(3, 15))]
    (mean, cov), held = random_moments(rng, len(symbols)), near_equal_weights(rng, len(symbols))
    limits, penalty = {"max_leverage": None} | random_limits(rng, symbols), rng.choice([0, 0.05])

    weights = cp.Variable(len(symbols))
    loss = penalty / 2 * cp.sum_squares(weights - held)
    if seed % 2:
        sizer = ConstrainedKelly(0.7, turnover_penalty=penalty, **limits)
        loss += cp.quad_form(weights, cov) / 2 / 0.7 - (mean - 0.02) @ weights
        rules = in_cvxpy(limits, weights, held, symbols)
    else:
        target = mean.mean() if seed % 4 else None
        sizer = MinVariance(target_return=target, turnover_penalty=penalty, **limits)
        loss += cp.quad_form(weights, cov) / 2
        rules = in_cvxpy({"net_exposure": 1.0} | limits, weights, held, symbols)
        rules += [] if target is None else [mean @ weights == target]
    assert minimise(loss, rules)
    ours = sizer.solve(pd.Series(mean, symbols), cov, 0.02, held)
    np.testing.assert_allclose(ours, weights.value, atol=1e-6, rtol=0)


@cache
def problem_with_fees(seed, with_legs):
    """A program with every fee, the book held, and cvxpy's weights, or NaN if it finds none."""
    rng = np.random.default_rng(seed)
    assets = int(rng.integers(4, 12))
    views, symbols = assets - 2 * with_legs, [str(asset) for asset in range(assets)]
    (reward, risk), limits = random_moments(rng, views), random_limits(rng, symbols)
    known, held = np.arange(views) != rng.integers(3 * views), near_equal_weights(rng, assets)
    legs, baskets = None, np.eye(assets)
    if with_legs:
        asset = np.array([rng.choice(assets, 2, replace=False) for _ in range(views)])
        legs = Legs(asset[None], rng.uniform([0.3, -0.7], [0.7, 0.2], (1, views, 2)))
        baskets = (baskets[:, asset] * legs.weight).sum(axis=2)
        limits = {k: x for k, x in limits.items() if k in ("max_leverage", "max_weight", "groups")}
        limits |= {"max_turnover": 2.5} if seed % 2 else {}
    if not known.all():
        limits.pop("min_weight", None)
    borrow_fee, trading = rng.uniform(0, 0.03, (2, assets))
    spread, penalty = rng.uniform(0, 0.05), rng.choice([0, 0.02])

    bets = cp.Variable(views)
    weights = baskets @ bets
    loss = cp.quad_form(bets, risk) / 2 - reward @ bets + spread * cp.pos(cp.sum(weights) - 1)
    loss += borrow_fee @ cp.neg(weights) + trading @ cp.abs(weights - held)
    loss += penalty / 2 * cp.sum_squares(weights - held)
    solved = minimise(
        loss, [cp.multiply(~known, bets) == 0, *in_cvxpy(limits, weights, held, symbols)]
    )

    hard = Limits(**limits)
    constraints = Constraints.of([*hard.on_positions(symbols), *hard.on_trades(assets)], assets)
    charges = Charges(borrow_fee[None], np.array([spread]), trading[None])
    objective = Objective(known[None], risk[None], reward[None], legs)
    expected = weights.value if solved else np.full(assets, np.nan)
    return QuadraticProgram(objective, constraints, charges, penalty), held, expected


@pytest.mark.parametrize("seed", range(40))
def test_the_active_set_method_alone_matches_cvxpy_with_fees(seed, monkeypatch):
    program, held, expected = problem_with_fees(seed, False)
    monkeypatch.setattr(program, "solve_with_daqp", lambda decision, held: np.nan * held)
    np.testing.assert_allclose(program.rebalance(0, held), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(40))
def test_daqp_alone_matches_cvxpy_with_fees(seed):
    program, held, expected = problem_with_fees(seed, False)
    np.testing.assert_allclose(program.solve_with_daqp(0, held), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(25))
def test_views_that_share_legs_match_cvxpy_with_fees(seed):
    program, held, expected = problem_with_fees(seed, True)
    np.testing.assert_allclose(program.rebalance(0, held), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(30))
def test_a_target_is_refused_only_when_out_of_reach_and_without_waiting_for_daqp(seed, monkeypatch):
    mean, cov = random_moments(np.random.default_rng(seed), 30)
    mean[:2] = 0.5, 0.5 - 1e-6  # so that the last step to the target has a great price
    reached = MinVariance(target_return=0.5, long_only=True).solve(mean, cov)
    assert reached == pytest.approx(np.eye(30)[0], abs=1e-4)
    monkeypatch.setattr(QuadraticProgram, "solve_with_daqp", pytest.fail)
    with pytest.raises(BacktestError, match="No weights meet"):
        MinVariance(target_return=0.51, long_only=True).solve(mean, cov)


def test_a_large_problem_matches_cvxpy():
    mean, cov = random_moments(np.random.default_rng(0), 120)
    weights = cp.Variable(120)
    rules = [cp.norm1(weights) <= 4, cp.abs(weights) <= 0.05]
    assert minimise(cp.quad_form(weights, cp.psd_wrap(cov)) - mean @ weights, rules)
    ours = ConstrainedKelly(0.5, 4, max_weight=0.05).solve(mean, cov)
    np.testing.assert_allclose(ours, weights.value, atol=1e-6, rtol=0)


@pytest.mark.parametrize("unit", [1e-9, 1 / 252, 1e4])
def test_the_unit_of_time_changes_nothing(unit):
    mean, cov = random_moments(np.random.default_rng(1), 8)
    for sizer in (ConstrainedKelly(max_weight=0.4), MinVariance(long_only=True)):
        np.testing.assert_allclose(
            sizer.solve(mean * unit, cov * unit), sizer.solve(mean, cov), atol=1e-10
        )
