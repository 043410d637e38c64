"""A compiled primal active-set method, for a `Problem` whose views are single assets.

Fees and limits are piecewise linear in an asset's weight, with breakpoints at its bounds, at zero
and at the weight held. Each asset is either fixed at a breakpoint or free between two, and each
linear limit is either active or not. A Newton step on the free assets stops at the first breakpoint
or limit, which becomes active. After a full step, constraints whose multipliers have the wrong sign
are released. When there is none, the Karush–Kuhn–Tucker conditions hold.
"""

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import step, summing_kernel
from backtester.models.linalg import dot
from backtester.sizers.optimization.cholesky import add, backward, extend, forward, remove
from backtester.sizers.optimization.problem import LOAN, Problem
from backtester.sizers.optimization.workspace import (
    TOLERANCE,
    Workspace,
    find_segment,
    initialise,
    is_active,
    reduced_cost,
    slope,
    violation,
)

ROUNDING = 1e-13  # of a step's length
OPTIMALITY_TOLERANCE = 1e-13  # of the objective's typical slope
GROWTH = 4  # for each this many free assets, one more is released at a time
SOLVED, INFEASIBLE, FAILED = range(3)


@summing_kernel
def solve_batch(
    problem: Problem, first: int, held: Floats, weights: Floats, penalty: float, work: Workspace
) -> int:
    """Solve the decisions from `first` on, each starting at its row of `weights`, in place.

    A row that is not solved becomes NaN. Return the status of the last.
    """
    status = FAILED
    for row in range(len(weights)):
        unit = initialise(problem, first + row, held, weights[row], penalty, work)
        status = solve_one(problem, first + row, unit, work)
        for place in range(len(held)):
            asset = work.assets[place]
            weights[row, place] = (
                min(max(asset.weight, asset.floor), asset.cap) if status == SOLVED else np.nan
            )
    return status


@step
def solve_one(problem: Problem, decision: int, unit: float, work: Workspace) -> int:
    risk, rows, size = problem.risk[decision], problem.rows[decision], 0
    for place in range(len(work.assets)):
        asset, slot = work.assets[place], work.slots[place]
        if slot >= 0:
            add(work.gradient, risk[slot], asset.weight, len(work.assets))
        asset.free = slot >= 0 and asset.low < asset.weight < asset.high
        work.free[size] = place
        size += asset.free

    factored = 0
    for _ in range(50 + 10 * len(work.assets)):
        for row in range(factored, size):
            own = risk[work.slots[work.free[row]]]
            for column in range(row + 1):
                work.factor[row, column] = own[work.free[column]]
        extend(work.factor, factored, size)
        if not factor_limits(rows, size, work):
            return FAILED
        newton_step(rows, size, work)
        factored, full_step = ratio_test(risk, size, work)
        size = factored
        if full_step:
            size, optimal = release_constraint(
                rows, size, problem.charges.margin_spread[decision], unit, work
            )
            if optimal:
                for row in range(LOAN + 1, len(work.sums)):
                    optimal &= not violation(work.sums[row])
                if np.isfinite(work.sums[LOAN].value):
                    return SOLVED if optimal else INFEASIBLE
                break
    return FAILED


@step
def factor_limits(rows: Floats, size: int, work: Workspace) -> bool:
    """Factor the active limits' Gram matrix. Return False if they are linearly dependent."""
    for row in range(len(rows)):
        total, normal = work.sums[row], work.normals[row]
        for other in range(row + 1):
            work.gram_factor[row, other] = other == row
        if is_active(total):
            total.multiplier = 0.0
            for slot in range(size):
                place = work.free[slot]
                normal[slot] = slope(total, rows[row, place], work.assets[place])
            forward(work.factor, 0, size, normal)
            for other in range(row + 1):
                if is_active(work.sums[other]):
                    work.gram_factor[row, other] = dot(normal[:size], work.normals[other])
            length = np.sqrt(work.gram_factor[row, row])
            extend(work.gram_factor, row, row + 1)
            if not work.gram_factor[row, row] > 1e-7 * length:
                return False
    return True


@step
def newton_step(rows: Floats, size: int, work: Workspace) -> None:
    """Find the free assets' Newton step along the active limits, and their multipliers."""
    for slot in range(size):
        work.move[slot] = -reduced_cost(rows, work.free[slot], work)
    forward(work.factor, 0, size, work.move)
    for _ in range(2):  # the second pass takes out what rounding left of the first
        project(size, work)
    backward(work.factor, size, work.move)
    for row in range(len(rows)):
        total = work.sums[row]
        total.rate = 0.0
        for slot in range(size):
            place = work.free[slot]
            total.rate += slope(total, rows[row, place], work.assets[place]) * work.move[slot]


