"""The same contribution to risk from every view."""

import numpy as np

from backtester.arrays import Floats
from backtester.sizers.estimation.risk import RiskEstimate, diagonal
from backtester.sizers.inverse_volatility import InverseVolatility


class RiskParity(InverseVolatility):
    """Splits the capital so that each view adds as much variance, long or short by its sign.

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
        >>> from backtester.sizers import RiskParity
        >>> sizer = RiskParity(window=126)
        >>> result = backtest(sample()[["JPM", "KO"]], Hold(), sizer, rebalance="monthly")
        >>> last = result.targets.iloc[-1]
        >>> bool(last["KO"] > last["JPM"]), round(float(last.sum()), 6)
        (True, 1.0)
    """

    def _shares_of_risk(self, side: Floats, risk: RiskEstimate) -> Floats:
        """Minimise ½yᵀRy − Σln y, where each yᵢ(Ry)ᵢ is one (Spinu, 2013).

        Newton's steps are damped by their largest relative change, so every share stays positive.
        """
        correlation = self._correlation(risk) * side[:, :, None] * side[:, None, :]
        diagonal(correlation)[:] = 1.0
        shares = 1 / np.sqrt(np.maximum(correlation.sum(axis=2), 1))
        moving = np.arange(len(shares))
        while len(moving):
            hessian, now = correlation[moving], shares[moving]
            gradient = (hessian @ now[..., None])[..., 0] - 1 / now
            diagonal(hessian)[:] += 1 / now**2
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            change = np.abs(step / now).max(axis=1)
            shares[moving] -= step / (1 + change[:, None])
            moving = moving[change > 1e-5]  # the error left is about its square
        return shares  # type: ignore[no-any-return]
