"""Fewer points for a very long chart, with every visible peak and trough still there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints

EVERY_BAR = 30_000  # a chart keeps this many whole: over a century of trading days
POINTS = 5_000  # of a longer one


def thinned(lines: Sequence[pd.Series], most: int = EVERY_BAR) -> list[pd.Series]:
    """The lines whole, or if one has over `most` points, all at the places of any's extremes."""
    if max(map(len, lines), default=0) <= most:
        return list(lines)
    points = max(POINTS // len(lines), 200)
    places = [extremes(line.to_numpy(float), points) for line in lines]
    if all(line.index.equals(lines[0].index) for line in lines):
        rows = np.unique(np.concatenate(places))
        return [line.iloc[rows] for line in lines]
    kept = [x_values(line.index[own]) for line, own in zip(lines, places, strict=True)]
    shared = np.concatenate([values for values in kept if len(values)])
    return [line[pd.Index(x_values(line.index)).isin(shared)] for line in lines]


def thinning_note(whole: Sequence[pd.Series], kept: Sequence[pd.Series]) -> str:
    before, after = (max(map(len, lines), default=0) for lines in (whole, kept))
    if before == after:
        return ""
    return f"Thinned to {after:,} of {before:,} points, which include the highs and lows."


def extremes(values: Floats, points: int) -> Ints:
    """The places of the two ends, and of the lowest and highest value in each short stretch."""
    if len(values) <= points:
        return np.arange(len(values))
    length = -(-len(values) // (points // 2))
    whole = len(values) // length * length
    places = [np.array([0, len(values) - 1])]
    for first, stretches in (0, values[:whole].reshape(-1, length)), (whole, values[None, whole:]):
        for pick, worst in ((np.argmin, np.inf), (np.argmax, -np.inf)) if stretches.size else ():
            found, rows = pick(stretches, axis=1), np.arange(len(stretches))
            gappy = np.isnan(stretches[rows, found])  # NumPy picks a NaN if there is one
            found[gappy] = pick(
                np.where(np.isnan(stretches[gappy]), worst, stretches[gappy]), axis=1
            )
            places.append(first + rows * length + found)
    return np.unique(np.concatenate(places))


def x_values(index: pd.Index) -> Any:
    """An index as an array, with times on the exchange's own clock."""
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        index = index.tz_localize(None)
    return index.to_numpy()
