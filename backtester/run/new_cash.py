"""Between rebalances: whether one is due, and how spare cash is invested without selling."""

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Records
from backtester.contracts import Orders
from backtester.engine.account import Account
from backtester.engine.blocks import NO_GROUPS
from backtester.engine.ledger_events import LedgerEvent
from backtester.market.tape import Tape
from backtester.run.setup import Setup
from backtester.schedules import CalendarSchedule, Once, Periodic

SMALLEST_ORDER = 0.005  # in money: anything less rounds to nothing


def last_rebalance(tape: Tape, bar: int) -> int | None:
    """The calendar's latest rebalance bar up to `bar`, if it has had one."""
    schedule = tape.config.rebalance
    if not isinstance(schedule, CalendarSchedule):
        return None
    bars = schedule.bars(tape, 0, 0, bar + 1)
    return int(bars[-1]) if len(bars) else None


def is_rebalance_due(tape: Tape, bar: int) -> bool:
    """For someone who asks once a month: whether the schedule has named a day since the last time.

    Any schedule but the calendar's and "once" is left to the accountant.
    """
    schedule = tape.config.rebalance
    if not isinstance(schedule, CalendarSchedule):
        return not isinstance(schedule, Once)
    if isinstance(schedule, Periodic) and schedule.period.per_year >= 12:
        return True
    latest = last_rebalance(tape, bar)
    month_ago = pd.Timestamp(tape.local[bar]) - pd.DateOffset(months=1)
    return latest is not None and bool(tape.local[latest] > month_ago.value)


def can_wait(account: Account, targets: Floats) -> bool:
    """Whether no rebalance is due, and the account is neither empty nor overdrawn."""
    overdraft = min(1 - targets.sum(), 0) * account.now["equity"] - account.now["cash"]
    is_in_order = account.holdings().any() and overdraft < SMALLEST_ORDER
    return bool(is_in_order) and not is_rebalance_due(account.tape, account.first)


def reopened(account: Account) -> Account:
    """What it holds now, before any decision, and without the rules that hold orders back."""
    config = account.config
    config = config._replace(rules=tuple(rule for rule in config.rules if not rule.overrules))
    cash = float(account.now["cash"])
    return Account(account.tape, config, account.first, cash, account.holdings())


def spare_cash(account: Account, targets: Floats) -> float:
    """The cash beyond the share of equity that the targets leave in cash, and never a loan."""
    return float(account.now["cash"] - max(1 - targets.sum(), 0) * account.now["equity"])


def with_cash_invested(account: Account, targets: Floats) -> Account:
    """Buy the asset that is furthest below its target, up to that target, and then the next."""
    shortfalls = targets * account.now["equity"] - account.position_values()
    for asset in np.argsort(-shortfalls, kind="stable"):
        amount = min(shortfalls[asset], spare_cash(account, targets))
        if amount < SMALLEST_ORDER:
            break
        account = reopened(account)
        weights = (account.position_values() + amount) / account.now["equity"]
        orders = Orders(weights[None], cancel=np.arange(len(targets)) != asset)
        account.advance(account.first + 1, np.array([account.first]), orders, NO_GROUPS)
    return account


def standing_targets(setup: Setup, signal: object, sizer: object, today: Floats) -> Floats:
    """Those of the last rebalance day, which a backtest would still hold; or else today's."""
    bar = last_rebalance(setup.tape, setup.stop - 1)
    if bar is None or bar == setup.stop - 1:
        return today
    clock = setup.clock(signal, sizer)
    clock.run(bar, bar + 1)
    return today if clock.account is None else clock.account.blocks[-1].targets[0]


def invest_spare_cash(
    account: Account, targets: Floats, ledger: Records
) -> tuple[Account, list[str]]:
    """Put to work what a schedule or a band left idle. A waiting order keeps its cash."""
    spare = spare_cash(account, targets)
    waits = np.isin(ledger["event"], (LedgerEvent.WAIT, LedgerEvent.RESTING)).any()
    if waits or spare < SMALLEST_ORDER:
        return account, []
    if (targets < 0).any() or (account.holdings() < 0).any():  # a purchase would undo a hedge
        stays = "Spare cash waits for the next rebalance, since the portfolio has shorts."
        return account, [stays] * (not account.blocks)
    invested = with_cash_invested(account, targets)
    if (spent := account.now["cash"] - invested.now["cash"]) < SMALLEST_ORDER:
        return account, []
    return invested, [f"Spare cash of {spent:,.2f} buys what is furthest below its target."]
