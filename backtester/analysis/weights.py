"""Helpers for bar × asset arrays that may be too large to copy whole."""

from collections.abc import Iterator

import numpy as np

from backtester.arrays import Floats, for_kernel
from backtester.compiled import summing_kernel

BLOCK_CELLS = 2**17


def gross_of(weights: Floats) -> Floats:
    """The gross exposure of each row."""
    add_sizes(for_kernel(weights), gross := np.empty(len(weights)), np.empty(0))
    return gross


def mean_sizes(weights: Floats) -> Floats:
    """Each asset's mean absolute weight."""
    add_sizes(for_kernel(weights), np.empty(0), sizes := np.zeros(weights.shape[1]))
    return sizes / max(len(weights), 1)


@summing_kernel
def add_sizes(weights: Floats, by_bar: Floats, by_asset: Floats) -> None:
    """Fill whichever of `by_bar` and `by_asset` is not empty."""
    for bar in range(len(by_bar)):
        gross = 0.0
        for asset in range(weights.shape[1]):
            gross += abs(weights[bar, asset])
        by_bar[bar] = gross
    for bar in range(len(weights) if len(by_asset) else 0):
        for asset in range(len(by_asset)):
            by_asset[asset] += abs(weights[bar, asset])


def row_blocks(rows: Floats) -> Iterator[slice]:
    """Few enough bars at a time that working copies stay in the processor's cache."""
    height = max(1, BLOCK_CELLS // max(rows[:1].size, 1))
    return (slice(first, first + height) for first in range(0, len(rows), height))


def column_blocks(rows: Floats) -> Iterator[slice]:
    """The same for assets."""
    return row_blocks(rows.T)
