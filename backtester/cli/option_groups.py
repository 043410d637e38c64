"""Ways for a command to take less than all of a group of shared options, or to take it later."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

Group = Callable[..., Any]


def some_of(group: Group, *names: str) -> Group:
    """Only these options, and only what the group makes of them."""
    options = inspect.signature(group).parameters

    def made(**given: Any) -> dict[str, Any]:
        every = group(**{name: option.default for name, option in options.items()} | given)
        return {name: every[name] for name in names}

    vars(made).update(__signature__=inspect.Signature([options[name] for name in names]))
    return made


def deferred(group: Group, without: str = "") -> Group:
    """The command receives the call of `group`, not yet made. It may go `without` one option."""

    def bind(**given: Any) -> "partial[Any]":
        return partial(group, **given)

    kept = [x for name, x in inspect.signature(group).parameters.items() if name != without]
    vars(bind).update(__signature__=inspect.Signature(kept))
    return bind
