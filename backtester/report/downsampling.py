"""Fewer points for a chart, with every visible peak and trough still there."""

import numpy as np

from backtester.arrays import Floats, Ints

POINTS = 1200  # a line: about a pair for every other pixel


def extremes(values: Floats, points: int = POINTS) -> Ints:
    """The places of the two ends, and of the lowest and highest value in each short stretch."""
    if len(values) <= points:
        return np.arange(len(values))
    length = -(-len(values) // (points // 2))
    stretches = np.append(values, np.full(-len(values) % length, np.nan)).reshape(-1, length)
    missing, starts = np.isnan(stretches), np.arange(0, len(values), length)
    lows = starts + np.where(missing, np.inf, stretches).argmin(axis=1)
    highs = starts + np.where(missing, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], lows, highs]))
