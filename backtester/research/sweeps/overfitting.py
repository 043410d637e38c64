"""The probability of backtest overfitting (Bailey, Borwein, López de Prado and Zhu, 2015).

The bars are cut into blocks. On every half of the blocks the best setting is chosen, and then
ranked on the other half.
"""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from backtester.analysis.metrics import ROUNDING
from backtester.arrays import Floats

BLOCKS = 16
MOST_CELLS = 2 * 10**7  # splits × settings; a larger sweep takes a sample of the splits
FEWEST_SPLITS = 1000
CELLS_AT_ONCE = 2**16


def block_count(bars: int) -> int:
    """Even, and with two bars in each at least."""
    return min(BLOCKS, bars // 4 * 2)


def cross_validate(sums: Floats, squares: Floats, bars: int) -> pd.DataFrame:
    """A row a split: its winner's Sharpe ratio per bar on either half, and its rank, 0 to 1.

    `sums` and `squares` are of excess returns, setting × block.
    """
    settings, blocks = sums.shape
    columns = ["in_sample", "out_of_sample", "rank"]
    if settings < 2 or blocks < 2:
        return pd.DataFrame(columns=columns, dtype=float)
    counts = np.diff(np.arange(blocks + 1) * bars // blocks)
    halves = halves_of(blocks)[: max(MOST_CELLS // settings, FEWEST_SPLITS) // 2]
    sums, squares = (np.array(rows.T, float, order="C") for rows in (sums, squares))
    step, splits = max(CELLS_AT_ONCE // settings, 1), []
    for half in np.split(halves, range(step, len(halves), step)):
        one, other = (sharpes(h @ sums, h @ squares, h @ counts) for h in (half, 1 - half))
        splits += [rank_winner(one, other), rank_winner(other, one)]
    return pd.DataFrame(np.concatenate(splits), columns=columns)


@cache
def halves_of(blocks: int) -> Floats:
    """Split × block, shuffled. The complement of each is left for the caller."""
    others = np.array(list(combinations(range(1, blocks), blocks // 2)))
    halves = np.zeros((len(others), blocks))
    np.put_along_axis(halves, others, 1.0, axis=1)
    return np.random.default_rng(2015).permutation(halves)


def sharpes(sums: Floats, squares: Floats, counts: Floats) -> Floats:
    """Split × setting. Cash scores zero."""
    bars = counts[:, None]
    means = sums / bars
    deviations = np.sqrt(np.abs(squares - sums * means) / (bars - 1))
    return np.divide(means, deviations, out=np.zeros_like(means), where=deviations > ROUNDING)


def rank_winner(chosen_on: Floats, judged_on: Floats) -> Floats:
    """Settings that tie share their rank."""
    winner = np.arange(len(chosen_on)), chosen_on.argmax(axis=1)
    later = judged_on[winner][:, None]
    lead = (judged_on < later - 1e-9).sum(axis=1) - (judged_on > later + 1e-9).sum(axis=1)
    rank = 0.5 + lead / (2 * (judged_on.shape[1] + 1))
    return np.column_stack([chosen_on[winner], later, rank])


def overfitting_probability(splits: pd.DataFrame) -> float:
    """How often the winner falls below the median. Landing on it counts a half."""
    return float((np.sign(0.5 - splits["rank"]).mean() + 1) / 2)
