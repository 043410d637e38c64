"""Handing the ledger to a rule that keeps records of its own, such as tax lots.

Such records grow, and the compiled loop cannot allocate. So the loop is run in stages, and the
rule reads each stage's lines. Runs without such a rule compile and pay for none of it.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from backtester.arrays import Record, Records
from backtester.engine.following import Following
from backtester.engine.state import ENTRY, LINES_AN_ASSET, Extras, Run
from backtester.market.tape import Tape

MOST_LINES = 2**18  # of room for one stage; only those that are written take memory
NO_LINES = np.empty(0, ENTRY)


class LedgerReader(Protocol):
    def begin(self, tape: Tape, bar: int, fields: Record) -> int:
        """Set the rule's `fields` for a stage from `bar` on. Return the bar to stop before."""

    def read(self, tape: Tape, lines: Records) -> None: ...

    def report(self, tape: Tape, account: Record, book: Records, fields: Record) -> Records:
        """Its records so far, as a table."""


class LedgerFeed:
    def __init__(self, reader: LedgerReader, assets: int) -> None:
        self.reader, self.lines_a_bar = reader, LINES_AN_ASSET * (assets + 1)
        self.most_bars = max(MOST_LINES // self.lines_a_bar, 1)
        self.buffer = NO_LINES  # for a run that keeps no ledger
        self.discarded = 0  # lines that passed through it
        self.first_line = self.stop = 0  # of this stage, which lasts through the sizer's pauses

    def run(
        self,
        tape: Tape,
        kernel: Callable[..., bool],
        state: Records,
        book: Records,
        run: Run,
        extras: Extras,
        signal: Following | None,
    ) -> bool:
        """As `kernel` would, in stages."""
        fields, (market, orders, journal, stop) = extras.account[0], run
        reached, equity, paused = state["bar"], state["equity"], state["paused"]
        entries = state["entries"]  # as arrays, which are read sooner than a record's fields
        if len(journal.ledger) <= 1:  # it keeps no lines, and at most counts them
            if not len(self.buffer):
                bars = min(self.most_bars, stop - reached.item())
                self.buffer = np.empty(bars * self.lines_a_bar, ENTRY)
            journal = journal._replace(ledger=self.buffer)
        while (bar := reached.item()) < stop and equity.item() > 0:
            if not paused.item():
                wanted = self.reader.begin(tape, bar, fields)
                self.first_line, self.stop = entries.item(), min(wanted, stop, bar + self.most_bars)
            if kernel(state, book, Run(market, orders, journal, self.stop), extras, signal):
                return True
            self.reader.read(tape, journal.ledger[self.first_line : entries.item()])
            if journal.ledger is self.buffer:
                self.discarded, entries[0] = self.discarded + entries.item(), 0
        self.buffer = NO_LINES
        return False
