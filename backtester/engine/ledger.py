"""The one place where cash and shares change."""

from backtester.arrays import Floats, Record, Records
from backtester.compiled import step
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import NO_PRICE
from backtester.registers import rarely

DUST = 1e-13  # a relative difference this small is rounding, not a trade or a loan


@step
def log_line(
    account: Record,
    ledger: Records,
    event: LedgerEvent,
    asset: int,
    shares: float,
    price: float,
    cash: float,
) -> None:
    """Lines past the ledger's end overwrite its last, so a ledger of one line counts them all."""
    if rarely(len(ledger)):
        entry = ledger[min(account.entries, len(ledger) - 1)]
        entry.bar, entry.event, entry.asset = account.bar, event.value, asset
        entry.shares, entry.price, entry.cash = shares, price, cash
        account.entries += 1


@step
def log_notice(account: Record, ledger: Records, event: LedgerEvent, asset: int) -> None:
    """Record something that moved nothing."""
    log_line(account, ledger, event, asset, 0.0, NO_PRICE, 0.0)


@step
def credit(account: Record, ledger: Records, event: LedgerEvent, asset: int, cash: float) -> None:
    account.cash += cash
    log_cash(account, ledger, event, asset, cash)


@step
def log_cash(account: Record, ledger: Records, event: LedgerEvent, asset: int, cash: float) -> None:
    if rarely(len(ledger)) and abs(cash) > 0:
        log_line(account, ledger, event, asset, 0.0, NO_PRICE, cash)


@step
def exchange(
    account: Record,
    position: Record,
    ledger: Records,
    event: LedgerEvent,
    asset: int,
    shares: float,
) -> None:
    """Buy or sell shares at the position's last price."""
    cash = -shares * position.price
    position.shares += shares
    account.cash += cash
    if not account.has_shorted and rarely(position.shares < 0):
        account.has_shorted = True
    log_line(account, ledger, event, asset, shares, position.price, cash)


@step
def weight(account: Record, position: Record) -> float:
    return float(position.shares * position.price / account.equity)


@step
def write_weights(account: Record, book: Records, weights: Floats) -> None:
    equity = account.equity  # read inside the loop, it would keep the account out of registers
    for asset in range(len(book)):
        weights[asset] = book[asset].shares * book[asset].price / equity if equity > 0 else 0.0


@step
def investable(account: Record) -> float:
    """The equity that targets are weights of."""
    return float(account.equity - (account.receivable + account.owed))


@step
def first_leg(book: Records, asset: int) -> Record:
    """The first position of the asset's group, which keeps what concerns the whole group."""
    return book[book[asset].group if len(book) > 1 else 0]
