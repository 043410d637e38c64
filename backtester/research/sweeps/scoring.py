"""Running some settings, and keeping of each only a row of numbers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtester.analysis.bets import Bets
from backtester.analysis.fill_returns import FillReturns
from backtester.analysis.metrics import ROUNDING, Performance, performance, returns_of, timeline_of
from backtester.analysis.signal_book import SignalBook
from backtester.arrays import Floats, Ints, Records
from backtester.compiled import summing_kernel
from backtester.engine.history import History
from backtester.errors import DataError
from backtester.research.sweeps.overfitting import BLOCKS, block_count
from backtester.research.sweeps.recording import Recording
from backtester.research.sweeps.reruns import Outcome, Reruns
from backtester.research.sweeps.study import Bench, in_words
from backtester.sizers.adapters.per_bar import as_block_sizer

FOLDS = 32
FIGURES = (*Performance._fields, "signal_edge", "sizing")
ROW = np.dtype(
    [
        ("start", "i8"),  # the bar on which the account opened; −1 if it has not been run
        ("earliest", "i8"),  # on which it could have
        ("bars", "i8"),
        ("ruined", "?"),
        *((name, "f8") for name in (*FIGURES, "bars_per_year", "skewness", "kurtosis")),
    ],
    align=True,
)
# Of excess returns, for the statistics of luck: sums and squares by block, then the sketch.
SUMS, SQUARES, SKETCH = slice(BLOCKS), slice(BLOCKS, 2 * BLOCKS), slice(2 * BLOCKS, None)


class Scores:
    """Some settings' rows."""

    def __init__(self, count: int) -> None:
        self.rows: Records = np.zeros(count, ROW)
        self.rows["start"] = -1
        self.profiles: NDArray[Any] = np.zeros((count, 2 * BLOCKS + FOLDS), np.float32)
        self.errors: dict[int, str] = {}  # by the setting's number
        self.notes: dict[int, str] = {}
        self.interrupted = False

    def update(self, numbers: Ints, other: "Scores") -> None:
        ran = other.rows["start"] >= 0
        self.rows[numbers[ran]], self.profiles[numbers[ran]] = other.rows[ran], other.profiles[ran]
        self.rows["start"][list(other.errors)] = -1
        self.errors |= other.errors
        self.notes |= other.notes
        self.interrupted |= other.interrupted


@dataclass
class Start:
    """The latest warm-up met so far. Tasks share one, so that few must be run again."""

    bar: int


class Dates:
    """What all runs over the same bars have in common."""

    def __init__(self, history: History) -> None:
        self.bars, self.timeline = history.bars, timeline_of(history)
        self.returns = FillReturns.of(history)
        self.history, self.signal = history, SignalBook(history.scheduled_bets, self.returns)

    def bets(self, history: History, targets: Floats) -> Bets:
        """Reruns share one history, and so one book of the signal."""
        if history is not self.history:
            self.history, self.signal = history, SignalBook(history.scheduled_bets, self.returns)
        return Bets(self.signal.head(len(targets)), targets)


class Scorer(Bench):
    """Called with a task: some settings' numbers, and the bar to start on."""

    dates: Dates | None = None
    reruns: Reruns | None = None

    def __call__(self, task: tuple[Ints, Start]) -> Scores:
        numbers, start = task
        scores = Scores(len(numbers))
        try:
            for row, number in enumerate(numbers.tolist()):
                try:
                    outcome = self.outcome(number, start.bar)
                    scores.rows[row] = self.row(outcome, scores.profiles[row])
                    scores.notes[number] = " ".join(outcome.notes)
                    start.bar = max(start.bar, outcome.ready)
                except Exception as error:
                    scores.errors[number] = in_words(error)
        except KeyboardInterrupt:
            scores.interrupted = True
        return scores

    def outcome(self, number: int, start: int) -> Outcome:
        signal, sizer = self.strategy(number)
        own, reruns = as_block_sizer(sizer), self.reruns
        opening = max(start, own.warmup - 1)
        if isinstance(signal, Recording) and signal.is_short and opening < self.setup.stop:
            if reruns is None or reruns.signal is not signal or reruns.opening != opening:
                reruns = self.reruns = Reruns(self.setup, signal, opening)
            if outcome := reruns.with_sizer(own):
                return outcome
        return Outcome.of(self.run(signal, sizer, start), start)

    def row(self, outcome: Outcome, profile: Floats) -> tuple[float, ...]:
        history, value, targets, ready, _ = outcome
        last, capital, ruined = self.setup.stop - 1, history.capital, history.ruined
        if (earliest := max(self.setup.first, ready)) >= last:
            raise DataError("It is not ready before the last bar. Give it more history.")
        if (dates := self.dates) is None or dates.bars != history.bars:
            dates = self.dates = Dates(history)
        timeline, lived = dates.timeline, slice(len(value) - ruined)
        bets = dates.bets(history, targets[lived])
        excess = returns_of(value[timeline.rows], capital)
        excess -= timeline.cash[-len(excess) :]
        bars = last - history.bars.start if ruined else len(excess)
        shape = take_profile(excess, bars, block_count(bars), profile)
        about = history.bars.start, earliest, len(excess), ruined
        figures = *performance(value, capital, timeline), bets.signal.total, bets.sizing
        return *about, *figures, timeline.per_year, *shape


@summing_kernel
def take_profile(excess: Floats, bars: int, blocks: int, profile: Floats) -> tuple[float, float]:
    """Fill `profile`, and return skewness and kurtosis. After ruin `excess` is short of `bars`."""
    count, mean = len(excess), 0.0
    for bar in range(count):
        mean += excess[bar]
    mean /= count
    second = third = fourth = 0.0
    for bar in range(count):
        move = excess[bar] - mean
        second += move * move
        third += move * move * move
        fourth += move * move * move * move
    profile[:] = 0.0
    if second <= count * ROUNDING**2:
        return 0.0, 3.0

    for block in range(blocks):
        part, total, squares = (
            excess[block * bars // blocks : (block + 1) * bars // blocks],
            0.0,
            0.0,
        )
        for bar in range(len(part)):
            total += part[bar]
            squares += part[bar] * part[bar]
        profile[block], profile[BLOCKS + block] = total, squares
    sketch = profile[2 * BLOCKS :]
    for first in range(0, count, FOLDS):
        part = excess[first : first + FOLDS]
        for fold in range(len(part)):
            sketch[fold] += part[fold] - mean
    return third * math.sqrt(count) / second**1.5, fourth * count / second**2
