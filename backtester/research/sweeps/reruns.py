"""Many sizers on one signal. On a short run, setting up takes longer than the accounting."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, BlockSizer, Decisions, Orders, Plan
from backtester.engine.clock import Clock
from backtester.engine.history import History
from backtester.engine.replay import with_other_weights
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
        self.rerun: Callable[[Floats], Floats] | None = None
        if account and not (account.extras or account.blocks[-1].signal) and len(self.plans) == 1:
            self.rerun = with_other_weights(account)

    def warm_up(self, decisions: Decisions) -> None:
        self.warm_ups.append(decisions)

    def plan(self, decisions: Decisions) -> Plan:
        self.plans.append(decisions)
        return np.zeros((len(decisions.due), len(decisions.bars.symbols)))

    def with_sizer(self, sizer: BlockSizer) -> RunSummary | None:
        if self.rerun is None:
            return None
        history = self.idle.history
        sizer.start(Bars(history.tape, 0))
        for early in self.warm_ups:
            sizer.warm_up(early)
        if callable(plan := sizer.plan(self.plans[0])):
            self.rerun = None  # or each such sizer would plan twice
            return None
        if isinstance(plan, Orders):
            if not plan.are_bare:
                return None
            plan = plan.weights
        if not (value := self.rerun(plan))[-1] > 0:
            return None
        targets = plan if len(plan) == len(value) else plan[history.last_decision]
        ready = max(self.idle.ready, sizer.warmup - 1)
        return RunSummary(history, value, targets, ready, list(sizer.notes.values()))
