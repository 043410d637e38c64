"""Batches of covariance matrices: whole or, for many more views than bars, as a factor model."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from backtester.arrays import Floats, Ints, for_kernel
from backtester.compiled import kernel
from backtester.models.linalg import dot

FEW_VIEWS = 16  # up to this many, a kernel multiplies faster than BLAS
MANY_VIEWS = 384  # above this many, a whole matrix costs more than the rows that a solver reads


@dataclass
class FactorModel:
    """Matrices with `variances` on the diagonal, and products of the scaled loadings off it."""

    loadings: Floats  # decision × view × factor
    scale: Floats  # decision × view
    variances: Floats

    def __getitem__(self, decisions: Any) -> "FactorModel":
        return FactorModel(*(part[decisions] for part in vars(self).values()))

    def __truediv__(self, divisor: float) -> "FactorModel":
        return FactorModel(self.loadings, self.scale / divisor**0.5, self.variances / divisor)

    def copy(self) -> "FactorModel":
        """With a diagonal of its own."""
        return FactorModel(self.loadings, self.scale, self.variances.copy())

    def specific(self) -> Floats:
        """The variances that the factors leave."""
        common: Floats = np.vecdot(self.loadings, self.loadings)
        return self.variances - common * self.scale**2

    def rows(self, decision: int, views: Ints) -> Floats:
        loadings, scale = self.loadings[decision], self.scale[decision]
        rows: Floats = (loadings[views] * scale[views, None]) @ loadings.T
        rows *= scale
        rows[np.arange(len(views)), views] = self.variances[decision, views]
        return rows


Matrices = Floats | FactorModel
Either = TypeVar("Either", bound=Matrices)


def is_wide(loadings: Floats) -> bool:
    """Whether their products are better kept as a factor model."""
    return bool(loadings.shape[1] > max(MANY_VIEWS, 3 * loadings.shape[2]))


def dense(matrices: Matrices) -> Floats:
    if not isinstance(matrices, FactorModel):
        return matrices
    return products_of(matrices.loadings * matrices.scale[..., None], matrices.variances)


def products_of(rows: Floats, on_diagonal: Floats | float) -> Floats:
    """Each matrix times its transpose, but for the diagonal."""
    decisions, views, _ = rows.shape
    products = np.empty((decisions, views, views))
    if views > FEW_VIEWS:
        np.matmul(rows, rows.mT, out=products)
    else:
        multiply_rows(for_kernel(rows), products)
    diagonal(products)[:] = on_diagonal
    return products


@kernel
def multiply_rows(rows: Floats, products: Floats) -> None:
    """Fill in the lower and upper triangles of each matrix times its transpose."""
    for matrix in range(len(rows)):
        for first in range(rows.shape[1]):
            for second in range(first):
                product = dot(rows[matrix, first], rows[matrix, second])
                products[matrix, first, second] = products[matrix, second, first] = product


def diagonal(matrices: Matrices) -> Floats:
    """A writable view of each matrix's diagonal."""
    if isinstance(matrices, FactorModel):
        return matrices.variances
    return np.einsum("dii->di", matrices)  # type: ignore[no-any-return]


def covariance_of(volatility: Floats, correlation: Either) -> Either:
    covariance: Any
    if isinstance(correlation, FactorModel):
        scale, variances = correlation.scale * volatility, correlation.variances * volatility**2
        covariance = FactorModel(correlation.loadings, scale, variances)
    else:
        covariance = correlation * volatility[:, :, None]
        covariance *= volatility[:, None, :]
    return covariance  # type: ignore[no-any-return]


def times(matrices: Matrices, vectors: Floats) -> Floats:
    """Each matrix times its vector."""
    if not isinstance(matrices, FactorModel):
        return (matrices @ vectors[..., None])[..., 0]
    loadings, scale = matrices.loadings, matrices.scale
    common = scale * times(loadings, times(loadings.mT, scale * vectors))
    return common + matrices.specific() * vectors


def solve(matrices: Matrices, vectors: Floats) -> Floats:
    """Each matrix's inverse times its vector. A factor model's is by Woodbury's identity."""
    if not isinstance(matrices, FactorModel):
        return np.asarray(np.linalg.solve(matrices, vectors[..., None])[..., 0], float)
    scale = matrices.specific() ** -0.5
    loadings, scaled = matrices.loadings * (scale * matrices.scale)[..., None], vectors * scale
    inner = loadings.mT @ loadings
    diagonal(inner)[:] += 1.0
    return (scaled - times(loadings, solve(inner, times(loadings.mT, scaled)))) * scale


def reciprocal(values: Floats) -> Floats:
    """1/x, and zero where x is zero."""
    return 1 / np.where(values != 0, values, np.inf)
