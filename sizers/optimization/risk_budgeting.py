"""Bets whose contributions to variance are in given proportions."""

import numpy as np

from backtester.arrays import Floats
from backtester.sizers.estimation.matrices import (
    Matrices,
    covariance_of,
    dense,
    diagonal,
    reciprocal,
    solve,
    times,
)
from backtester.sizers.optimization.problem import Constraints, Objective
from backtester.sizers.optimization.solver import QuadraticProgram

MAX_STEPS = 200
DIRECT_VIEWS = 64  # above this many, conjugate gradients beat a factorisation
SHUT_OUT = 1e-4  # of a bet's size without limits: one pressed below it is taken to be forbidden


def bet_volatilities(correlation: Matrices, side: Floats, budgets: Floats) -> Floats:
    """Minimise ½yᵀRy − Σb·ln|y|, where each yᵢ(Ry)ᵢ is bᵢ (Spinu, 2013). y has the sign of `side`.

    Newton's steps are damped by their largest relative change, so no y changes sign.
    """
    roots = side * np.sqrt(budgets)
    shares = roots / np.sqrt(np.maximum(times(correlation, roots) * reciprocal(roots), 1))
    moving = np.arange(len(shares))
    for _ in range(MAX_STEPS):
        matrix = correlation if len(moving) == len(shares) else correlation[moving]
        now = shares[moving]
        # In relative changes, the Hessian is YRY + diag(b) and the gradient YRy − b.
        gradient = now * times(matrix, now) - budgets[moving] * (now != 0)
        step = newton_step(matrix, now, np.where(now != 0, budgets[moving], 1), gradient)
        change = np.abs(step).max(axis=1)
        shares[moving] *= 1 - step / (1 + change[:, None])
        if not len(moving := moving[change > 1e-6]):  # the error left is about its square
            break
    shares[moving] = np.nan
    return shares


def newton_step(correlation: Matrices, shares: Floats, budgets: Floats, gradient: Floats) -> Floats:
    """Solve (YRY + diag(budgets))·step = gradient."""
    if shares.shape[1] <= DIRECT_VIEWS:
        hessian = covariance_of(shares, correlation)
        diagonal(hessian)[:] += budgets
        return solve(hessian, gradient)
    step, residual, scale = np.zeros(shares.shape), gradient.copy(), shares**2 + budgets
    direction = residual / scale
    size = first = np.vecdot(residual, direction)[:, None]
    for _ in range(4 * shares.shape[1]):  # conjugate gradients, with Jacobi's preconditioner
        product = shares * times(correlation, shares * direction) + budgets * direction
        length = size * reciprocal(np.vecdot(direction, product)[:, None])
        step += length * direction
        residual -= length * product
        size, last = np.vecdot(residual, residual / scale)[:, None], size
        if (size <= 1e-8 * first).all():
            break
        direction = residual / scale + size * reciprocal(last) * direction
    return step


def within_limits(
    objective: Objective, constraints: Constraints, budgets: Floats, unlimited: Floats
) -> Floats:
    """Minimise ln(volatility) − Σb·ln|bet| by Newton's method, each step under the limits."""
    bets, budgets = unlimited.copy(), budgets.copy()
    moving = np.flatnonzero(objective.known.any(axis=1) & ~np.isnan(bets[:, 0]))
    for _ in range(MAX_STEPS):
        if not len(moving):
            break
        budgets[np.abs(bets) <= SHUT_OUT * np.abs(unlimited)] = 0.0
        now, wanted = bets[moving], budgets[moving]
        model = quadratic_model(objective.take(moving), now, wanted)
        step = QuadraticProgram(model, constraints).solve_all(now) - now
        fall = (-step * reciprocal(now) * (wanted > 0)).max(axis=1)
        is_done = ~(np.abs(step).max(axis=1) > 1e-7)
        bets[moving] += step / np.where(is_done, 1, np.maximum(fall / 0.5, 1))[:, None]
        moving = moving[~is_done]
    bets[moving] = np.nan
    return bets


def quadratic_model(objective: Objective, bets: Floats, budgets: Floats) -> Objective:
    """The objective ignores the bets' scale, so the convex Hessian has that direction taken out."""
    assert objective.budget is not None
    budgets = budgets * reciprocal(budgets.sum(axis=1, keepdims=True))
    variance = np.vecdot(bets, times(objective.risk, bets))
    hessian = dense(objective.risk) * reciprocal(variance)[:, None, None]
    marginal, barrier = times(hessian, bets), budgets * reciprocal(bets)
    diagonal(hessian)[:] += barrier * reciprocal(bets)
    hessian -= outer(marginal + barrier) / 2
    hessian += outer(objective.budget)  # constant within the limits, and makes it definite
    return objective._replace(risk=hessian, reward=times(hessian, bets) - marginal + barrier)


def outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]
