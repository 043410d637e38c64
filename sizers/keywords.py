"""Refusing a keyword that a sizer does not take, with the ones that it does."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, Self

from backtester.contracts import BlockSizer
from backtester.contracts.component import parameters_of
from backtester.errors import ParameterError


def refuse_unknown_options(kind: type, given: Collection[str], extra: Collection[str] = ()) -> None:
    """`extra` are the names that its `**` parameter takes."""
    own = [name for name, x in parameters_of(kind).items() if x.kind is not x.VAR_KEYWORD]
    known = list(dict.fromkeys([*own, *extra]))
    if unknown := set(given).difference(known):
        close = get_close_matches(min(unknown), known, 1, cutoff=0.8)
        raise ParameterError(
            f"{kind.__name__} has no option {min(unknown)!r}. "
            + "".join(f"Did you mean {name!r}? " for name in close)
            + f"It takes {', '.join(known) or 'none'}."
        )


class KeywordCheck:
    def __new__(cls, *args: Any, **options: Any) -> Self:
        kind: type = cls
        unknown = options and options.keys() - parameters_of(kind).keys()
        if unknown and all(x.kind is not x.VAR_KEYWORD for x in parameters_of(kind).values()):
            refuse_unknown_options(cls, options)
        return super().__new__(cls)


class CheckedSizer(KeywordCheck, BlockSizer):
    """The base of the built-in sizers. One that takes `**limits` checks those itself."""

    def __init__(self) -> None:
        """Defined here so that `inspect.signature` finds it before `__new__`."""
