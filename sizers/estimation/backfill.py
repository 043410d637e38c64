"""Correlations for a view whose history is much shorter than the others'."""

import numpy as np

from backtester.arrays import Floats
from backtester.sizers.estimation.standardise import MIN_COVER


def backfill(deviations: Floats, cover: Floats) -> None:
    """Fill a short history's missing bars by regression on the long ones (Stambaugh, 1997).

    Left at zero, those bars would make a new fund look unrelated to its twin. `cover` is each
    view's share of the longest history.
    """
    is_short = (cover > 0) & (cover < MIN_COVER)
    for decision in np.flatnonzero(is_short.any(axis=1)):
        long = deviations[decision, cover[decision] >= MIN_COVER]
        for view in np.flatnonzero(is_short[decision]):
            extend(deviations[decision, view], long, cover[decision, view])


def extend(series: Floats, long: Floats, share: float) -> None:
    """The result is shorter than unit length, by the residuals of the bars filled in."""
    first = int(np.flatnonzero(series)[0])
    seen, regressors = series[first:], long[:, first:]
    slopes = ridge(regressors, seen)
    series[:first] = slopes @ long[:, :first]
    unexplained = np.sum((seen - slopes @ regressors) ** 2) * (1 - share) / share
    series /= np.sqrt(series @ series + unexplained)


def ridge(regressors: Floats, target: Floats) -> Floats:
    """The posterior slopes, if the regressors together are expected to explain about half."""
    count, bars = regressors.shape
    penalty = max(np.sum(regressors**2) / bars, 1e-300)
    if count <= bars:
        gram = regressors @ regressors.T + penalty * np.eye(count)
        return np.asarray(np.linalg.solve(gram, regressors @ target), float)
    gram = regressors.T @ regressors + penalty * np.eye(bars)  # the dual form is the smaller
    return np.asarray(regressors @ np.linalg.solve(gram, target), float)
