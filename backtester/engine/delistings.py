"""Holdings in assets that have gone silent.

A halt cannot be told from a delisting until it ends. So a holding is settled at its last price,
and the settlement is reversed if the asset trades again.
"""

import numpy as np

from backtester.arrays import DAY, Record, Records
from backtester.compiled import inlined
from backtester.engine.ledger import credit, exchange, weight
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import WHOLE_ACCOUNT, MarketData
from backtester.registers import rarely

ROUNDING = 1e-9  # of the equity; a loan this small is not one


@inlined
def update_listings(account: Record, book: Records, market: MarketData, ledger: Records) -> None:
    for asset in range(len(book) if len(market.listed) else 0):
        position, listed = book[asset], market.listed[account.bar, asset]
        if rarely(position.shares and not listed):
            position.settled_shares, position.settled_bar = position.shares, account.bar
            position.sells_on_return = position.waiting and position.target == 0
            exchange(account, position, ledger, LedgerEvent.DELISTING, asset, -position.shares)
            position.target, position.waiting = 0.0, False
        elif rarely(position.settled_shares and listed):
            reverse_settlement(account, book, market, ledger, asset)


@inlined
def reverse_settlement(
    account: Record, book: Records, market: MarketData, ledger: Records, asset: int
) -> None:
    """Take the shares back at the settlement's price, and return the interest on that money."""
    position, dust = book[asset], ROUNDING * account.equity
    had_no_loan, proceeds = account.cash > -dust, position.settled_shares * position.price
    interest = proceeds * (cash_growth(market, position.settled_bar, account.bar) - 1)
    exchange(account, position, ledger, LedgerEvent.RELISTING, asset, position.settled_shares)
    credit(account, ledger, LedgerEvent.INTEREST, WHOLE_ACCOUNT, -interest)
    position.settled_shares = 0.0
    if had_no_loan and account.cash < -dust:
        value = position.shares * reopening_price(market, account.bar, asset, position.price)
        make_room(account, book, asset, value / (max(account.equity - proceeds, 0.0) + value))
    if position.sells_on_return:
        position.target, position.waiting, account.waiting = 0.0, True, True


@inlined
def cash_growth(market: MarketData, first: int, last: int) -> float:
    growth = 1.0
    for bar in range(first, last):
        years = (market.instants[bar + 1] - market.instants[bar]) / (365 * DAY)
        growth *= 1 + market.rate[bar] * years
    return growth


@inlined
def reopening_price(market: MarketData, bar: int, asset: int, last: float) -> float:
    """What a share from before the halt is worth at this bar's first fills."""
    price = market.open[bar, asset] if len(market.open) else market.close[bar, asset]
    if np.isnan(price):
        return last
    return float(price * (market.splits[bar, asset] if len(market.splits) else 1.0))


@inlined
def make_room(account: Record, book: Records, restored: int, share: float) -> None:
    """The proceeds were reinvested, so sell the other assets in proportion rather than borrow."""
    for asset in range(len(book)):
        position = book[asset]
        if position.waiting or position.shares:
            kept = position.target if position.waiting else weight(account, position)
            position.target = share if asset == restored else kept * (1 - share)
            position.waiting, position.announced, account.waiting = True, False, True
