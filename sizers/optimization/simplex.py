"""A compiled simplex method for a sum of piecewise-linear terms, as in quantile regression.

Each term is a linear function of the variables, charged at one slope below zero and another above.
A vertex holds as many terms at zero as there are variables. A step releases one of them and goes
on, past other terms' zeros, for as long as the sum falls (Barrodale and Roberts, 1973). So a
scenario needs no slack variable, and a limit is a term with a steep slope.
"""

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.compiled import inlined, kernel
from backtester.models.linalg import dot

SMALLEST_PIVOT = 1e-9
OPTIMALITY_TOLERANCE = 1e-10


@kernel
def minimise(
    tableau: Floats, values: Floats, slopes: tuple[Floats, Floats], current: Floats, active: Ints
) -> bool:
    """Pivot in place, until `values` are the terms' at a minimum. Return whether one was found.

    `tableau` is variable × term. `active` are the terms that are the variables themselves.
    `slopes` are those below and above zero, and `current` is each term's own: zero while active.
    """
    below, above = slopes
    for _ in range(20 * len(values)):
        steepest, released, direction, rate = -OPTIMALITY_TOLERANCE, -1, 0.0, 0.0
        for row in range(len(active)):
            others = dot(tableau[row], current)
            up, down = others + above[active[row]], -others - below[active[row]]
            if min(up, down) < 0:
                steepness = min(up, down) / np.sqrt(dot(tableau[row], tableau[row]))
                if steepness < steepest:
                    steepest, released, rate = steepness, row, min(up, down)
                    direction = 1.0 if up < down else -1.0
        if released < 0:
            return True
        current[active[released]] = (above if direction > 0 else below)[active[released]]
        blocking = line_search(tableau[released], direction, rate, values, slopes, current)
        if blocking < 0:
            return False
        active[released], current[blocking] = blocking, 0.0
        pivot(tableau, values, released, blocking)
    return False


@inlined
def line_search(
    edge: Floats,
    direction: float,
    rate: float,
    values: Floats,
    slopes: tuple[Floats, Floats],
    current: Floats,
) -> int:
    """The term at whose zero the sum stops falling, or −1. Those passed change their slopes."""
    below, above = slopes
    flat = -OPTIMALITY_TOLERANCE * (1 - rate)  # rounding grows with the slopes that cancel
    while True:
        nearest, distance, jump = -1, np.inf, 0.0
        for term in range(len(values)):
            change = direction * edge[term]
            ahead = (above[term] if change > 0 else below[term]) - current[term]
            if ahead and abs(change) > SMALLEST_PIVOT and -values[term] / change < distance:
                nearest, distance, jump = term, -values[term] / change, ahead
        if nearest < 0:
            return nearest
        rate += jump * direction * edge[nearest]
        if rate >= flat:
            return nearest
        current[nearest] = above[nearest] if jump > 0 else below[nearest]


@inlined
def pivot(tableau: Floats, values: Floats, row: int, column: int) -> None:
    """Move along a row to the zero of a term, which then takes that row."""
    edge, size, distance = tableau[row], tableau[row, column], values[column]
    for term in range(len(edge)):
        edge[term] /= size
        values[term] -= distance * edge[term]
    for other in range(len(tableau)):
        target, factor = tableau[other], tableau[other, column]
        if other != row and factor:
            for term in range(len(edge)):
                target[term] -= factor * edge[term]
