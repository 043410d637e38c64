"""What `Deposits` and `Withdrawals` share: when money is due, and how it moves."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints, Record, Records
from backtester.compiled import inlined, step
from backtester.engine import hooks
from backtester.engine.account import Account
from backtester.engine.ledger import credit, investable
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.payments import mark_first_prices
from backtester.engine.rule import Rule
from backtester.engine.state import WHOLE_ACCOUNT, Extras, MarketData, Phase
from backtester.errors import DataError, ParameterError, number
from backtester.market.dated import DatedRows, When, span_of
from backtester.market.tape import Tape
from backtester.schedules import checked_interval, period_starts

ROUNDING = 1e-9  # of the equity
LEAST_CAPITAL = 1000  # beside which an amount under 1 cannot be meant as money


class CashFlows(Rule):
    """Deposits and withdrawals that fall on one bar are netted."""

    account_fields = (("has_withdrawn", "?"),)
    bar_fields = (("deposit", "f8"), ("withdrawn_share", "f8"))  # money; a fraction of equity
    needs_history = moves_capital = repeatable = True
    sign: ClassVar[int]  # of the amount, as the account sees it
    share = 0.0  # of the equity, withdrawn in place of the amount
    remark = ""

    def __init__(
        self, amount: Any, every: str | int, indexed: bool, start: When, end: When
    ) -> None:
        name = type(self).__name__
        self.amount, self.indexed, self.start, self.end = amount, bool(indexed), start, end
        self.every, self.running_total = checked_interval("every", every), None
        first, last = span_of(start, end, None)
        if first > last:
            raise ParameterError(f"{name} would end ({end}) before they start ({start}).")
        if isinstance(amount, pd.Series):
            if amount.isna().any():
                raise DataError(f"{name} has no amount for {amount.isna().idxmax()}. Give it 0.")
            self.running_total = DatedRows(amount.groupby(level=0).sum(), name)
            self.running_total.values = self.running_total.values.cumsum(axis=0)
            number(f"The sum of {name}", self.running_total.values[-1, 0])
        elif amount is not None or not self.share:
            number(f"{name}' amount", amount, hint="A Series gives amounts by date.")

    def for_capital(self, capital: float) -> Self:
        """A withdrawal under 1 is read as a fraction of equity, so 0.04 is 4%."""
        if self.share or self.running_total or capital < LEAST_CAPITAL:
            return self
        if not 0 < abs(self.amount) < 1:
            return self
        meant, taken = copy(self), -self.sign * self.amount
        meant.share = max(taken, 0.0)
        meant.remark = f"{self!r} pays in {-taken:g} in money each time, not a share of equity."
        if meant.share and self.indexed:
            raise ParameterError(
                f"{self!r} would take {taken:g} in money. For {taken * 100:g}% of the capital, "
                f"raised with inflation, give that amount: {taken * capital:.0f}."
            )
        if meant.share:
            meant.remark = (
                f"{self!r} is read as {taken * 100:g}% of equity each time. Write "
                f"Withdrawals(percent={taken:g}, every={self.every!r}) to say so."
            )
        return meant

    def schedule(self, rows: Records, tape: Tape, opened: int, bars: range) -> None:
        first = max(bars.start, opened + 1)
        if first >= bars.stop:
            return
        due, amounts = self.due(tape, opened, first, bars.stop)
        if len(due) and (self.start is not None or self.end is not None):
            begins, ends = span_of(self.start, self.end, tape.zone)
            within = (begins <= tape.instants[due]) & (tape.instants[due] <= ends)
            due, amounts = due[within], amounts[within]
        if self.share:
            rows["withdrawn_share"][due - bars.start] += self.share
        elif len(due):
            if self.indexed:
                amounts = amounts * tape.config.inflation.since(tape.local, opened, due)
            rows["deposit"][due - bars.start] += self.sign * amounts

    def due(self, tape: Tape, opened: int, first: int, stop: int) -> tuple[Ints, Floats]:
        """The bars from `first` to `stop` on which money moves, and its amounts before indexing."""
        if self.running_total is None:
            bars = period_starts(self.every, tape, opened, first, stop)
            return bars, np.full(len(bars), self.amount or 0.0)
        total = self.total_by(tape, tape.instants[first - 1 : stop])
        if first == opened + 1:  # what was due on the opening bar comes now
            total[0] = self.total_before(tape, opened)
        moves = np.flatnonzero(amounts := np.diff(total))
        return first + moves, amounts[moves]

    def total_by(self, tape: Tape, instants: Ints) -> Floats:
        assert self.running_total
        return np.nan_to_num(self.running_total.known(instants, tape.zone, False)[:, 0])

    def total_before(self, tape: Tape, opened: int) -> float:
        """Of the amounts that belong to bars before the account's first."""
        before = tape.instants[opened - 1] if opened else tape.instants[0] - DAY
        return float(self.total_by(tape, np.array([before]))[0])

    def notes(self, account: Account) -> list[str]:
        tape, notes = account.tape, [self.remark] if self.remark else []
        if self.running_total and (early := self.total_before(tape, account.first)):
            notes.append(
                f"{type(self).__name__} of {early:,.2f} in all are dated before the account opens "
                f"on {tape.bar_name(account.first)}, and were left out."
            )
        if self.indexed:
            notes += tape.config.inflation.notes(int(tape.local[account.stop - 1]))
        if account.now["owed"] and not account.ruined:
            notes.append(
                f"A withdrawal of {account.now['owed']:,.2f} is still waiting for a sale, and is "
                "part of the final equity."
            )
        return notes


