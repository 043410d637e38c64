"""Solving a batch of decisions, and detecting infeasible limits."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import kernel
from backtester.errors import ParameterError
from backtester.sizers.estimation.matrices import FactorModel, times
from backtester.sizers.optimization.active_set import FAILED, INFEASIBLE, solve_batch
from backtester.sizers.optimization.limits import Limit
from backtester.sizers.optimization.problem import (
    Charges,
    Constraints,
    Objective,
    Problem,
    build_problem,
)
from backtester.sizers.optimization.single_view import solve_single_view
from backtester.sizers.optimization.slack_variables import StandardForm
from backtester.sizers.optimization.workspace import Workspace

RESOLUTION = 1e-9  # weights that differ by less are the same
FEWEST_ROWS = 64  # of a factor model's matrix, that are formed at a time
# Costs, in the objective's typical slopes:
TURNOVER_PENALTY = 1e3  # of a trade, such that it outweighs all the rest
PENALTY = 1e4  # of a violated limit; more would cost precision
LARGEST_PENALTY = 1e8  # a limit that is still violated at this penalty cannot be met


class QuadraticProgram:
    """A batch of decisions under the same constraints. NaN bets mean that there is no solution.

    The compiled active-set method goes first. DAQP takes views with legs, whose fees do not
    separate by view, and any problem that the first neither solves nor proves infeasible.
    """

    def __init__(
        self,
        objective: Objective,
        constraints: Constraints,
        charges: Charges | None = None,
        turnover_penalty: float = 0.0,
    ) -> None:
        charges = charges or Charges.none(len(constraints.floor), len(objective.known))
        self.problem, self.baskets, self.waives_a_limit = build_problem(
            objective, constraints, charges, turnover_penalty
        )
        _, sums, views = self.problem.rows.shape
        self.work = Workspace.of(views, sums)

    def weights(self, bets: Floats) -> Floats:
        return bets if self.baskets is None else times(self.baskets, bets)

    def solve_all(self, guess: Floats | None = None) -> Floats:
        """The bets of every decision, where none depends on the book."""
        if self.baskets is not None:
            bets: Floats = np.full(self.problem.known.shape, np.nan)
            if bets.shape[1] == 1:
                bets = solve_single_view(self.problem, self.baskets[..., 0])
            for decision in np.flatnonzero(~np.isfinite(bets[:, 0])).tolist():
                bets[decision] = self.solve_with_daqp(decision, None)
            return bets
        bets = np.zeros(self.problem.known.shape) if guess is None else guess.copy()
        self.run(0, np.zeros(bets.shape[1]), bets, PENALTY)
        for decision in np.flatnonzero(np.isnan(bets[:, 0])).tolist():
            bets[decision] = self.fallback(decision, None)
        return bets

    def rebalance(self, decision: int, held: Floats) -> Floats:
        """One decision's weights, exactly equal to those held where no trade is meant."""
        if self.baskets is not None:
            weights = self.baskets[decision] @ self.solve_with_daqp(decision, held)
        else:
            bets = np.array(held, ndmin=2)
            self.run(decision, held, bets, PENALTY)
            weights = bets[0] if bets[0, 0] == bets[0, 0] else self.fallback(decision, held)
        snap(weights, held)
        return weights  # type: ignore[no-any-return]

    def run(self, first: int, held: Floats, bets: Floats, penalty: float) -> int:
        """The active-set method, as in `solve_batch`."""
        if not isinstance(self.problem.risk, FactorModel):
            return solve_batch(self.problem, first, held, bets, penalty, self.work)
        return [
            self.generate_rows(self.problem.take(slice(row, row + 1)), held, own[None], penalty)
            for row, own in enumerate(bets, first)
        ][-1]

    def generate_rows(self, problem: Problem, held: Floats, bets: Floats, penalty: float) -> int:
        """Solve on the assets held, then add those that would gain most, until none would."""
        slots, assets, rows = self.work.slots, self.work.assets, np.empty((0, len(held)))
        slots[:], wanted = -1, np.flatnonzero(bets[0].clip(problem.least[0], problem.most[0]))
        while True:
            slots[wanted] = len(rows) + np.arange(len(wanted))
            rows = np.concatenate([rows, problem.risk.rows(0, wanted)])
            known = problem._replace(risk=rows[None])
            status = solve_batch(known, 0, held, bets, penalty, self.work)
            gains = assets["gain"] * (slots < 0)
            if status == FAILED or not gains.any():
                return status
            count = min(
                max(FEWEST_ROWS, 2 * np.count_nonzero(assets["weight"])), np.count_nonzero(gains)
            )
            bets[0], wanted = np.where(slots < 0, 0.0, assets["weight"]), np.argsort(-gains)[:count]

    def solve_with_daqp(self, decision: int, held: Floats | None) -> Floats:
        known = self.problem.known[decision]
        if not known.any():
            return np.zeros(len(known))
        if self.baskets is not None:
            return self.standard_form.solve(decision, held)
        alone = StandardForm(self.problem.take([decision]), np.diag(known * 1.0)[None])
        return alone.solve(0, held)

    def fallback(self, decision: int, held: Floats | None) -> Floats:
        """DAQP is slow to prove that there is no solution, so that is ruled out first."""
        bets = np.zeros((1, self.problem.known.shape[1]))
        book = bets[0].copy() if held is None else held
        status = self.run(decision, book, bets, LARGEST_PENALTY)
        if status == INFEASIBLE and self.problem.known[decision].any():
            return np.full(len(book), np.nan)
        return self.solve_with_daqp(decision, held)

    @cached_property
    def standard_form(self) -> StandardForm:
        assert self.baskets is not None
        return StandardForm(self.problem, self.baskets)

    def with_least_turnover(self, decision: int) -> "QuadraticProgram":
        """That decision alone, with a cost that outweighs all else in place of its turnover cap."""
        program, problem = copy(self), self.problem.take([decision])
        vars(program).pop("standard_form", None)
        slopes = problem.variances[0] + np.abs(problem.reward[0])
        problem.charges.trading[:] = TURNOVER_PENALTY * slopes[problem.known[0]].max()
        problem.sums["upper"][problem.sums["on_turnover"] > 0] = np.inf
        program.problem = problem
        program.baskets = None if self.baskets is None else self.baskets[[decision]]
        return program


