"""Kelly on the whole distribution of past returns, with its skew and its tails."""

import math
from typing import Any, Unpack

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Decisions
from backtester.errors import ParameterError, number
from backtester.models.equilibrium import MARKET_SHARPE
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.matrices import reciprocal
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.kelly import Kelly
from backtester.sizers.optimization.inputs import read_scenarios, symbols_of
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import Charges
from backtester.sizers.optimization.scenarios import ScenarioProgram, Scenarios


class EmpiricalKelly(Kelly):
    """Maximises mean log growth over the window's returns, moved to the forecast's moments.

    Args:
        fraction: The share of the growth-optimal bet. Default 0.5, half Kelly.
        max_leverage: A cap on the sum of the absolute weights. Default 2; None lifts it.
        max_drawdown: A fall below the present equity, as a fraction, whose chance is to be bounded
            if returns go on like these (Busseti, Ryu and Boyd, 2016). Default None, for no bound.
        drawdown_probability: The bound on that chance. Default 0.1.
        market_sharpe: The annual Sharpe ratio expected of equal weights in the listed assets,
            before any of their returns are seen. Only scores use it. Default 0.4.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None. With neither this nor a
            `window`, each variance is half that of five windows and half the last month's or so.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.
        **limits: Hard limits on the weights, as fractions of equity, each None by default:
            `long_only`, `min_weight`, `max_weight`, `net_exposure`, `groups` and `equalities`.
            `long_only=False` lets a bet go against its score, as a hedge.

    Example:
        >>> from backtester.sizers import EmpiricalKelly
        >>> bounded = EmpiricalKelly(1, max_drawdown=0.3)  # full Kelly alone would bet 1.0
        >>> bounded.solve_returns([0.1, -0.1], [0.55, 0.45]).round(2).tolist()
        [0.27]
    """

    def __init__(
        self,
        fraction: float = 0.5,
        max_leverage: float | None = 2.0,
        *,
        max_drawdown: float | None = None,
        drawdown_probability: float = 0.1,
        market_sharpe: float = MARKET_SHARPE,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        super().__init__(
            fraction,
            max_leverage,
            market_sharpe=market_sharpe,
            window=window,
            half_life=half_life,
            shrinkage=shrinkage,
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
        self._set_limits(limits, max_leverage=max_leverage)

    def _optimise(self, decisions: Decisions, risk: RiskEstimate, moments: Moments) -> Floats:
        probabilities, discount = risk.probabilities, 1 / (1 + moments.rate)[:, None]
        excess = risk.deviations * reciprocal(np.sqrt(probabilities))[:, None]
        excess *= (moments.volatility * discount)[..., None]
        excess += (moments.excess * discount)[..., None]
        # The past may make two assets look like a perfect hedge. This is the least added variance
        # with which no book looks safer than it would with the correlations shrunk.
        hedged = (1 - risk.least_eigenvalue()).clip(0, 1)
        unexplained = risk.known - np.vecdot(risk.deviations, risk.deviations)  # by a backfill
        share = (risk.shrunk_by(self.shrinkage) * hedged)[:, None] + unexplained.clip(min=0)
        added_variance = share * moments.volatility**2
        scenarios = Scenarios(excess, probabilities, moments.known, added_variance)
        charges = self._charges(decisions, moments)
        program = ScenarioProgram(
            scenarios,
            decisions.views.legs,
            self.constraints,
            charges,
            self.fraction,
            moments.required_side,
        )
        return program.best_weights(self.aversion)

    def solve(self, mean: Any, cov: Any, rate: float = 0.0, current: Any = None) -> Any:
        """Always raises: two moments do not give a distribution. Use `solve_returns`.

        Args:
            mean: Not used.
            cov: Not used.
            rate: Not used. Default 0.
            current: Not used. Default None.
        """
        raise ParameterError("EmpiricalKelly needs more than two moments. Use solve_returns.")

    def solve_returns(self, returns: Any, probabilities: Any = None, rate: float = 0.0) -> Any:
        """The weights for a given distribution of returns, without a backtest.

        Args:
            returns: Simple returns, outcome × asset. A DataFrame gives a Series.
            probabilities: One for each outcome. The default, None, makes them equally likely.
            rate: The return on cash over the same period. Default 0.

        Example:
            >>> from backtester.sizers import EmpiricalKelly
            >>> EmpiricalKelly(1).solve_returns([1, -1], [0.6, 0.4]).round(2).tolist()
            [0.2]
        """
        outcomes, probabilities, labels = read_scenarios(returns, probabilities)
        rate = number("rate", rate, above=-1)
        excess = (outcomes.T[None] - rate) / (1 + rate)
        known = np.ones(excess.shape[:2], bool)
        scenarios = Scenarios(excess, probabilities[None], known, np.zeros(known.shape))
        constraints = self._constrain(symbols_of(labels, known.size))
        program = ScenarioProgram(
            scenarios, None, constraints, Charges.none(known.size), self.fraction
        )
        return self._labelled(program.best_weights(self.aversion)[0], labels)
