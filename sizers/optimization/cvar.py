"""Least conditional value at risk, as Rockafellar and Uryasev's linear program (2000).

Minimise t + Σ probability × max(loss − t, 0) / (1 − confidence), over the bets and t.
"""

import numpy as np

from backtester.arrays import Floats, for_kernel
from backtester.sizers.estimation.matrices import diagonal
from backtester.sizers.optimization.simplex import minimise
from backtester.sizers.optimization.slack_variables import StandardForm
from backtester.sizers.optimization.solver import RESOLUTION, QuadraticProgram

PENALTY = 1e3  # on a violated limit, in units of the largest loss
PERTURBATION = 1e-13


def least_cvar(program: QuadraticProgram, returns: Floats, tail_weights: Floats) -> Floats:
    """The bets under the limits of `program`, or NaN. `returns` are decision × view × scenario.

    `tail_weights` are the scenarios' probabilities over 1 − confidence.
    """
    problem, baskets = program.problem, program.baskets
    known, views = problem.known, problem.known.shape[1]
    if baskets is None:  # each view has its asset's bounds already
        baskets = np.zeros((*known.shape, views))
        diagonal(baskets)[:] = known
        problem = problem._replace(floor=np.full(views, -np.inf), cap=np.full(views, np.inf))
        if problem.least.min() >= 0:
            problem.sums["on_shorts"] = 0.0  # which spares a slack variable for each short
    form, losses = StandardForm(problem, baskets), -returns * known[..., None]
    losses /= np.abs(losses).max(axis=(1, 2), keepdims=True).clip(min=1e-300)
    bets = np.zeros(known.shape)
    for row in np.flatnonzero(known.any(axis=1)):
        limits = form.matrix[row], form.lower[row], form.upper[row]
        bets[row] = solve_one(losses[row], tail_weights[row], *limits)
    if program.baskets is not None:
        return bets
    columns = losses, problem.rows.mT, problem.least[..., None], problem.most[..., None]
    return shared_by_duplicates(bets, np.concatenate(columns, axis=2))


def solve_one(
    losses: Floats, tail_weights: Floats, matrix: Floats, lower: Floats, upper: Floats
) -> Floats:
    """`lower` and `upper` limit each variable, bets first, and then each row of `matrix`."""
    (views, scenarios), size = losses.shape, matrix.shape[1]
    # A variable's own term carries any bound of zero. Every other bound is a further term.
    rows, own = np.concatenate([np.eye(size), matrix]), np.arange(len(lower)) < size
    floors, caps = (np.isfinite(bound) & ~(own & (bound == 0)) for bound in (lower, upper))
    coefficients = np.concatenate([rows[:size], -rows[floors], rows[caps]])
    count = len(coefficients)  # the terms after these are the scenarios, and last t itself

    tableau = np.zeros((size + 1, count + scenarios + 1))
    tableau[:size, :count], tableau[:views, count:-1] = coefficients.T, losses
    tableau[size, count:-1], tableau[size, -1] = -1.0, 1.0
    values, below, above = np.zeros((3, tableau.shape[1]))
    values[size:count] = np.concatenate([lower[floors], -upper[caps]])
    # Ties, as on a T-bill fund's many unchanged days, would make the simplex method cycle.
    values[size:-1] -= PERTURBATION * (2 + np.cos(np.arange(len(values) - size - 1)))
    below[:size], above[:size] = -PENALTY * (lower[:size] == 0), PENALTY * (upper[:size] == 0)
    above[size:count], above[count:-1], below[-1], above[-1] = PENALTY, tail_weights, 1.0, 1.0
    current, active = np.where(values > 0, above, 0.0), np.append(np.arange(size), len(values) - 1)
    found = minimise(tableau, values, (for_kernel(below), for_kernel(above)), current, active)
    violations = np.maximum(values * below, values * above)[:count] / PENALTY
    return values[:views] if found and violations.max() < RESOLUTION else np.full(views, np.nan)


def shared_by_duplicates(bets: Floats, columns: Floats) -> Floats:
    """A vertex gives all to one of several identical views. Their mean is as good."""
    key = np.arctan(columns) @ np.cos(np.arange(columns.shape[2]))
    same = np.abs(key[:, :, None] - key[:, None, :]) < 1e-12
    return (same * bets[:, None, :]).sum(axis=2) / same.sum(axis=2)  # type: ignore[no-any-return]
