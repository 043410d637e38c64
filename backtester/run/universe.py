"""`watch=` and `universe=`: which assets may have a view on each bar."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats
from backtester.data.readers.membership import read_membership
from backtester.data.wording import some
from backtester.errors import DataError, ParameterError, options_go_to, refuse_unknown
from backtester.market.dated import DatedRows
from backtester.market.symbols import places_in
from backtester.market.tape import Tape


@dataclass(frozen=True, eq=False)
class Universe:
    """Every asset but those watched and, if there is a table, only its members at the time."""

    watch: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # the table's symbols
    table: DatedRows | None = None

    def check(self, symbols: Sequence[str]) -> None:
        refuse_unknown(self.watch, symbols, "watch")
        if not (traded := set(symbols).difference(self.watch)):
            raise ParameterError("Every asset is watched, so none is left to trade.")
        if self.table is not None and max(places_in(self.columns, tuple(traded))) < 0:
            raise DataError(
                f"The universe names {some(self.columns)}, and none of the assets to trade: "
                f"{some(sorted(traded))}. Spell the symbols as the prices do."
            )

    def members(self, tape: Tape, first: int) -> Flags:
        traded = np.array([symbol not in self.watch for symbol in tape.symbols])
        if self.table is None:
            return np.tile(traded, (tape.length - first, 1))
        rows = self.table.known(tape.instants[first:], tape.zone, tape.is_intraday) > 0
        places = np.array(places_in(self.columns, tape.symbols))
        return np.ascontiguousarray(rows[:, places] & traded & (places >= 0))

    def benchmark_marks(self, tape: Tape, bars: slice) -> Floats:
        """Equal weights, at each close, in that close's listed members."""
        marks, members = tape.last_close[bars], tape.eligible[bars]
        if self.table is None:
            return marks[:, members[0]]
        held = members[:-1] & ~np.isnan(marks[:-1])
        earned = np.nansum(marks[1:] / marks[:-1] - 1, axis=1, where=held)
        return np.cumprod(np.append(1.0, 1 + earned / np.maximum(held.sum(axis=1), 1)))[:, None]

    def assumptions(self) -> dict[str, Any]:
        size = f"{len(self.columns):,} assets, each while it is a member"
        return {"watch": sorted(self.watch), "universe": size if self.table else ""}

    def notes(self, tape: Tape, bars: slice) -> list[str]:
        """Members without prices are mostly those that failed, so leaving them out flatters."""
        if self.table is None:
            return []
        rows = self.table.known(tape.instants[bars], tape.zone, tape.is_intraday)
        members = np.flatnonzero((rows > 0).any(axis=0)).tolist()
        priced = set(places_in(self.columns, tape.symbols))
        if not (unpriced := [self.columns[place] for place in members if place not in priced]):
            return []
        return [
            f"{len(unpriced):,} of the universe's {len(members):,} members have no prices: "
            f"{some(unpriced)}. If they were delisted, the result has survivorship bias."
        ]


def universe_of(watch: Any, table: Any) -> Universe | None:
    """From the options of those names. None where every asset may have a view."""
    watched = symbols_in(watch)
    if table is None:
        return Universe(watched) if watched else None
    if isinstance(table, Mapping | pd.Series):  # each date's members, or a flag by date and symbol
        table = pd.Series(table)
        table = table.to_frame("member" if table.index.nlevels > 1 else "symbols")
    if not isinstance(table, pd.DataFrame | str | PathLike):
        raise ParameterError(
            "universe must be a dated table of membership, or a file of one, not a "
            f"{type(table).__name__}. For a fixed list of assets, pass prices[symbols]."
        )
    with options_go_to("universe=read_membership(path, option=...)"):
        table = read_membership(table)
    columns = tuple(map(str, table.columns))
    if len(set(columns)) < len(columns):
        raise DataError("The universe has two columns of one name. Give each asset one.")
    return Universe(watched, columns, DatedRows(table, "The universe"))


def symbols_in(watch: Any) -> tuple[str, ...]:
    if isinstance(watch, (tuple, list)):
        return tuple(map(str, watch))
    if watch is None or isinstance(watch, str):
        return (watch,) if watch else ()
    if not isinstance(watch, Iterable) or isinstance(watch, Mapping | pd.DataFrame):
        raise ParameterError(f'watch takes symbols, as in ["TIP"], not {watch!r:.60}.')
    return tuple(map(str, watch))
