"""What a bet is expected to grow by (Tang §2.3, §3.4). Rates are per bar; arrays broadcast."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats

PRIOR_SHARPE = 0.5  # the deviation of a prior on a strategy's annual Sharpe ratio, about zero


class Cone(NamedTuple):
    """Cumulative log growth after each bar."""

    centre: Floats
    low: Floats
    high: Floats


def growth_rate(fraction: Any, mean: Any, variance: Any) -> Any:
    """g(f) over cash, for an excess return of this mean and variance."""
    return fraction * mean - fraction**2 * variance / 2


def kelly_fraction(mean: Any, variance: Any) -> Any:
    """The fraction at which g(f) peaks."""
    return mean / variance


def growth_cone(growth: Floats, variance: Floats, level: float = 0.95) -> Cone:
    """Where log wealth should lie, from each bar's expected log growth and its variance, f²s²."""
    centre = np.cumsum(growth)
    reach = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(np.cumsum(variance))
    return Cone(centre, centre - reach, centre + reach)


def prior_bars(bars_per_year: Any) -> Any:
    """The bars without any gain that the prior of no edge is worth."""
    return bars_per_year / PRIOR_SHARPE**2


def learning_time(sharpe: float, means: int = 1) -> float:
    """The bars after which betting on estimated means starts to pay: Proietti's t*, for markets."""
    return means / sharpe**2 if sharpe else np.inf
