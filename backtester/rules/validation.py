"""Checking the `rules=` of a run."""

from collections.abc import Iterable
from typing import Any

from backtester.engine.extras import LAYOUT
from backtester.engine.rule import Rule
from backtester.errors import ParameterError


def checked_rules(rules: Any) -> tuple[Rule, ...]:
    is_list = isinstance(rules, (tuple, Iterable)) and not isinstance(rules, str)
    given = tuple(rules) if is_list else () if rules is None else (rules,)
    seen: set[type] = set()
    for rule in given:
        kind = built_in_kind(rule)
        if kind in seen and not kind.repeatable:
            raise ParameterError(f"rules has {kind.__name__} twice. Keep one.")
        seen.add(kind)
    return given


def built_in_kind(rule: object) -> type[Rule]:
    """The built-in rule that would run. A user's subclass of one may only choose its arguments."""
    if not isinstance(rule, Rule):
        raise ParameterError(f"rules must be like [StopLoss(0.1), WholeShares()], not {rule!r}.")
    name, kinds = type(rule).__name__, [kind for kind in LAYOUT.kinds if isinstance(rule, kind)]
    mend = "Rules are compiled into the accountant. Put your own logic in a signal or a sizer."
    if len(kinds) != 1:
        known = ", ".join(sorted(kind.__name__ for kind in LAYOUT.kinds))
        raise ParameterError(f"The rule {name} cannot be run: it must be one of {known}. {mend}")
    for subclass in type(rule).__mro__:
        for member, value in vars(subclass).items() if subclass not in kinds[0].__mro__ else ():
            is_code = callable(value) or isinstance(value, classmethod)
            if member[0] != "_" and (is_code or hasattr(kinds[0], member)):
                raise ParameterError(
                    f"The rule {name} cannot be run with its own `{member}`: a subclass of "
                    f"{kinds[0].__name__} may only set its arguments. {mend}"
                )
    return kinds[0]
