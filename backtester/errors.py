"""The errors that users meet. Each message names the cause, the place and the mend."""

import math
import re
import shlex
import traceback
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from pathlib import Path

# The flags of the command that is running. There are none when the caller is Python.
FLAGS: ContextVar[Collection[str]] = ContextVar("flags", default=())
FLAG = r" \((?P<flag>--[^()]*)\)"
IN_A_CALL = "Give it as in"  # and so as a keyword, even on the command line
KEYWORD = r"(?<![^ ])(?P<name>[a-z_]+)=(?P<value>\{[^ ].*?\}(?= \()|'[^']*'|\"[^\"]*\"|True|False)?"


def as_typed(message: str) -> str:
    """The message with each option spelled as the user gives it, in Python or as a flag.

    Messages are written for Python, as "Set start= later" or "capital must be". Where the flag is
    not just the same name, it follows in brackets: "pass adjusted=False (--unadjusted)".
    """
    if not (flags := FLAGS.get()) or IN_A_CALL in message:
        return re.sub(FLAG, "", message)

    def spelled(found: re.Match[str]) -> str:
        stated, value = found["flag"], found["value"] or ""
        flag = stated or "--" + found["name"].replace("_", "-")
        before = message[: found.start()]
        in_a_call = before.count("(") > before.count(")")
        if not stated and (flag not in flags or in_a_call or value == "False"):
            return found[0]
        has_text = value.startswith(("'", '"')) and " " not in flag
        return f"{flag} {shlex.quote(value[1:-1])}" if has_text else flag

    def as_flag(found: re.Match[str]) -> str:
        flag = "--" + found[0].replace("_", "-")
        return flag if flag in flags else found[0]

    message = re.sub(rf"{KEYWORD}(?:(?: or False)?{FLAG}|(?=[ ,.]|$))", spelled, message)
    message = re.sub(rf"\w+\(\){FLAG}", r"\g<flag>", message)
    return re.sub(r"^[a-z_]+(?= must | has no |, )", as_flag, message)


class BacktestError(Exception):
    """A backtest cannot be run as asked."""

    def __str__(self) -> str:
        return as_typed(super().__str__())


class DataError(BacktestError, ValueError):
    """Prices or other data are unreadable, ambiguous or wrong."""


class ParameterError(BacktestError, ValueError):
    """An argument is of the wrong kind or out of range."""


class LookAheadError(BacktestError):
    """A decision would use something that was not known at the time."""


class BacktestWarning(UserWarning):
    """The run finished, but not quite as it was asked to. `result.notes` keeps the text."""

    def __str__(self) -> str:
        return as_typed(super().__str__())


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
    try:
        yield
    except DataError as error:
        names_option = re.search(FLAG, written := error.args[0]) and re.search(r"\w=", written)
        if not names_option or (flags and FLAGS.get()):
            raise
        raise DataError(f"{re.sub(FLAG, '', written)} {IN_A_CALL} {call}.") from None


def unknown_symbol(symbol: object, symbols: Sequence[str], named_in: str = "") -> DataError:
    place = f", named in {named_in}" if named_in else ""
    return DataError(f"There are no prices for {symbol!r}{place}. {choices_for(symbol, symbols)}")


def choices_for(symbol: object, symbols: Sequence[str]) -> str:
    """The symbol that differs from this one only in case or punctuation, or else the first few."""
    for known in symbols:
        if re.sub(r"\W", "", known).upper() == re.sub(r"\W", "", str(symbol)).upper():
            return f"Did you mean {known!r}?"
    rest = f" and {len(symbols) - 12:,} more" * (len(symbols) > 12)
    return f"The symbols are {', '.join(symbols[:12])}{rest}."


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
    if isinstance(value, (float, int, Real)) and not isinstance(value, bool):
        given = float(value)
        if math.isfinite(given) and given > above and at_least <= given <= at_most:
            return given
    bounds = {"above": above, "at least": at_least, "at most": at_most}
    wanted = " and".join(f" {word} {x:g}" for word, x in bounds.items() if math.isfinite(x))
    raise ParameterError(f"{name} must be a finite number{wanted}, not {value!r}. {hint}".strip())


def whole(name: str, value: object, *, at_least: int = 1, at_most: int = 10**7) -> int:
    """Return `value` if it is a whole number within the bounds."""
    if isinstance(value, (int, Integral)) and not isinstance(value, bool):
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
