"""No fractions of a share."""

import numpy as np

from backtester.arrays import Record, Records
from backtester.engine import hooks
from backtester.engine.ledger import DUST, exchange
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.rule import Rule
from backtester.engine.state import Extras


class WholeShares(Rule):
    """Rounds each position towards zero, to whole shares or contracts.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import WholeShares
        >>> from backtester.signals import Hold
        >>> result = backtest(sample(), Hold(), rebalance=21, rules=[WholeShares()])
        >>> bool((result.ledger["shares"] % 1 == 0).all())
        True
    """


@WholeShares._at(hooks.round_shares)
def whole_contracts(extras: Extras, shares: float, asset: int) -> float:
    lot = extras.assets[asset].multiplier
    return float(np.trunc(shares / lot * (1 + 1e-12)) * lot)


@WholeShares._at(hooks.on_corporate_action)
def pay_cash_in_lieu(
    extras: Extras,
    account: Record,
    book: Records,
    ledger: Records,
    asset: int,
    split: float,
    dividend: float,
) -> None:
    position = book[asset]
    fraction = position.shares - whole_contracts(extras, position.shares, asset)
    if split != 1 and abs(fraction) > DUST * abs(position.shares):
        exchange(account, position, ledger, LedgerEvent.CASH_IN_LIEU, asset, -fraction)
