"""A signal's own fills, as the decomposition and the ledger's readers need them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from backtester.arrays import Floats, Ints, Records, for_kernel
from backtester.compiled import kernel
from backtester.contracts import Views
from backtester.contracts.trade_log import TRADE_LOG, Moment, Pending, SignalTrades, TradeEvent
from backtester.engine.blocks import Block
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import Codes

SIGNAL_FILL = np.dtype(
    [
        ("row", "i8"),
        ("asset", "i8"),  # or the column of a part
        ("decided", "i8"),  # the row whose weight it filled, or −1 for an exit without an order
        ("move", "f8"),  # the return from the last close to its price; NaN at the run's own fill
    ]
)
LEDGER_EXITS = (  # in the order of `TradeEvent`
    LedgerEvent.STOP_LOSS.value,
    LedgerEvent.TRAILING_STOP.value,
    LedgerEvent.TAKE_PROFIT.value,
)


def signal_fills(
    blocks: Sequence[SignalTrades], log: Records, resized: Ints, close: Floats
) -> Records:
    """`log` and `resized` count rows, and `close` has a price for each row."""
    pending = joined([block.pending for block in blocks])
    if pending.shape[1] > close.shape[1]:
        close = np.tile(close, pending.shape[1] // close.shape[1])
    fills = np.empty(len(log) + len(resized) * close.shape[1], SIGNAL_FILL)
    count = take_fills(log, pending, for_kernel(close), fills)
    held = joined([block.held for block in blocks])
    return fills[: count + take_resizes(resized, held, pending, fills[count:])]


def joined(tables: Sequence[Any]) -> Any:
    """One under another. The spells of a walk-forward may differ in their count of parts."""
    width = max(table.shape[1] for table in tables)
    if any(table.shape[1] < width for table in tables):
        tables = [np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in tables]
    return np.concatenate(tables)


def standing_parts(
    views: Sequence[Views], blocks: Sequence[Block], assets: int
) -> tuple[Floats, Records]:
    """The bets of a netted signal's parts as of their last orders, and the fills that resize them.

    `views` and the account's `blocks` begin on the same bar.
    """
    trades = [each.trades or no_trades(each.proportional(assets)) for each in views]
    own = zip(trades, views, strict=True)
    bets = joined([t.parts.bets if t.parts else each.proportional(assets) for t, each in own])
    has_orders = [t.parts.has_orders if t.parts else True for t in trades]
    is_fresh = joined([np.full(t.held.shape, x) for t, x in zip(trades, has_orders, strict=True)])
    is_resized = np.zeros(bets.shape, bool)
    for block in blocks:
        if block.signal and (parts := block.signal.parts):
            rows = block.decision_bars - blocks[0].bars.start
            is_resized[rows, : len(parts.has_orders)] = parts.resize[: len(rows)]
            is_fresh[rows] |= block.signal.resizes[: len(rows), None] != 0
    latest = np.maximum.accumulate(np.arange(len(bets))[:, None] * (is_fresh | is_resized))
    only_rests = joined([(t.pending == Pending.RESTING) & (t.held == 0) for t in trades])
    row, column = np.nonzero(is_resized & ~only_rests)
    fills = np.rec.fromarrays([row, column, row, np.full(len(row), np.nan)], SIGNAL_FILL)
    return np.take_along_axis(bets, latest, axis=0), np.asarray(fills).view(SIGNAL_FILL)


@kernel
def take_fills(log: Records, pending: Codes, close: Floats, fills: Records) -> int:
    """Those after the account opened, in order of time. Return their count."""
    count = 0
    for line in log:
        at_decision = line.moment == Moment.DECISION.value
        if line.event >= TradeEvent.FILL.value and (line.bar or at_decision):
            fill, count = fills[count], count + 1
            fill.row, fill.asset, fill.decided = line.bar, line.asset, -1
            fill.move = line.price / close[line.bar - 1, line.asset] - 1
            if line.event == TradeEvent.FILL.value:
                fill.decided = line.bar if at_decision else line.bar - 1
                if pending[fill.decided, line.asset] == Pending.MARKET.value:
                    fill.move = np.nan
            elif line.event == TradeEvent.MADE_ROOM.value and line.after:
                fill.decided = line.bar
    return count


@kernel
def take_resizes(resized: Ints, held: Floats, pending: Codes, fills: Records) -> int:
    """On these rows a trade takes its new weight, and a mere resting order holds nothing."""
    count = 0
    for row in resized:
        for asset in range(held.shape[1]):
            only_rests = pending[row, asset] == Pending.RESTING.value and not held[row, asset]
            fill, count = fills[count], count + 1
            fill.row, fill.asset, fill.move = row, asset, np.nan
            fill.decided = -1 if only_rests else row
    return count


@kernel
def name_exits(ledger: Records, log: Records, adjustment: Floats) -> None:
    """Rename the ledger's trades that were the signal's stops and targets.

    The accountant books all the fills of one moment as trades. All three count bars alike.
    """
    first = 0
    for line in log:
        if not TradeEvent.STOP_LOSS.value <= line.event <= TradeEvent.TAKE_PROFIT.value:
            continue
        while first < len(ledger) and ledger[first].bar < line.bar:
            first += 1
        asset = line.asset % adjustment.shape[1]
        price = line.price / adjustment[line.bar, asset]
        for entry in ledger[first:]:
            if entry.bar > line.bar:
                break
            is_trade = entry.event == LedgerEvent.TRADE.value and entry.asset == asset
            if is_trade and entry.shares * line.before < 0 and abs(entry.price / price - 1) < 1e-9:
                entry.event = LEDGER_EXITS[line.event - TradeEvent.STOP_LOSS.value]
                break


def no_trades(score: Floats) -> SignalTrades:
    """For a block without orders of its own, such as a walk-forward's spell in cash."""
    wanted, bars = np.nan_to_num(score), np.zeros(len(score), np.int64)
    pending, none = np.zeros(wanted.shape, np.int8), np.empty(0, TRADE_LOG)
    return SignalTrades(bars, wanted, wanted, pending, none, none)


def fits(fills: Records, rows: int, assets: int) -> bool:
    """Whether saved fills lie within a run of this size."""
    places = (fills["row"], rows), (fills["asset"], assets), (fills["decided"] + 1, rows + 1)
    return fills.dtype == SIGNAL_FILL and all(((x >= 0) & (x < n)).all() for x, n in places)
