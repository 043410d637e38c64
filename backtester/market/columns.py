"""Series that grow with the tape."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Self, overload

import numpy as np
from numpy.typing import NDArray

from backtester.arrays import Array, read_only

if TYPE_CHECKING:
    from backtester.market.tape import Tape


class Column:
    """Rows that grow at a constant cost per row, however long the history."""

    def __init__(self, rows: Any) -> None:
        self.buffer = rows
        self.rows: NDArray[Any] = read_only(rows.view()) if rows.flags.writeable else rows
        self.frozen = self.rows  # the whole buffer, read-only

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.rows,)

    def append(self, rows: Any) -> None:
        first = len(self.rows)
        stop = first + len(rows)
        if stop > len(self.buffer):
            self.buffer = np.empty((2 * stop, *rows.shape[1:]), rows.dtype)
            self.buffer[:first] = self.rows
            self.frozen = read_only(self.buffer.view())
        self.buffer[first:stop] = rows
        self.rows = self.frozen[:stop]


class derived(Generic[Array]):
    """A series that is worked out when first read, and from then on only for new bars.

    The method gives the rows from `first` on. No row may depend on a later bar. One that is named
    after a field of the quotes adjusts it, and so is that field until a split or a dividend comes.
    """

    def __init__(self, rows_from: Callable[["Tape", int], Array]) -> None:
        self.rows_from, self.name, self.__doc__ = rows_from, rows_from.__name__, rows_from.__doc__

    @overload
    def __get__(self, tape: None, owner: type) -> Self: ...
    @overload
    def __get__(self, tape: "Tape", owner: type) -> Array: ...
    def __get__(self, tape: "Tape | None", owner: type) -> Any:
        if tape is None:
            return self
        if self.name in tape.given and not tape.has_actions:
            return tape.given[self.name].rows
        column = caught_up(tape.columns.get(self.name), self.rows_from, tape)
        tape.columns[self.name] = column
        setattr(tape, self.name, column.rows)  # a plain attribute, until the next bar
        return column.rows


def caught_up(
    column: Column | None, rows_from: Callable[["Tape", int], Any], tape: "Tape"
) -> Column:
    if column is None:
        return Column(rows_from(tape, 0))
    if len(column.rows) < tape.length:
        column.append(rows_from(tape, len(column.rows)))
    return column
