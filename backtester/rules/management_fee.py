"""An adviser's or a fund's annual fee."""

from backtester.arrays import Record, Records
from backtester.engine import hooks
from backtester.engine.ledger import credit
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.payments import raise_cash
from backtester.engine.rule import Rule
from backtester.engine.state import WHOLE_ACCOUNT, Extras, MarketData
from backtester.errors import number


class ManagementFee(Rule):
    """Accrues on the last close's equity, actual/365, and is paid at each close as a cost.

    The cash is raised by selling the same share of every position, and never by borrowing.

    Args:
        rate: An annual fraction of equity: 0.01 is 1% a year.

    Example:
        >>> import pandas as pd
        >>> from backtester import Costs, backtest
        >>> from backtester.rules import ManagementFee
        >>> from backtester.signals import Hold
        >>> flat = pd.Series(100.0, pd.date_range("2021-01-01", "2022-01-01"), name="A")
        >>> result = backtest(flat, Hold(), costs=Costs.none(), cash_rate=0,
        ...                   rules=[ManagementFee(0.01)])
        >>> round(result.equity.iloc[-1])
        99005
    """

    account_fields = (("fee_rate", "f8"), ("fee_owed", "f8"))

    def __init__(self, rate: float) -> None:
        hint = "It is an annual fraction: 0.01 is 1%."
        self.rate = number("ManagementFee", rate, at_least=0, at_most=0.1, hint=hint)

    def configure(self, account: Record, assets: Records) -> None:
        account["fee_rate"] = self.rate


@ManagementFee._at(hooks.on_accrual)
def accrue_fee(extras: Extras, account: Record, years: float) -> None:
    extras.account[0].fee_owed += account.equity * extras.account[0].fee_rate * years


@ManagementFee._at(hooks.after_close)
def pay_fee(
    extras: Extras,
    cause: LedgerEvent,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
) -> LedgerEvent:
    """What cannot be raised on this bar, for want of prices, stays owed."""
    state = extras.account[0]
    paid = raise_cash(extras, account, book, market.close[account.bar], ledger, state.fee_owed)
    credit(account, ledger, LedgerEvent.MANAGEMENT_FEE, WHOLE_ACCOUNT, -paid)
    state.fee_owed -= paid
    account.costs += paid
    account.equity -= paid
    return cause
