"""Many sizers on one signal. On a short run, setting up takes longer than the accounting."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, BlockSizer, Decisions, Plan
from backtester.engine.account import NO_LEDGER, NO_PAUSE, NO_TOTALS, NO_WEIGHTS
from backtester.engine.clock import Clock
from backtester.engine.history import History
from backtester.engine.state import Journal, Orders
from backtester.run.setup import Setup


class RunSummary(NamedTuple):
    """What a sweep reads of a run."""

    history: History  # for its bars, its signal and its assets' returns alone
    value: Floats
    targets: Floats
    ready: int  # the first bar on which signal and sizer could both decide
    notes: list[str]

    @classmethod
    def of(cls, clock: Clock, start: int) -> "RunSummary":
        history = clock.history(start)
        first_view = clock.signal.warmup - 1 if clock.first_view is None else clock.first_view
        ready = max(first_view, clock.sizer.warmup - 1)
        if history.bars.start > start:  # it may also have waited for a listing
            ready = history.bars.start
        return cls(history, history.value, history.targets, ready, clock.notes())


class Reruns(BlockSizer):
    """Records what a sizer is asked on one run, then asks the same of any number of sizers.

    They reuse one account, so each summary is valid until the next. A run of several blocks, or
    one with rules, a failure or ruin, gives None, and needs a clock of its own.
    """

    def __init__(self, setup: Setup, signal: BlockSignal, start: int) -> None:
        self.signal, self.opening = signal, start
        self.warm_ups: list[Decisions] = []
        self.plans: list[Decisions] = []
        clock = setup.clock(signal, self)
        clock.run(start, setup.stop)
        self.idle, account = RunSummary.of(clock, start), clock.account
        self.is_simple = bool(account and not account.rules and len(self.plans) == 1)
        if account and self.is_simple:
            self.account = fresh = clock.open_account(account.first)
            # As bytes, since NumPy copies records a field at a time.
            self.state, self.book = fresh.state.view(np.uint8), fresh.book.view(np.uint8)
            self.fresh = self.state.copy(), self.book.copy()
            self.targets = np.empty_like(account.blocks[0].targets)
            orders = Orders(self.plans[0].due, self.targets, account.blocks[0].groups, NO_PAUSE)
            journal = Journal(fresh.first, fresh.closes, NO_TOTALS, NO_WEIGHTS, NO_LEDGER)
            self.run_bars = fresh.loop(orders, journal, setup.stop)

    def warm_up(self, decisions: Decisions) -> None:
        self.warm_ups.append(decisions)

    def plan(self, decisions: Decisions) -> Plan:
        self.plans.append(decisions)
        return np.zeros((len(decisions.due), len(decisions.bars.symbols)))

    def with_sizer(self, sizer: BlockSizer) -> RunSummary | None:
        if not self.is_simple or sizer.leaves_alone:
            return None
        account, history = self.account, self.idle.history
        sizer.start(Bars(account.tape, 0))
        for early in self.warm_ups:
            sizer.warm_up(early)
        if callable(plan := sizer.plan(self.plans[0])):
            self.is_simple = False  # or each such sizer would plan twice
            return None
        self.targets[:] = plan
        self.state[:], self.book[:] = self.fresh
        self.run_bars()
        now = account.now
        if now["failures"] or not now["equity"] > 0:
            return None
        value = account.closes[: len(history.equity)]
        targets = self.targets if len(plan) == len(value) else self.targets[history.last_decision]
        ready = max(self.idle.ready, sizer.warmup - 1)
        return RunSummary(history, value, targets, ready, list(sizer.notes.values()))
