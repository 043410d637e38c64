"""The probability of backtest overfitting (Bailey, Borwein, López de Prado and Zhu, 2015).

The bars are cut into blocks. On every half of the blocks the best setting is chosen, and then
ranked on the other half.
"""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from backtester.analysis.metrics import ROUNDING
from backtester.arrays import Floats, Ints
from backtester.compiled import kernel, step

BLOCKS = 16
MOST_CELLS = 2 * 10**7  # splits × settings; a larger sweep takes a sample of the splits
FEWEST_SPLITS = 1000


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
    counts = np.diff(np.arange(blocks + 1) * bars // blocks).astype(float)
    halves = halves_of(blocks)[: max(MOST_CELLS // settings, FEWEST_SPLITS) // 2]
    sums, squares = (np.array(rows.T, float, order="C") for rows in (sums, squares))
    splits = np.empty((len(halves), 2, len(columns)))
    judge_splits(halves, sums, squares, counts, np.empty((3, settings)), splits)
    return pd.DataFrame(splits.reshape(-1, len(columns)), columns=columns)


@cache
def halves_of(blocks: int) -> Ints:
    """Split × 2 × block: the numbers of the blocks in each half. The splits are shuffled."""
    others = np.array(list(combinations(range(1, blocks), blocks // 2)))
    is_other = np.zeros((len(others), blocks), bool)
    np.put_along_axis(is_other, others, True, axis=1)
    shuffled = np.random.default_rng(2015).permutation(is_other)
    return shuffled.argsort(axis=1, kind="stable").reshape(len(others), 2, -1)


@kernel
def judge_splits(
    halves: Ints, sums: Floats, squares: Floats, counts: Floats, work: Floats, splits: Floats
) -> None:
    """`sums` and `squares` are block × setting. Each half of a split chooses a winner in turn."""
    for split in range(len(halves)):
        for half in range(2):
            write_sharpes(halves[split, half], sums, squares, counts, work[2], work[half])
        for half in range(2):
            rank_winner(work[half], work[1 - half], splits[split, half])


@step
def write_sharpes(
    blocks: Ints, sums: Floats, squares: Floats, counts: Floats, square: Floats, sharpes: Floats
) -> None:
    """Each setting's, on these blocks. Cash scores zero."""
    bars = sharpes[:] = square[:] = 0.0
    for block in blocks:
        bars += counts[block]
        for setting in range(len(sharpes)):
            sharpes[setting] += sums[block, setting]
            square[setting] += squares[block, setting]
    per_bar, per_freedom = 1 / bars, 1 / (bars - 1)
    for setting in range(len(sharpes)):
        mean = sharpes[setting] * per_bar
        deviation = np.sqrt(abs(square[setting] - sharpes[setting] * mean) * per_freedom)
        sharpes[setting] = mean / deviation if deviation > ROUNDING else 0.0


@step
def rank_winner(chosen_on: Floats, judged_on: Floats, row: Floats) -> None:
    """Settings that tie share their rank."""
    winner, best, lead = 0, chosen_on[0], 0
    for setting in range(len(chosen_on)):
        if chosen_on[setting] > best:
            winner, best = setting, chosen_on[setting]
    later = judged_on[winner]
    for setting in range(len(judged_on)):
        lead += int(judged_on[setting] < later - 1e-9) - int(judged_on[setting] > later + 1e-9)
    row[0], row[1], row[2] = best, later, 0.5 + lead / (2 * (len(judged_on) + 1))


def overfitting_probability(splits: pd.DataFrame) -> float:
    """How often the winner falls below the median. Landing on it counts a half."""
    return float((np.sign(0.5 - splits["rank"]).mean() + 1) / 2)
