"""What a set of paths is asked to be, and the real periods of `method="history"`."""

from copy import copy
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints
from backtester.data.cleaning.periods import MONTH
from backtester.data.prices import Prices
from backtester.data.wording import counted
from backtester.engine.rule import Rule
from backtester.errors import DataError, number, one_of, whole
from backtester.market.calendar import YEAR
from backtester.market.dated import span_of
from backtester.market.inflation import LevelsByBar
from backtester.market.tape import Tape
from backtester.rules.cash_flows import CashFlows
from backtester.run.setup import Setup

MOST_PATHS = 100_000
MOST_YEARS = 100


class PathSettings(NamedTuple):
    method: str
    months: int  # the horizon
    paths: int
    seed: int
    block_years: float
    uncertain_mean: bool

    @classmethod
    def checked(
        cls, method: str, years: float, paths: int, seed: int, block_years: float, uncertain: bool
    ) -> "PathSettings":
        return cls(
            one_of("method", method, ("bootstrap", "history")),
            round(12 * number("years", years, at_least=0.08, at_most=MOST_YEARS)),
            whole("paths", paths, at_most=MOST_PATHS),
            whole("seed", seed, at_least=0, at_most=2**63),
            number("block_years", block_years, above=0, at_most=MOST_YEARS),
            bool(uncertain),
        )

    @property
    def years(self) -> float:
        return self.months / 12

    @property
    def horizon(self) -> str:
        years, rest = divmod(self.months, 12)
        return counted(self.months, "month") if rest else counted(years, "year")

    @property
    def steps(self) -> Ints:
        """The months at which wealth is kept: each year's end or, over a short horizon, all."""
        return np.append(np.arange(0, self.months, 12 if self.months > 36 else 1), self.months)


class MarketPath(NamedTuple):
    """It is valid until its source makes the next one."""

    setup: Setup
    months: Ints  # the bar at the end of each month of the horizon; the account opens on the first
    levels: Floats  # the price level on every bar of the tape
    rules: tuple[Rule, ...]


class PathSource(Protocol):
    labels: pd.Index  # one for each path
    bars: Ints  # the real ones that the paths are made of
    notes: list[str]

    def path(self, number: int) -> MarketPath: ...

    def prices(self, number: int) -> Prices: ...

    def options(self, number: int) -> dict[str, Any]:
        """What a backtest on `prices(number)` must be entries, beyond the user's own options."""


def price_levels(past: Setup) -> tuple[Floats, int, list[str]]:
    """The level on each real bar, the first bar on which it is known, and notes on it."""
    tape, inflation = past.tape, past.tape.config.inflation
    levels = inflation.levels(tape.local, np.arange(past.stop))
    own_notes = inflation.notes(int(tape.local[past.stop - 1]))
    if np.isnan(levels[-1]):
        raise DataError(
            " ".join(own_notes)
            or f"Inflation is not known by {tape.bar_name(past.stop - 1)}, where the prices end. "
            "Give inflation= (--inflation) a rate or an earlier series."
        )
    known, notes = int(np.isnan(levels).argmin()), []
    if known > past.first:
        notes.append(
            f"Inflation is known only from {tape.bar_name(known)}, so earlier bars are left out. "
            "Give inflation= (--inflation) a longer series."
        )
    return levels, known, notes + own_notes


def years_between(tape: Tape, first: int, last: int) -> float:
    return float(tape.instants[last] / YEAR - tape.instants[first] / YEAR)


class StartMonths:
    """The real prices, from each month's last close that has the whole horizon after it."""

    def __init__(self, past: Setup, prices: Prices, settings: PathSettings, ready: int) -> None:
        tape, self.real = past.tape, prices
        self.levels, known, self.notes = price_levels(past)
        self.setup, self.horizon = past, np.arange(settings.months + 1)
        self.month = MONTH.number(tape.local[: past.stop])
        first, ends = max(ready, known), np.flatnonzero(np.diff(self.month))
        self.starts = ends[(ends >= first) & (self.month[ends] + settings.months <= self.month[-1])]
        self.bars = np.arange(first, past.stop)
        if not len(self.starts):
            raise DataError(
                f'method="history" needs more than {settings.horizon} of prices, and the strategy '
                f"can run for {years_between(tape, first, past.stop - 1):.1f} years, from "
                f"{tape.bar_name(first)}. Give a longer history or fewer years, or use "
                'method="bootstrap".'
            )
        self.labels = tape.times(0, past.stop)[self.starts].rename("start")
        self.rules = tape.config.rules
        tape.config = tape.config._replace(inflation=LevelsByBar(self.levels))

    def path(self, number: int) -> MarketPath:
        start = self.month[self.starts[number]]
        months = self.month.searchsorted(start + self.horizon, "right") - 1
        rules = tuple(moved_back(rule, int(self.month[-1] - start)) for rule in self.rules)
        return MarketPath(self.setup, months, self.levels, rules)

    def prices(self, number: int) -> Prices:
        return self.real

    def options(self, number: int) -> dict[str, Any]:
        path = self.path(number)
        start, end = self.setup.tape.times(0, self.setup.stop)[path.months[[0, -1]]]
        return {"start": start, "end": end, "rules": list(path.rules)}


def moved_back(rule: Rule, months: int) -> Rule:
    """A plan's dates count from the last real bar, so each period meets them at the same age."""
    if not isinstance(rule, CashFlows):
        return rule

    def move(instant: int) -> pd.Timestamp:
        return pd.Timestamp(instant).floor("s") - pd.DateOffset(months=months)

    moved, (first, last) = copy(rule), span_of(rule.start, rule.end, None)
    moved.start = None if rule.start is None else move(first)
    moved.end = None if rule.end is None else move(last + 1) - pd.Timedelta(seconds=1)
    if rule.running_total:
        moved.running_total = totals = copy(rule.running_total)
        totals.set_time(totals.time - pd.DateOffset(months=months))
    return moved
