"""The same volatility from every view, correlations aside."""

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Decisions
from backtester.sizers.estimation.base import EstimatingSizer
from backtester.sizers.estimation.forecaster import volatility_of
from backtester.sizers.estimation.risk import RiskEstimate


class InverseVolatility(EstimatingSizer):
    """Splits the capital by 1/volatility, long or short by the score's sign.

    Args:
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None, which does not.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import InverseVolatility
        >>> sizer = InverseVolatility()
        >>> result = backtest(sample()[["JPM", "KO"]], Hold(), sizer, rebalance="monthly")
        >>> last = result.targets.iloc[-1]
        >>> bool(last["KO"] > last["JPM"]), round(float(last.sum()), 6)
        (True, 1.0)
    """

    def _targets(self, decisions: Decisions, risk: RiskEstimate) -> Floats:
        bets = decisions.views.side * risk.known / volatility_of(decisions, risk)
        gross = np.abs(bets).sum(axis=1, keepdims=True)
        return decisions.to_assets(bets / np.where(gross > 0, gross, 1))
