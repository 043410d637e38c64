"""One asset's trade through one bar's prices. Where their order is in doubt, assume the worse."""

from typing import Any

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import inlined, step
from backtester.contracts.trade_log import Moment, TradeEvent
from backtester.market.exits import (
    distance,
    exit_along,
    follow_with_stop,
    level_reached,
    worst_path,
)
from backtester.market.intrabar import bar_path, price_at_gap, price_inside
from backtester.signals.trading.state import DAY, NEXT_CLOSE, OVERNIGHT, BlockPrices

MARGIN = 1e-9  # of a level: far more than the tolerance with which it is reached


@step
def is_quiet(trade: Record, prices: BlockPrices, row: int) -> bool:
    """Whether this bar can change nothing. It is the usual case, and so is kept cheap."""
    if trade.side or not trade.size:
        return not trade.side
    floor, ceiling = quiet_range(trade)
    return stays_within(floor, ceiling, prices, row, trade.asset)


@step
def quiet_range(trade: Record) -> tuple[float, float]:
    """The prices between which the stop and the target, if any, neither move nor are reached."""
    if trade.session:
        return np.inf, 0.0
    if trade.size > 0:
        floor, ceiling = (
            trade.stop_price,
            np.fmin(trade.target_price, trade.stop_price + trade.trail),
        )
    else:
        floor, ceiling = (
            np.fmax(trade.target_price, trade.stop_price - trade.trail),
            trade.stop_price,
        )
    return np.fmax(floor * (1 + MARGIN), 0.0), np.fmin(ceiling * (1 - MARGIN), np.inf)


@step
def stays_within(floor: float, ceiling: float, prices: BlockPrices, row: int, asset: Any) -> bool:
    """False if a price is missing."""
    close = prices.close[row, asset]
    start = prices.open[row, asset] if len(prices.open) else close
    low = prices.low[row, asset] if len(prices.low) else close
    high = prices.high[row, asset] if len(prices.high) else close
    is_known = not np.isnan(start + low + high + close)
    return bool(is_known & (floor < min(low, start, close)) & (max(high, start, close) < ceiling))


@inlined
def run_bar(at: Record, trade: Record, prices: BlockPrices, log: Records) -> None:
    row, asset = at.row, trade.asset
    close = prices.close[row, asset]
    if np.isnan(close):  # the asset's holiday counts towards no time limit
        trade.entered, trade.placed = trade.entered + 1, trade.placed + 1
    else:
        opening = prices.open[row, asset] if len(prices.open) else np.nan
        low = prices.low[row, asset] if len(prices.low) else np.nan
        high = prices.high[row, asset] if len(prices.high) else np.nan
        start, low, high, close = bar_path(opening, low, high, close, trade.close)
        has_days = len(prices.ends_day) > 0
        if not np.isnan(opening):
            at_open(at, trade, log, opening, has_days and prices.ends_day[row])
        inside_bar(at, trade, log, start, low, high, close)
        at_close(at, trade, log, close, has_days and prices.ends_day[row + 1])
        # A market order that is still there has missed its time of day.
        if trade.side and at.first + row >= trade.placed + trade.expires:
            withdraw(at, trade, log, Moment.CLOSE)


@inlined
def at_open(at: Record, trade: Record, log: Records, price: float, is_new_day: bool) -> None:
    at_market = at.fill != NEXT_CLOSE and trade.hold != OVERNIGHT
    fills = trade.side != 0 and (trade.is_priced or at_market)
    is_leaving = fills and not trade.is_priced and trade.wanted * trade.size <= 0
    if trade.size and trade.session and is_new_day:
        close_trade(at, trade, log, Moment.OPEN, TradeEvent.SESSION_END, price)
    elif trade.size and not is_leaving:
        exit_if_reached(at, trade, log, Moment.OPEN, (price,))
    if fills and trade.side and not np.isnan(price_at_gap(trade, price)):
        fill_order(at, trade, log, Moment.OPEN, price)


