"""A user's block signal, checked for reading past the bar that it scores."""

from functools import partial

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.plugins import failure, name_of, own_copy
from backtester.contracts.recorder import Recorder
from backtester.contracts.validation import differ, on_listed, read_block
from backtester.errors import LookAheadError
from backtester.market.calendar import bar_name
from backtester.signals.checks.audit import AuditedSignal

TRIAL_BARS = 64  # from its first view


class UserBlockSignal(AuditedSignal):
    def __init__(self, signal: BlockSignal) -> None:
        self.signal, self.name, self.warmup = signal, name_of(signal), signal.warmup

    def __repr__(self) -> str:
        return repr(self.signal)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.running, self.tried = own_copy(self.signal), False
        self.whole: Bars | None = None
        try:
            self.running.start(bars)
        except Exception as error:
            raise failure(f"the signal {self.name}", bars, error) from error

    def preview(self, bars: Bars | None) -> None:
        super().preview(bars)
        self.whole = bars
        self.running.preview(bars)

    def views(self, bars: Bars, first: int) -> Views:
        views = self.views_of(self.running, bars, first)
        if not (self.tried or self.is_trusted) and len(views.score) > 1:
            # A recorder of no tape keeps nothing of the trial.
            Recorder(None).during(partial(self.try_shorter_blocks, views.score), bars, first)
        return views

    def remarks(self, bars: Bars) -> list[str]:
        return super().remarks(bars) + self.running.remarks(bars)

    def views_of(self, signal: BlockSignal, bars: Bars, first: int) -> Views:
        try:
            answer = signal.on_block(bars, first)
            return on_listed(read_block(answer, len(bars) - first, len(bars.symbols)), bars)
        except Exception as error:
            raise failure(f"the signal {self.name}", bars, error) from error

    def try_shorter_blocks(self, score: Floats, bars: Bars, first: int) -> None:
        """Its first views must be the same when each is the last of its block."""
        has_view = ~np.isnan(score.ravel())
        if not has_view.any():
            return
        self.tried, begins = True, first + int(has_view.argmax()) // score.shape[1]
        trial, done = own_copy(self.signal), 0
        trial.start(bars.until(0))
        trial.preview(self.whole)
        for stop in (begins + 1, begins + 2, begins + 8, begins + TRIAL_BARS):
            if stop > len(bars):
                return
            skipped = max(first - done, 0)
            again, done = self.views_of(trial, bars.until(stop), done).score[skipped:], stop
            rows = slice(stop - first - len(again), stop - first)
            if (changed := differ(again, score[rows]).any(axis=1)).any():
                when = bar_name(bars.time[first + rows.start + changed.argmax()])
                raise LookAheadError(
                    f"{self.name}'s score on {when} depends on where its block ends. It reads a "
                    "later bar, or does not carry its state from one block to the next."
                )