@CashFlows._at(hooks.before_fills)
def begin_flow(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    """At the bar's first prices, take a deposit or set a withdrawal aside, keeping the weights."""
    due = extras.bars[account.bar - extras.account[0].first_bar]
    if not (due.deposit or due.withdrawn_share or account.owed):
        return
    if not mark_first_prices(account, book, market, phase):
        return
    keep_weights(extras, account, book)
    net = due.deposit - account.owed - due.withdrawn_share * max(account.equity - account.owed, 0.0)
    account.owed, account.waiting = max(-net, 0.0), True
    if net > 0:
        move_money(account, ledger, net)


@inlined
def keep_weights(extras: Extras, account: Record, book: Records) -> None:
    """Make each position's weight its target, unless it is waiting for another."""
    missing, is_selling = missing_cash(account, book)
    invested = investable(account) + (0.0 if is_selling else missing)  # the sales fell short
    before = after = 0.0
    for asset in range(len(book)):
        position, unbought = book[asset], extras.assets[asset].unbought
        before += position.target
        if not position.waiting and (position.shares or unbought):
            value = position.shares * position.price + unbought
            position.target = value / invested if invested > 0 else 0.0
            position.waiting, position.announced = True, False
        after += position.target
    # Drifted weights and waiting targets can add up to more than the sizer asked to borrow.
    if before <= 1 + ROUNDING < after and account.cash > -ROUNDING * account.equity:
        for asset in range(len(book)):
            book[asset].target /= after


@CashFlows._at(hooks.after_fills)
def pay_withdrawal(extras: Extras, account: Record, book: Records, ledger: Records) -> None:
    """Pay once the sales have raised the cash. The last withdrawal takes what they left."""
    if not account.owed or account.equity <= 0:
        return
    dust, amount = ROUNDING * account.equity, account.owed
    if amount >= account.equity - dust:
        for asset in range(len(book)):
            if book[asset].shares:
                return
        amount = account.cash = account.equity
        account.receivable, account.depleted = 0.0, True
    elif missing_cash(account, book)[0] > dust:
        return
    move_money(account, ledger, -amount)
    account.owed, extras.account[0].has_withdrawn = 0.0, True
    if -dust < account.cash < 0:
        account.cash = 0.0


@step
def missing_cash(account: Record, book: Records) -> tuple[float, bool]:
    """What is owed beyond the cash and the loan that the targets ask for, and if a sale waits."""
    net_target, is_selling = 0.0, False
    for asset in range(len(book)):
        net_target += book[asset].target
        is_selling |= book[asset].waiting and book[asset].shares != 0
    if not account.owed or (net_target > 1 + ROUNDING and not is_selling):
        return 0.0, is_selling
    loan = max(net_target - 1, 0.0) * max(investable(account), 0.0)
    return max(account.owed - account.cash - loan, 0.0), is_selling


@step
def move_money(account: Record, ledger: Records, amount: float) -> None:
    account.deposit, account.dilution = amount, amount / account.equity
    credit(account, ledger, LedgerEvent.DEPOSIT, WHOLE_ACCOUNT, amount)
    account.equity += amount
