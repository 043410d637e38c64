"""What a pair earns if its spread ln Y − α − β ln X is a known AR(1) (Tang ch. 4).

docs/pair-method.md lists where these depart from the thesis. Everything is per bar.
"""

import math
from typing import Any, NamedTuple

from backtester.compiled import step


class Profit(NamedTuple):
    mean: float
    variance: float


@step
def basket(beta: Any) -> tuple[Any, Any]:
    """The weights of Y and X in the hedged basket of unit gross exposure."""
    gross = 1 + abs(beta)
    return 1 / gross, -beta / gross


def global_beta(beta: float, phi: float, x_noise: float, trend_noise: float, bars: int) -> float:
    """The slope between log prices after `bars` of a shared random trend, which pulls it to 1."""
    own, shared = x_noise**2 / (1 - phi**2), bars * trend_noise**2
    return (beta * own + shared) / (own + shared)


def zscore_profit(phi: float, deviation: float) -> Profit:
    """Of holding minus the z-score of a spread with this stationary deviation."""
    return Profit((1 - phi) * deviation, (1 - phi) * (3 - phi) * deviation**2)


def sign_profit(phi: float, deviation: float) -> Profit:
    """Of holding one unit against the spread's sign."""
    mean = (1 - phi) * deviation * math.sqrt(2 / math.pi)
    return Profit(mean, 2 * (1 - phi) * deviation**2 - mean**2)


def kelly_bet(
    spread: float,
    beta: float,
    phi: float,
    noise: float,
    *,
    y_variance: float = 0.0,
    x_variance: float = 0.0,
    rate: float = 0.0,
) -> float:
    """The growth-optimal holding of `basket`. The legs' variances turn log returns into simple."""
    excess = -(1 - phi) * spread + (y_variance - beta * x_variance) / 2 - rate * (1 - beta)
    return (1 + abs(beta)) * excess / noise**2


def kelly_growth(phi: float) -> float:
    """The mean log growth of that bet, at full Kelly and without a cap."""
    return (1 - phi) / (2 * (1 + phi))


def capped_kelly_growth(phi: float, noise: float, fraction: float, cap: float) -> float:
    """The same at a `fraction` of Kelly, holding at most `cap` units of the spread."""
    uncapped = kelly_growth(phi) * fraction * (2 - fraction)
    if math.isinf(cap):
        return uncapped
    sharpe = math.sqrt(2 * kelly_growth(phi))  # at a z-score of one
    risk = cap * noise
    binds_at = risk / (fraction * sharpe)
    beyond = math.erfc(binds_at / math.sqrt(2))
    density = math.sqrt(2 / math.pi) * math.exp(-(binds_at**2) / 2)
    within = uncapped * (1 - beyond - binds_at * density)
    return within + risk * sharpe * density - risk**2 / 2 * beyond
