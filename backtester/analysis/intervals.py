"""95% intervals for sums over time."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, for_kernel
from backtester.compiled import kernel

ROUNDING = 1e-12  # a sum this small is rounding error
# Fisher's expansion of Student's 97.5% quantile, in falling powers of one over the freedom.
T_EXPANSION = (1.589534053, 2.55584968, 2.82249861574, 2.3722712302986, 1.959963984540054)


class Estimate(NamedTuple):
    value: float
    margin: float  # half the width of the 95% interval

    @property
    def side(self) -> int:
        """1 or −1 if the whole interval is on that side of zero, and otherwise 0."""
        return int(np.sign(self.value)) if abs(self.value) > self.margin + ROUNDING else 0

    def per(self, years: float) -> "Estimate":
        return Estimate(self.value / years, self.margin / years)


def total_of(series: Floats) -> Estimate:
    return Estimate(float(series.sum()), margin(series))


def margin(series: Floats) -> float:
    """Half the 95% interval of the sum: Newey and West's, or that of independent bars if wider."""
    bars = len(series)
    if bars < 2:
        return math.nan
    window = min(int(4 * (bars / 100) ** (2 / 9)) + 1, bars)
    variance = max(variances(for_kernel(series), series.mean(), window))
    return t_quantile(bars - 1) * math.sqrt(variance * bars / (bars - 1))


@lru_cache(maxsize=64)
def t_quantile(degrees_of_freedom: int) -> float:
    """Student's, at 97.5%."""
    if degrees_of_freedom >= 200:  # good to 11 digits, and it spares importing SciPy
        return float(np.polyval(T_EXPANSION, 1 / degrees_of_freedom))
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


@kernel
def variances(series: Floats, mean: float, window: int) -> tuple[float, float]:
    """Of the sum: for independent bars, and with Bartlett's weights, which square moving sums."""
    independent = correlated = moving = 0.0
    for bar in range(len(series) + window):
        entering = series[bar] - mean if bar < len(series) else 0.0
        leaving = series[bar - window] - mean if bar >= window else 0.0
        moving += entering - leaving
        independent += entering * entering
        correlated += moving * moving
    return independent, correlated / window


def regression(returns: Floats, market: Floats) -> tuple[Estimate, Estimate]:
    """Alpha, per bar, and beta. Both are NaN if the market never moves."""
    bars, usual = len(market), market.mean() if len(market) else 0.0
    deviations = market - usual
    spread = deviations @ deviations
    if bars < 2 or spread < bars * ROUNDING**2:
        return Estimate(np.nan, np.nan), Estimate(np.nan, np.nan)
    beta = deviations @ returns / spread
    alpha = returns.mean() - beta * usual
    errors = market * -beta + returns - alpha
    on_beta = np.multiply(errors, deviations, out=deviations)  # each bar's influence, times spread
    alpha_margin = margin(on_beta * (-usual * bars / spread) + errors) / bars
    return Estimate(alpha, alpha_margin), Estimate(beta, margin(on_beta) / spread)
