"""Searching the efficient frontier for the point that is best by another measure."""

from collections.abc import Callable

import numpy as np

from backtester.arrays import Floats
from backtester.sizers.estimation.matrices import diagonal, reciprocal, times
from backtester.sizers.optimization.problem import Constraints, Objective
from backtester.sizers.optimization.solver import QuadraticProgram

MAX_STEPS = 100
WIDEST = 1e3  # the highest risk tolerance tried, in the largest variance over the largest mean

Ratio = Callable[[Floats, Floats], tuple[Floats, Floats]]


def efficient_bets(objective: Objective, constraints: Constraints, ratio: Ratio) -> Floats:
    """Minimise ½·variance − λ·mean, at the risk tolerance λ that equals its own book's `ratio`.

    `ratio` gives a numerator and a denominator from a book's mean and variance. The root is found
    by secants within a bracket. Where there is none, the bets are those of the highest λ.
    """
    known, risk, mean = objective.known, objective.risk, objective.reward * objective.known
    high = WIDEST * (diagonal(risk) * known).max(axis=1) * reciprocal(np.abs(mean).max(axis=1))
    low, tolerance, bets = np.zeros(len(high)), high.copy(), np.zeros(known.shape)
    last, last_gap = np.zeros((2, len(high)))
    rows = np.arange(len(high))
    for attempt in range(MAX_STEPS):
        now, part = tolerance[rows], objective.take(rows)
        program = QuadraticProgram(part._replace(reward=now[:, None] * mean[rows]), constraints)
        bets[rows] = book = program.solve_all(bets[rows] * (attempt > 1))
        above, below = ratio(np.vecdot(book, mean[rows]), np.vecdot(book, times(part.risk, book)))
        gap = above - now * below
        low[rows], high[rows] = np.where(gap > 0, (now, high[rows]), (low[rows], now))
        slope = (gap - last_gap[rows]) * reciprocal(now - last[rows]) if attempt else -below
        guess, last[rows], last_gap[rows] = now - gap * reciprocal(slope), now, gap
        is_inside = (low[rows] < guess) & (guess < high[rows])
        middle = np.sqrt(np.maximum(low[rows], high[rows] / 100) * high[rows])
        tolerance[rows] = np.where(is_inside, guess, middle)
        rows = rows[(np.abs(gap) > 1e-12 * above) & (high[rows] - low[rows] > 1e-12 * high[rows])]
        if not len(rows):
            break
    return bets
