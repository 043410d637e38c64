"""Kelly for a real account: hard limits, and trades that must pay for themselves."""

from typing import Unpack

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Decisions
from backtester.errors import number
from backtester.models.equilibrium import MARKET_SHARPE
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.kelly import Kelly
from backtester.sizers.optimization.limits import LimitOptions
from backtester.sizers.optimization.problem import Charges

LONGEST_HORIZON = 0.25  # years


class ConstrainedKelly(Kelly):
    """`Kelly` under hard limits, less the run's trading costs and a `turnover_penalty`.

    A score that turns to zero or changes sign closes its position, whatever that costs.

    Args:
        fraction: The share of the growth-optimal bet. Default 0.5, half Kelly.
        max_leverage: A cap on the sum of the absolute weights. Default 2; None lifts it.
        turnover_penalty: The weight on half the squared change from the weights held, in units of
            one bar's variance: on daily bars, try 1e-4 to 1e-2. Default 0.
        horizon: The bars over which a trade must earn back its cost. The default, None, is as long
            as the forecasts have tended to last, from one rebalance to a quarter of a year.
        market_sharpe: The annual Sharpe ratio expected of equal weights in the listed assets,
            before any of their returns are seen. Only scores use it. Default 0.4.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None. With neither this nor a
            `window`, each variance is half that of five windows and half the last month's or so.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.
        **limits: Hard limits on the weights, as fractions of equity, each None by default:
            `long_only`, `min_weight`, `max_weight`, `net_exposure`, `groups`, `equalities` and
            `max_turnover`. `long_only=False` lets a bet go against its score, as a hedge.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import ConstrainedKelly
        >>> sizer = ConstrainedKelly(max_weight=0.25)
        >>> result = backtest(sample()[["JPM", "KO"]], Hold(), sizer, rebalance="monthly")
        >>> float(result.targets.max().max())
        0.25
    """

    def __init__(
        self,
        fraction: float = 0.5,
        max_leverage: float | None = 2.0,
        *,
        turnover_penalty: float = 0.0,
        horizon: float | None = None,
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
        self.horizon = None if horizon is None else number("horizon", horizon, at_least=1)
        self._set_limits(limits, turnover_penalty, max_leverage=max_leverage)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.needs_holdings |= not self.cost_model.trades_free
        self.last_sharpe = np.zeros((1, len(bars.symbols)))
        self.squares = np.zeros((1, 2))  # of the forecasts, and of their changes

    def _charges(self, decisions: Decisions, moments: Moments) -> Charges:
        trading = self.cost_model.trading(decisions) / self._horizons(decisions, moments)[:, None]
        return super()._charges(decisions, moments)._replace(trading=trading)

    def _horizons(self, decisions: Decisions, moments: Moments) -> Floats:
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
