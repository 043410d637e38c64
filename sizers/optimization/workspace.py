"""The active-set method's state: each asset's linear segment, and each limit's multiplier."""

from typing import NamedTuple, Self

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records
from backtester.compiled import step
from backtester.sizers.optimization.problem import LOAN, Problem

TOLERANCE = 1e-11  # in weights: passing a breakpoint or a limit by this much is rounding

ASSET = np.dtype(
    [
        *((name, "f8") for name in ("weight", "held", "floor", "cap", "borrow_fee", "trading")),
        *((name, "f8") for name in ("low", "high")),  # the breakpoints on either side
        *((name, "f8") for name in ("short", "buying")),  # between them: 1 or 0, and 1 or −1
        *((name, "f8") for name in ("gain", "way")),  # the descent if it is released, and 1 or −1
        *((name, "?") for name in ("free", "kink_at_zero", "kink_at_held")),
    ],
    align=True,
)
ROW = np.dtype(
    [
        *((name, "f8") for name in ("lower", "upper", "on_shorts", "on_turnover")),
        *((name, "f8") for name in ("value", "rate")),  # now, and its change over the step
        ("multiplier", "f8"),  # the Lagrange multiplier: above zero at or beyond the upper limit
        ("at", "f8"),  # the bound at which it is active, or NaN
    ],
    align=True,
)


class Workspace(NamedTuple):
    """The state of one solve, in arrays that the next one uses again."""

    assets: Records
    sums: Records
    slots: Ints  # each asset's row of the risk, or −1 if it has none and must stay at zero
    free: Ints  # in the order of the factor's rows
    factor: Floats  # of the free assets' risk
    gradient: Floats  # of the quadratic part
    move: Floats  # the step, by free asset
    normals: Floats  # the sums' slopes, divided by the factor
    gram_factor: Floats  # the Cholesky factor of their Gram matrix
    multipliers: Floats

    @classmethod
    def of(cls, assets: int, sums: int) -> Self:
        state = np.empty(assets, ASSET), np.empty(sums, ROW), np.arange(assets), np.arange(assets)
        shapes = (assets, assets), (assets,), (assets,), (sums, assets), (sums, sums), (sums,)
        return cls(*state, *(np.empty(shape) for shape in shapes))


@step
def initialise(
    problem: Problem, decision: int, held: Floats, start: Floats, penalty: float, work: Workspace
) -> float:
    """Begin at `start`, within the bounds. Return the objective's typical slope.

    A limit that the start violates is penalised, at `penalty` times that slope, until it is met.
    """
    counts_shorts = counts_turnover = False
    for row in range(len(work.sums)):
        total, given = work.sums[row], problem.sums[decision, row]
        total.lower, total.upper, total.value, total.at = given.lower, given.upper, 0.0, np.nan
        total.on_shorts, total.on_turnover = given.on_shorts, given.on_turnover
        counts_shorts |= total.on_shorts > 0
        counts_turnover |= total.on_turnover > 0

    unit = 0.0
    for place in range(len(held)):
        asset, known = work.assets[place], problem.known[decision, place]
        asset.floor, asset.cap = problem.least[decision, place], problem.most[decision, place]
        asset.weight, asset.held = min(max(start[place], asset.floor), asset.cap), held[place]
        asset.borrow_fee = problem.charges.borrow_fee[decision, place]
        asset.trading = problem.charges.trading[decision, place]
        asset.kink_at_zero = counts_shorts or asset.borrow_fee > 0
        asset.kink_at_held = counts_turnover or asset.trading > 0
        find_segment(asset, 1.0)
        asset.gain = 0.0
        reward = problem.reward[decision, place] + problem.turnover_penalty * asset.held
        work.gradient[place] = -reward
        if known:
            unit = max(unit, problem.variances[decision, place] + abs(reward) + asset.trading)
        for row in range(len(work.sums)):
            total = work.sums[row]
            total.value += slope(total, problem.rows[decision, row, place], asset) * asset.weight
            total.value -= total.on_turnover * asset.buying * asset.held

    for row in range(len(work.sums)):
        total = work.sums[row]
        multiplier = problem.charges.margin_spread[decision] if row == LOAN else penalty * unit
        total.upper = total.upper if multiplier else np.inf
        total.multiplier = multiplier * violation(total)
    return unit


@step
def find_segment(asset: Record, direction: float) -> None:
    """Find the linear segment that the weight is in. At a breakpoint, `direction` chooses."""
    is_short = asset.weight < 0 if asset.weight else direction < 0
    buying = asset.weight > asset.held if asset.weight != asset.held else direction > 0
    low, high = asset.floor, asset.cap
    if asset.kink_at_zero:
        low, high = (low, min(high, 0.0)) if is_short else (max(low, 0.0), high)
    if asset.kink_at_held:
        low, high = (max(low, asset.held), high) if buying else (low, min(high, asset.held))
    asset.low, asset.high, asset.short, asset.buying = low, high, is_short, 2 * buying - 1


@step
def slope(total: Record, coefficient: float, asset: Record) -> float:
    """How a sum changes with one asset's weight."""
    return float(coefficient - total.on_shorts * asset.short + total.on_turnover * asset.buying)


@step
def reduced_cost(rows: Floats, place: int, work: Workspace) -> float:
    """The derivative of the Lagrangian with respect to one asset's weight."""
    asset = work.assets[place]
    cost = work.gradient[place] - asset.borrow_fee * asset.short + asset.trading * asset.buying
    for row in range(len(rows)):
        cost += work.sums[row].multiplier * slope(work.sums[row], rows[row, place], asset)
    return float(cost)


@step
def is_active(total: Record) -> bool:
    return not np.isnan(total.at)


@step
def violation(total: Record) -> int:
    """1 above the upper limit, −1 below the lower, and otherwise 0."""
    return int(total.value > total.upper + 10 * TOLERANCE) - int(
        total.value < total.lower - 10 * TOLERANCE
    )
