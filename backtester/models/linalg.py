"""Linear algebra for kernels, which cannot call BLAS."""

from backtester.arrays import Floats
from backtester.compiled import summing_kernel


@summing_kernel  # as a step, it would add its terms one by one
def dot(first: Floats, second: Floats) -> float:
    """The dot product over the length of `first`. `second` may be longer."""
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total
