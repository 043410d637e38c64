"""Kelly for a real account: hard limits, and trades that must pay for themselves."""

from typing import Unpack

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Decisions
from backtester.errors import number
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.kelly import Kelly
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import Charges

LONGEST_HORIZON = 0.25  # years


class ConstrainedKelly(Kelly):
    """Kelly under hard limits, less the run's trading costs and a `turnover_penalty`.

    The penalty is on half the squared change from the weights held, in units of one bar's
    variance. A trade's cost is spread over `horizon` bars: by default, as long as the forecasts
    have tended to last.
    """

    def __init__(
        self,
        fraction: float = 0.5,
        max_leverage: float | None = 2.0,
        *,
        turnover_penalty: float = 0.0,
        horizon: float | None = None,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        super().__init__(
            fraction, max_leverage, window=window, half_life=half_life, shrinkage=shrinkage
        )
        self.horizon = None if horizon is None else number("horizon", horizon, at_least=1)
        self.set_limits(limits, turnover_penalty, max_leverage=max_leverage)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.leaves_alone |= not self.cost_model.trades_free
        self.last_sharpe = np.zeros((1, len(bars.symbols)))
        self.squares = np.zeros((1, 2))  # of the forecasts, and of their changes

    def charges(self, decisions: Decisions, moments: Moments) -> Charges:
        trading = self.cost_model.trading(decisions) / self.horizons(decisions, moments)[:, None]
        return super().charges(decisions, moments)._replace(trading=trading)

    def horizons(self, decisions: Decisions, moments: Moments) -> Floats:
        """The bars over which each decision's trades must pay for themselves.

        A forecast that decays by φ a decision pays 1/(1 − φ) times over.
        """
        if self.horizon:
            return np.full(len(decisions.due), self.horizon)
        sharpe = decisions.to_assets(moments.excess / moments.volatility)
        change = np.diff(sharpe, axis=0, prepend=self.last_sharpe)
        latest = np.stack([(sharpe**2).sum(axis=1), (change**2).sum(axis=1)], axis=1)
        squares = np.concatenate([self.squares, latest]).cumsum(axis=0)[1:]
        self.last_sharpe, self.squares = sharpe[-1:], squares[-1:]
        lifetime = 2 * squares[:, 0] / np.maximum(squares[:, 1], 1e-300)

        per_year = decisions.bars.bars_per_year[decisions.due]
        bars = decisions.bars.config.rebalance.interval(per_year)
        return np.maximum(np.minimum(lifetime * bars, LONGEST_HORIZON * per_year), bars)  # type: ignore[no-any-return]