@inlined
def inside_bar(
    at: Record, trade: Record, log: Records, start: float, low: float, high: float, close: float
) -> None:
    """Fill the order, then walk on to the worse extreme, the better one and the close."""
    entry = (
        price_inside(trade, start, low, high, close) if trade.side and trade.is_priced else np.nan
    )
    level, _ = level_reached(trade, np.sign(trade.size), entry, False)
    is_reversed_there = trade.wanted * trade.size < 0 and abs(level - entry) <= MARGIN * entry
    if not (np.isnan(level) or is_reversed_there):
        entry = np.nan  # the trade is closed on the way there
    if not np.isnan(entry):
        fill_order(at, trade, log, Moment.ENTRY, entry)
    stop = trade.stop_price
    if trade.size:
        path = worst_path(np.sign(trade.size), (start, low, high, close), entry)
        exit_if_reached(at, trade, log, Moment.EXIT, path)
    if trade.size and trade.stop_price != stop and trade.is_trailing:
        write(at, trade, log, Moment.CLOSE, TradeEvent.MOVED, np.nan, trade.size)


@inlined
def at_close(at: Record, trade: Record, log: Records, price: float, ends_day: bool) -> None:
    if trade.side and not trade.is_priced and may_fill_at_close(trade, ends_day):
        fill_order(at, trade, log, Moment.CLOSE, price)
    if trade.size and trade.session == DAY and ends_day:
        close_trade(at, trade, log, Moment.CLOSE, TradeEvent.SESSION_END, price)


@step
def may_fill_at_close(trade: Record, ends_day: bool) -> bool:
    return bool(ends_day if trade.hold == OVERNIGHT else not (ends_day and trade.hold == DAY))


@step
def exit_if_reached(
    at: Record, trade: Record, log: Records, moment: Moment, path: tuple[float, ...]
) -> None:
    price, is_target = exit_along(trade, np.sign(trade.size), path, False)
    if not np.isnan(price):
        stop = TradeEvent.TRAILING_STOP if trade.is_trailing else TradeEvent.STOP_LOSS
        close_trade(at, trade, log, moment, TradeEvent.TAKE_PROFIT if is_target else stop, price)


@step
def close_trade(
    at: Record, trade: Record, log: Records, moment: Moment, event: TradeEvent, price: float
) -> None:
    """An order to change the trade ends with it. One for a new trade stands."""
    before = trade.size
    is_next_night = trade.hold == OVERNIGHT and trade.wanted != 0
    trade.side *= trade.wanted * before < 0 or is_next_night
    trade.side = np.sign(trade.wanted) if trade.side else 0.0
    reset(trade)
    write(at, trade, log, moment, event, price, before)


@step
def reset(trade: Record) -> None:
    trade.size, trade.is_trailing, trade.bar_limit, trade.session = 0.0, False, 0, 0
    trade.entry_price = trade.last_price = trade.trail = np.nan
    trade.stop_price = trade.target_price = np.nan


@step
def fill_order(at: Record, trade: Record, log: Records, moment: Moment, price: float) -> None:
    before, after = trade.size, trade.wanted
    if before * after <= 0:
        reset(trade)
        trade.entered = at.first + at.row + (moment == Moment.DECISION)
    added = abs(after) - abs(trade.size)
    if added > 0:
        paid = abs(trade.size) * trade.entry_price if trade.size else 0.0
        trade.entry_price, trade.last_price = (paid + added * price) / abs(after), price
        trade.size = after
        set_exits(trade, price)
    trade.size, trade.side = after, 0.0
    write(at, trade, log, moment, TradeEvent.FILL, price, before)


@step
def set_exits(trade: Record, price: float) -> None:
    """Those that the order states, measured from its fill."""
    side = np.sign(trade.size)
    if not np.isnan(trade.stop_loss):
        trade.stop_price, trade.is_trailing = price - side * distance(trade.stop_loss, price), False
    if not np.isnan(trade.take_profit):
        trade.target_price = price + side * distance(trade.take_profit, price)
    if not np.isnan(trade.trailing_stop):
        trade.trail = distance(trade.trailing_stop, price)
    follow_with_stop(trade, side, price)
    trade.bar_limit, trade.session = trade.max_bars or trade.bar_limit, trade.hold or trade.session


@step
def withdraw(at: Record, trade: Record, log: Records, moment: Moment) -> None:
    trade.side = 0.0
    write(at, trade, log, moment, TradeEvent.LAPSED, np.nan, trade.size)


@step
def write(
    at: Record,
    trade: Record,
    log: Records,
    moment: Moment,
    event: TradeEvent,
    price: float,
    before: float,
) -> Record:
    line = log[at.lines]
    at.lines += 1
    line.bar, line.asset = at.first + at.row, trade.asset
    line.moment, line.event, line.price = moment.value, event.value, price
    line.before, line.after = before, trade.size
    line.stop_price, line.target_price = trade.stop_price, trade.target_price
    return line
