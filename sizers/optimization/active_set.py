"""The compiled way through a `Problem` whose views are single assets: a primal active-set method.

Fees and limits are linear in an asset's weight between its corners: its bounds, zero, and the
weight held. So each asset is either pinned at a corner or free between two, and each sum is either
at a limit or not. A Newton step on the free assets runs until it meets a corner or a limit. Where
it meets none, the pin or limit that costs most is let go. When none costs anything, the
Karush–Kuhn–Tucker conditions hold, and the weights are the optimum.
"""

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import step, summing_kernel
from backtester.sizers.optimization.cholesky import add, backward, dot, extend, forward, remove
from backtester.sizers.optimization.problem import LOAN, Problem
from backtester.sizers.optimization.workspace import (
    SLACK,
    Desk,
    broken,
    face,
    is_held,
    lay_out,
    marginal,
    slope,
)

ROUNDING = 1e-13  # of a step's length
NO_GAIN = 1e-13  # of the objective's typical slope
SOLVED, BROKEN, STUCK = range(3)  # the optimum meets every limit, or does not, or was not reached


@summing_kernel
def descend(
    problem: Problem, first: int, held: Floats, weights: Floats, fine: float, desk: Desk
) -> int:
    """Take each row of `weights`, a decision from `first` on, to its optimum, or to NaN.

    Return how the last one ended.
    """
    ending = STUCK
    for row in range(len(weights)):
        unit = lay_out(problem, first + row, held, weights[row], fine, desk)
        ending = settle(problem, first + row, unit, desk)
        for place in range(len(held)):
            asset = desk.assets[place]
            weights[row, place] = (
                min(max(asset.weight, asset.floor), asset.cap) if ending == SOLVED else np.nan
            )
    return ending


@step
def settle(problem: Problem, decision: int, unit: float, desk: Desk) -> int:
    risk, rows, size = problem.risk[decision], problem.rows[decision], 0
    for place in range(len(risk)):
        asset = desk.assets[place]
        add(desk.gradient, risk[place], asset.weight, len(risk))
        asset.free = asset.low < asset.weight < asset.high
        desk.free[size] = place
        size += asset.free

    factored = 0
    for _ in range(50 + 10 * len(risk)):
        for row in range(factored, size):
            for column in range(row + 1):
                desk.factor[row, column] = risk[desk.free[row], desk.free[column]]
            extend(desk.factor, row)
        if not factor_limits(rows, size, desk):
            return STUCK
        newton_step(rows, size, desk)
        factored, arrived = advance(risk, size, desk)
        size = factored
        if arrived:
            size, optimal = let_go(rows, size, problem.charges.margin_spread[decision], unit, desk)
            if optimal:
                for row in range(LOAN + 1, len(desk.sums)):
                    optimal &= not broken(desk.sums[row])
                if np.isfinite(desk.sums[LOAN].value):
                    return SOLVED if optimal else BROKEN
                break
    return STUCK


@step
def factor_limits(rows: Floats, size: int, desk: Desk) -> bool:
    """Prepare to project on the limits held. Return False if they are too alike to tell apart."""
    for row in range(len(rows)):
        total, normal = desk.sums[row], desk.normals[row]
        for other in range(row + 1):
            desk.overlap[row, other] = other == row
        if is_held(total):
            total.price = 0.0
            for slot in range(size):
                place = desk.free[slot]
                normal[slot] = slope(total, rows[row, place], desk.assets[place])
            forward(desk.factor, size, normal)
            for other in range(row + 1):
                if is_held(desk.sums[other]):
                    desk.overlap[row, other] = dot(normal, desk.normals[other], size)
            length = np.sqrt(desk.overlap[row, row])
            extend(desk.overlap, row)
            if not desk.overlap[row, row] > 1e-7 * length:
                return False
    return True


