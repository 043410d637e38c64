"""Raising the cash for a charge on the whole account."""

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import inlined, step
from backtester.engine.fills import mark
from backtester.engine.hooks import round_shares
from backtester.engine.ledger import DUST, exchange
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import Extras, MarketData, Phase


@step
def mark_first_prices(account: Record, book: Records, market: MarketData, phase: Phase) -> bool:
    """Value the book if this phase has the bar's first prices. Return True if it is solvent."""
    opens, first = market.open[account.bar], Phase.CLOSE
    for asset in range(len(opens)):
        if not np.isnan(opens[asset]):
            first = Phase.OPEN
    if phase != first:
        return False
    mark(account, book, opens if first == Phase.OPEN else market.close[account.bar])
    return bool(account.equity > 0)


@step
def raise_cash(
    extras: Extras, account: Record, book: Records, prices: Floats, ledger: Records, amount: float
) -> float:
    """Sell the same share of every position, without costs. Return what can now be paid.

    The book must be marked at `prices`. Where rounding or a missing price leaves the cash short,
    the longs that have a price make up the rest, so that paying never adds to a loan.
    """
    share = min(amount / account.equity, 1.0)
    floor = min(account.cash * (1 - share), 0.0)
    longs = 0.0
    for asset in range(len(book)):
        position = book[asset]
        if not np.isnan(prices[asset]):
            sell(
                account,
                position,
                ledger,
                asset,
                round_shares(extras, position.shares * share, asset),
            )
            longs += max(position.shares, 0.0) * position.price
    missing = amount - (account.cash - floor)
    if missing <= DUST * account.equity:
        return amount
    for asset in range(len(book)):
        position = book[asset]
        if position.shares > 0 and not np.isnan(prices[asset]):
            kept = round_shares(extras, position.shares * max(1 - missing / longs, 0.0), asset)
            sell(account, position, ledger, asset, position.shares - kept)
    return min(amount, max(float(account.cash - floor), 0.0))


@inlined
def sell(account: Record, position: Record, ledger: Records, asset: int, shares: float) -> None:
    if shares:
        exchange(account, position, ledger, LedgerEvent.SOLD_TO_PAY, asset, -shares)
