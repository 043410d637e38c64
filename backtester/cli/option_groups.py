"""Letting a command decide when a group of shared options is read."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

Group = Callable[..., Any]


def deferred(group: Group, without: str = "") -> Group:
    """The command receives the call of `group`, not yet made. It may go `without` one option."""

    def bind(**given: Any) -> "partial[Any]":
        return partial(group, **given)

    kept = [x for name, x in inspect.signature(group).parameters.items() if name != without]
    vars(bind).update(__signature__=inspect.Signature(kept))
    return bind
