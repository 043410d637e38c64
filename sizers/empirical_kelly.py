"""Kelly on the whole distribution of past returns, with its skew and its tails."""

import math
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Decisions
from backtester.errors import ParameterError, number
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.kelly import Kelly
from backtester.sizers.optimization.inputs import finite, symbols_of
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import Charges
from backtester.sizers.optimization.scenarios import ScenarioProgram, Scenarios


class EmpiricalKelly(Kelly):
    """Maximises mean log growth over the window's returns, moved to the forecast's moments.

    With `max_drawdown`, the chance of ever being that far below the present equity is held under
    `drawdown_probability`, if returns go on like these (Busseti, Ryu and Boyd, 2016).
    """

    def __init__(
        self,
        fraction: float = 0.5,
        max_leverage: float | None = 2.0,
        *,
        max_drawdown: float | None = None,
        drawdown_probability: float = 0.1,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        super().__init__(
            fraction, max_leverage, window=window, half_life=half_life, shrinkage=shrinkage
        )
        self.max_drawdown, self.drawdown_probability = max_drawdown, drawdown_probability
        chance = number("drawdown_probability", drawdown_probability, at_least=1e-6, at_most=0.99)
        self.aversion = 0.0
        if max_drawdown is not None:
            hint = "A fall of 30% is 0.3."
            fall = number("max_drawdown", max_drawdown, at_least=0.01, at_most=0.99, hint=hint)
            self.aversion = math.log(chance) / math.log1p(-fall)
        if limits.get("max_turnover") is not None:
            raise ParameterError("EmpiricalKelly does not limit turnover; ConstrainedKelly does.")
        self.set_limits(limits, max_leverage=max_leverage)

    def targets(self, decisions: Decisions, risk: RiskEstimate) -> Floats:
        moments, probabilities = self.moments(decisions, risk), risk.probabilities
        shocks = (
            risk.deviations / np.sqrt(np.where(probabilities > 0, probabilities, np.inf))[:, None]
        )
        excess = moments.excess[..., None] + moments.volatility[..., None] * shocks
        # The past may make two assets look like a perfect hedge. This is the least added variance
        # with which no book looks safer than it would with the correlations shrunk.
        hedged = (1 - np.linalg.eigvalsh(risk.sample_correlation)[:, 0]).clip(0, 1)
        added_variance = (risk.shrunk_by(self.shrinkage) * hedged)[:, None] * moments.volatility**2
        scenarios = Scenarios(
            excess / (1 + moments.rate)[:, None, None], probabilities, risk.known, added_variance
        )
        charges = self.charges(decisions, moments)
        program = ScenarioProgram(
            scenarios, decisions.views.legs, self.constraints, charges, self.fraction
        )
        return program.best_weights(self.aversion)

    def solve(self, mean: Any, cov: Any, rate: float = 0.0, current: Any = None) -> Any:
        raise ParameterError("EmpiricalKelly needs more than two moments. Use solve_returns.")

    def solve_returns(self, returns: Any, probabilities: Any = None, rate: float = 0.0) -> Any:
        """The weights for these outcomes, outcome × asset, which are equally likely by default."""
        labels = returns.columns if isinstance(returns, pd.DataFrame) else None
        outcomes = finite("returns", returns, dimensions=1)
        if not outcomes.size or outcomes.ndim > 2:
            raise ParameterError("returns must have a row per outcome and a column per asset.")
        count = len(outcomes)
        outcomes = outcomes.reshape(count, -1)
        probabilities = np.ones(count) / count if probabilities is None else probabilities
        probabilities = finite("probabilities", probabilities, dimensions=1)
        if (
            probabilities.shape != (count,)
            or (probabilities < 0).any()
            or abs(probabilities.sum() - 1) > 1e-9
        ):
            raise ParameterError("Give each outcome a probability, such that they sum to one.")
        rate = number("rate", rate, above=-1)
        excess = (outcomes.T[None] - rate) / (1 + rate)
        known = np.ones(excess.shape[:2], bool)
        scenarios = Scenarios(excess, probabilities[None], known, np.zeros(known.shape))
        constraints = self.constrain(symbols_of(labels, known.size))
        program = ScenarioProgram(
            scenarios, None, constraints, Charges.none(known.size), self.fraction
        )
        return self.labelled(program.best_weights(self.aversion)[0], labels)
