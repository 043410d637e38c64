"""Entries and exits, with their orders, stops and targets."""

from collections.abc import Callable
from copy import copy
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, for_kernel
from backtester.contracts import Bars, Views
from backtester.contracts.plugins import name_of
from backtester.errors import ParameterError, number, one_of, whole
from backtester.signals.checks.audit import AuditedSignal
from backtester.signals.precomputed import Precomputed
from backtester.signals.trading.loops import follow_conditions
from backtester.signals.trading.state import EXITS, HOLDS, NO_REQUEST, Conditions
from backtester.signals.trading.tables import CONDITIONS, Levels, ReadyCondition, as_table
from backtester.signals.trading.tracker import Tracker, repeated
from backtester.signals.vectorized import Vectorized

TableSource = Callable[..., Any] | pd.DataFrame | pd.Series | str | PathLike[str]

FRACTION = "It is a fraction of the entry price: 0.05 is 5%. A function gives a distance in price."
NO_EXIT = (
    "Trades has no exit, and reads entries only when flat, so each asset keeps its first trade. To "
    "reverse on each signal, also give the short condition as exit=, and the long one as cover=."
)


class Trades(AuditedSignal):
    """Enters and exits on conditions, and holds the shares in between.

    Its score is 1 while it is long or has an order to buy, −1 for the short side, and otherwise 0.
    Each table is a function, called as in `Vectorized`, or a ready table, time × symbol.

    Args:
        enter: True where to buy. It is read at a close on which the asset is flat.
        exit: True where to sell. It is read at a close on which the asset is long.
        short: True where to sell short. By default it never does.
        cover: True where to buy back.
        limit: The limit price of an entry order. By default entries are at market.
        stop: The stop price of an entry order.
        expires: The bars for which such an order stands. The default is 1.
        stop_loss: A fraction of the entry price, or a table of distances in price, read at the
            decision to enter. By default there is none.
        trailing_stop: The same, from the best price since the entry.
        take_profit: The same, on the side of gain.
        max_bars: Exit at the price after this many closes in the trade. By default no limit.
        hold: "day" exits at the day's last close. "overnight" enters at a day's last close and
            exits at the next open. The default, None, does neither.
        lookback: The bars that the functions need. A stream requires it.
        each_asset: True calls the functions for each asset in turn with Series, as TA-Lib needs.
            The default is False.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Trades
        >>> dip = Trades(lambda close: close.pct_change() < -0.05, max_bars=5)
        >>> backtest(sample()["KO"], dip).round_trips["bars"].unique().tolist()
        [5]
    """

    name = "Trades"

    def __init__(
        self,
        enter: TableSource | None = None,
        exit: TableSource | None = None,
        *,
        short: TableSource | None = None,
        cover: TableSource | None = None,
        limit: TableSource | None = None,
        stop: TableSource | None = None,
        expires: int = 1,
        stop_loss: float | TableSource | None = None,
        trailing_stop: float | TableSource | None = None,
        take_profit: float | TableSource | None = None,
        max_bars: int | None = None,
        hold: str | None = None,
        lookback: int | None = None,
        each_asset: bool = False,
    ) -> None:
        tables = enter, exit, short, cover, limit, stop, stop_loss, trailing_stop, take_profit
        given = {k: v for k, v in zip(Conditions._fields, tables, strict=True) if v is not None}
        refuse_unused(given, expires, hold)
        self.request = repeated(NO_REQUEST, 1)
        self.ready: dict[str, ReadyCondition] = {}
        self.tables: dict[str, Precomputed | Vectorized] = {}  # the others, which are signals
        self.shown: list[str] = []
        request, self.hold = self.request[0], hold
        for role, source in given.items():
            if role in EXITS and isinstance(source, (float, Real)):
                most = 100 if role == "take_profit" and short is None else 0.999
                request[role] = -number(role, source, above=0, at_most=most, hint=FRACTION)
            elif isinstance(table := as_table(role, source, lookback, each_asset), ReadyCondition):
                self.ready[role] = table
            else:
                self.tables[role] = table
            self.shown.append(f"{role}={as_text(source)}")
        has_exit = given.keys() & {"exit", "cover", *EXITS} or max_bars or hold
        self.is_stuck = "enter" in given and "short" in given and not has_exit
        if whole("expires", expires, at_most=10**9) > 1:
            request["expires"] = expires
            self.shown.append(f"{expires=}")
        if max_bars is not None:
            request["max_bars"] = whole("max_bars", max_bars, at_most=10**9)
            self.shown.append(f"{max_bars=}")
        if hold is not None:
            request["hold"] = HOLDS.index(one_of("hold", hold, ("day", "overnight")))
            self.shown.append(f"{hold=}")

    def __repr__(self) -> str:
        return f"Trades({', '.join(self.shown)})"

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.placed = [(role, table, table.places(bars)) for role, table in self.ready.items()]
        self.running: dict[str, AuditedSignal] = {}
        self.begun: dict[str, Floats] = {}  # for each function: 0 once an asset has had a value
        for role, table in self.tables.items():
            self.running[role] = copy(table) if role in CONDITIONS else Levels(table)
            self.running[role].start(bars)
            if isinstance(table, Vectorized):
                self.begun[role] = np.full(len(bars.symbols), np.nan)
        self.tracker = Tracker(self.name, bars)
        self.allowed: Flags | None = None  # by the filters around it, on the coming block

    def preview(self, bars: Bars | None) -> None:
        super().preview(bars)
        for table in self.running.values():
            table.preview(bars)

    def remarks(self, bars: Bars) -> list[str]:
        remarks = super().remarks(bars) + [NO_EXIT] * self.is_stuck
        for table in self.running.values():
            source = table.table if isinstance(table, Levels) else table
            remarks += table.suspicions + (source.notes if isinstance(source, Vectorized) else [])
        return remarks + [
            f"Trades' {role} is about as large as the price. It is read as a distance from the "
            "entry price, so give the close less the level, and not the level."
            for role, table in self.running.items()
            if role in EXITS and isinstance(table, Levels) and table.is_near_the_price()
        ]

    def views(self, bars: Bars, first: int) -> Views:
        tables: dict[str, Any] = {
            role: table.flags(bars, first, places) for role, table, places in self.placed
        }
        is_cold = self.add_running(tables, bars, first) if self.running else None
        self.conditions = conditions = Conditions(**tables)
        tracker = self.tracker
        tracker.begin(bars, first, self.hold is not None, self.allowed, self.last_bar)
        self.allowed = None
        if self.hold:
            tracker.require_opens(self.hold)
        state = tracker.cursor, tracker.trades, self.request
        while not follow_conditions(*state, tracker.prices, conditions, tracker.out):
            if fault := tracker.resume():
                raise fault
        views = tracker.views()
        if is_cold is None:
            return views
        return views._replace(score=np.where(is_cold, np.nan, views.score))

    def add_running(self, tables: dict[str, Any], bars: Bars, first: int) -> Flags | None:
        """Add the tables that are worked out on the way. Return where one is warming up."""
        rows = {role: rows_of(table, bars, first) for role, table in self.running.items()}
        tables |= {role: table > 0 if role in CONDITIONS else table for role, table in rows.items()}
        is_cold = self.warming_up(rows) if self.begun else None
        if is_cold is not None:
            for role in {"enter", "short"} & tables.keys():
                tables[role] = tables[role] & ~is_cold
        return is_cold

    def audited(self, views: Views, bars: Bars) -> Floats:
        """The conditions, as votes to buy or sell. Stops would only blur a leak in them."""
        enter, exit, short, cover = self.conditions[:4]
        votes = enter.view(np.int8) if len(enter) else np.zeros(short.shape, np.int8)
        for flags, vote in (exit, np.subtract), (short, np.subtract), (cover, np.add):
            if len(flags):
                votes = vote(votes, flags.view(np.int8))
        return votes  # type: ignore[return-value]

    def audit(self, bars: Bars) -> None:
        """A sweep's settings often share their conditions, which then need only one test."""
        if not (self.last_bar and self.blocks):
            return super().audit(bars)
        votes, passed = self.scores_so_far(bars), bars.memo.get(Trades)
        self.blocks = [] if passed is not None and np.array_equal(passed, votes) else [votes]
        super().audit(bars)
        if not self.suspicions:
            bars.memo[Trades] = votes
        return None

    def warming_up(self, tables: dict[str, Floats]) -> Flags | None:
        """Where a function has had no value yet. None once they all have, for every asset."""
        bars, assets = next(iter(tables.values())).shape
        first_row, places = np.zeros(assets), np.arange(assets)
        for role, begun in self.begun.items():
            first = np.isnan(tables[role]).argmin(axis=0) * np.isnan(begun)
            begun[:] = np.fmin(begun, 0 * tables[role][first, places])
            first_row = np.maximum(first_row, np.where(np.isnan(begun), bars, first))
        if not first_row.any():
            self.begun = {}
            return None
        return np.arange(bars)[:, None] < first_row


def as_text(argument: Any) -> str:
    if isinstance(argument, (pd.Series, pd.DataFrame)):
        return "<table>"
    return name_of(argument) if callable(argument) else repr(argument)


def rows_of(table: AuditedSignal, bars: Bars, first: int) -> Floats:
    if not isinstance(table, Levels):
        return for_kernel(table.views(bars, first).score)
    table.on_block(bars, first)
    return for_kernel(table.prices)


def refuse_unused(given: dict[str, Any], expires: int, hold: str | None) -> None:
    """Arguments that would silently do nothing."""
    if "enter" not in given and "short" not in given:
        raise ParameterError("Trades needs enter= or short=.")
    for closing, opening, other in (("exit", "enter", "cover"), ("cover", "short", "exit")):
        if closing in given and opening not in given:
            raise ParameterError(f"Trades has {closing}= but no {opening}=. Use {other}=.")
    is_priced = "limit" in given or "stop" in given
    if expires != 1 and not is_priced:
        raise ParameterError("expires= is for a limit= or stop= order. To exit, use max_bars=.")
    if hold == "overnight" and is_priced:
        raise ParameterError('hold="overnight" enters at the close, so it takes no limit or stop.')
