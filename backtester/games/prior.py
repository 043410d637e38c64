"""The mean of the true chances, given odds that are ε away from them (Proietti, App. B)."""

from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from backtester.arrays import Floats, read_only
from backtester.errors import number
from backtester.games import inputs

STEPS = 500  # of the lattice on which shares are summed


def prior_mean(implied: inputs.Numbers, epsilon: float) -> Any:
    """E[p], given implied = (1 − ε)p + εη with p and η uniformly random.

    It is (implied − ε/M)/(1 − ε) only while no implied probability is below ε.

    Args:
        implied: The probabilities that the odds imply.
        epsilon: The bookmaker's error ε, from 0 to 1.

    Example:
        >>> from backtester.games import prior_mean
        >>> prior_mean([0.6, 0.4], epsilon=0.2).round(3).tolist()
        [0.625, 0.375]
    """
    row = inputs.probabilities("implied", implied)
    inputs.check_each("implied", row, row > 0, "Odds imply a chance above zero.")
    mean = mean_given_odds(tuple(row), number("epsilon", epsilon, at_least=0, at_most=1))
    return inputs.labelled(mean.copy(), inputs.names_of(implied))


@lru_cache(8)
def mean_given_odds(implied: tuple[float, ...], epsilon: float) -> Floats:
    """p and η are both nonnegative, which bounds each. The mean is taken of the less bounded."""
    r = np.array(implied)
    mean: Floats = (
        truncated_dirichlet_mean(r, 1 - epsilon)
        if epsilon > 0.5
        else r - epsilon * truncated_dirichlet_mean(r, epsilon)
    )
    mean /= mean.sum()
    return read_only(mean)


def truncated_dirichlet_mean(r: Floats, weight: float) -> Floats:
    """The mean of uniformly random shares that sum to one, with no weight × share above r.

    A share's density at x is that of the others summing to 1 − x, which is a convolution. Drawing
    shares and rejecting them would fail in large fields, where hardly any draw is kept.
    """
    if r.min() >= weight:
        return np.full(len(r), 1 / len(r))
    caps = r / weight
    masses, nothing = [discretized_uniform(cap) for cap in caps], np.eye(1, STEPS + 1)[0]
    before = list(accumulate(masses[:-1], convolved, initial=nothing))
    after = list(accumulate(masses[:0:-1], convolved, initial=nothing))[::-1]
    means = np.empty(len(r))
    for horse, cap in enumerate(caps):
        shares = (np.arange(STEPS) + 0.5) / STEPS * min(cap, 1)
        others = convolved(before[horse], after[horse])
        density = np.interp((1 - shares) * STEPS, np.arange(STEPS + 1), others)
        means[horse] = shares @ density / density.sum()
    return means


def discretized_uniform(cap: float) -> Floats:
    """A uniform share up to `cap`, with each value split between its two nearest points."""
    covered = np.clip(cap * STEPS - np.arange(STEPS + 1), 0, 1)  # of the step after each point
    masses: Floats = covered - covered**2 / 2
    masses[1:] += covered[:-1] ** 2 / 2
    return masses


def convolved(first: Floats, second: Floats) -> Floats:
    masses = np.convolve(first, second)[: STEPS + 1]
    return masses / float(masses.max())
