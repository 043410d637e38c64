"""Sorting assets into quantiles of a score."""

import numpy as np
import pandas as pd

from backtester.analysis.intervals import total_of
from backtester.analysis.timing_luck import fill_prices
from backtester.engine.history import History

QUANTILES = 5
FEWEST_SCORES = 2 * QUANTILES  # that differ
FEWEST_PERIODS = 12


def quantile_members(ranks: pd.DataFrame, quantiles: int) -> dict[int, pd.DataFrame]:
    """The bins of `pd.qcut` in each row, but with tied scores kept together."""
    bins = ((ranks - 1) * quantiles).div(ranks.count(axis=1) - 1, axis=0)
    bins = bins.transform(np.ceil).clip(lower=1)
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
    scores, prices = pd.DataFrame(views.score[due[:-1]]), fill_prices(history)[due]
    earned = pd.DataFrame(prices[1:] / prices[:-1] - 1).where(scores.notna())
    excess = earned.sub(earned.mean(axis=1), axis=0)
    rows = {
        number: total_of(excess[own].mean(axis=1).fillna(0).to_numpy())
        for number, own in quantile_members(scores.rank(axis=1), QUANTILES).items()
    }
    return pd.DataFrame(rows, ["excess", "margin"]).T.rename_axis("quantile")
