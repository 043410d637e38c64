"""Volatilities and correlations of the views, from the past alone."""

from functools import cached_property

import numpy as np

from backtester.arrays import Flags, Floats, Ints
from backtester.compiled import kernel
from backtester.models.linalg import dot
from backtester.sizers.estimation.standardise import Weighting

SINGULAR = 1e-8  # the share of a view's variance that the others leave unexplained
LEAST_SHRINKAGE = 1e-7
FEW_VIEWS = 16  # up to this many, a kernel multiplies faster than BLAS


class RiskEstimate:
    """Estimates by decision and view. A view that is not `known` has unit, unrelated risk."""

    def __init__(
        self, known: Flags, volatility: Floats, deviations: Floats, weighting: Weighting, due: Ints
    ) -> None:
        self.known, self.volatility = known, volatility
        self.deviations = deviations  # decision × view × bar; weighted, and at most of unit length
        self.weighting, self.due = weighting, due

    @cached_property
    def sample_correlation(self) -> Floats:
        """A missing return adds nothing to any product, so this is never indefinite."""
        decisions, views, _ = self.deviations.shape
        correlation = np.empty((decisions, views, views))
        if views > FEW_VIEWS:
            np.matmul(self.deviations, self.deviations.mT, out=correlation)
        else:
            multiply_rows(self.deviations, correlation)
        diagonal(correlation)[:] = 1.0
        return correlation

    @cached_property
    def probabilities(self) -> Floats:
        """Decision × bar: each past bar's share of the window."""
        happened = np.arange(self.deviations.shape[2], 0, -1) <= np.maximum(self.due, 1)[:, None]
        weights = self.weighting.weights * happened
        return weights / weights.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    @cached_property
    def ledoit_wolf(self) -> Floats:
        """The best weight on "no correlation" (Ledoit and Wolf, 2004), by decision.

        Shrinking the correlations, not the covariances, leaves a quiet asset as quiet as it is.
        """
        views, cells = self.known.sum(axis=1), self.sample_correlation.reshape(len(self.due), -1)
        off_diagonal = np.vecdot(cells, cells) - self.known.shape[1]
        squares = np.einsum("dvt,dvt->dt", self.deviations, self.deviations)
        noise = np.vecdot(squares, squares)
        newest_first = self.weighting.weights[::-1]
        oldest = np.minimum(np.maximum(self.due, 1), len(newest_first)) - 1
        effective_bars = newest_first.cumsum()[oldest] ** 2 / (newest_first**2).cumsum()[oldest]
        noise -= (off_diagonal + views) / effective_bars
        share = np.maximum(noise, 0) / np.maximum(np.maximum(off_diagonal, noise), 1e-300)
        return share * (views > 1)  # type: ignore[no-any-return]

    def shrunk_by(self, shrinkage: float | None) -> Floats:
        return self.ledoit_wolf if shrinkage is None else np.full(len(self.due), float(shrinkage))

    def correlation(self, shrinkage: float | None) -> Floats:
        """Shrunk by the given share, or by Ledoit and Wolf's."""
        if self.known.shape[1] == 1:
            return np.ones((len(self.known), 1, 1))
        correlation = self.sample_correlation * (1 - self.shrunk_by(shrinkage)[:, None, None])
        diagonal(correlation)[:] = 1.0
        return correlation

    def solvable_correlation(self, shrinkage: float | None) -> tuple[Floats, bool]:
        """`correlation`, never singular, and whether any views move as one."""
        correlation, singular = self.correlation(shrinkage), False
        if self.known.shape[1] == 1:
            return correlation, False
        if self.shrunk_by(shrinkage).min() <= SINGULAR:  # no eigenvalue is below the shrinkage
            correlation, singular = regularised(correlation)
        perfect = np.count_nonzero(self.sample_correlation > 1 - 1e-12)
        return correlation, singular or bool(perfect > self.known.size)


@kernel
def multiply_rows(rows: Floats, products: Floats) -> None:
    """Fill in the lower and upper triangles of each matrix times its transpose."""
    for matrix in range(len(rows)):
        for first in range(rows.shape[1]):
            for second in range(first):
                product = dot(rows[matrix, first], rows[matrix, second])
                products[matrix, first, second] = products[matrix, second, first] = product


def covariance_of(volatility: Floats, correlation: Floats) -> Floats:
    covariance = correlation * volatility[:, :, None]
    covariance *= volatility[:, None, :]
    return covariance


def diagonal(matrices: Floats) -> Floats:
    """A writable view of each matrix's diagonal."""
    return np.einsum("dii->di", matrices)  # type: ignore[no-any-return]


def regularised(correlation: Floats) -> tuple[Floats, bool]:
    """The matrices, with those that are singular shrunk a little, and whether any was.

    It is just enough to solve with, and makes identical assets share a weight equally.
    """
    identity = np.eye(correlation.shape[1])
    pivots = np.linalg.cholesky(correlation + 1e-11 * identity).diagonal(0, 1, 2) ** 2
    singular = pivots.min(axis=1) < SINGULAR
    if not singular.any():
        return correlation, False
    return correlation + LEAST_SHRINKAGE * singular[:, None, None] * (identity - correlation), True
