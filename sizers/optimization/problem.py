"""The one program behind every optimising sizer.

    minimise  ½ xᵀ·risk·x − reward·x + fees on shorts, loans and trades
    over bets x on the views, with bounds on each asset's weight and limits on sums of weights.

Every array has a row for each of a batch of decisions.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from backtester.arrays import Flags, Floats, Records, for_kernel
from backtester.contracts import Legs
from backtester.sizers.estimation.matrices import FactorModel, Matrices, dense, diagonal, times
from backtester.sizers.optimization.limits import Bounds, Limit, LinearLimit

LOAN, NET_EXPOSURE = 0, 1  # the places of these sums; the second only if it is limited

SUM = np.dtype(
    [("lower", "f8"), ("upper", "f8"), ("on_shorts", "f8"), ("on_turnover", "f8")], align=True
)


class Objective(NamedTuple):
    known: Flags  # there is no bet on the other views
    risk: Matrices
    reward: Floats
    legs: Legs | None = None
    side: Floats | None = None  # the sign that each bet must have, unless it is zero
    budget: Floats | None = None  # what each view counts for in the net exposure
    target: tuple[Floats, Floats] | None = None  # a row over the views, and what it must equal

    def take(self, rows: Any) -> "Objective":
        """Some decisions of an objective without a target."""
        known, risk, reward, legs, side, budget, _ = self
        side, budget = (None if part is None else part[rows] for part in (side, budget))
        legs = legs and legs.take(rows)
        return Objective(known[rows], risk[rows], reward[rows], legs, side, budget)


class Charges(NamedTuple):
    """What the objective pays, for one bar, per unit of weight."""

    borrow_fee: Floats  # decision × asset
    margin_spread: Floats
    trading: Floats  # decision × asset

    @classmethod
    def none(cls, assets: int, decisions: int = 1) -> Self:
        each = np.zeros((decisions, assets))
        return cls(each, np.zeros(decisions), each.copy())

    def take(self, rows: Any) -> "Charges":
        return Charges(*(charge[rows] for charge in self))

    def on(self, weights: Floats) -> Floats:
        """The fees for holding each decision's book."""
        shorts = (self.borrow_fee * np.maximum(-weights, 0)).sum(axis=1)
        return shorts + self.margin_spread * np.maximum(weights.sum(axis=1) - 1, 0)  # type: ignore[no-any-return]


class Constraints(NamedTuple):
    """The limits on one set of assets. The first sum is the loan: what it exceeds one by."""

    floor: Floats
    cap: Floats
    rows: Floats  # sum × asset
    sums: Records

    @classmethod
    def of(cls, limits: Sequence[Limit], assets: int) -> Self:
        free = np.full(assets, np.inf)
        bounds = [Bounds("", -free, free), *(x for x in limits if isinstance(x, Bounds))]
        sums = [
            LinearLimit("", np.ones(assets), -np.inf, 1.0),
            *(x for x in limits if isinstance(x, LinearLimit)),
        ]
        return cls(
            np.max([bound.floor for bound in bounds], axis=0),
            np.min([bound.cap for bound in bounds], axis=0),
            np.array([limit.row for limit in sums]),
            np.array([(x.lower, x.upper, x.on_shorts, x.on_turnover) for x in sums], SUM),
        )


class Problem(NamedTuple):
    known: Flags
    risk: Any  # `Matrices`; the kernel takes the rows that `Workspace.slots` points to
    variances: Floats  # its diagonal
    reward: Floats
    rows: Floats  # decision × sum × view
    sums: Records
    least: Floats  # the bounds on each view's bet
    most: Floats
    floor: Floats  # by asset alone, as is the cap
    cap: Floats
    charges: Charges
    turnover_penalty: float  # on half the squared change; `risk` has its quadratic part

    def take(self, rows: Any) -> "Problem":
        *batched, floor, cap, charges, penalty = self
        return Problem._make([*(x[rows] for x in batched), floor, cap, charges.take(rows), penalty])


