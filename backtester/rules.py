"""The rules of a real account, for `rules=[...]`. docs/accounting.md says how each one acts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts.component import Component
from backtester.errors import DataError, ParameterError, number, refuse_unknown, whole
from backtester.market.dated import DatedRows
from backtester.schedules import checked_interval

__all__ = [
    "Deposits",
    "MaintenanceMargin",
    "Multipliers",
    "NoTradeBand",
    "StopLoss",
    "TakeProfit",
    "TrailingStop",
    "VolumeCap",
    "WholeShares",
]

FRACTION = "It is a fraction: 0.1 is 10%."


class Rule(Component):
    def multipliers(self, symbols: Sequence[str]) -> Floats:
        return multipliers_of([self], tuple(symbols))


class Stop(Rule):
    """Closes a position within the bar, `distance` away from the price at which it was opened.

    It is not entered again on that side until its target has been zero or on the other side, or
    until `cooldown` bars have passed, if that is given.
    """

    furthest = 0.999

    def __init__(self, distance: float, cooldown: int | None = None) -> None:
        name = type(self).__name__
        self.distance = number(name, distance, above=0, at_most=self.furthest, hint=FRACTION)
        self.cooldown = None if cooldown is None else whole("cooldown", cooldown, at_least=0)


class StopLoss(Stop):
    """Closes a position that has lost `distance` since entry."""


class TrailingStop(Stop):
    """Closes a position that is `distance` off its best price since entry."""


class TakeProfit(Stop):
    """Closes a position that has gained `distance` since entry."""

    furthest = 100.0


class NoTradeBand(Rule):
    """Leaves a position alone while its weight is within `width` of its target."""

    def __init__(self, width: float) -> None:
        self.width = number("NoTradeBand", width, above=0, at_most=0.999, hint=FRACTION)


class MaintenanceMargin(Rule):
    """Forces a sale at any close where equity is under `share` of the positions' gross value."""

    def __init__(self, share: float = 0.25) -> None:
        self.share = number("MaintenanceMargin", share, above=0, at_most=1, hint=FRACTION)


class VolumeCap(Rule):
    """Trades at most `share` of a bar's volume, and carries the rest on."""

    def __init__(self, share: float) -> None:
        self.share = number("VolumeCap", share, above=0, at_most=1, hint=FRACTION)


class WholeShares(Rule):
    """Rounds each position towards zero, to whole shares or contracts."""


class Multipliers(Rule):
    """What one point of the price is worth on one contract, by symbol. Any other asset has 1."""

    def __init__(self, by_symbol: Mapping[str, float] | pd.Series) -> None:
        if not isinstance(by_symbol, Mapping | pd.Series):
            raise ParameterError('Multipliers takes them by symbol, as in {"ES": 50}.')
        self.by_symbol = {
            str(symbol): number(f"{symbol}'s multiplier", multiplier, above=0)
            for symbol, multiplier in by_symbol.items()
        }


class Deposits(Rule):
    """Adds `amount` on the first bar of `every` period. A negative amount is a withdrawal.

    `every` is "weekly", "monthly", "quarterly", "yearly" or a number of bars. A Series gives the
    amounts by date instead.
    """

    def __init__(self, amount: float | pd.Series, every: str | int = "monthly") -> None:
        self.amount, self.every, self.running_total = amount, every, None
        if isinstance(amount, pd.Series):
            if amount.isna().any():
                raise DataError(f"Deposits has no amount for {amount.isna().idxmax()}. Give it 0.")
            self.running_total = DatedRows(amount.groupby(level=0).sum(), "Deposits")
            self.running_total.values = self.running_total.values.cumsum(axis=0)
            number("The sum of Deposits", self.running_total.values[-1, 0])
            return
        number("Deposits' amount", amount, hint="A Series gives amounts by date.")
        self.every = checked_interval("every", every)


def checked_rules(rules: Any) -> tuple[Rule, ...]:
    is_list = isinstance(rules, Iterable) and not isinstance(rules, str)
    given = tuple(rules) if is_list else () if rules is None else (rules,)
    kinds: set[type] = set()
    for rule in given:
        if not isinstance(rule, Rule):
            raise ParameterError(
                f"rules must be like [StopLoss(0.1), WholeShares()], not {rule!r}."
            )
        if type(rule) in kinds and not isinstance(rule, Deposits):
            raise ParameterError(f"rules has {type(rule).__name__} twice. Keep one.")
        kinds.add(type(rule))
    return given


def multipliers_of(given: Iterable[Rule], symbols: tuple[str, ...]) -> Floats:
    stated = next((rule.by_symbol for rule in given if isinstance(rule, Multipliers)), {})
    refuse_unknown(stated, symbols, "Multipliers")
    return np.array([stated.get(symbol, 1.0) for symbol in symbols])
