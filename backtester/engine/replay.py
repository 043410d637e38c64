"""A long run's ledger, replayed a block at a time so that it is never in memory whole."""

from collections.abc import Iterator

import numpy as np

from backtester.arrays import Records
from backtester.engine.account import NO_TOTALS, NO_WEIGHTS, Account
from backtester.engine.state import ENTRY, LINES_AN_ASSET, Journal

MOST_LINES = 2**24  # of room for one block; only those that are written take memory


def ledger_by_block(account: Account) -> Iterator[Records]:
    """Each part lasts until the next is read."""
    bars = max(len(block.bars) for block in account.blocks)
    if (room := LINES_AN_ASSET * (len(account.book) + 1) * bars) > MOST_LINES:
        yield account.ledger()
        return
    again, ledger = account.reopened(), np.empty(room, ENTRY)
    journal = Journal(account.first, again.closes, NO_TOTALS, NO_WEIGHTS, ledger)
    for block in account.blocks:
        again.now["decision"] = again.now["entries"] = 0
        again.loop(block, journal)()
        yield account.in_contracts(ledger[: again.now["entries"]])
