"""A Cholesky factor that gains or loses a variable in O(n²), for kernels.

The factor is the lower triangle of the first `size` rows of a square array.
"""

import numpy as np

from backtester.arrays import Floats
from backtester.compiled import step, summing_kernel
from backtester.models.linalg import dot


@step
def add(vector: Floats, other: Floats, times: float, size: int) -> None:
    for place in range(size if times else 0):
        vector[place] += times * other[place]


@step
def forward(factor: Floats, first: int, size: int, vector: Floats) -> None:
    """Forward substitution, in place, for the entries from `first` on."""
    for row in range(first, size):
        vector[row] = (vector[row] - dot(vector[:row], factor[row])) / factor[row, row]


@summing_kernel
def forward_four(factor: Floats, size: int) -> None:
    """The same for the four rows after the factor, which so is read once for all of them."""
    a, b, c, d = factor[size], factor[size + 1], factor[size + 2], factor[size + 3]
    for row in range(size):
        own, sum_a, sum_b, sum_c, sum_d = factor[row, :row], 0.0, 0.0, 0.0, 0.0
        for column in range(len(own)):
            entry = own[column]
            sum_a, sum_b = sum_a + a[column] * entry, sum_b + b[column] * entry
            sum_c, sum_d = sum_c + c[column] * entry, sum_d + d[column] * entry
        pivot = factor[row, row]
        a[row], b[row] = (a[row] - sum_a) / pivot, (b[row] - sum_b) / pivot
        c[row], d[row] = (c[row] - sum_c) / pivot, (d[row] - sum_d) / pivot


@step
def backward(factor: Floats, size: int, vector: Floats) -> None:
    """Back substitution with the factor's transpose, in place."""
    for row in range(size - 1, -1, -1):
        vector[row] /= factor[row, row]
        add(vector, factor[row], -vector[row], row)


@step
def extend(factor: Floats, size: int, stop: int) -> None:
    """Add the rows from `size` to `stop`, which hold the new variables' rows of the matrix."""
    for first in range(size, stop, 4):
        solved = first if first + 4 <= stop else 0
        if solved:
            forward_four(factor, first)
        for place in range(first, min(first + 4, stop)):
            row = factor[place]
            forward(factor, solved, place, row)
            row[place] = np.sqrt(row[place] - dot(row[:place], row))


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
