"""How much of the best Sharpe ratio is luck (Bailey and López de Prado, 2014).

Sharpe ratios here are per bar.
"""

import math
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from backtester.arrays import Floats

DIRECTIONS = 512  # they leave the count of independent trials about 6% unsure
ROWS_AT_ONCE = 512


def expected_best(trials: float) -> float:
    """The mean of the largest of this many independent standard normal draws."""
    if trials <= 1:
        return 0.0
    first, second = (NormalDist().inv_cdf(1 - 1 / n) for n in (trials, trials * math.e))
    return max((1 - np.euler_gamma) * first + np.euler_gamma * second, 0.0)


def deflated_sharpe(
    sharpe: Any, bars: Any, skewness: Any, kurtosis: Any, trials: float, variance: Any
) -> Any:
    """The confidence that a Sharpe ratio is above the best of `trials` that have no skill.

    `variance` is that of the trials' Sharpe ratios. A normal distribution has a `kurtosis` of 3.
    """
    from scipy.special import ndtr

    hurdle = np.sqrt(variance) * expected_best(trials)
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = np.sqrt(1 - skewness * sharpe + (kurtosis - 1) / 4 * sharpe**2)
        return ndtr((sharpe - hurdle) * np.sqrt(bars - 1) / spread)


def independent_trials(sketches: Floats) -> float:
    """How many unrelated settings would give luck as many chances as these do.

    A sketch is a setting's returns folded into a few sums, less their mean, so the angle between
    two sketches shows their correlation. Luck is a random direction, which favours the nearest
    setting. Among N unrelated ones, the chance of being so near is the least of N uniform draws.
    """
    from scipy.special import betainc

    half = (sketches.shape[1] - 2) / 2
    if half < 1:  # too few bars to tell
        return float(max(len(sketches), 1))
    directions, tried = random_directions(sketches.shape[1]), 0
    nearest = np.full((2, DIRECTIONS // 2), -1.0)  # to each direction, and to its opposite
    for first in range(0, len(sketches), ROWS_AT_ONCE):
        rows = sketches[first : first + ROWS_AT_ONCE]
        rows = unit(rows[rows.any(axis=1)])  # a setting that never trades has no chance of luck
        cosines = rows @ directions.T
        nearest = np.maximum(nearest, (cosines.max(0, initial=-1.0), -cosines.min(0, initial=1.0)))
        tried += len(rows)
    chance = betainc(half, half, (1 - nearest.clip(-1, 1)) / 2).clip(1e-15, 1 - 1e-15)
    trials = math.exp(-np.euler_gamma - np.log(-np.log1p(-chance)).mean())
    return float(max(min(float(f"{trials:.3g}"), tried), 1))


@cache
def random_directions(size: int) -> Floats:
    """The same on every call, so a sweep is repeatable."""
    draws: Any = np.random.default_rng(2014).standard_normal((DIRECTIONS // 2, size), np.float32)
    draws -= draws.mean(axis=1, keepdims=True)
    return unit(draws)


def unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)  # type: ignore[no-any-return]