@step
def project(size: int, work: Workspace) -> None:
    for row in range(len(work.sums)):
        total, work.multipliers[row] = work.sums[row], 0.0
        if is_active(total):
            work.multipliers[row] = (
                dot(work.move[:size], work.normals[row]) + total.value - total.at
            )
    forward(work.gram_factor, 0, len(work.sums), work.multipliers)
    backward(work.gram_factor, len(work.sums), work.multipliers)
    for row in range(len(work.sums)):
        work.sums[row].multiplier += work.multipliers[row]
        add(work.move, work.normals[row], -work.multipliers[row], size)


@step
def ratio_test(risk: Floats, size: int, work: Workspace) -> tuple[int, bool]:
    """Step to the first blocking constraint. Return the number free, and whether none blocked."""
    share, stop, blocking = 1.0, -1, 0.0
    tolerance = TOLERANCE + ROUNDING * np.sqrt(dot(work.move[:size], work.move))
    freedom = size
    for row in range(len(work.sums)):
        freedom -= is_active(work.sums[row])
    # Where the limits leave no freedom, the step only mends rounding, and nothing may block it.
    for slot in range(size + len(work.sums) if freedom > 0 else 0):
        if slot < size:
            asset = work.assets[work.free[slot]]
            now, change, low, high = asset.weight, work.move[slot], asset.low, asset.high
        else:
            total = work.sums[slot - size]
            now, change = total.value, 0.0 if is_active(total) else total.rate
            low, high = total.lower, total.upper
            if total.multiplier:  # beyond a limit, the only breakpoint is that limit
                low, high = (high, np.inf) if total.multiplier > 0 else (-np.inf, low)
        bound = high if change > 0 else low
        if change and (now + change - bound) * np.sign(change) > tolerance:
            reach = max((bound - now) / change, 0.0)
            if reach < share:
                share, stop, blocking = reach, slot, bound

    for slot in range(size):
        place, moved = work.free[slot], share * work.move[slot]
        work.assets[place].weight += moved
        add(work.gradient, risk[work.slots[place]], moved, len(work.assets))
    for row in range(len(work.sums)):
        work.sums[row].value += share * work.sums[row].rate
    if stop >= size:
        work.sums[stop - size].at = blocking
    elif stop >= 0:
        asset = work.assets[work.free[stop]]
        asset.weight, asset.free = blocking, False
        remove(work.factor, size, stop, work.move, work.normals[0])
        size -= 1
        for slot in range(stop, size):
            work.free[slot] = work.free[slot + 1]
    return size, stop < 0


@step
def release_constraint(
    rows: Floats, size: int, spread: float, unit: float, work: Workspace
) -> tuple[int, bool]:
    """Release constraints that impede descent. Return the number free, and whether none did."""
    most = OPTIMALITY_TOLERANCE * unit
    for row in range(len(rows)):
        total = work.sums[row]
        if row != LOAN and total.multiplier and not (is_active(total) or violation(total)):
            total.multiplier = 0.0  # it became feasible together with a duplicate limit
            return size, False
        if is_active(total) and total.lower < total.upper:
            wrong_sign = (total.multiplier if total.at == total.lower else -total.multiplier) > most
            if wrong_sign or (row == LOAN and total.multiplier > spread + most):
                total.at, total.multiplier = np.nan, 0.0 if wrong_sign else spread
                return size, False

    for place in range(rows.shape[1]):
        asset = work.assets[place]
        asset.gain = 0.0
        for side in range(0 if asset.free else 2):
            direction = 1.0 - 2 * side
            if asset.weight != (asset.floor if side else asset.cap):
                find_segment(asset, direction)
                gain = -direction * reduced_cost(rows, place, work)
                if gain > max(most, asset.gain):
                    asset.gain, asset.way = gain, direction
        work.move[place] = asset.gain if work.slots[place] >= 0 else 0.0
    freed = release_steepest(size, work)
    return freed, freed == size


@step
def release_steepest(size: int, work: Workspace) -> int:
    """Free the assets with the largest gains, which are in `move`. Return the number free."""
    for _ in range(1 + size // GROWTH):
        best, most = -1, 0.0
        for place in range(len(work.move)):
            if work.move[place] > most:
                best, most = place, work.move[place]
        if best < 0:
            break
        find_segment(work.assets[best], work.assets[best].way)
        work.assets[best].free, work.free[size], work.move[best] = True, best, 0.0
        size += 1
    return size
