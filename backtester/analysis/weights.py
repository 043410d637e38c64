"""Helpers for bar × asset arrays that may be too large to copy whole."""

from collections.abc import Iterator

import numpy as np

from backtester.arrays import Floats

BLOCK_CELLS = 2**20


def gross_of(weights: Floats) -> Floats:
    """The gross exposure of each row."""
    return sum(np.abs(weights[:, assets]).sum(axis=1) for assets in column_blocks(weights))  # type: ignore[return-value]


def column_blocks(rows: Floats) -> Iterator[slice]:
    """Few enough assets at a time that working copies stay small."""
    width = max(1, BLOCK_CELLS // max(len(rows), 1))
    return (slice(first, first + width) for first in range(0, rows.shape[1], width))
