"""The phases of a bar in which the account trades, and what comes before the fills of each."""

from backtester.arrays import Floats, Record, Records
from backtester.engine.fills import mark
from backtester.engine.hooks import after_close, before_fills, with_extras
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.resting import work_orders
from backtester.engine.state import Extras, MarketData, Phase


@with_extras(otherwise=lambda extras: (Phase.OPEN, Phase.CLOSE))
def phases(extras: Extras) -> tuple[Phase, ...]:
    return Phase.OPEN, Phase.INTRABAR, Phase.CLOSE, Phase.AFTER_CLOSE


@with_extras(otherwise=lambda extras, account, phase: False)
def is_idle(extras: Extras, account: Record, phase: Phase) -> bool:
    return not (account.has_all_phases or phase == Phase.OPEN or phase == Phase.CLOSE)


def open_or_close(
    extras: None, account: Record, book: Records, market: MarketData, ledger: Records, phase: Phase
) -> tuple[Floats, LedgerEvent]:
    return (market.open if phase == Phase.OPEN else market.close)[account.bar], LedgerEvent.TRADE


@with_extras(otherwise=open_or_close)
def begin_phase(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> tuple[Floats, LedgerEvent]:
    """Let resting orders and rules act. Return the prices to fill at, if any, and the cause."""
    prices, cause = market.close[account.bar], LedgerEvent.TRADE
    opens, triggered = market.open[account.bar], False
    if extras.account[0].has_rested:
        triggered = work_orders(extras, account, book, market, ledger, phase)
    if phase == Phase.OPEN:
        prices = opens
    elif phase == Phase.INTRABAR:
        prices = extras.triggers[: len(book) * triggered]
        if triggered and len(opens):  # the other assets are valued at their opens
            mark(account, book, opens)
    if account.equity > 0 and phase == Phase.AFTER_CLOSE:
        cause = after_close(extras, cause, account, book, market, ledger)
        prices = prices[: len(book) * (cause != LedgerEvent.TRADE)]
    elif account.equity > 0:
        before_fills(extras, account, book, market, ledger, phase)
    return prices, cause