def build_problem(
    objective: Objective, constraints: Constraints, charges: Charges, turnover_penalty: float
) -> tuple[Problem, Floats | None, bool]:
    """The problem, its baskets if the views have legs, and whether the sides waived a limit."""
    known, risk, reward, legs, side, budget, target = objective
    floor, cap, on_assets, limits = constraints
    baskets = None if legs is None else baskets_of(legs, known, len(floor))
    if turnover_penalty and baskets is not None:
        risk = dense(risk) + turnover_penalty * baskets.mT @ baskets
    elif turnover_penalty:
        risk = risk.copy()
        diagonal(risk)[:] += turnover_penalty

    count = len(limits)
    rows = np.empty((len(known), count + (target is not None), known.shape[1]))
    sums = np.zeros(rows.shape[:2], SUM)
    rows[:, :count], sums[:, :count] = on_assets if baskets is None else on_assets @ baskets, limits
    if budget is not None:
        rows[:, NET_EXPOSURE] = budget
    least, most = bounds_on_bets(known, side, (floor, cap) if legs is None else (-np.inf, np.inf))
    # As with an asset's own floor, a limit asks for nothing while none of its members has a view.
    waive_unreachable(rows[:, :count], sums[:, :count], known, known)
    waived = side is not None and waive_unreachable(
        rows[:, :count], sums[:, :count], most > 0, least < 0
    )
    if target is not None:
        size = np.abs(target[0]).max(axis=1).clip(min=1e-30)  # so that it is met in weights' units
        rows[:, count] = target[0] / size[:, None]
        sums["lower"][:, count] = sums["upper"][:, count] = target[1] / size
    risk = risk if isinstance(risk, FactorModel) else for_kernel(risk)
    quadratic = for_kernel(known, np.bool_), risk, diagonal(risk).copy(), for_kernel(reward)
    problem = Problem(*quadratic, rows, sums, least, most, floor, cap, charges, turnover_penalty)
    return problem, baskets, waived


def bounds_on_bets(
    known: Flags, side: Floats | None, limits: tuple[Any, Any]
) -> tuple[Floats, Floats]:
    """The user's own bounds take priority over the sides: a `min_weight` asks for a position."""
    least, most = limits
    if side is not None:
        nearest_zero = np.minimum(np.maximum(least, 0.0), most)
        least = np.where(side < 0, least, nearest_zero)
        most = np.where(side > 0, most, nearest_zero)
    return for_kernel(np.where(known, least, 0.0)), for_kernel(np.where(known, most, 0.0))


def waive_unreachable(rows: Floats, sums: Records, may_buy: Flags, may_short: Flags) -> bool:
    """Let a sum be zero while no view may move it towards its limit. Return whether any was."""
    lower, upper = sums["lower"], sums["upper"]
    if lower.max() <= 0 <= upper.min():
        return False
    # Only the sums that zero does not meet, each turned so that it must be positive.
    toward = rows * ((lower > 0) * 1.0 - (upper < 0))[..., None]
    helps = (toward > 0) & may_buy[:, None] | (toward < 0) & may_short[:, None]
    stuck = ~helps.any(axis=2)
    too_high, too_low = stuck & (lower > 0), stuck & (upper < 0)
    lower[too_high] = upper[too_low] = 0.0
    return bool(too_high.any() or too_low.any())


def weights_of(bets: Floats, legs: Legs | None, known: Flags, assets: int) -> Floats:
    return bets if legs is None else times(baskets_of(legs, known, assets), bets)


def baskets_of(legs: Legs, known: Flags, assets: int) -> Floats:
    """Decision × asset × view: the weights that a unit bet on each known view takes."""
    decisions, views = known.shape
    baskets = np.zeros((decisions, assets, views))
    cells = (np.arange(decisions)[:, None, None], legs.asset, np.arange(views)[:, None])
    np.add.at(baskets, cells, np.where(known[..., None], legs.weight, 0.0))
    return baskets
