"""The errors that users meet. Each message names the cause, the place and the mend."""

import math
import re
import traceback
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path


class BacktestError(Exception):
    """A backtest cannot be run as asked."""


class DataError(BacktestError, ValueError):
    """Prices or other data are unreadable, ambiguous or wrong."""


class ParameterError(BacktestError, ValueError):
    """An argument is of the wrong kind or out of range."""


class LookAheadError(BacktestError):
    """A decision would use something that was not known at the time."""


class BacktestWarning(UserWarning):
    """The run finished, but not quite as it was asked to. `result.notes` keeps the text."""


def blame(error: Exception, file: Path) -> str:
    """What a user's code raised, and the last line of their own file on the way there."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [
        f"\n  {f.filename}, line {f.lineno}: {f.line}" for f in frames if Path(f.filename) == file
    ]
    return f"raised {type(error).__name__}: {error}{''.join(lines[-1:])}"


@contextmanager
def options_go_to(call: str, *, flags: bool = True) -> Iterator[None]:
    """For a file that is read without options: say where one that a refusal names is given.

    `flags` is whether the command line's own flags reach the file.
    """
    flag = r" \(--[^()]*\)"
    try:
        yield
    except DataError as error:
        if not re.search(flag, str(error)):
            raise
        message = str(error) if flags else re.sub(flag, "", str(error))
        place = "In Python, give" if flags else "Give"
        raise DataError(f"{message} {place} it as in {call}.") from None


def unknown_symbol(symbol: object, symbols: Sequence[str], named_in: str = "") -> DataError:
    known = ", ".join(symbols[:12]) + ", ..." * (len(symbols) > 12)
    place = f", named in {named_in}" if named_in else ""
    return DataError(f"There are no prices for {symbol!r}{place}. The symbols are {known}.")


def refuse_unknown(named: Iterable[str], symbols: Sequence[str], named_in: str) -> None:
    if unknown := set(named).difference(symbols):
        raise unknown_symbol(min(unknown), symbols, named_in)


def number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    hint: str = "",
) -> float:
    """Return `value` if it is a finite number within the bounds."""
    if isinstance(value, Real) and not isinstance(value, bool):
        given = float(value)
        if math.isfinite(given) and given > above and at_least <= given <= at_most:
            return given
    bounds = {"above": above, "at least": at_least, "at most": at_most}
    wanted = " and".join(f" {word} {x:g}" for word, x in bounds.items() if math.isfinite(x))
    raise ParameterError(f"{name} must be a finite number{wanted}, not {value!r}. {hint}".strip())


def whole(name: str, value: object, *, at_least: int = 1, at_most: int = 10**7) -> int:
    """Return `value` if it is a whole number within the bounds."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        given = int(value)
        if at_least <= given <= at_most:
            return given
    raise ParameterError(
        f"{name} must be a whole number from {at_least} to {at_most:,}, not {value!r}."
    )


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among the choices."""
    if isinstance(value, str) and value in choices:
        return value
    raise ParameterError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
