"""`PathRunner`: strategies and the paths to run them on, in any thread or process."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.contracts import Bars, BlockSizer, Decisions
from backtester.data.prices import Prices
from backtester.engine.blocks import NO_GROUPS
from backtester.engine.clock import BLOCK_CELLS, Clock
from backtester.engine.history import History
from backtester.research.parallel import as_finished, progress_bar
from backtester.research.simulation.bootstrap import Bootstrap
from backtester.research.simulation.fractions import ScaledSizer
from backtester.research.simulation.paths import MarketPath, PathSettings, PathSource, StartMonths
from backtester.run.named_assets import NamedAssets
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.signals.adapters.sparse import views_at

TASKS = 100  # into which the paths are split, unless a task would then be larger than this:
MOST_PER_TASK = 50


class Candidate(NamedTuple):
    """A strategy that has been tried on the real prices."""

    signal: Any
    sizer: Any
    first_view: int
    scale: float = 1.0  # of the sizer's weights


class PathRunner(threading.local):
    """Each thread has its own source of paths, since a tape is not safe to share."""

    def __init__(
        self,
        prices: Prices,
        options: Options,  # with its files read, since a worker may not have them
        named: NamedAssets,
        settings: PathSettings,
        ready: int,  # the first bar on which all the strategies can trade
    ) -> None:
        self.prices, self.options, self.named = prices, options, named
        self.settings, self.steps, self.ready = settings, settings.steps, ready
        self.schedules: dict[tuple[int, int, int], tuple[Ints, Ints]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.prices, self.options, self.named, self.settings, self.ready)

    @property
    def source(self) -> PathSource:
        if "paths" not in vars(self):
            options = copy(self.options)  # signals were tested for look-ahead on the real prices
            options.config = options.config._replace(allow_lookahead=True)
            given = Setup.of(self.prices, options, self.named), self.prices, self.settings
            is_history = self.settings.method == "history"
            self.paths = StartMonths(*given, self.ready) if is_history else Bootstrap(*given)
        return self.paths

    def map(self, measure: Callable[..., Any], executor: Executor | None, progress: bool) -> Floats:
        """`measure(runner, path)` for every path, as the rows of an array."""
        count = len(self.source.labels)
        size = min(max(count // TASKS, 1), MOST_PER_TASK)
        tasks = [range(first, min(first + size, count)) for first in range(1, count, size)]
        # The first path compiles what is needed, once, and meets most errors before any worker.
        answers = {-1: measure_paths(self, measure, range(1))}
        label = f"Running {count:,} paths" * progress
        finished = as_finished(partial(measure_paths, self, measure), tasks, executor)
        with progress_bar(label, count - 1) as advance, closing(finished):
            for number, outcome in finished:
                answers[number] = outcome.result()
                advance(len(tasks[number]))
        return np.concatenate([answers[number] for number in sorted(answers)])

    def run(
        self, candidate: Candidate, path: MarketPath, stop: int, withheld: float = 0.0
    ) -> History:
        """The account up to bar `stop`. A share of the capital may be `withheld` from it."""
        tape, start = path.setup.tape, int(path.months[0])
        tape.config = tape.config._replace(rules=path.rules)  # parts restart on a new object
        clock = path.setup.clock(candidate.signal, candidate.sizer)
        clock.capital *= 1 - withheld
        if candidate.scale != 1:
            clock.sizer = ScaledSizer(clock.sizer, candidate.scale)
        if not self.run_decisions(clock, candidate.first_view, start, stop):
            clock.run(start, stop)
        assert clock.account
        return History(clock.account, [], start)

    def run_decisions(self, clock: Clock, first_view: int, start: int, stop: int) -> bool:
        """The same run, if the signal can skip the bars between decisions. False if it cannot."""
        tape, schedule, bars = clock.tape, clock.tape.config.rebalance, Bars(clock.tape, stop)
        if schedule.waits_for_change or tape.config.universe:
            return False
        if (key := (first_view, start, stop)) not in self.schedules:
            if len(self.schedules) > 16:
                self.schedules.clear()
            early = schedule.for_warmup().due(tape, first_view, first_view, start)
            self.schedules[key] = early, schedule.due(tape, start, start, stop)
        early, due = self.schedules[key]
        learns = len(early) and type(clock.sizer).warm_up is not BlockSizer.warm_up
        if max(len(due), learns and len(early)) * len(tape.symbols) > 2 * BLOCK_CELLS:
            return False
        if not (views := views_at(clock.signal, bars, due)):
            return False
        if learns:
            if not (earlier := views_at(clock.signal, bars, early)):
                return False
            clock.sizer.warm_up(Decisions(early, earlier, bars))
        clock.account = clock.open_account(start)
        plan = clock.sizer.plan(Decisions(due, views, bars))
        clock.account.advance(stop, due, plan, NO_GROUPS, bands=schedule.bands)
        return True


def measure_paths(runner: PathRunner, measure: Callable[..., Any], numbers: range) -> Floats:
    source = runner.source
    return np.array([measure(runner, source.path(number)) for number in numbers])
