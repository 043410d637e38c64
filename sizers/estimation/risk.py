"""Volatilities and correlations of the views, from the past alone."""

from functools import cached_property

import numpy as np

from backtester.arrays import Flags, Floats, Ints
from backtester.sizers.estimation.matrices import (
    FactorModel,
    Matrices,
    diagonal,
    is_wide,
    products_of,
)
from backtester.sizers.estimation.standardise import Weighting

SINGULAR = 1e-8  # the share of a view's variance that the others leave unexplained
LEAST_SHRINKAGE = 1e-7
PERFECT = 1 - 1e-12  # a correlation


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
        return products_of(self.deviations, 1.0)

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
        views, off_diagonal = self.known.sum(axis=1), self.squared_correlations()
        squares = np.einsum("dvt,dvt->dt", self.deviations, self.deviations)
        noise = np.vecdot(squares, squares)
        newest_first = self.weighting.weights[::-1]
        oldest = np.minimum(np.maximum(self.due, 1), len(newest_first)) - 1
        effective_bars = newest_first.cumsum()[oldest] ** 2 / (newest_first**2).cumsum()[oldest]
        noise -= (off_diagonal + views) / effective_bars
        share = np.maximum(noise, 0) / np.maximum(np.maximum(off_diagonal, noise), 1e-300)
        return share * (views > 1)  # type: ignore[no-any-return]

    def squared_correlations(self) -> Floats:
        """Their sum off the diagonal. The bars' products have the same squares as the views'."""
        if is_wide(self.deviations):
            products = self.deviations.mT @ self.deviations
            own = np.vecdot(self.deviations, self.deviations)
        else:
            products, own = self.sample_correlation, np.ones(self.known.shape)
        cells = products.reshape(len(self.due), -1)
        return np.asarray(np.vecdot(cells, cells) - np.vecdot(own, own))

    def has_twins(self) -> bool:
        """Whether any two views move as one."""
        if not is_wide(self.deviations):
            return bool(np.count_nonzero(self.sample_correlation > PERFECT) > self.known.size)
        for rows in self.deviations:  # twins are neighbours in the order of any projection
            key = rows @ np.cos(np.arange(rows.shape[1]))
            order = key.argsort()
            near = np.flatnonzero(np.diff(key[order]) < 1e-5)
            if (np.vecdot(rows[order[near]], rows[order[near + 1]]) > PERFECT).any():
                return True
        return False

    def least_eigenvalue(self) -> Floats:
        """Of the sample correlation. It is zero if more views than bars have every return."""
        is_whole = np.vecdot(self.deviations, self.deviations) > PERFECT
        if is_whole.sum(axis=1).min() > self.deviations.shape[2]:
            return np.zeros(len(self.due))
        used = np.flatnonzero(self.known.any(axis=0) | (np.arange(self.known.shape[1]) == 0))
        return np.asarray(np.linalg.eigvalsh(self.sample_correlation[:, used[:, None], used])[:, 0])

    def shrunk_by(self, shrinkage: float | None) -> Floats:
        return self.ledoit_wolf if shrinkage is None else np.full(len(self.due), float(shrinkage))

    def correlation(self, shrinkage: float | None) -> Floats:
        """Shrunk by the given share, or by Ledoit and Wolf's."""
        if self.known.shape[1] == 1:
            return np.ones((len(self.known), 1, 1))
        correlation = self.sample_correlation * (1 - self.shrunk_by(shrinkage)[:, None, None])
        diagonal(correlation)[:] = 1.0
        return correlation

    def solvable_correlation(self, shrinkage: float | None) -> tuple[Matrices, bool]:
        """`correlation`, never singular, and whether any views move as one."""
        if self.known.shape[1] == 1:
            return self.correlation(shrinkage), False
        share = self.shrunk_by(shrinkage)
        if share.min() <= SINGULAR:  # no eigenvalue is below the shrinkage
            correlation, singular = regularised(self.correlation(shrinkage))
            return correlation, singular or self.has_twins()
        if is_wide(self.deviations):
            ones = np.ones(self.known.shape)
            return FactorModel(
                self.deviations, ones * np.sqrt(1 - share)[:, None], ones
            ), self.has_twins()
        return self.correlation(shrinkage), self.has_twins()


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
