"""The Ornstein–Uhlenbeck process, as the AR(1) that it is from bar to bar (Tang §4.7)."""

import math
from typing import Any, NamedTuple

import numpy as np

from backtester.errors import DataError, ParameterError


class OU(NamedTuple):
    """x′ = intercept + phi·x + a normal shock of deviation `noise`. Time is in bars.

    Args:
        intercept: In x's units.
        phi: The share of a deviation from the mean that is left a bar later.
        noise: The standard deviation of one bar's shock, in x's units.

    Example:
        >>> from backtester.models import OU
        >>> ou = OU(intercept=1, phi=0.5, noise=0.1)
        >>> ou.mean, ou.half_life
        (2.0, 1.0)
    """

    intercept: float
    phi: float
    noise: float

    @classmethod
    def fit(cls, spread: Any) -> "OU":
        """Least squares on the spread itself, over the steps that have both ends.

        Args:
            spread: One value a bar, with NaN for a missing one.
        """
        values = np.asarray(spread, float)
        whole_steps = np.isfinite(values[:-1]) & np.isfinite(values[1:])
        before, after = values[:-1][whole_steps], values[1:][whole_steps]
        if len(before) < 3 or not np.ptp(before):
            raise DataError("An Ornstein–Uhlenbeck fit needs four values in a row that vary.")
        centred = before - before.mean()
        phi = centred @ (after - after.mean()) / (centred @ centred)
        shocks = after - phi * before
        return cls(float(shocks.mean()), float(phi), float(shocks.std(ddof=2)))

    @property
    def reverts(self) -> bool:
        """Whether it is stationary."""
        return abs(self.phi) < 1

    @property
    def mean(self) -> float:
        """The level that it returns to."""
        return self.intercept / (1 - self.phi) if self.reverts else math.nan

    @property
    def deviation(self) -> float:
        """The stationary standard deviation."""
        return self.noise / math.sqrt(1 - self.phi**2) if self.reverts else math.inf

    @property
    def speed(self) -> float:
        """k in dx = k(mean − x)dt + volatility·dW."""
        return -math.log(self.phi) if self.phi > 0 else math.inf

    @property
    def volatility(self) -> float:
        """Of the continuous process, over one bar."""
        return self.deviation * math.sqrt(2 * self.speed) if self.reverts else self.noise

    @property
    def half_life(self) -> float:
        """The bars in which a deviation is expected to halve."""
        return float(half_life_of(self.phi))

    def forecast(self, latest: float, bars: Any = 1) -> tuple[Any, Any]:
        """The mean and variance of a later value.

        Args:
            latest: The value now.
            bars: How many bars ahead, or an array of such counts. The default is 1.
        """
        ahead = np.asarray(bars)
        if ahead.dtype.kind not in "iu" or (ahead < 0).any():
            raise ParameterError(f"bars must be a whole number, zero or more, not {bars!r}.")
        mean = self.phi**ahead * latest + self.intercept * geometric_sum(self.phi, ahead)
        return mean, self.noise**2 * geometric_sum(self.phi**2, ahead)


def half_life_of(phi: Any) -> Any:
    """In bars: zero where one bar undoes a move, and infinite where nothing does."""
    with np.errstate(divide="ignore"):
        return math.log(2) / np.abs(np.log(np.clip(phi, 0, 1)))


def geometric_sum(ratio: float, terms: Any) -> Any:
    return 1.0 * terms if ratio == 1 else (1 - ratio**terms) / (1 - ratio)
