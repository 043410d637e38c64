"""The closed form for one view with legs, against DAQP."""

import numpy as np
import pytest

from backtester.contracts import Legs
from backtester.sizers.optimization.limits import Bounds, LinearLimit
from backtester.sizers.optimization.problem import Charges, Constraints, Objective
from backtester.sizers.optimization.single_view import solve_single_view
from backtester.sizers.optimization.solver import QuadraticProgram

DECISIONS, ONES = 200, np.ones(4)
LIMITS = [
    [],
    [LinearLimit("gross", ONES, -np.inf, 2.0, on_shorts=2.0)],
    [LinearLimit("turnover", 0 * ONES, -np.inf, 0.7, on_turnover=1.0)],
    [LinearLimit("net", ONES, 0.1, 0.4)],
    [LinearLimit("equal", np.array([1.0, 0, 0, 0]), -0.3, -0.3), Bounds("", -ONES, ONES)],
    [Bounds("", np.array([0, -1, -0.2, 0.1]), 0.8 * ONES)],
]


@pytest.mark.parametrize("sided", [False, True])
@pytest.mark.parametrize("limits", LIMITS)
def test_the_closed_form_is_the_optimum(limits, sided):
    rng = np.random.default_rng(0)
    each = DECISIONS, 1
    legs = Legs(np.tile([0, 1, 2], (*each, 1)), rng.normal(0.1, 0.4, (*each, 3)))
    risk, reward = rng.uniform(0.2, 1, (*each, 1)), rng.normal(0, 2, each)
    side = rng.choice([-1.0, 1.0], each) if sided else None
    objective = Objective(rng.random(each) < 0.9, risk, reward, legs, side)
    fees = (rng.uniform(0, 0.5, shape) for shape in ((DECISIONS, 4), DECISIONS, (DECISIONS, 4)))
    program = QuadraticProgram(objective, Constraints.of(limits, 4), Charges(*fees))
    expected = np.array([program.solve_with_daqp(row, None) for row in range(DECISIONS)])
    assert np.count_nonzero(np.abs(expected) > 1e-3) > 10
    ours = solve_single_view(program.problem, program.baskets[..., 0])
    assert ours == pytest.approx(expected, abs=1e-7, nan_ok=True)
