"""Any `Problem` in the standard form that DAQP solves.

A fee or limit on |x| is not linear. Each gets slack variables, which equal max(0, ·) at the
optimum: an asset's short, an asset's sale, the account's loan.
"""

import daqp
import numpy as np

from backtester.arrays import Floats
from backtester.sizers.estimation.matrices import dense, diagonal
from backtester.sizers.optimization.problem import LOAN, Problem

# The slacks have no curvature, so DAQP takes proximal steps on them, of this weight and precision.
SETTINGS = {"primal_tol": 1e-10, "eps_prox": -1e-4, "eta_prox": 1e-12}
EQUALITY = 5  # DAQP's code for a row that must hold exactly


class StandardForm:
    """The variables are bets, shorts, sales and the loan. The rows are sums, bounds and slacks."""

    def __init__(self, problem: Problem, baskets: Floats) -> None:
        self.problem, self.baskets = problem, baskets
        sums, charges = problem.sums, problem.charges
        used = baskets.any(axis=(0, 2))
        pays_for_shorts = sums["on_shorts"].any() or charges.borrow_fee.any()
        pays_for_trades = sums["on_turnover"].any() or charges.trading.any()
        self.shorted = used & (problem.floor < 0) & pays_for_shorts
        self.traded = used & pays_for_trades
        self.bounded = used & (np.isfinite(problem.floor) | np.isfinite(problem.cap))
        self.views, self.shorts = baskets.shape[2], int(self.shorted.sum())
        self.size = self.views + self.shorts + int(self.traded.sum()) + 1
        self.hessian, self.linear, self.scale = self.objective()
        self.matrix = self.rows()
        self.lower, self.upper = self.limits()
        self.sense = np.where(self.lower == self.upper, EQUALITY, 0).astype(np.intc)

    def objective(self) -> tuple[Floats, Floats, Floats]:
        known, (borrow_fee, margin_spread, trading) = self.problem.known, self.problem.charges
        # Unknown views are decoupled from the rest, so their bets come out as zero.
        risk = dense(self.problem.risk) * (known[:, :, None] & known[:, None, :])
        # |change| = change + 2 × sale
        bets = (trading[:, None] @ self.baskets)[:, 0] - np.where(known, self.problem.reward, 0)
        fees = borrow_fee[:, self.shorted], 2 * trading[:, self.traded], margin_spread[:, None]
        linear = np.ascontiguousarray(np.hstack([bets, *fees]))  # DAQP ignores strides
        # The solver's tolerances are absolute, so give it slopes of about one.
        slopes = diagonal(risk).max(axis=1) + np.abs(linear).max(axis=1)
        scale = 1 / np.where(slopes > 0, slopes, 1.0)[:, None]
        hessian = np.zeros((len(known), self.size, self.size))
        hessian[:, : self.views, : self.views] = risk * scale[..., None]
        diagonal(hessian)[:, : self.views] += ~known
        return hessian, linear * scale, scale

    def rows(self) -> Floats:
        problem, baskets, views = self.problem, self.baskets, self.views
        on_shorts = problem.sums["on_shorts"][..., None]
        on_turnover = problem.sums["on_turnover"][..., None]
        sums = problem.rows * problem.known[:, None] + on_turnover * baskets.sum(axis=1)[:, None]
        legs = (baskets[:, assets] for assets in (self.bounded, self.shorted, self.traded))
        on_bets = np.concatenate([sums, *legs], axis=1)
        matrix = np.zeros((*on_bets.shape[:2], self.size))
        matrix[..., :views] = on_bets
        matrix[:, : sums.shape[1], views : views + self.shorts] = on_shorts
        matrix[:, : sums.shape[1], views + self.shorts : -1] = 2 * on_turnover
        matrix[:, LOAN, -1] = -1.0
        slacks = self.size - views - 1
        matrix[:, matrix.shape[1] - slacks :, views:-1] = np.eye(slacks)
        return matrix

    def limits(self) -> tuple[Floats, Floats]:
        """Of each variable and then each row, for a book that starts from cash."""
        problem, (decisions, rows, size) = self.problem, self.matrix.shape
        lower, upper = np.zeros((decisions, size + rows)), np.full((decisions, size + rows), np.inf)
        lower[:, : self.views] = np.where(problem.known, problem.least, -np.inf)
        upper[:, : self.views] = np.where(problem.known, problem.most, np.inf)
        # An asset without a view gets nothing, whatever its own bounds ask for.
        present = self.baskets[:, self.bounded].any(axis=2)
        floor = np.where(present, problem.floor[self.bounded], -np.inf)
        cap = np.where(present, problem.cap[self.bounded], np.inf)
        stop = size + problem.sums.shape[1] + floor.shape[1]
        lower[:, size:stop] = np.hstack([problem.sums["lower"], floor])
        upper[:, size:stop] = np.hstack([problem.sums["upper"], cap])
        return lower, upper

    def solve(self, decision: int, held: Floats | None) -> Floats:
        """One decision's bets, or NaN."""
        linear, upper, lower = self.linear[decision], self.upper[decision], self.lower[decision]
        if held is not None:
            linear, upper, lower = linear.copy(), upper.copy(), lower.copy()
            penalty = self.problem.turnover_penalty * self.scale[decision]
            linear[: self.views] -= penalty * (held @ self.baskets[decision])
            traded, on_turnover = held[self.traded], self.problem.sums["on_turnover"][decision]
            lower[len(lower) - len(traded) :] = traded
            closed = np.abs(held[~self.traded]).sum()
            upper[self.size :][: len(on_turnover)] += on_turnover * (traded.sum() - closed)
        program = (self.hessian[decision], linear, self.matrix[decision], upper, lower)
        solution, _, status, _ = daqp.solve(*program, self.sense[decision], **SETTINGS)
        return solution[: self.views] if status == 1 else np.full(self.views, np.nan)
