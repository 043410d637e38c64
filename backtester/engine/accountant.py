"""The accountant: one compiled loop, for every kind of run."""

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import inlined, kernel, step
from backtester.engine.fills import announce_waits, fill, mark
from backtester.engine.following import (
    Following,
    fills_on_this_bar,
    follow_signal,
    keep_targets,
    next_busy_bar,
    place,
)
from backtester.engine.hooks import after_fills
from backtester.engine.income import (
    accrue,
    apply_corporate_actions,
    has_corporate_actions,
    reinvest_dividends,
)
from backtester.engine.ledger import log_notice, write_weights
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.phases import begin_phase, is_idle, phases
from backtester.engine.placing import next_decision
from backtester.engine.state import (
    WHOLE_ACCOUNT,
    Extras,
    Journal,
    MarketData,
    OrderBlock,
    Phase,
    Run,
)
from backtester.registers import put_back, rarely, take_out


@step
def run_bars(
    extras: Extras | None, signal: Following | None, account: Record, book: Records, run: Run
) -> bool:
    """Advance to `stop` or to ruin. Return True if it paused for the sizer instead."""
    market, orders, journal, stop = run
    ledger = journal.ledger
    is_sparse = signal is not None or len(orders.due) < stop - account.bar
    may_hold = is_sparse and extras is None and not has_corporate_actions(market)
    # Told that bars are never negative, Numba drops its checks for counting from the end.
    while 0 <= account.first <= account.bar < stop and account.equity > 0:
        if rarely(account.bar == account.first):
            open_the_book(account, book, market.close[account.bar])
        elif not (len(orders.held) and account.paused):
            accrue(extras, account, book, market, ledger)  # 1
            apply_corporate_actions(extras, account, book, market, ledger)  # 2
            if is_quiet(extras, signal, account):
                mark(account, book, market.close[account.bar])  # 4
            else:
                trade_phases(extras, signal, account, book, market, ledger)  # 3

        if next_decision(account, orders) == account.bar and account.equity > 0:  # 5
            account.paused = len(orders.held) > 0 and not account.paused
            if rarely(account.paused):
                write_weights(account, book, orders.held)
                return True
            place(signal, extras, account, book, orders, ledger)
            if account.waiting and account.fills_at_close:
                fill(extras, account, book, market.close[account.bar], ledger, LedgerEvent.TRADE)
                announce_waits(account, book, ledger)

        close_the_bar(account, book, journal)
        if rarely(may_hold) and not account.waiting:
            hold(signal, account, book, run)
    return False


@step
def hold(signal: Following | None, account: Record, book: Records, run: Run) -> None:
    """Pass the coming bars without an order or a fill. This small loop does so twice as fast."""
    market, orders, journal, stop = run
    first, stop = account.bar, min(stop, next_busy_bar(signal, account, orders))
    while 0 <= account.bar < stop and account.equity > 0:
        accrue(None, account, book, market, journal.ledger)
        mark(account, book, market.close[account.bar])
        close_the_bar(account, book, journal)
    decisions = account.bar - first - (not account.equity > 0)  # none is taken after ruin
    if decisions > 0:
        keep_targets(signal, account, book, decisions)


@inlined
def open_the_book(account: Record, book: Records, closes: Floats) -> None:
    mark(account, book, closes)
    for asset in range(len(book)):
        account.has_shorted |= book[asset].shares < 0


@inlined
def trade_phases(
    extras: Extras | None,
    signal: Following | None,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
) -> None:
    """Make the bar's fills, and leave the book valued at its close."""
    for phase in phases(extras):  # what has no open trades at the close
        if is_idle(extras, account, phase):
            continue
        follow_signal(signal, extras, account, book, market, ledger, phase)
        if phase == Phase.CLOSE and account.receivable:
            reinvest_dividends(account, book, market.close[account.bar], ledger)
        prices, cause = begin_phase(extras, account, book, market, ledger, phase)
        is_skipped = phase == Phase.OPEN and account.skips_open
        is_filled = account.waiting and len(prices) > 0 and not is_skipped
        if (is_filled or phase == Phase.CLOSE) and account.equity > 0:
            mark(account, book, prices)
            if is_filled and account.equity > 0:
                fill(extras, account, book, prices, ledger, cause)
                after_fills(extras, account, book, ledger)
    announce_waits(account, book, ledger)


