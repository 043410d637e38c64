"""No trade while a weight is near its target."""

from backtester.arrays import Record, Records
from backtester.engine import hooks
from backtester.engine.ledger import DUST, first_leg, log_notice, weight
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.rule import FRACTION, Rule
from backtester.engine.state import Extras
from backtester.errors import number


class NoTradeBand(Rule):
    """Leaves a position alone while its weight is within `width` of its target.

    Args:
        width: A fraction of equity, on each side of the target.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import NoTradeBand
        >>> from backtester.signals import Hold
        >>> result = backtest(sample(), Hold(), rebalance=21, rules=[NoTradeBand(0.02)])
        >>> bool((result.ledger["event"] == "in_band").any())
        True
    """

    account_fields = (("band", "f8"),)
    overrules = True

    def __init__(self, width: float) -> None:
        self.width = number("NoTradeBand", width, above=0, at_most=0.999, hint=FRACTION)

    def configure(self, account: Record, assets: Records) -> None:
        account["band"] = self.width


@NoTradeBand._at(hooks.on_targets)
def stay_within_band(extras: Extras, account: Record, book: Records, ledger: Records) -> None:
    """A group trades if any leg is outside the band, or is to be opened or closed."""
    for asset in range(len(book)):
        book[asset].flag = False
    for asset in range(len(book)):
        position = book[asset]
        outside = abs(position.target - weight(account, position)) > extras.account[0].band + DUST
        first_leg(book, asset).flag |= outside or (position.target == 0) != (position.shares == 0)
    for asset in range(len(book)):
        position = book[asset]
        if position.waiting and not first_leg(book, asset).flag:
            position.waiting = False
            log_notice(account, ledger, LedgerEvent.IN_BAND, asset)
