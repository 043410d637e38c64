"""Assets by name and by group, as the cross-sectional signals take them."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags
from backtester.contracts import Bars
from backtester.contracts.component import Component
from backtester.data.readers.groups import read_groups
from backtester.data.wording import some
from backtester.errors import DataError, ParameterError, refuse_unknown
from backtester.market.symbols import places_in

AnyGroups = Mapping[Any, Any] | pd.Series | pd.DataFrame | str | PathLike[str]


def checked_symbols(what: str, given: str | Iterable[str]) -> list[str]:
    """From a list of symbols, or text with commas between them."""
    if isinstance(given, str):
        given = [symbol.strip() for symbol in given.split(",")]
    if not (isinstance(given, Iterable) and (symbols := [str(symbol) for symbol in given])):
        raise ParameterError(f'{what} must be symbols, as in ["SPY", "EFA"], not {given!r:.60}.')
    return symbols


def named(symbols: list[str], bars: Bars, what: str) -> Flags:
    """By asset, whether it is one of `symbols`."""
    refuse_unknown(symbols, bars.symbols, what)
    return np.isin(bars.symbols, symbols)


class Groups(Component):
    """Each symbol's group: from {symbol: group}, {group: symbols} or a table of both.

    Without any, all the assets are one group.
    """

    def __init__(self, given: AnyGroups | None) -> None:
        self.is_given = given is not None
        self.group_of: dict[str, str] = {}
        for symbol, group in memberships(given) if self.is_given else ():
            if pd.isna(group) or group == "":
                continue
            symbol = str(symbol).removesuffix(".0")  # pandas may hold numeric codes as floats
            if (known := self.group_of.setdefault(symbol, str(group))) != str(group):
                raise ParameterError(f"{symbol} is in both {known} and {group}. Give it one group.")

    def __repr__(self) -> str:
        return f"<{len(set(self.group_of.values()))} groups>"

    def columns(self, bars: Bars) -> list[Any]:
        """For each group, an index of its assets."""
        if not self.is_given:
            return [slice(None)]
        names = np.array([name or "" for name in self.names(bars.symbols)])
        return [np.flatnonzero(names == name) for name in np.unique(names) if name]

    def names(self, symbols: Iterable[str]) -> list[str | None]:
        """Each symbol's group, or None if it was left out."""
        groups = [*self.group_of.values(), None if self.is_given else ""]
        return [groups[place] for place in places_in(tuple(self.group_of), tuple(symbols))]

    def refuse_ungrouped(self, covered: Flags, bars: Bars) -> None:
        if not self.is_given:
            return
        names, scored = self.names(bars.symbols), np.flatnonzero(covered.any(axis=0)).tolist()
        if missing := [bars.symbols[asset] for asset in scored if names[asset] is None]:
            raise DataError(f"There is no group for {some(missing)}. Add each to groups=.")


def memberships(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, str | PathLike | pd.DataFrame):
        return read_groups(given)
    if not isinstance(given, Mapping | pd.Series):
        raise ParameterError(
            'groups must be like {"KO": "staples"} or {"staples": ["KO", "PEP"]}, or a file of '
            f"symbols and groups, not {given!r:.60}."
        )
    pairs: list[tuple[Any, Any]] = []
    for key, value in given.items():
        is_list = pd.api.types.is_list_like(value)
        pairs += [(symbol, key) for symbol in value] if is_list else [(key, value)]
    return pairs
