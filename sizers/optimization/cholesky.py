"""A Cholesky factor that gains or loses one variable in O(n²), for kernels.

The factor is the lower triangle of the first `size` rows of a square array.
"""

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import step
from backtester.models.linalg import dot


@step
def add(vector: Floats, other: Floats, times: float, size: int) -> None:
    for place in range(size if times else 0):
        vector[place] += times * other[place]


@step
def forward(factor: Floats, size: int, vector: Floats) -> None:
    """Forward substitution, in place."""
    for row in range(size):
        vector[row] = (vector[row] - dot(vector[:row], factor[row])) / factor[row, row]


@step
def backward(factor: Floats, size: int, vector: Floats) -> None:
    """Back substitution with the factor's transpose, in place."""
    for row in range(size - 1, -1, -1):
        vector[row] /= factor[row, row]
        add(vector, factor[row], -vector[row], row)


@step
def extend(factor: Floats, size: int) -> None:
    """Add row `size`, which holds the new variable's row of the matrix."""
    row = factor[size]
    forward(factor, size, row)
    row[size] = np.sqrt(row[size] - dot(row[:size], row))


@step
def remove(factor: Floats, size: int, place: int, cosines: Floats, sines: Floats) -> None:
    """Delete variable `place`, and restore the triangle with Givens rotations."""
    for row in range(place, size - 1):
        old, new = factor[row + 1], factor[row]
        for column in range(place):
            new[column] = old[column]
        carried = old[place]
        for column in range(place, row):
            new[column] = cosines[column] * carried + sines[column] * old[column + 1]
            carried = cosines[column] * old[column + 1] - sines[column] * carried
        new[row] = np.sqrt(carried * carried + old[row + 1] * old[row + 1])
        cosines[row], sines[row] = carried / new[row], old[row + 1] / new[row]
