"""Names for the arrays that pass between the parts."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
Record = Any  # one element of a structured array; kernels read its fields as attributes

Array = TypeVar("Array", bound=NDArray[Any])

DAY = 86_400 * 10**9  # times are whole nanoseconds


def for_kernel(array: Any, dtype: type = np.float64) -> NDArray[Any]:
    """C-ordered and writable, since Numba compiles afresh for any other kind of array."""
    array = np.asarray(array, dtype, order="C")  # `np.require` takes ten times as long
    return array if array.flags.writeable else array.copy()  # type: ignore[no-any-return]


def any_of(flags: Flags) -> bool:
    """`flags.any()`, in a tenth of the time if they are few, as on a stream's one bar."""
    return 1 in flags.tobytes()


def read_only(array: Array) -> Array:
    array.setflags(False)  # type: ignore[call-arg]  # `write=` would take as long again
    return array
