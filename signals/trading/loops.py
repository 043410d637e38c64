"""The compiled loops over a block's bars. Each stops early at a fault, or if the log is full."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtester.arrays import Flags, Floats, Ints, Record, Records
from backtester.compiled import inlined, kernel, step
from backtester.contracts.trade_log import Moment
from backtester.registers import put_back, rarely, take_out
from backtester.signals.trading.fills import is_quiet, quiet_range, run_bar, stays_within
from backtester.signals.trading.orders import decide, is_overdue, lasting_size
from backtester.signals.trading.state import LINES_A_BAR, BlockPrices, Conditions, Output

MOST_QUIET_BARS = 32


@kernel
def follow_conditions(
    cursor: Records,
    trades: Records,
    requests: Records,
    prices: BlockPrices,
    tables: Conditions,
    out: Output,
) -> bool:
    """Follow `Trades` to the block's end, and return whether it got there. It has one request."""
    own_cursor, request = take_out(cursor), take_out(requests)[0]
    if len(trades) == 1:  # told so, the compiler keeps it in registers
        own_trades = take_out(trades)
        follow_bars(own_cursor[0], own_trades, request, prices, tables, out)
        put_back(trades, own_trades)
    else:
        follow_bars(own_cursor[0], trades, request, prices, tables, out)
    put_back(cursor, own_cursor)
    return bool(cursor[0].row == len(prices.close))


@step
def follow_bars(
    at: Record,
    trades: Records,
    request: Record,
    prices: BlockPrices,
    tables: Conditions,
    out: Output,
) -> None:
    room, faults = len(out.log) - LINES_A_BAR * len(trades), 0
    while 0 <= at.row < len(prices.close) and at.lines <= room and not faults:
        next_row = len(prices.close)
        for asset in range(len(trades)):
            trade = trades[asset]
            if trade.idle_until <= at.first + at.row:
                trade.asset = asset
                if not is_quiet(trade, prices, at.row):
                    run_bar(at, trade, prices, out.log)
                read_conditions(at, trade, request, prices, tables)
                decide(at, trade, request, prices, out)
                faults += trade.fault
                if not (trade.side or trade.fault):
                    pass_idle_bars(at, trade, prices, tables, out)
            next_row = min(next_row, max(trade.idle_until - at.first, at.row + 1))
        at.row = at.row if faults else next_row


@step
def pass_idle_bars(
    at: Record, trade: Record, prices: BlockPrices, tables: Conditions, out: Output
) -> None:
    """Write the coming rows of an asset without an order, until it may exit or place one."""
    asset, size, end = np.uint64(trade.asset), trade.size, len(prices.close)
    if trade.bar_limit:
        end = min(end, trade.entered + trade.bar_limit - 1 - at.first)
    acts = tables.exit if size > 0 else tables.cover if size < 0 else tables.enter
    floor, ceiling = quiet_range(trade)
    row = at.row + 1
    while 0 <= row < end and not holds(acts, row, asset):
        if size:
            is_barred = len(prices.eligible) > 0 and not prices.eligible[row, asset]
            if is_barred or not stays_within(floor, ceiling, prices, row, asset):
                break
        elif holds(tables.short, row, asset):
            break
        out.wanted[row, asset], out.held[row, asset], out.pending[row, asset] = size, size, 0
        if not rarely(np.isnan(prices.close[row, asset])):
            trade.close = prices.close[row, asset]
        row += 1
    trade.idle_until = at.first + row


