"""Limit and stop orders. Each rests until its price is reached, and is then a waiting target."""

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import inlined, step
from backtester.engine.ledger import DUST, log_line, log_notice, weight
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import Extras, MarketData, Phase
from backtester.market.intrabar import bar_path, price_at_gap, price_inside


@inlined
def rest_order(
    extras: Extras, account: Record, position: Record, ledger: Records, asset: int, prices: Record
) -> None:
    """Turn a target that has just been set into a resting order."""
    order, position.waiting = extras.assets[asset], False
    change = position.target - weight(account, position)
    if abs(change) > DUST:
        order.side, order.order_target = 1.0 if change > 0 else -1.0, position.target
        order.limit, order.stop = prices.limit, prices.stop
        order.last_bar = account.bar + prices.expires
        extras.account[0].has_rested = account.checks_cash = True
        account.restricts_orders = account.has_all_phases = True
        price = prices.limit if np.isnan(prices.stop) else prices.stop
        log_line(account, ledger, LedgerEvent.RESTING, asset, 0.0, price, 0.0)


@step
def withdraw_order(
    extras: Extras, account: Record, ledger: Records, event: LedgerEvent, asset: int
) -> None:
    order = extras.assets[asset]
    if order.side:
        order.side, order.triggered, extras.triggers[asset] = 0.0, False, np.nan
        log_notice(account, ledger, event, asset)


@inlined
def work_orders(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> bool:
    """Take each order through one phase of the bar. Return whether any is to be filled in it."""
    any_triggered = False
    for asset in range(len(book)):
        position, order, price = book[asset], extras.assets[asset], np.nan
        if order.triggered:  # what is left of a limit order rests again; of a stop, it waits
            rests = position.waiting and not np.isnan(order.limit)
            order.side, order.triggered = order.side * rests, False
            position.waiting &= not rests
        if phase == Phase.OPEN:
            extras.triggers[asset] = np.nan
        if not order.side:
            continue
        if phase == Phase.OPEN:
            price = price_at_open(order, market, account.bar, asset)
        elif phase == Phase.INTRABAR:
            last = position.price or market.close[account.bar - 1, asset]  # 0 until first marked
            start, low, high, close = bar_range(extras, market, account.bar, asset, last)
            price = extras.triggers[asset] = price_inside(order, start, low, high, close)
        elif phase == Phase.AFTER_CLOSE:
            is_listed = len(market.listed) > 0 and market.listed[account.bar, asset]
            order.last_bar += is_listed and np.isnan(market.close[account.bar, asset])  # a holiday
            if account.bar >= order.last_bar:
                withdraw_order(extras, account, ledger, LedgerEvent.EXPIRED, asset)
        if not np.isnan(price):
            position.target, position.announced = order.order_target, False
            position.waiting = account.waiting = order.triggered = any_triggered = True
    return any_triggered


@inlined
def price_at_open(order: Record, market: MarketData, bar: int, asset: int) -> float:
    """Adjust the order for this bar's split and dividend. Return the open if it gaps past it."""
    split = market.splits[bar, asset] if len(market.splits) else 1.0
    dividend = market.dividends[bar, asset] if len(market.dividends) else 0.0
    order.limit, order.stop = order.limit / split - dividend, order.stop / split - dividend
    price = market.open[bar, asset] if len(market.open) else np.nan
    return price_at_gap(order, price)


@step
def bar_range(
    extras: Extras, market: MarketData, bar: int, asset: int, last_price: float
) -> tuple[float, float, float, float]:
    """An asset's `bar_path`."""
    start = market.open[bar, asset] if len(market.open) else np.nan
    low = extras.low[bar, asset] if len(extras.low) else np.nan
    high = extras.high[bar, asset] if len(extras.high) else np.nan
    return bar_path(start, low, high, market.close[bar, asset], last_price)
