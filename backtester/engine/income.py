"""What happens to an account between one close and the next open."""

from backtester.arrays import DAY, Record, Records
from backtester.compiled import step
from backtester.engine.delistings import update_listings
from backtester.engine.hooks import on_accrual, on_corporate_action, with_extras
from backtester.engine.ledger import DUST, credit, log_line
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import NO_PRICE, WHOLE_ACCOUNT, Extras, MarketData


@step
def accrue(
    extras: Extras | None, account: Record, book: Records, market: MarketData, ledger: Records
) -> None:
    """Simple interest on the last close's balances, actual/365, at the rate known then."""
    last = account.bar - 1
    years = (market.instants[account.bar] - market.instants[last]) * (1 / (365 * DAY))
    rate = market.rate[last]
    if account.cash < -10 * DUST * account.equity:
        account.financing -= account.cash * account.margin_spread * years
        interest = account.cash * (rate + account.margin_spread) * years
        credit(account, ledger, LedgerEvent.MARGIN_INTEREST, WHOLE_ACCOUNT, interest)
    elif rate and account.cash > 10 * DUST * account.equity:
        credit(account, ledger, LedgerEvent.INTEREST, WHOLE_ACCOUNT, account.cash * rate * years)
    if account.borrow_fee:
        for asset in range(len(book)):
            fee = borrow_fee(extras, account, asset)
            fee *= max(-book[asset].shares, 0.0) * book[asset].price * years
            account.financing += fee
            credit(account, ledger, LedgerEvent.BORROW_FEE, asset, -fee)
    on_accrual(extras, account, years)


@with_extras(otherwise=lambda extras, account, asset: account.borrow_fee)
def borrow_fee(extras: Extras, account: Record, asset: int) -> float:
    return float(extras.assets[asset].borrow_fee)


@step
def apply_corporate_actions(
    extras: Extras | None, account: Record, book: Records, market: MarketData, ledger: Records
) -> None:
    """Listings, then splits, then dividends. Targets are weights, so a split leaves them be."""
    update_listings(account, book, market, ledger)
    bar = account.bar
    for asset in range(len(book) if len(market.splits) else 0):
        position, ratio = book[asset], market.splits[bar, asset]
        if ratio != 1 and position.shares:
            issued = position.shares * (ratio - 1)
            position.shares += issued
            position.price /= ratio
            log_line(account, ledger, LedgerEvent.SPLIT, asset, issued, NO_PRICE, 0.0)
            on_corporate_action(extras, account, book, ledger, asset, ratio, 0.0)
    for asset in range(len(book) if len(market.dividends) else 0):
        position, dividend = book[asset], market.dividends[bar, asset]
        if dividend and position.shares:
            position.price -= dividend  # or it would count twice until the next price
            credit(account, ledger, LedgerEvent.DIVIDEND, asset, position.shares * dividend)
            on_corporate_action(extras, account, book, ledger, asset, 1.0, dividend)
