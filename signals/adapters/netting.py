"""Signals that enter and exit, inside signals that are made of others.

A trade keeps its orders and stops, as its own part of the position. The signal around it scales
that part, and may hold other parts beside it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from backtester.arrays import Flags, Floats, Records
from backtester.contracts import Bars, Views
from backtester.contracts.trade_log import (
    TRADE_LOG,
    Moment,
    Parts,
    Resize,
    SignalTrades,
    TradeEvent,
)
from backtester.signals.trading.state import TRADE

ROUNDING = 1e-12
NO_LOG = np.empty(0, TRADE_LOG)


def net(one: Floats, other: Floats) -> Floats:
    """Their sum. It is exactly zero where they cancel, since a sizer may bet on the sign alone."""
    total = one + other
    total[np.abs(total) < ROUNDING * np.abs(one)] = 0.0
    return total


def parts_of(views: Views, bars: Bars) -> SignalTrades:
    """The default sizer's portfolio for any views, as parts."""
    if views.trades and views.trades.parts:
        return views.trades
    bets = views.proportional(len(bars.symbols))
    return with_orders(views.trades, bets) if views.trades else on_schedule(bets, bars)


def with_orders(trades: SignalTrades, bets: Floats) -> SignalTrades:
    parts = Parts(bets, np.zeros(bets.shape, np.int8), np.ones(bets.shape[1], bool))
    return trades._replace(parts=parts)


def on_schedule(bets: Floats, bars: Bars) -> SignalTrades:
    """Weights that have no orders of their own."""
    (rows, assets), ones = bets.shape, np.ones(bets.shape)
    parts = Parts(bets, np.full(bets.shape, Resize.ON_SCHEDULE, np.int8), np.zeros(assets, bool))
    tables = range(len(bars) - rows, len(bars)), ones, ones, np.zeros(bets.shape, np.int8)
    return SignalTrades(*tables, NO_LOG, np.zeros(assets, TRADE), parts)


def parts(trades: SignalTrades) -> Parts:
    assert trades.parts
    return trades.parts


def scaled(trades: SignalTrades, factor: Any) -> SignalTrades:
    """`factor` is a number, or has a row for each bar with one number or one for each asset."""
    bets = parts(trades).bets
    if np.ndim(factor):
        factor = np.tile(factor, bets.shape[1] // factor.shape[1])
    return trades._replace(parts=parts(trades)._replace(bets=bets * factor))


def ratio(new: Floats, old: Floats, otherwise: Any = 0.0) -> Floats:
    ratios: Floats = np.zeros(old.shape) + otherwise
    np.divide(new, old, out=ratios, where=old != 0)
    return ratios


def resized(trades: SignalTrades, changes: Any, is_urgent: Flags) -> SignalTrades:
    """Resize the parts that change or have no orders: now on urgent bars, and else on schedule."""
    _, resize, has_orders = own = parts(trades)
    if np.ndim(changes):
        changes = np.tile(changes, len(has_orders) // changes.shape[1])
    when = np.where(is_urgent, Resize.NOW, Resize.ON_SCHEDULE)[:, None] * (changes | ~has_orders)
    return trades._replace(parts=own._replace(resize=np.maximum(resize, when).astype(np.int8)))


def netted(each: Sequence[SignalTrades]) -> SignalTrades:
    """Their columns side by side, with one log."""
    logs = [trades.lines().copy() for trades in each]
    for place, log in enumerate(logs):
        log["asset"] += sum(len(trades.open) for trades in each[:place])
    return SignalTrades(
        each[0].bars,
        np.hstack([trades.wanted for trades in each]),
        np.hstack([trades.held for trades in each]),
        np.hstack([trades.pending for trades in each]),
        in_order(logs),
        np.concatenate([trades.open for trades in each], dtype=TRADE),
        Parts(*map(np.hstack, zip(*map(parts, each), strict=True))),
    )


def in_order(logs: Sequence[Records]) -> Records:
    log = np.concatenate(logs, dtype=TRADE_LOG)
    return log[np.lexsort((log["moment"], log["bar"]))]


def by_asset(table: Floats, bars: Bars) -> Floats:
    """The sums over each asset's columns."""
    summed: Floats = table.reshape(len(table), -1, len(bars.symbols)).sum(axis=1)
    return summed


def bets_per_unit(trades: SignalTrades) -> Floats:
    return ratio(parts(trades).bets, trades.wanted)


def resting_bets(trades: SignalTrades, bars: Bars) -> Floats:
    """By asset, how much of its bet only waits for a price, and is not a position."""
    return by_asset(bets_per_unit(trades) * (trades.wanted - trades.position), bars)


def as_scores(views: Views) -> Views:
    """The positions of `views` without their orders, for a signal that only reads them."""
    if not (trades := views.trades) or views.legs:
        return views._replace(trades=None)
    shape = len(views.score), -1, views.score.shape[1]
    per_unit = bets_per_unit(trades) if trades.parts else 1.0
    resting = (per_unit * (trades.wanted - trades.position)).reshape(shape).sum(axis=1)
    if trades.parts and not views.are_weights:
        resting *= (~np.isnan(views.score)).sum(axis=1, keepdims=True)
    return views._replace(score=net(views.score, -resting), trades=None)


def with_rest(trades: SignalTrades, views: Views, bars: Bars, is_urgent: Flags) -> SignalTrades:
    """Add a part without orders, for the weights of `views` that the trades do not hold."""
    rest = views.proportional(len(bars.symbols)) - by_asset(parts(trades).bets, bars)
    part = on_schedule(rest * (np.abs(rest) > ROUNDING), bars)
    return netted([trades, resized(part, False, is_urgent)])


def making_room(
    trades: SignalTrades, held: Flags, before: Floats, after: Floats, bars: Bars
) -> SignalTrades:
    """At each close, sell the `held` parts down by the ratio of that bar's `after` to `before`."""
    row, column = np.nonzero(held & (after < before - ROUNDING))
    lines = np.zeros(len(row), TRADE_LOG)
    lines["bar"], lines["asset"] = row + trades.bars[0], column
    lines["moment"], lines["event"] = Moment.CLOSE, TradeEvent.MADE_ROOM
    lines["before"], lines["after"] = before[row, 0], after[row, 0]
    lines["price"] = bars.close[lines["bar"], column % len(bars.symbols)]
    lines["stop_price"] = lines["target_price"] = np.nan
    return trades._replace(log=in_order([trades.lines(), lines]))


class Lagged:
    """Gives tables as they were a bar earlier, from one block to the next."""

    def __init__(self) -> None:
        self.last: dict[str, Floats] = {}

    def __call__(self, name: str, table: Floats) -> Floats:
        last, self.last[name] = self.last.get(name), table[-1:]
        is_known = last is not None and last.shape[1:] == table.shape[1:]
        return np.concatenate([last if is_known else np.zeros_like(table[:1]), table[:-1]])

    def changes(self, name: str, table: Floats) -> Flags:
        changed: Flags = np.abs(table - self(name, table)) > ROUNDING
        return changed

    def moves(self, trades: SignalTrades) -> Flags:
        """The bars on which any trade is entered, left or changed in size."""
        return np.asarray(self.changes("position", trades.position).any(axis=1))
