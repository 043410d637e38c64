"""Placing one decision's orders."""

from typing import Any

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import inlined, step
from backtester.contracts.orders import Status
from backtester.engine.hooks import on_targets, with_extras
from backtester.engine.ledger import DUST, log_notice, weight, write_weights
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.resting import rest_order, withdraw_order
from backtester.engine.state import WHOLE_ACCOUNT, Action, Extras, OrderBlock
from backtester.market.listings import NEVER
from backtester.registers import rarely


@step
def next_decision(account: Record, orders: OrderBlock) -> int:
    """Its bar."""
    return int(orders.due[account.decision]) if 0 <= account.decision < len(orders.due) else NEVER


@step
def place_orders(
    extras: Extras | None, account: Record, book: Records, orders: OrderBlock, ledger: Records
) -> None:
    decision: Any = np.uint64(account.decision)
    account.decision += 1
    if rarely(len(orders.status) and orders.status[decision] != Status.PLACED.value):
        failed = orders.status[decision] == Status.FAILED.value
        write_weights(account, book, orders.targets[decision])
        for asset in range(0 if failed else len(book)):
            if book[asset].waiting:
                orders.targets[decision, asset] = book[asset].target
        if failed:
            account.failures += 1
            log_notice(account, ledger, LedgerEvent.SOLVER_FAILURE, WHOLE_ACCOUNT)
        return
    is_under_way, account.waiting = account.waiting, extras is not None  # a rule may add an order
    for asset in range(len(book)):
        position = book[asset]
        position.group = orders.groups[decision, asset] if rarely(len(orders.groups)) else asset
        action = action_on(orders, decision, asset)
        if action == Action.REPLACE.value:
            position.target, position.announced = orders.targets[decision, asset], False
            position.waiting = abs(position.target) + abs(position.shares) > 0
        elif action == Action.DRIFT.value:
            if not position.waiting:
                position.target = orders.targets[decision, asset]
        else:
            if action == Action.CANCEL.value or not position.waiting:
                position.target, position.waiting = weight(account, position), False
            orders.targets[decision, asset] = position.target
        account.waiting |= position.waiting
    review_orders(extras, account, book, orders, ledger, decision)
    if rarely(orders.absolute_band):
        check_bands(account, book, orders, ledger, is_under_way)


@step
def check_bands(
    account: Record, book: Records, orders: OrderBlock, ledger: Records, is_under_way: bool
) -> None:
    """Withdraw the new orders, unless a weight is outside its band or a rebalance is under way."""
    account.within_bands = not is_under_way
    for asset in range(len(book)):
        position = book[asset]
        opens = account.bar == account.first and not position.shares
        is_outside = is_outside_band(orders, position.target, weight(account, position))
        if position.waiting and (is_outside or opens):
            account.within_bands = False
            log_notice(account, ledger, LedgerEvent.OUT_OF_BAND, asset)
    if account.within_bands:
        account.waiting = False
        for asset in range(len(book)):
            book[asset].waiting = False


@step
def is_outside_band(orders: OrderBlock, target: float, held: float) -> bool:
    band = np.fmin(orders.absolute_band, orders.relative_band * abs(target))
    return bool(abs(target - held) > band + DUST)


@inlined
def action_on(orders: OrderBlock, decision: int, asset: int) -> int:
    return (
        int(orders.actions[decision, asset])
        if rarely(len(orders.actions))
        else Action.REPLACE.value
    )


@with_extras()
def review_orders(
    extras: Extras,
    account: Record,
    book: Records,
    orders: OrderBlock,
    ledger: Records,
    decision: int,
) -> None:
    """Withdraw the resting orders that are replaced, let the rules act, and rest the new ones."""
    for asset in range(len(book)):
        extras.assets[asset].unbought *= book[asset].target != 0
        action = action_on(orders, decision, asset)
        if action == Action.REPLACE.value or action == Action.CANCEL.value:
            withdraw_order(extras, account, ledger, LedgerEvent.CANCELLED, asset)
    on_targets(extras, account, book, ledger)
    for asset in range(len(book) if len(extras.order_prices) else 0):
        position, prices = book[asset], extras.order_prices[decision, asset]
        is_priced = not (np.isnan(prices.limit) and np.isnan(prices.stop))
        is_new = position.waiting and action_on(orders, decision, asset) == Action.REPLACE.value
        is_closed_by_rule = position.target == 0 != orders.targets[decision, asset]
        if is_priced and is_new and not is_closed_by_rule:
            rest_order(extras, account, position, ledger, asset, prices)