@kernel
def snap(weights: Floats, held: Floats) -> None:
    """Round to zero, or else to the weight held, what is within the solver's resolution of it."""
    for asset in range(len(weights)):
        if abs(weights[asset]) < RESOLUTION:
            weights[asset] = 0.0
        elif abs(weights[asset] - held[asset]) < RESOLUTION:
            weights[asset] = held[asset]


def zero_small(weights: Floats) -> Floats:
    """Set weights below the solver's resolution to zero."""
    return np.where(np.abs(weights) < RESOLUTION, 0.0, weights)


def check_feasible(limits: Sequence[Limit], assets: int, among: str = "") -> None:
    """If no weights meet all the limits, name a smallest set of them that conflict."""
    if is_feasible(limits, assets):
        return
    conflict = list(limits)
    for limit in limits:
        if not is_feasible(others := [other for other in conflict if other is not limit], assets):
            conflict = others
    names = " and ".join(limit.name for limit in conflict)
    raise ParameterError(f"These limits cannot all be met{among}: {names}. Loosen one of them.")


def is_feasible(limits: Sequence[Limit], assets: int) -> bool:
    floor, cap, rows, sums = constraints = Constraints.of(limits, assets)
    if (floor > cap).any():
        return False
    if max(floor.max(), sums["lower"].max()) <= 0 <= min(cap.min(), sums["upper"].min()):
        return True  # by holding cash
    equal = rows.mean(axis=1)
    if (
        floor.max() <= 1 / assets <= cap.min()
        and (equal == equal.clip(sums["lower"], sums["upper"])).all()
    ):
        return True  # by equal weights, which spares compiling the solver
    smallest = Objective(np.ones((1, assets), bool), np.eye(assets)[None], np.zeros((1, assets)))
    program = QuadraticProgram(smallest, constraints)
    return not np.isnan(program.solve_all(np.full((1, assets), 1 / assets))).any()
