"""The few numbers that the statistics of luck need of each setting's returns."""

import math

from backtester.analysis.metrics import ROUNDING
from backtester.arrays import Floats
from backtester.compiled import summing_kernel
from backtester.research.sweeps.overfitting import BLOCKS

SKETCH_SIZE = 32
PROFILE_SIZE = 2 * BLOCKS + 2 * SKETCH_SIZE
# A profile has the sums and the squares of the excess returns by block, a sketch of them, and a
# sketch of what is left of them when the benchmark is hedged out.
SUMS, SQUARES = slice(BLOCKS), slice(BLOCKS, 2 * BLOCKS)
SKETCH, ALPHA_SKETCH = slice(2 * BLOCKS, -SKETCH_SIZE), slice(-SKETCH_SIZE, None)


@summing_kernel
def take_profile(excess: Floats, bars: int, blocks: int, profile: Floats) -> tuple[float, float]:
    """Fill `profile`, and return skewness and kurtosis. After ruin `excess` is short of `bars`."""
    profile[:] = 0.0
    mean, deviation, skewness, kurtosis = shape_of(excess)
    if not deviation:
        return skewness, kurtosis
    for block in range(blocks):
        part = excess[block * bars // blocks : (block + 1) * bars // blocks]
        total = squares = 0.0
        for bar in range(len(part)):
            total += part[bar]
            squares += part[bar] * part[bar]
        profile[block], profile[BLOCKS + block] = total, squares
    sketch(excess, mean, profile[2 * BLOCKS : -SKETCH_SIZE])
    return skewness, kurtosis


@summing_kernel
def take_alpha(
    excess: Floats, benchmark: Floats, residuals: Floats, profile: Floats
) -> tuple[float, float, float, float]:
    """Hedge out the beta on `benchmark`, and sketch what is left.

    Returns its mean (alpha), its Sharpe ratio (the appraisal ratio), its skewness and kurtosis.
    """
    count = len(excess)
    own = total = squares = products = 0.0
    for bar in range(count):
        own += excess[bar]
        total += benchmark[bar]
        squares += benchmark[bar] * benchmark[bar]
        products += benchmark[bar] * excess[bar]
    squares -= total * total / count
    beta = (products - own * total / count) / squares if squares > count * ROUNDING**2 else 0.0
    for bar in range(count):
        residuals[bar] = excess[bar] - beta * benchmark[bar]
    alpha, risk, skewness, kurtosis = shape_of(residuals)
    if risk:
        sketch(residuals, alpha, profile[-SKETCH_SIZE:])
    return alpha, alpha / risk if risk else 0.0, skewness, kurtosis


@summing_kernel
def shape_of(returns: Floats) -> tuple[float, float, float, float]:
    """Mean, deviation, skewness and kurtosis. A deviation that is only rounding is zero."""
    count, mean = len(returns), 0.0
    for bar in range(count):
        mean += returns[bar]
    mean /= count
    second = third = fourth = 0.0
    for bar in range(count):
        move = returns[bar] - mean
        second += move * move
        third += move * move * move
        fourth += move * move * move * move
    if not second > count * ROUNDING**2:
        return mean, 0.0, 0.0, 3.0
    deviation = math.sqrt(second / (count - 1))
    return mean, deviation, third * math.sqrt(count) / second**1.5, fourth * count / second**2


@summing_kernel
def sketch(returns: Floats, mean: float, sums: Floats) -> None:
    """Add each return, less the mean, to the sum at its place modulo the sketch's size."""
    for first in range(0, len(returns), SKETCH_SIZE):
        part = returns[first : first + SKETCH_SIZE]
        for place in range(len(part)):
            sums[place] += part[place] - mean
