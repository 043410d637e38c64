"""`Rule`: what the accountant asks of each rule. The rules themselves are in `backtester.rules`."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import Function, step
from backtester.contracts.component import Component
from backtester.data.prices import Prices
from backtester.engine.hooks import Step
from backtester.engine.ledger_feed import LedgerReader
from backtester.market.tape import Tape

Fields = tuple[tuple[str, str], ...]
FRACTION = "It is a fraction: 0.1 is 10%."


class Rule(Component):
    """Its parameters and state lie in fields of the `Extras`, where its compiled hooks read them.

    Fields begin at zero, and no two rules may use one name.
    """

    account_fields: ClassVar[Fields] = ()
    asset_fields: ClassVar[Fields] = ()
    leg_fields: ClassVar[Fields] = ()  # for each leg of each view
    bar_fields: ClassVar[Fields] = ()
    hooks: ClassVar[tuple[tuple[Step, Step], ...]] = ()

    overrules = False  # it changes the sizer's targets, so the decomposition reruns without it
    needs_volume = False
    acts_intrabar = False  # its `before_fills` is needed between the open and the close
    needs_history = False  # today's holdings are not enough to apply it
    moves_capital = False  # it pays money in or out, so returns are time-weighted
    repeatable = False  # a run may have several

    @classmethod
    def _at(cls, hook: Step) -> Callable[[Function], Function]:
        """Have a function called at one of the points of `hooks.py`, in runs with this rule."""

        def attach(function: Function) -> Function:
            cls.hooks += ((hook, step(function)),)
            return function

        return attach

    def for_capital(self, capital: float) -> Self:
        """The rule as it applies to an account that opens with this `capital`."""
        return self

    def check_prices(self, prices: Prices, traded: Sequence[str]) -> list[str]:
        """Refuse `prices` on which it would be wrong for the `traded` symbols. Return any notes."""
        return []

    def ledger_reader(self, symbols: Sequence[str]) -> LedgerReader | None:
        """What keeps its records for one account in these `symbols`, if they outgrow its fields."""
        return None

    def configure(self, account: Record, assets: Records) -> None:
        """Write the parameters into the fields of the `account` and of its `assets`."""

    def schedule(self, rows: Records, tape: Tape, opened: int, bars: range) -> None:
        """Fill in the `rows` of these `bars` of the `tape`. The account `opened` on that bar."""

    def multipliers(self, symbols: Sequence[str]) -> Floats:
        """The shares in one contract of each of the `symbols`."""
        return np.ones(len(symbols))

    def notes(self, account: Any) -> list[str]:
        """What a reader of the result should know, once the `Account` has come to its end."""
        return []
