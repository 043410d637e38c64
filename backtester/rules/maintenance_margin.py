"""Margin calls."""

from backtester.arrays import Record, Records
from backtester.engine import hooks
from backtester.engine.ledger import DUST, log_notice, weight
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.rule import FRACTION, Rule
from backtester.engine.state import WHOLE_ACCOUNT, Extras, MarketData
from backtester.errors import number


class MaintenanceMargin(Rule):
    """Forces a sale at any close where equity is under `share` of the positions' gross value.

    Args:
        share: A fraction of the gross value. The default is 0.25.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import MaintenanceMargin
        >>> double = lambda bars: [2] * len(bars.symbols)
        >>> result = backtest(sample(), double, rebalance=21, rules=[MaintenanceMargin(0.48)])
        >>> bool((result.ledger["event"] == "margin_call").any())
        True
    """

    account_fields = (("margin", "f8"),)
    overrules = True

    def __init__(self, share: float = 0.25) -> None:
        self.share = number("MaintenanceMargin", share, above=0, at_most=1, hint=FRACTION)

    def configure(self, account: Record, assets: Records) -> None:
        account["margin"] = self.share


@MaintenanceMargin._at(hooks.on_targets)
def cut_targets(extras: Extras, account: Record, book: Records, ledger: Records) -> None:
    """Targets that would be called at once are cut to the margin."""
    gross = 0.0
    for asset in range(len(book)):
        gross += abs(book[asset].target)
    excess = gross * extras.account[0].margin
    if excess > 1 + DUST:
        log_notice(account, ledger, LedgerEvent.CUT, WHOLE_ACCOUNT)
        for asset in range(len(book)):
            position = book[asset]
            position.target /= excess
            position.waiting |= position.shares != 0


@MaintenanceMargin._at(hooks.after_close)
def call_margin(
    extras: Extras,
    cause: LedgerEvent,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
) -> LedgerEvent:
    """If the margin is short, scale every position down by the factor that restores it."""
    gross = 0.0
    for asset in range(len(book)):
        gross += abs(weight(account, book[asset]))
    excess = gross * extras.account[0].margin
    if not excess > 1 + 10 * DUST:
        return cause
    account.waiting = True
    for asset in range(len(book)):
        position = book[asset]
        position.target = weight(account, position) / excess
        position.waiting, position.announced = position.shares != 0, False
    return LedgerEvent.MARGIN_CALL