@step
def is_quiet(extras: Extras | None, signal: Following | None, account: Record) -> bool:
    """Whether nothing can trade on this bar before its decision."""
    if extras is not None or account.waiting or account.receivable > 0:
        return False
    return not fills_on_this_bar(signal, account)


@kernel
def run_book(accounts: Records, book: Records, run: Run) -> bool:
    account = take_out(accounts)
    if is_plain(run, len(book)):
        paused = run_bars(None, None, account[0], book, plain(run))
    else:
        paused = run_bars(None, None, account[0], book, run)
    put_back(accounts, account)
    return paused


@kernel
def run_one_asset(accounts: Records, book: Records, run: Run) -> bool:
    """The same loop. Told that there is one position, the compiler drops the loops over them."""
    account, position = take_out(accounts), take_out(book)
    if is_plain(run, 1):
        paused = run_bars(None, None, account[0], position, plain(run))
    else:
        paused = run_bars(None, None, account[0], position, run)
    put_back(accounts, account)
    put_back(book, position)
    return paused


# A step is optimised twice. That speeds the loops above, but those below are too large to wait for.
run_bars_inlined = inlined(run_bars)


@kernel
def run_with_extras(
    accounts: Records, book: Records, run: Run, extras: Extras | None, signal: Following | None
) -> bool:
    account = take_out(accounts)
    paused = run_bars_inlined(extras, signal, account[0], book, run)
    put_back(accounts, account)
    return paused


@kernel
def run_one_with_extras(
    accounts: Records, book: Records, run: Run, extras: Extras | None, signal: Following | None
) -> bool:
    account, position = take_out(accounts), take_out(book)
    if extras is None and is_plain(run, 1):
        paused = run_bars(extras, signal, account[0], position, plain(run))
    else:
        paused = run_bars_inlined(extras, signal, account[0], position, run)
    put_back(accounts, account)
    put_back(book, position)
    return paused


@inlined
def is_plain(run: Run, assets: int) -> bool:
    """Whether the orders are bare weights, and the equity is all that is written down."""
    market, orders, journal, _ = run
    if not market.close.shape[1] == orders.targets.shape[1] == assets:
        return False  # it never is, but the compiler learns the length of a row
    rows = len(orders.groups) + len(orders.status) + len(orders.actions) + len(orders.held)
    return not (rows or orders.absolute_band or len(journal.totals) or len(journal.ledger))


@inlined
def plain(run: Run) -> Run:
    """The same run. Shown that those arrays are empty, the compiler drops their steps."""
    market, (due, targets, groups, status, actions, held, _, _), journal, stop = run
    orders = OrderBlock(due, targets, groups[:0], status[:0], actions[:0], held[:0], 0.0, 0.0)
    first, equity, totals, weights, ledger = journal
    return Run(market, orders, Journal(first, equity, totals[:0], weights, ledger[:0]), stop)


@step
def close_the_bar(account: Record, book: Records, journal: Journal) -> None:
    row = np.uint64(account.bar - journal.first)
    journal.equity[row] = account.equity
    if rarely(len(journal.totals)):
        totals = journal.totals[row]
        totals.traded, totals.costs = account.traded, account.costs
        totals.financing, totals.taxes = account.financing, account.taxes
        totals.deposit, totals.dilution = account.deposit, account.dilution
        write_weights(account, book, journal.weights[row])
        account.deposit = account.dilution = account.taxes = 0.0
    if rarely(account.equity <= 0):
        end = LedgerEvent.DEPLETED if account.depleted else LedgerEvent.RUIN
        log_notice(account, journal.ledger, end, WHOLE_ACCOUNT)
    account.traded = account.costs = account.financing = 0.0
    account.bar += 1
