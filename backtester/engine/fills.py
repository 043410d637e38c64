"""Turning waiting targets into trades."""

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import inlined, step
from backtester.engine.hooks import on_filled, round_shares, with_extras
from backtester.engine.ledger import DUST, first_leg, log_notice
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.quantities import (
    equity_after_costs,
    funding,
    is_a_trade,
    may_outrun_cash,
    minimum_commission,
)
from backtester.engine.state import Extras
from backtester.engine.trades import trade
from backtester.registers import rarely


@step
def mark(account: Record, book: Records, prices: Floats) -> None:
    """Value the book at these prices, or the last ones."""
    equity = account.cash + account.receivable
    for asset in range(len(book)):
        position = book[asset]
        if not rarely(np.isnan(prices[asset])):
            position.price = prices[asset]
        equity += position.shares * position.price
    account.equity = equity


@step
def fill(
    extras: Extras | None,
    account: Record,
    book: Records,
    prices: Floats,
    ledger: Records,
    cause: LedgerEvent,
) -> None:
    """Move each position that can trade to its target weight of the equity left after costs.

    The book must be marked at `prices`, and solvent.
    """
    all_ready = find_ready(book, prices)
    equity = equity_after_costs(extras, account, book)
    if rarely(not all_ready) or (account.checks_cash and may_outrun_cash(account, book, equity)):
        scale_purchases(extras, account, book, ledger, equity)

    account.waiting = False
    for asset in range(len(book)):
        position = book[asset]
        if position.ready:
            position.waiting = False
            if rarely(position.partial):
                account.waiting, position.waiting, position.partial = True, True, False
            if is_a_trade(position):
                trade(extras, account, position, ledger, cause, asset, position.order)
            record_shortfall(extras, account, position, ledger, asset, equity)
        elif rarely(position.waiting):
            account.waiting = True
    on_filled(extras, account, book)


@inlined
def find_ready(book: Records, prices: Floats) -> bool:
    """Mark the positions that trade now. Return whether all that are held or wanted do."""
    all_ready, any_waits = True, False
    for asset in range(len(book)):
        position = book[asset]
        position.ready = True
        if not position.waiting or rarely(np.isnan(prices[asset])):
            position.ready = False
            all_ready &= (not position.waiting) & (position.shares == 0)
            any_waits |= position.waiting
    if rarely(any_waits):
        keep_legs_together(book)
    return all_ready


@inlined
def keep_legs_together(book: Records) -> None:
    """Hold back every asset whose group has a leg that must trade and cannot."""
    for asset in range(len(book)):
        book[asset].flag = False
    for asset in range(len(book)):
        position = book[asset]
        first_leg(book, asset).flag |= position.waiting and not position.ready
    for asset in range(len(book)):
        book[asset].ready &= not first_leg(book, asset).flag


@inlined
def scale_purchases(
    extras: Extras | None, account: Record, book: Records, ledger: Records, equity: float
) -> None:
    """Scale the purchases down to the cash. The rest waits if a sale does, and is cut if not.

    One that is left smaller than its commission, or is mere rounding, is not made.
    """
    funded, sale_waits = funding(extras, account, book, equity)
    for asset in range(len(book) if funded < 1 else 0):
        position = book[asset]
        if position.ready and first_leg(book, asset).purchase > 0:
            position.order = round_shares(extras, position.order * funded, asset)
            least = max(10 * DUST * equity, minimum_commission(extras, asset))
            position.order *= abs(position.order) * position.price >= least
            position.partial |= sale_waits
            if not position.partial:
                log_notice(account, ledger, LedgerEvent.CUT, asset)


@with_extras()
def record_shortfall(
    extras: Extras, account: Record, position: Record, ledger: Records, asset: int, equity: float
) -> None:
    state = extras.assets[asset]
    unbought = position.target * equity - position.shares * position.price
    state.unbought = unbought if abs(unbought) > 10 * DUST * equity else 0.0
    if state.rejected:
        log_notice(account, ledger, LedgerEvent.REJECTED, asset)


@step
def announce_waits(account: Record, book: Records, ledger: Records) -> None:
    if rarely(account.waiting):
        for asset in range(len(book)):
            if book[asset].waiting and not book[asset].announced:
                book[asset].announced = True
                log_notice(account, ledger, LedgerEvent.WAIT, asset)
