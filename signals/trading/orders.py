"""What a signal asks of one asset's trade at a close."""

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import inlined, step
from backtester.contracts.trade_log import Moment, Pending, TradeEvent
from backtester.market.exits import distance
from backtester.market.intrabar import TOLERANCE
from backtester.signals.trading.fills import (
    fill_order,
    may_fill_at_close,
    withdraw,
    write,
)
from backtester.signals.trading.state import CLOSE, OVERNIGHT, BlockPrices, Fault, Output


@step
def lasting_size(trade: Record, prices: BlockPrices, row: int) -> float:
    """The size that a new order finds. A night's trade ends before the next entry can fill."""
    return 0.0 if trade.session == OVERNIGHT and prices.ends_day[row + 1] else float(trade.size)


@step
def is_overdue(at: Record, trade: Record) -> bool:
    return bool(0 < trade.bar_limit <= at.first + at.row + 1 - trade.entered)


@inlined
def decide(at: Record, trade: Record, request: Record, prices: BlockPrices, out: Output) -> None:
    """Act on the request, which is then cleared, and write the bar's row."""
    row, asset, held = at.row, trade.asset, trade.size
    close = prices.close[row, asset]
    if not np.isnan(close):
        trade.close = close
    is_barred = len(prices.eligible) > 0 and not prices.eligible[row, asset]
    is_late = is_overdue(at, trade) and not request.size * held < 0
    if is_late:
        write(at, trade, out.log, Moment.DECISION, TradeEvent.MAX_BARS, np.nan, held)
    if is_barred or is_late:
        request.size, request.fraction, request.stop, request.limit = 0.0, 1.0, np.nan, np.nan
    pending = Pending.NONE
    if request.size or request.fraction or trade.side:
        submit(at, trade, request, lasting_size(trade, prices, row), out.log)
        request.size = request.fraction = 0.0
        pending = standing_order(at, trade, prices, out.log)
    out.wanted[row, asset] = trade.wanted if trade.side else trade.size
    out.held[row, asset], out.pending[row, asset] = held, pending.value


@inlined
def standing_order(at: Record, trade: Record, prices: BlockPrices, log: Records) -> Pending:
    """Under `fill="close"`, a market order is filled here."""
    if not trade.side or trade.is_priced:
        return Pending.RESTING if trade.side else Pending.NONE
    if at.fill != CLOSE:
        return Pending.RESTING if trade.hold == OVERNIGHT else Pending.MARKET
    close = prices.close[at.row, trade.asset]
    ends_day = len(prices.ends_day) > 0 and prices.ends_day[at.row + 1]
    if not np.isnan(close) and may_fill_at_close(trade, ends_day):
        fill_order(at, trade, log, Moment.DECISION, close)
        return Pending.MARKET
    if trade.hold == OVERNIGHT:
        withdraw(at, trade, log, Moment.DECISION)
    return Pending.RESTING if trade.side else Pending.NONE


@inlined
def submit(at: Record, trade: Record, request: Record, size: float, log: Records) -> None:
    is_priced = not (np.isnan(request.limit) and np.isnan(request.stop))
    if request.size and not np.isnan(trade.close):
        take_terms(trade, request)
        trade.wanted = request.size + (size if size * request.size > 0 else 0.0)
        trade.side, trade.is_priced = np.sign(request.size), is_priced
        trade.fault = fault_of_entry(trade).value
    elif request.size or not request.fraction:
        return
    elif is_priced:
        move_exits(at, trade, request, log)
        return
    elif trade.size:
        trade.limit = trade.stop = np.nan
        trade.wanted, trade.hold, trade.expires = trade.size * (1 - request.fraction) + 0.0, 0, 1
        trade.side, trade.is_priced = -np.sign(trade.size), False
        trade.fault = Fault.NONE.value if 0 < request.fraction <= 1 else Fault.SIZE.value
    else:
        if trade.side:
            withdraw(at, trade, log, Moment.DECISION)
        return
    trade.placed = at.first + at.row
    write_order(at, trade, log)


@step
def take_terms(trade: Record, request: Record) -> None:
    trade.limit, trade.stop, trade.expires = request.limit, request.stop, request.expires
    trade.stop_loss, trade.trailing_stop = request.stop_loss, request.trailing_stop
    trade.take_profit, trade.max_bars = request.take_profit, request.max_bars
    trade.hold = request.hold


@step
def expected_price(trade: Record) -> float:
    if not np.isnan(trade.stop):
        return float(trade.stop)
    return float(trade.limit if trade.side * (trade.close - trade.limit) > 0 else trade.close)


@step
def fault_of_entry(trade: Record) -> Fault:
    if not np.isfinite(trade.wanted):
        return Fault.SIZE
    if trade.limit <= 0 or trade.stop <= 0 or trade.limit == np.inf or trade.stop == np.inf:
        return Fault.NO_PRICE
    if trade.side * (trade.close - trade.stop) > TOLERANCE * trade.close:
        return Fault.STOP_SIDE
    if trade.is_priced and trade.hold == OVERNIGHT:
        return Fault.OVERNIGHT_ORDER
    price = expected_price(trade)
    stop = np.fmax(distance(trade.stop_loss, price), distance(trade.trailing_stop, price))
    below = stop if trade.side > 0 else distance(trade.take_profit, price)
    is_zero = trade.stop_loss == 0 or trade.trailing_stop == 0 or trade.take_profit == 0
    return Fault.DISTANCE if is_zero or below >= price else Fault.NONE


@step
def write_order(at: Record, trade: Record, log: Records) -> None:
    price, side = expected_price(trade), np.sign(trade.wanted)
    line = write(at, trade, log, Moment.DECISION, TradeEvent.ORDER, price, trade.size)
    line.after = trade.wanted
    if trade.wanted * trade.size <= 0:
        line.stop_price = line.target_price = np.nan
    if side == trade.side:
        nearest = np.fmin(distance(trade.stop_loss, price), distance(trade.trailing_stop, price))
        if not np.isnan(nearest):
            line.stop_price = price - side * nearest
        if not np.isnan(trade.take_profit):
            line.target_price = price + side * distance(trade.take_profit, price)
    trade.order_price, trade.order_stop = price, line.stop_price
    trade.order_target = line.target_price


@step
def move_exits(at: Record, trade: Record, request: Record, log: Records) -> None:
    side = np.sign(trade.size)
    if not side:
        return
    if side * (request.stop - trade.close) > TOLERANCE * trade.close:
        trade.fault, trade.stop = Fault.EXIT_SIDE.value, request.stop
    if request.stop <= 0 or request.limit <= 0:
        trade.fault = Fault.NO_PRICE.value
    if not np.isnan(request.stop):
        trade.stop_price, trade.is_trailing = request.stop, False
    if not np.isnan(request.limit):
        trade.target_price = request.limit
    write(at, trade, log, Moment.DECISION, TradeEvent.MOVED, np.nan, trade.size)
