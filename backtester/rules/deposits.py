"""Money paid in and taken out."""

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Record, Records
from backtester.compiled import inlined
from backtester.engine import hooks
from backtester.engine.account import Account
from backtester.engine.fills import mark
from backtester.engine.ledger import credit, investable, log_notice
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.rule import Rule
from backtester.engine.state import WHOLE_ACCOUNT, Extras, MarketData, Phase
from backtester.errors import DataError, number
from backtester.market.dated import DatedRows
from backtester.market.tape import Tape
from backtester.schedules import checked_interval, period_starts


class Deposits(Rule):
    """Adds cash on the first bar of each period, and keeps the book's weights.

    Args:
        amount: Money; a negative amount is a withdrawal. A Series gives the amounts by date.
        every: "weekly", "monthly", "quarterly", "yearly" or a number of bars. The default is
            "monthly". A Series does not use it.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import Deposits
        >>> from backtester.signals import Hold
        >>> result = backtest(sample(), Hold(), rebalance=21, rules=[Deposits(500, "yearly")])
        >>> result.ledger.query("event == 'deposit'")["cash"].unique().tolist()
        [500.0]
    """

    account_fields = (("unpaid", "i8"),)  # withdrawals
    bar_fields = (("deposit", "f8"),)
    needs_history = moves_capital = repeatable = True

    def __init__(self, amount: float | pd.Series, every: str | int = "monthly") -> None:
        self.amount, self.every, self.running_total = amount, every, None
        if isinstance(amount, pd.Series):
            if amount.isna().any():
                raise DataError(f"Deposits has no amount for {amount.isna().idxmax()}. Give it 0.")
            self.running_total = DatedRows(amount.groupby(level=0).sum(), "Deposits")
            self.running_total.values = self.running_total.values.cumsum(axis=0)
            number("The sum of Deposits", self.running_total.values[-1, 0])
            return
        number("Deposits' amount", amount, hint="A Series gives amounts by date.")
        self.every = checked_interval("every", every)

    def schedule(self, rows: Records, tape: Tape, opened: int, bars: range) -> None:
        amounts, first = rows["deposit"], max(bars.start, opened + 1)
        if first >= bars.stop:
            return
        if self.running_total is None:
            due = period_starts(self.every, tape, opened, first, bars.stop)
            amounts[due - bars.start] += self.amount
        else:
            instants = tape.instants[first - 1 : bars.stop]  # money comes on its own day
            total = np.nan_to_num(self.running_total.known(instants, tape.zone, False)[:, 0])
            total[0] *= first > opened + 1  # what was due before the account opened comes now
            amounts[first - bars.start :] += np.diff(total)

    def notes(self, account: Account) -> list[str]:
        if not (unpaid := account.extras and account.extras.accounts["unpaid"][0]):
            return []
        return [
            f"The money ran out: {unpaid} withdrawal(s) exceeded the account and were not paid. "
            "The ledger lists them."
        ]


@Deposits._at(hooks.before_fills)
def take_deposit(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    """Money comes or goes at the bar's first prices."""
    amount = extras.bars[account.bar - extras.account[0].first_bar].deposit
    if not amount or phase != first_priced_phase(market.open[account.bar]):
        return
    mark(account, book, (market.open if phase == Phase.OPEN else market.close)[account.bar])
    if account.equity <= 0:
        return
    if account.equity + amount <= 0:
        extras.account[0].unpaid += 1
        log_notice(account, ledger, LedgerEvent.UNPAID, WHOLE_ACCOUNT)
        return
    for asset in range(len(book)):
        position, unbought = book[asset], extras.assets[asset].unbought
        if not position.waiting and (position.shares or unbought):
            position.target = (position.shares * position.price + unbought) / investable(account)
            position.waiting, position.announced, account.waiting = True, False, True
    account.deposit, account.dilution = amount, amount / account.equity
    credit(account, ledger, LedgerEvent.DEPOSIT, WHOLE_ACCOUNT, amount)
    account.equity += amount


@inlined
def first_priced_phase(opens: Floats) -> Phase:
    for asset in range(len(opens)):
        if not np.isnan(opens[asset]):
            return Phase.OPEN
    return Phase.CLOSE
