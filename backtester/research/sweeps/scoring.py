"""Running some settings, and keeping of each only a row of numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtester.analysis.benchmark import between_marks, equal_weight_growth
from backtester.analysis.bets import Bets
from backtester.analysis.fill_returns import FillReturns
from backtester.analysis.metrics import Performance, performance_and_excess, returns_of, timeline_of
from backtester.analysis.signal_book import SignalBook
from backtester.arrays import Floats, Ints, Records
from backtester.engine.history import History
from backtester.errors import DataError
from backtester.research.sweeps.overfitting import block_count
from backtester.research.sweeps.profiles import PROFILE_SIZE, take_alpha, take_profile
from backtester.research.sweeps.recording import Recording
from backtester.research.sweeps.reruns import Reruns, RunSummary
from backtester.research.sweeps.runner import Runner
from backtester.research.sweeps.study import Strategy, failure_reason
from backtester.run.benchmark import benchmark_marks
from backtester.run.setup import Setup
from backtester.sizers.adapters.per_bar import as_block_sizer

FIGURES = (*Performance._fields, "signal_edge", "sizing")
SHAPES = ("skewness", "kurtosis", "alpha", "appraisal", "alpha_skewness", "alpha_kurtosis")
ROW = np.dtype(
    [
        ("start", "i8"),  # the bar on which the account opened; −1 if it has not been run
        ("ready", "i8"),  # the earliest start that it allows the other rows
        ("first", "i8"),  # the first bar that its options allow
        ("stop", "i8"),
        ("bars", "i8"),
        ("alpha_bars", "i8"),  # fewer, if the benchmark's bars are longer
        ("ruined", "?"),
        *((name, "f8") for name in (*FIGURES, "bars_per_year", *SHAPES)),
    ],
    align=True,
)


class ScoredRows:
    """Some settings' rows."""

    def __init__(self, count: int) -> None:
        self.rows: Records = np.zeros(count, ROW)
        self.rows["start"] = -1
        self.profiles: NDArray[Any] = np.zeros((count, PROFILE_SIZE), np.float32)
        self.errors: dict[int, str] = {}  # by the setting's number
        self.notes: dict[int, str] = {}
        self.interrupted = False

    def update(self, numbers: Ints, other: "ScoredRows") -> None:
        ran = other.rows["start"] >= 0
        self.rows[numbers[ran]], self.profiles[numbers[ran]] = other.rows[ran], other.profiles[ran]
        self.rows["start"][list(other.errors)] = -1
        self.errors |= other.errors
        self.notes |= other.notes
        self.interrupted |= other.interrupted


@dataclass
class CommonStart:
    """The latest warm-up met so far. Tasks share one, so that few must be run again."""

    bar: int


class MarketSeries:
    """What all runs with the same options and bars have in common."""

    recording: Recording | None = None  # whose book `signal` is

    def __init__(self, setup: Setup, history: History) -> None:
        self.setup, self.bars, self.timeline = setup, history.bars, timeline_of(history)
        self.returns = FillReturns.of(history)
        self.history, self.signal = history, SignalBook(history.scheduled_bets, self.returns)
        setup.narrow_benchmark(history)
        marks = history.benchmark_marks[history.rows]
        if (benchmark := setup.options.benchmark) is not None:
            # Its cover is checked on the winner, since these may not be the final dates.
            marks = benchmark_marks(benchmark, setup.tape, history.bars, slice(-1, None))
        rows = self.timeline.rows
        returns, self.marks = returns_of(equal_weight_growth(marks)[rows], 1.0), marks[rows]
        self.cash = self.timeline.cash[-len(returns) :]
        self.benchmark_cash = between_marks(self.cash, self.marks)
        self.benchmark = between_marks(returns, self.marks) - self.benchmark_cash
        self.residuals = np.empty_like(self.benchmark)

    def bets(self, history: History, targets: Floats, recording: Recording | None) -> Bets:
        """Runs on one recording share one book of the signal."""
        if history is not self.history and (recording is None or recording is not self.recording):
            returns = self.returns.for_signal(history)
            self.history, self.signal = history, SignalBook(history.scheduled_bets, returns)
        self.recording = recording
        return Bets(self.signal.head(len(targets)), targets)

    def over_marks(self, excess: Floats) -> Floats:
        """The returns over cash from each of the benchmark's prices to the next."""
        if len(self.benchmark) == len(excess):
            return excess
        return between_marks(excess + self.cash, self.marks) - self.benchmark_cash


class Scorer(Runner):
    """Called with a task: some settings' numbers, and the bar to start on."""

    market: MarketSeries | None = None
    reruns: Reruns | None = None

    def __call__(self, task: tuple[Ints, CommonStart]) -> ScoredRows:
        numbers, start = task
        scores = ScoredRows(len(numbers))
        try:
            for row, number in enumerate(numbers.tolist()):
                try:
                    strategy = self.prepare(number)
                    run = self.summary(strategy, max(start.bar, self.setup.first))
                    # A start that the grid varies is the row's own, and holds no other row back.
                    ready = max(run.ready, 0 if "start" in self.varied else self.setup.first)
                    scores.rows[row] = self.row(strategy.signal, run, ready, scores.profiles[row])
                    scores.notes[number] = " ".join(run.notes)
                    start.bar = max(start.bar, ready)
                except Exception as error:
                    scores.errors[number] = failure_reason(error)
        except KeyboardInterrupt:
            scores.interrupted = True
        return scores

    def summary(self, strategy: Strategy, start: int) -> RunSummary:
        signal, reruns = strategy.signal, self.reruns
        if isinstance(signal, Recording) and signal.is_short:
            sizer = as_block_sizer(strategy.sizer)
            if (opening := max(start, sizer.warmup - 1)) < self.setup.stop:
                if reruns is None or reruns.signal is not signal or reruns.opening != opening:
                    reruns = self.reruns = Reruns(self.setup, signal, opening)
                if run := reruns.with_sizer(sizer):
                    return run
        return RunSummary.of(self.run(strategy, start), start)

    def row(
        self, signal: object, run: RunSummary, ready: int, profile: Floats
    ) -> tuple[float, ...]:
        history, value, targets, *_ = run
        setup, capital, ruined = self.setup, history.capital, history.ruined or history.depleted
        if history.bars.start >= (last := setup.stop - 1):
            raise DataError("It is not ready before the last bar. Give it more history.")
        market = self.market
        if market is None or market.setup is not setup or market.bars != history.bars:
            market = self.market = MarketSeries(setup, history)
        timeline, lived = market.timeline, slice(len(value) - ruined)
        bets = market.bets(
            history, targets[lived], signal if isinstance(signal, Recording) else None
        )
        core, excess = performance_and_excess(value, capital, timeline)
        over_marks = market.over_marks(excess)
        bars = last - history.bars.start if ruined else len(excess)
        shape = take_profile(excess, bars, block_count(bars), profile)
        alpha = take_alpha(over_marks, market.benchmark, market.residuals, profile)
        about = history.bars.start, ready, setup.first, setup.stop, len(excess), len(over_marks)
        figures = *core, bets.signal.total, bets.sizing
        return *about, ruined, *figures, timeline.per_year, *shape, *alpha
