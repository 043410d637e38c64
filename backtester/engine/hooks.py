"""The points in a bar at which rules act, and the steps that a run without `Extras` leaves out.

A rule's function for a hook has the hook's signature. Those of the rules in force are called in
the order in which the rules are listed.
"""

from collections.abc import Callable
from typing import Any

from backtester.arrays import Record, Records
from backtester.compiled import Function, inlined, overload
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import Extras, MarketData, Phase

Step = Callable[..., Any]
LISTENERS: dict[Step, dict[Step, int]] = {}  # by hook and function: a bit for each rule that has it


def do_nothing(*arguments: Any) -> None:
    pass


def pass_on(extras: Any, value: Any, *arguments: Any) -> Any:
    return value


def specialize(name: Function, plain: Step, full: Callable[[], Step]) -> Function:
    """Compile calls of `name` as `plain` where the first argument is None, and else as `full()`."""

    def choose(*arguments: Any) -> Step:
        from numba import types

        return plain if arguments[0] is types.none else full()

    overload(name, choose)
    return name


def with_extras(otherwise: Step = do_nothing) -> Callable[[Step], Step]:
    """A step whose first argument is the `Extras`. A run without them compiles `otherwise`."""
    return lambda function: specialize(function, otherwise, lambda: function)


def hook(signature: Function) -> Function:
    """Each rule's function is called in turn."""

    def link(earlier: Step, function: Step, rules: int) -> Step:
        def call(extras: Extras, value: Any, arguments: Any) -> None:
            earlier(extras, value, arguments)
            if extras.account[0].in_force & rules:
                function(extras, value, *arguments)

        return call

    return chained(signature, link, do_nothing)


def filter_hook(signature: Function) -> Function:
    """Each rule's function is given the second argument as the one before returned it."""

    def link(earlier: Step, function: Step, rules: int) -> Step:
        def call(extras: Extras, value: Any, arguments: Any) -> Any:
            result = earlier(extras, value, arguments)
            if extras.account[0].in_force & rules:
                return function(extras, result, *arguments)
            return result

        return call

    return chained(signature, link, pass_on)


def chained(signature: Function, link: Callable[..., Step], plain: Step) -> Function:
    listeners = LISTENERS[signature] = {}

    def chain() -> Step:
        calls: Step = inlined(lambda extras, value, arguments: value)
        for function, rules in listeners.items():
            calls = inlined(link(calls, function, rules))
        return lambda extras, value, *arguments: calls(extras, value, arguments)

    return specialize(signature, plain, chain)


@hook
def on_accrual(extras: Extras | None, account: Record, years: float) -> None:
    """A bar begins, `years` after the last close. `account.equity` is still that close's."""


@hook
def on_corporate_action(
    extras: Extras | None,
    account: Record,
    book: Records,
    ledger: Records,
    asset: int,
    split: float,
    dividend: float,
) -> None:
    """A position has just been split (or `split` is 1), or paid a dividend (or it is 0)."""


@hook
def before_fills(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    """The waiting targets are about to be filled: at the open, inside the bar, or at the close."""


@hook
def after_fills(extras: Extras | None, account: Record, book: Records, ledger: Records) -> None:
    """The waiting targets that could trade in this phase of the bar have been filled."""


@filter_hook
def after_close(
    extras: Extras,
    cause: LedgerEvent,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
) -> LedgerEvent:
    """The book is valued at the close. Any cause but `TRADE` fills the waiting targets at once."""
    return cause


@hook
def on_targets(extras: Extras, account: Record, book: Records, ledger: Records) -> None:
    """The sizer has set each position's `target`, and `waiting`. A rule may change both."""


@hook
def on_filled(extras: Extras | None, account: Record, book: Records) -> None:
    """The positions that are `ready` have been traded to their targets, whatever the cause."""


@hook
def after_trade(extras: Extras | None, position: Record, asset: int, before: float) -> None:
    """A position that had `before` shares has traded, at `position.price`."""


@filter_hook
def round_shares(extras: Extras | None, shares: float, asset: int) -> float:
    """The nearest number towards zero that the account can hold or trade."""
    return shares


@filter_hook
def cap_shares(extras: Extras, shares: float, asset: int, volume: float) -> float:
    """The most that may still be traded on this bar, whose `volume` is in shares."""
    return shares