@inlined
def read_conditions(
    at: Record, trade: Record, request: Record, prices: BlockPrices, tables: Conditions
) -> None:
    """Entries are read when flat. A trade that ends at market may be reversed in the same order."""
    row, asset, size = at.row, trade.asset, lasting_size(trade, prices, at.row)
    if size:
        if not (
            holds(tables.exit if size > 0 else tables.cover, row, asset) or is_overdue(at, trade)
        ):
            return
        request.fraction = 1.0
    side = int(holds(tables.enter, row, asset)) - int(holds(tables.short, row, asset))
    request.limit = request.stop = np.nan
    if not side or side * size > 0 or (size and len(tables.limit) + len(tables.stop)):
        return
    known = 0.0
    if len(tables.limit):
        known += tables.limit[row, asset] * 0
        request.limit = tables.limit[row, asset]
    if len(tables.stop):
        known += tables.stop[row, asset] * 0
        request.stop = tables.stop[row, asset]
    if len(tables.stop_loss):
        known += tables.stop_loss[row, asset] * 0
        request.stop_loss = max(tables.stop_loss[row, asset], 0.0)
    if len(tables.trailing_stop):
        known += tables.trailing_stop[row, asset] * 0
        request.trailing_stop = max(tables.trailing_stop[row, asset], 0.0)
    if len(tables.take_profit):
        known += tables.take_profit[row, asset] * 0
        request.take_profit = max(tables.take_profit[row, asset], 0.0)
    if not np.isnan(known):  # an entry waits for all of its prices
        request.size = side


@step
def holds(table: Flags, row: int, asset: Any) -> bool:
    return len(table) > 0 and bool(table[row, asset])


@kernel
def follow_requests(
    until: int,
    cursor: Records,
    trades: Records,
    requests: Records,
    scores: Floats,
    open: Floats,
    high: Floats,
    low: Floats,
    close: Floats,
    eligible: Flags,
    ends_day: Flags,
    wanted: Floats,
    held: Floats,
    pending: NDArray[np.int8],
    log: Records,
) -> int:
    """Follow a bar-by-bar signal up to the decision of row `until`, or else return −1.

    The `requests` are for the first decision on the way. Any `scores` are sizes to trade to.
    Return the last row to which the trades stay as they are without a new request. The arguments
    are flat, since this is called from Python on many bars and tuples take longer to pass.
    """
    prices = BlockPrices(open, high, low, close, eligible, ends_day)
    at, out, faults = cursor[0], Output(wanted, held, pending, log), 0
    while at.row < len(close) and not (at.row == until and at.decides):
        if at.lines > len(log) - LINES_A_BAR * len(trades):
            return -1
        for asset in range(len(trades)):
            trade, request = trades[asset], requests[asset]
            trade.asset = asset
            if at.decides:
                if len(scores):
                    request_size(trade, request, scores[at.row, asset])
                decide(at, trade, request, prices, out)
                faults += trade.fault
            elif not is_quiet(trade, prices, at.row):
                run_bar(at, trade, prices, log)
        if faults:
            return -1
        at.row, at.decides = at.row + at.decides, 1 - at.decides
    return until if len(scores) or len(eligible) else last_quiet_row(at, trades, prices)


@step
def request_size(trade: Record, request: Record, score: float) -> None:
    size, held = 0.0 if np.isnan(score) else score, trade.size
    if size * held < 0 or abs(size) > abs(held):
        request.size = size - (held if size * held > 0 else 0.0)
    elif size != held or trade.side:
        request.fraction = 1 - size / held if held else 1.0


@step
def last_quiet_row(at: Record, trades: Records, prices: BlockPrices) -> int:
    last = min(at.row + MOST_QUIET_BARS, len(prices.close) - 1)
    for asset in range(len(trades)):
        trade, row = trades[asset], at.row
        if trade.bar_limit:
            last = min(last, trade.entered + trade.bar_limit - 1 - at.first)
        while row < last and is_quiet(trade, prices, row + 1):
            row += 1
        last = row
    return int(last)


@kernel
def order_by_moment(log: Records, order: Ints) -> None:
    """List the lines by bar and moment, from a log by bar and asset. `order` has a spare place."""
    first = 0
    while first < len(log):
        end = place = first
        while end < len(log) and log[end].bar == log[first].bar:
            end += 1
        for moment in range(Moment.DECISION.value + 1):
            for line in range(first, end):
                order[np.uint64(place)] = line
                place += log[np.uint64(line)].moment == moment
        first = end
