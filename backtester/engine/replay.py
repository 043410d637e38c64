"""Running an account's orders again, for what its first pass did not write down."""

from collections.abc import Callable, Iterator

import numpy as np

from backtester.arrays import Floats, Records
from backtester.engine.account import NO_LEDGER, NO_TOTALS, NO_WEIGHTS, Account
from backtester.engine.extras import NO_LEVELS
from backtester.engine.state import ENTRY, LINES_AN_ASSET, TOTALS

MOST_LINES = 2**24  # of room for one block; only those that are written take memory


def replay(
    account: Account,
    ledger: Records = NO_LEDGER,
    totals: Records = NO_TOTALS,
    weights: Floats = NO_WEIGHTS,
    levels: Floats = NO_LEVELS,
) -> Account:
    """Fill those of the arrays that have rows, and return the account at its end."""
    again = account.reopened()
    if again.extras:
        again.extras.levels = levels
    for block in account.blocks:
        again.now["decision"] = 0
        again.loop(block, again.journal(ledger, totals, weights))()
    again.stop = account.stop
    return again


def bar_totals(account: Account) -> tuple[Records, Floats]:
    """Each bar's totals, and the weights held at its close."""
    bars = account.stop - account.first
    totals, weights = np.empty(bars, TOTALS), np.empty((bars, len(account.book)))
    replay(account, totals=totals, weights=weights)
    return totals, weights


def exit_levels(account: Account) -> Floats | None:
    """The rules' stop and target at each close, bar × asset × 2. None without such rules."""
    if not (account.extras and account.extras.leg_rows):
        return None
    levels = np.full((account.stop - account.first, len(account.book), 2), np.nan)
    replay(account, levels=levels)
    return levels


def whole_ledger(account: Account) -> Records:
    counted = replay(account, np.empty(1, ENTRY))
    feed = counted.extras and counted.extras.feed
    ledger = np.empty(counted.now["entries"] + (feed.discarded if feed else 0), ENTRY)
    replay(account, ledger)
    return account.in_contracts(ledger)


def ledger_by_block(account: Account) -> Iterator[Records]:
    """So that a long run's is never in memory whole. Each part lasts until the next is read."""
    bars = max(len(block.bars) for block in account.blocks)
    if (room := LINES_AN_ASSET * (len(account.book) + 1) * bars) > MOST_LINES:
        yield whole_ledger(account)
        return
    again, ledger = account.reopened(), np.empty(room, ENTRY)
    for block in account.blocks:
        again.now["decision"] = again.now["entries"] = 0
        again.loop(block, again.journal(ledger))()
        yield account.in_contracts(ledger[: again.now["entries"]])


def tax_returns(account: Account) -> Records | None:
    """A row for each year, or None in a run without taxes."""
    if not ((extras := account.extras) and extras.feed):
        return None
    if account.now["bar"] > account.stop:  # it was frozen, and its stream has gone on
        return tax_returns(replay(account))
    return extras.feed.reader.report(account.tape, account.now, account.book, extras.accounts[0])


def without_rules(account: Account) -> Account | None:
    """The same orders, with no stop, band or margin to overrule them. None if there is none."""
    kept = tuple(rule for rule in account.config.rules if not rule.overrules)
    if len(kept) == len(account.config.rules):
        return None
    other = account.reopened(account.config._replace(rules=kept))
    for block in account.blocks:
        if other.ruined:
            break
        if len(block.status) or len(block.actions):  # the loop then writes to the targets
            block = block._replace(targets=block.targets.copy())
        if block.signal:
            block = block._replace(signal=block.signal.for_another_account())
        other.now["decision"] = 0
        other.loop(block, other.journal())()
        other.keep(block)
    return other


def with_other_weights(account: Account) -> Callable[[Floats], Floats]:
    """A function from other weights, for the same decisions, to the equity that they give.

    It is for a run of one block without rules, where setting up takes longer than the accounting.
    Ruin ends the equity early, and each answer lasts until the next call.
    """
    again, (block,) = account.reopened(), account.blocks
    targets = np.empty_like(block.targets)
    run_bars = again.loop(block._replace(targets=targets), again.journal(), repeats=True)
    # As bytes, since NumPy copies records a field at a time.
    state, book = again.state.view(np.uint8), again.book.view(np.uint8)
    opening, reached = (state.copy(), book.copy()), again.fields.bar

    def rerun(weights: Floats) -> Floats:
        targets[:] = weights
        state[:], book[:] = opening
        run_bars()
        return again.closes[: reached.item() - again.first]

    return rerun
