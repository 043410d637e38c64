"""Sorting assets into quantiles of a score."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from backtester.analysis.fill_returns import fill_prices
from backtester.analysis.intervals import total_of
from backtester.analysis.weights import row_blocks
from backtester.arrays import Floats
from backtester.engine.history import History

QUANTILES = 5
FEWEST_SCORES = 2 * QUANTILES  # that differ
FEWEST_PERIODS = 12


def quantiles_of(scores: Floats, quantiles: int) -> NDArray[np.int32]:
    """The bins of `pd.qcut` in each row, from 1, with tied scores together at their mean rank.

    It is 0 where there is no score, or no other to rank it among.
    """
    ordered, known = np.sort(scores, axis=1), ~np.isnan(scores)
    last = np.count_nonzero(known, axis=1, keepdims=True) - 1
    bins = (known & (last > 0)).astype(np.int32)
    for boundary in range(1, quantiles):
        edge = np.take_along_axis(ordered, boundary * last // quantiles, axis=1)
        above, tied = scores > edge, scores == edge
        rank = last - above.sum(axis=1, keepdims=True) - (tied.sum(axis=1, keepdims=True) - 1) / 2
        bins += above | tied & (rank * quantiles > boundary * last)
    return bins


def quantile_members(scores: pd.DataFrame, quantiles: int) -> dict[int, pd.DataFrame]:
    bins = pd.DataFrame(
        quantiles_of(scores.to_numpy(float), quantiles), scores.index, scores.columns
    )
    return {number: bins == number for number in range(1, quantiles + 1)}


def run_quantiles(history: History) -> pd.DataFrame | None:
    """Each fifth's return above all the scored assets', summed over the run, and its margin.

    It is None unless the signal gives ten or more assets different scores.
    """
    due, views = history.decisions, history.scored
    if len(due) <= FEWEST_PERIODS or views.legs is not None:
        return None
    if len(np.unique(views.score[due[len(due) // 2]])) < FEWEST_SCORES:
        return None
    prices, excess = fill_prices(history), np.zeros((QUANTILES, len(due) - 1))
    for rows in row_blocks(views.score[: len(due) - 1]):
        starts, ends = due[:-1][rows], due[1:][rows]
        excess[:, rows] = excess_by_quantile(views.score[starts], prices[ends] / prices[starts] - 1)
    index = pd.Index(range(1, QUANTILES + 1), name="quantile")
    return pd.DataFrame([total_of(own) for own in excess], index).set_axis(
        ["excess", "margin"], axis=1
    )


def excess_by_quantile(scores: Floats, returns: Floats) -> Floats:
    """Quantile × row: its mean return less that of all the scored assets, or zero if empty."""
    bins = quantiles_of(scores, QUANTILES) * ~np.isnan(returns)
    cells = (bins * len(bins) + np.arange(len(bins))[:, None]).ravel()
    size = (QUANTILES + 1) * len(bins)
    sums, counts = (
        np.bincount(cells, x, size).reshape(-1, len(bins))[1:] for x in (returns.ravel(), None)
    )
    mean = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    return np.where(counts, sums / np.maximum(counts, 1) - mean, 0.0)