@step
def newton_step(rows: Floats, size: int, desk: Desk) -> None:
    """Find the free assets' best move along the limits held, and those limits' prices."""
    for slot in range(size):
        desk.move[slot] = -marginal(rows, desk.free[slot], desk)
    forward(desk.factor, size, desk.move)
    for _ in range(2):  # the second pass takes out what rounding left of the first
        project(size, desk)
    backward(desk.factor, size, desk.move)
    for row in range(len(rows)):
        total = desk.sums[row]
        total.rate = 0.0
        for slot in range(size):
            place = desk.free[slot]
            total.rate += slope(total, rows[row, place], desk.assets[place]) * desk.move[slot]


@step
def project(size: int, desk: Desk) -> None:
    for row in range(len(desk.sums)):
        total, desk.prices[row] = desk.sums[row], 0.0
        if is_held(total):
            desk.prices[row] = dot(desk.normals[row], desk.move, size) + total.value - total.at
    forward(desk.overlap, len(desk.sums), desk.prices)
    backward(desk.overlap, len(desk.sums), desk.prices)
    for row in range(len(desk.sums)):
        desk.sums[row].price += desk.prices[row]
        add(desk.move, desk.normals[row], -desk.prices[row], size)


@step
def advance(risk: Floats, size: int, desk: Desk) -> tuple[int, bool]:
    """Move as far as the first corner or limit. Return the number free, and if there was none."""
    share, stop, corner = 1.0, -1, 0.0
    slack = SLACK + ROUNDING * np.sqrt(dot(desk.move, desk.move, size))
    for slot in range(size + len(desk.sums)):
        if slot < size:
            asset = desk.assets[desk.free[slot]]
            now, change, low, high = asset.weight, desk.move[slot], asset.low, asset.high
        else:
            total = desk.sums[slot - size]
            now, change = total.value, 0.0 if is_held(total) else total.rate
            low, high = total.lower, total.upper
            if total.price:  # beyond a limit, the only corner is the way back in
                low, high = (high, np.inf) if total.price > 0 else (-np.inf, low)
        wall = high if change > 0 else low
        if change and (now + change - wall) * np.sign(change) > slack:
            reach = max((wall - now) / change, 0.0)
            if reach < share:
                share, stop, corner = reach, slot, wall

    for slot in range(size):
        desk.assets[desk.free[slot]].weight += share * desk.move[slot]
        add(desk.gradient, risk[desk.free[slot]], share * desk.move[slot], len(risk))
    for row in range(len(desk.sums)):
        desk.sums[row].value += share * desk.sums[row].rate
    if stop >= size:
        desk.sums[stop - size].at = corner
    elif stop >= 0:
        asset = desk.assets[desk.free[stop]]
        asset.weight, asset.free = corner, False
        remove(desk.factor, size, stop, desk.move, desk.normals[0])
        size -= 1
        for slot in range(stop, size):
            desk.free[slot] = desk.free[slot + 1]
    return size, stop < 0


@step
def let_go(rows: Floats, size: int, spread: float, unit: float, desk: Desk) -> tuple[int, bool]:
    """Release a limit that pulls, or the costliest pin. Return the number free, and if done."""
    most, best, way = NO_GAIN * unit, -1, 0.0
    for row in range(len(rows)):
        total = desk.sums[row]
        if row != LOAN and total.price and not (is_held(total) or broken(total)):
            total.price = 0.0  # it was mended along with a limit just like it
            return size, False
        if is_held(total) and total.lower < total.upper:
            pulls = (total.price if total.at == total.lower else -total.price) > most
            if pulls or (row == LOAN and total.price > spread + most):
                total.at, total.price = np.nan, 0.0 if pulls else spread
                return size, False

    for place in range(rows.shape[1]):
        asset = desk.assets[place]
        for side in range(0 if asset.free else 2):
            direction = 1.0 - 2 * side
            if asset.weight != (asset.floor if side else asset.cap):
                face(asset, direction)
                gain = -direction * marginal(rows, place, desk)
                if gain > most:
                    most, best, way = gain, place, direction
    if best < 0:
        return size, True
    face(desk.assets[best], way)
    desk.assets[best].free, desk.free[size] = True, best
    return size + 1, False
