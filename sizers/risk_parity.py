"""The same contribution to risk from every view, or a stated one."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Legs
from backtester.errors import ParameterError, number
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.matrices import reciprocal
from backtester.sizers.optimization.invested import RiskSplittingSizer
from backtester.sizers.optimization.limits import WeightLimits, by_symbol, is_labelled
from backtester.sizers.optimization.problem import Constraints, Objective
from backtester.sizers.optimization.risk_budgeting import bet_volatilities, within_limits


class RiskParity(RiskSplittingSizer):
    """Splits the capital so that each view adds as much variance, long or short by its sign.

    Where a limit binds, the contributions are as near their budgets as it allows.

    Args:
        budgets: Each symbol's share of the variance, as in `{"SPY": 0.5}`. Assets that are not
            named share what is left of 1, if anything. The default, None, is equal shares.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None, which does not.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.
        **limits: Hard limits, as fractions of equity, each None by default: `long_only`,
            `min_weight`, `max_weight`, `groups` and `equalities`.

    Example:
        >>> from backtester.sizers import RiskParity
        >>> cov = [[0.04, 0], [0, 0.01]]
        >>> RiskParity().solve(None, cov).round(2).tolist()
        [0.33, 0.67]
        >>> RiskParity({0: 0.8, 1: 0.2}).solve(None, cov).round(2).tolist()
        [0.5, 0.5]
    """

    def __init__(
        self,
        budgets: Mapping[Any, float] | pd.Series | None = None,
        *,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Unpack[WeightLimits],
    ) -> None:
        super().__init__(window=window, half_life=half_life, shrinkage=shrinkage)
        self.budgets = None if budgets is None else checked_budgets(budgets)
        self._set_invested_limits(limits)

    def _constrain(self, symbols: Sequence[str]) -> Constraints:
        self._budgets(symbols)  # an unknown symbol is refused before the run
        return super()._constrain(symbols)

    def _budgets(self, symbols: Sequence[str]) -> Floats:
        """By asset. Those not named share the rest."""
        named = by_symbol("budgets", self.budgets or {}, symbols, np.nan)
        rest, others = 1 - np.nansum(named), np.isnan(named)
        return np.where(others, rest / max(others.sum(), 1) if rest > 1e-9 else 0.0, named)

    def _allocate(
        self, moments: Moments, legs: Legs | None, symbols: Sequence[str], constraints: Constraints
    ) -> Floats:
        assert moments.correlation is not None
        side, budgets = self._sides(moments, legs, constraints), self._budgets(symbols)
        if legs is not None and self.budgets:
            budgets = (budgets[legs.asset] * (legs.weight != 0)).sum(axis=2)
        budgets = np.abs(side) * (budgets if self.budgets else 1.0)
        side *= budgets > 0
        bets = bet_volatilities(moments.correlation, side, budgets) / moments.volatility
        bets *= reciprocal(np.abs(bets).sum(axis=1, keepdims=True))
        if not self.limits:
            return bets
        objective = Objective(side != 0, moments.covariance, np.zeros(side.shape), legs, side, side)
        return within_limits(objective, constraints, budgets, bets)


def checked_budgets(budgets: Any) -> dict[str, float]:
    if not is_labelled(budgets) or not len(budgets):
        raise ParameterError('RiskParity takes budgets by symbol: {"SPY": 0.6, "TLT": 0.4}.')
    checked = {
        str(symbol): number(f"{symbol}'s risk budget", share, at_least=0)
        for symbol, share in budgets.items()
    }
    if not any(checked.values()):
        raise ParameterError("Every risk budget is zero. Give at least one asset a share.")
    return checked
