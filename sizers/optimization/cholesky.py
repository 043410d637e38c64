"""A Cholesky factor that gains or loses one variable in O(n²), for kernels.

The factor is the lower triangle of the first `size` rows of a square array.
"""

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import step, summing_kernel


@summing_kernel
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for place in range(size):
        total += left[place] * right[place]
    return total


@step
def add(vector: Floats, other: Floats, times: float, size: int) -> None:
    for place in range(size if times else 0):
        vector[place] += times * other[place]


@step
def forward(factor: Floats, size: int, vector: Floats) -> None:
    """Divide by the factor, in place."""
    for row in range(size):
        vector[row] = (vector[row] - dot(factor[row], vector, row)) / factor[row, row]


@step
def backward(factor: Floats, size: int, vector: Floats) -> None:
    """Divide by the factor's transpose, in place."""
    for row in range(size - 1, -1, -1):
        vector[row] /= factor[row, row]
        add(vector, factor[row], -vector[row], row)


@step
def extend(factor: Floats, size: int) -> None:
    """Take in row `size`, which holds the new variable's row of the matrix."""
    row = factor[size]
    forward(factor, size, row)
    row[size] = np.sqrt(row[size] - dot(row, row, size))


@step
def remove(factor: Floats, size: int, place: int, cosines: Floats, sines: Floats) -> None:
    """Move the later rows up, and rotate away the entry that each then has above the diagonal."""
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
