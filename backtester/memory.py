"""Large arrays on huge pages.

Fresh memory can cost more than the work that fills it. NumPy asks Linux for 2 MB pages, whose first
use costs a tenth as much a byte, but only for arrays of 4 MB or more, and not for their ends.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from backtester.arrays import Floats

PAGE = 2**21  # bytes
FEW_CELLS = PAGE // 8


def allocate(shape: tuple[int, ...], dtype: DTypeLike = float) -> NDArray[Any]:
    """`np.empty`, but a large array lies in whole pages."""
    if (cells := prod(shape)) < FEW_CELLS:
        return np.empty(shape, dtype)
    size = cells * np.dtype(dtype).itemsize
    memory = np.empty(size + 2 * PAGE, np.uint8)
    start = -memory.ctypes.data % PAGE
    return memory[start : start + size].view(dtype).reshape(shape)


def copy_of(values: NDArray[Any], dtype: DTypeLike = float) -> NDArray[Any]:
    """In C order."""
    if values.size < FEW_CELLS:
        return values.astype(dtype, "C")
    copy = allocate(values.shape, dtype)
    copy[:] = values
    return copy


class Arena:
    """Room for what a long run keeps of each block, cut from a few large arrays."""

    room = np.empty(0)

    def empty(self, shape: tuple[int, ...]) -> Floats:
        if len(self.room) < (cells := prod(shape)):
            self.room = allocate((max(cells, 4 * FEW_CELLS),))
        taken, self.room = self.room[:cells], self.room[cells:]
        return taken.reshape(shape)

    def keep(self, values: Floats) -> Floats:
        """A copy, unless they are part of another array."""
        if values.base is not None:
            return values
        kept = self.empty(values.shape)
        kept[:] = values
        return kept
