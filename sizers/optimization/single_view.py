"""A `Problem` with one view, such as a pair, in closed form.

On either side of zero the fees and the limits are linear in the size of the bet.
"""

import numpy as np

from backtester.arrays import Floats
from backtester.sizers.optimization.problem import LOAN, Problem


def solve_single_view(problem: Problem, basket: Floats) -> Floats:
    """Each decision's bet from cash, or NaN. `basket` is decision × asset."""
    with np.errstate(divide="ignore", invalid="ignore"):
        (long, of_long), (short, of_short) = (best_bet(problem, basket, side) for side in (1, -1))
    bets = np.where(np.isnan(long) | (of_short < of_long), short, long)
    return np.where(problem.known, bets[:, None], 0.0)


def best_bet(problem: Problem, basket: Floats, side: int) -> tuple[Floats, Floats]:
    """The best bets on this side, and their objective. They are NaN where none is allowed."""
    weights = side * basket
    sums = problem.sums
    borrow_fee, margin_spread, trading = problem.charges
    shorts, sizes = np.maximum(-weights, 0), np.abs(weights)
    slopes = side * problem.rows[..., 0] + sums["on_shorts"] * shorts.sum(axis=1, keepdims=True)
    slopes += sums["on_turnover"] * sizes.sum(axis=1, keepdims=True)
    net, unborrowed = slopes[:, LOAN], sums["upper"][:, LOAN]

    # Each limit is on a multiple of the size. The loan, which comes first, is a fee instead.
    multiples = np.hstack([slopes[:, 1:], weights, np.full(problem.least.shape, side)])
    floor = np.where(weights != 0, problem.floor, -np.inf)
    cap = np.where(weights != 0, problem.cap, np.inf)
    lower = np.hstack([sums["lower"][:, 1:], floor, problem.least]) / multiples
    upper = np.hstack([sums["upper"][:, 1:], cap, problem.most]) / multiples
    falls = np.signbit(multiples)
    least = np.fmax.reduce(np.where(falls, upper, lower), axis=1, initial=0.0)
    most = np.fmin.reduce(np.where(falls, lower, upper), axis=1, initial=np.inf)

    risk = problem.risk[:, 0, 0]
    reward = side * problem.reward[:, 0] - (borrow_fee * shorts + trading * sizes).sum(axis=1)
    borrows_from = np.where(net > 0, unborrowed / net, np.inf)
    size = np.minimum(
        reward / risk, np.maximum(borrows_from, (reward - margin_spread * net) / risk)
    )
    size = np.where(least <= most, size.clip(least, most), np.nan)
    interest = margin_spread * np.maximum(net * size - unborrowed, 0)
    return side * size, risk * size**2 / 2 - reward * size + interest
