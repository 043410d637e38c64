"""Interest, splits and dividends."""

import numpy as np

from backtester.arrays import DAY, Floats, Record, Records
from backtester.compiled import step
from backtester.engine.delistings import update_listings
from backtester.engine.hooks import on_accrual, on_corporate_action, with_extras
from backtester.engine.ledger import DUST, credit, exchange, log_line
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import NO_PRICE, WHOLE_ACCOUNT, Extras, MarketData
from backtester.registers import rarely


@step
def accrue(
    extras: Extras | None, account: Record, book: Records, market: MarketData, ledger: Records
) -> None:
    """Simple interest on the last close's balances, actual/365, at the rate known then."""
    rate = market.rate[np.uint64(account.bar - 1)]
    is_loan, pays_fees = account.cash < 0, account.has_shorted and account.borrow_fee > 0
    if extras is None and not (abs(rate) > 0 or is_loan or pays_fees):
        return
    last = market.instants[np.uint64(account.bar - 1)]
    years = (market.instants[account.bar] - last) * (1 / (365 * DAY))
    if abs(account.cash) > 10 * DUST * account.equity:
        if rarely(is_loan):
            account.financing -= account.cash * account.margin_spread * years
            interest = account.cash * ((rate + account.margin_spread) * years)
            credit(account, ledger, LedgerEvent.MARGIN_INTEREST, WHOLE_ACCOUNT, interest)
        else:
            interest = account.cash * (rate * years)
            credit(account, ledger, LedgerEvent.INTEREST, WHOLE_ACCOUNT, interest)
    if pays_fees or (account.has_shorted and rate > 0):
        withheld = (1 - account.short_rebate) * max(rate, 0.0)  # of the interest on the proceeds
        for asset in range(len(book)):
            fee = (borrow_fee(extras, account, asset) + withheld) * book[asset].price * years
            fee *= max(-book[asset].shares, 0.0)
            account.financing += fee
            credit(account, ledger, LedgerEvent.BORROW_FEE, asset, -fee)
    on_accrual(extras, account, years)


@with_extras(otherwise=lambda extras, account, asset: account.borrow_fee)
def borrow_fee(extras: Extras, account: Record, asset: int) -> float:
    return float(extras.assets[asset].borrow_fee)


@step
def has_corporate_actions(market: MarketData) -> bool:
    return len(market.listed) + len(market.splits) + len(market.dividends) > 0


@step
def apply_corporate_actions(
    extras: Extras | None, account: Record, book: Records, market: MarketData, ledger: Records
) -> None:
    """Listings, then splits, then dividends. Targets are weights, so a split leaves them be."""
    if not rarely(has_corporate_actions(market)):
        return
    update_listings(account, book, market, ledger)
    bar = account.bar
    for asset in range(len(book) if len(market.splits) else 0):
        position, ratio = book[asset], market.splits[bar, asset]
        if rarely(ratio != 1) and position.shares:
            issued = position.shares * (ratio - 1)
            position.shares += issued
            position.price /= ratio
            log_line(account, ledger, LedgerEvent.SPLIT, asset, issued, NO_PRICE, 0.0)
            on_corporate_action(extras, account, book, ledger, asset, ratio, 0.0)
    for asset in range(len(book) if len(market.dividends) else 0):
        position, dividend = book[asset], market.dividends[bar, asset]
        if rarely(dividend) and position.shares:
            position.price -= dividend  # or it would count twice until the next price
            cash = position.shares * dividend
            log_line(account, ledger, LedgerEvent.DIVIDEND, asset, 0.0, NO_PRICE, cash)
            if account.reinvests and cash > 0:  # kept from the fills that come before the close
                position.receivable = cash
                account.receivable += cash
            else:
                account.cash += cash
            on_corporate_action(extras, account, book, ledger, asset, 1.0, dividend)


@step
def reinvest_dividends(account: Record, book: Records, closes: Floats, ledger: Records) -> None:
    """Buy more of each payer at its close, without costs. One that is no longer held pays cash."""
    for asset in range(len(book)):
        position = book[asset]
        cash, position.receivable = position.receivable, 0.0
        account.cash += cash
        if cash and position.shares > 0 and closes[asset] > 0 and account.equity > 0:
            position.price = closes[asset]
            shares = cash / position.price
            exchange(account, position, ledger, LedgerEvent.REINVESTMENT, asset, shares)
    account.receivable = 0.0
