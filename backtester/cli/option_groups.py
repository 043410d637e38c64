"""Options that several commands share.

A command asks for a group by the annotation of one parameter: a dataclass whose fields are options,
or `Annotated[kind, function]`, whose parameters are. It receives what the group makes of them.
"""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

import typer

from backtester.errors import FLAG, FLAGS, BacktestError, ParameterError

Command = Callable[..., Any]


def with_parameters(function: Command, parameters: Iterable[inspect.Parameter]) -> Command:
    """Declare the keywords of a function of `**given`, where Typer looks for them."""
    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    vars(function).update(__signature__=inspect.Signature(keywords))
    for each in keywords:
        if get_origin(each.annotation) is Annotated:
            kind, info, *_ = get_args(each.annotation)
            if kind in (bool, bool | None):
                info.metavar = ""  # or --help shows <bool>, as if a switch took a value
    function.__annotations__ = {each.name: each.annotation for each in keywords}
    return function


def group_of(annotation: Any) -> Command | None:
    group = getattr(annotation, "__metadata__", [annotation])[0]
    is_group = is_dataclass(group) or inspect.isfunction(group)
    return group if is_group else None


def with_groups(command: Command) -> Command:
    """Put each group's options in the place of its parameter.

    An option of several groups, such as --start, is passed to each, and --help lists it once. An
    option that the command declares itself is passed to no group.
    """
    declared = inspect.signature(command).parameters
    groups = {name: g for name, each in declared.items() if (g := group_of(each.annotation))}
    own = {name: each for name, each in declared.items() if name not in groups}
    options = {name: inspect.signature(group).parameters for name, group in groups.items()}
    every: dict[str, inspect.Parameter] = {}
    for group in (options.get(name, {name: each}) for name, each in declared.items()):
        every |= {name: own.get(name) or every.pop(name, each) for name, each in group.items()}

    @wraps(command)
    def wrapped(**given: Any) -> Any:
        made = {
            name: group(**{key: given[key] for key in options[name] if key not in own})
            for name, group in groups.items()
        }
        return command(**{name: given[name] for name in own}, **made)

    return with_parameters(wrapped, every.values())


def names_flags(command: Command) -> Command:
    """Messages name this command's flags, and not Python's keywords."""
    flags = {f"--{name.replace('_', '-')}" for name in inspect.signature(command).parameters}

    @wraps(command)
    def wrapped(**given: Any) -> Any:
        earlier = FLAGS.set(flags)
        try:
            return command(**given)
        except BacktestError as error:  # it is printed once the command has ended
            error.args = (re.sub(FLAG, r", with \g<flag>", str(error)),)
            raise
        finally:
            FLAGS.reset(earlier)

    return wrapped


def refuse_with(context: typer.Context, cause: str, *options: str) -> None:
    """An option that would be ignored is an error, so that nobody believes it was obeyed."""
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in options and source and source.name == "COMMANDLINE":
            raise ParameterError(f"{option.opts[0]} has no effect {cause}. Leave one of them out.")
