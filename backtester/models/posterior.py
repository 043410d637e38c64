"""The posterior of a game's edge and variance from a bankroll and its stakes (Tang §2.5).

A stake f earns a log return of N(fm − f²v/2, f²v). Given v the edge m is normal, so one grid over
ln v replaces Tang's sampler.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backtester.arrays import Floats
from backtester.errors import DataError, number

GRID = np.linspace(-1, 1, 401)
NEGLIGIBLE = 1e-12  # of the largest weight on the grid
WIDEST = 150.0  # in ln v, either side of the centre


@dataclass(frozen=True)
class GamePrior:
    """m ~ N(edge, edge_sd²), and `bars` imagined bars of this `volatility`. All are per bar.

    The defaults say next to nothing. A volatility of None is the data's own.
    """

    edge: float = 0.0
    edge_sd: float = 1.0
    bars: float = 1.0
    volatility: float | None = None

    def __post_init__(self) -> None:
        number("edge", self.edge)
        number("edge_sd", self.edge_sd, above=0)
        number("bars", self.bars, above=0)
        if self.volatility is not None:
            number("volatility", self.volatility, above=0)


VAGUE = GamePrior()


class Mixture(NamedTuple):
    """A mixture of normal distributions."""

    weights: Floats
    means: Floats
    sds: Floats

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means)

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.weights @ (self.sds**2 + (self.means - self.mean) ** 2)))

    @property
    def chance_positive(self) -> float:
        return float(1 - self.cdf(0.0))

    def cdf(self, at: ArrayLike) -> Floats:
        from scipy.special import ndtr

        return ndtr(self._standardised(at)) @ self.weights  # type: ignore[no-any-return]

    def density(self, at: ArrayLike) -> Floats:
        bells = np.exp(-(self._standardised(at) ** 2) / 2)
        return bells @ (self.weights / (self.sds * np.sqrt(2 * np.pi)))  # type: ignore[no-any-return]

    def quantiles(self, chances: ArrayLike) -> Floats:
        """By bisection, on a scale that is fine near the middle however long the tails are."""
        middle = self.weights.argmax()
        centre, unit = self.means[middle], self.sds[middle]
        wanted, place = np.asarray(chances, float), np.zeros(np.shape(chances))
        for stride in 16 / 2.0 ** np.arange(32):
            place += np.where(self.cdf(centre + unit * np.sinh(place)) < wanted, stride, -stride)
        return centre + unit * np.sinh(place)  # type: ignore[no-any-return]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        low, high = self.quantiles([(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)

    def times(self, factor: float) -> "Mixture":
        return Mixture(self.weights, self.means * factor, self.sds * abs(factor))

    def minus(self, other: "Mixture") -> "Mixture":
        """The difference from an independent one."""
        # The weights are smooth, so every fourth point of each grid integrates as well as all.
        ours, theirs = (Mixture(*(part[::4] for part in mixture)) for mixture in (self, other))
        weights = np.outer(ours.weights, theirs.weights).ravel()
        means = np.subtract.outer(ours.means, theirs.means).ravel()
        return Mixture(weights / weights.sum(), means, np.hypot.outer(ours.sds, theirs.sds).ravel())

    def _standardised(self, at: ArrayLike) -> Floats:
        return np.asarray(np.subtract.outer(at, self.means) / self.sds)


class GamePosterior(NamedTuple):
    """Per bar, and per unit staked."""

    edge: Mixture
    variances: Floats  # the grid: one for each part of the mixture
    bars: int  # on which something was staked

    @property
    def variance(self) -> float:
        return float(self.edge.weights @ self.variances)

    @property
    def kelly(self) -> Mixture:
        """The Kelly fraction, m/v."""
        weights, means, sds = self.edge
        return Mixture(weights, means / self.variances, sds / self.variances)

    def variance_quantiles(self, chances: ArrayLike) -> Floats:
        below = self.edge.weights.cumsum() - self.edge.weights / 2
        logs = np.interp(np.asarray(chances, float), below, np.log(self.variances))
        return np.asarray(np.exp(logs))


def mean_posterior(values: Floats) -> Mixture:
    """Of the mean of any normal series: at a vanishing stake, the game has no drag."""
    stake = 1e-9
    return game_posterior(values * stake, stake).edge


def game_posterior(
    log_returns: ArrayLike, stakes: ArrayLike = 1.0, prior: GamePrior = VAGUE
) -> GamePosterior:
    """Signed stakes estimate the asset's drift, and gross leverage the strategy's edge.

    Returns are in excess of cash and before costs. Bars with no stake, or with NaN, are left out.
    """
    earned, staked = np.asarray(log_returns, float), np.asarray(stakes, float)
    if earned.ndim != 1 or staked.shape not in ((), earned.shape):
        raise DataError(
            f"Give one stake, or one for each return: their shapes are {staked.shape} and "
            f"{earned.shape}."
        )
    staked = np.broadcast_to(staked, earned.shape)
    played = (staked != 0) & np.isfinite(earned + staked)
    f, y = staked[played], earned[played] / staked[played]
    n = len(y)
    volatility = prior.volatility or (np.sqrt(y @ y / n) if y.any() else 0.01)
    # With no bars the likelihood is flat, and these leave the prior as it is.
    y_mean, f_mean = (y.mean(), f.mean()) if n else (0.0, 0.0)
    dof = max(n - 1, 0) + prior.bars
    a = ((f - f_mean) ** 2).sum() / 4
    b = ((y - y_mean) ** 2).sum() + prior.bars * volatility**2
    centre, reach = 2 * b / (dof + np.sqrt(dof**2 + 4 * a * b)), min(12 * np.sqrt(2 / dof), WIDEST)
    while True:
        v = centre * np.exp(reach * GRID)
        seen, spread = y_mean + f_mean * v / 2, n * prior.edge_sd**2 + v
        log_density = -(dof * np.log(v) + b / v + a * v) / 2
        if n:
            log_density -= (np.log(spread) + n * (seen - prior.edge) ** 2 / spread) / 2
        weights = np.exp(log_density - log_density.max())
        if max(weights[0], weights[-1]) < NEGLIGIBLE or reach == WIDEST:
            break
        reach = min(1.5 * reach, WIDEST)
    kept = weights > NEGLIGIBLE
    variance = 1 / (prior.edge_sd**-2 + n / v)
    means = variance * (prior.edge / prior.edge_sd**2 + n * seen / v)
    edge = Mixture(weights[kept] / weights[kept].sum(), means[kept], np.sqrt(variance[kept]))
    return GamePosterior(edge, v[kept], n)
