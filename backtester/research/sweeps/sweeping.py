"""`sweep`: every setting of a grid, over the same dates."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any, Unpack

import numpy as np

from backtester.arrays import Ints
from backtester.errors import BacktestWarning
from backtester.options import RunOptions
from backtester.research.parallel import as_finished, progress_bar, worker_count
from backtester.research.parallel.workers import one_blas_thread
from backtester.research.sweeps.outcome import Sweep
from backtester.research.sweeps.scoring import Scorer, Scores, Start
from backtester.research.sweeps.study import Build, Study, all_failed, in_words


def sweep(
    prices: Any,
    build: Build,
    grid: Mapping[str, Any],
    *,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> Sweep:
    """Backtest every setting, and say how much of the winner is luck.

    A setting that fails has the reason in its row. Ctrl-C returns the rows that are finished.

    Args:
        prices: `Prices`, or anything that `load` takes.
        build: Takes a setting as keyword arguments, and returns `(signal, sizer)`.
        grid: Each parameter's values, by name. Every combination is a setting.
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar.
        options: Those of `backtest`.
    """
    study = Study(prices, build, grid, options)
    scores, start = Scores(len(study.grid)), study.first
    wanted, label = np.arange(len(study.grid)), "Sweeping {:,} settings"
    try:
        # Only running a signal shows when it is ready, so rows that began elsewhere run again.
        while len(wanted) and not scores.interrupted:
            with progress_bar(label.format(len(wanted)) if progress else None, len(wanted)) as bar:
                score_all(study, wanted, Start(start), executor, scores, bar)
            ran = scores.rows["start"] >= 0
            start = int(scores.rows["earliest"][ran].max(initial=study.first))
            wanted = np.flatnonzero(ran & (scores.rows["start"] != start))
            label = "Aligning the dates of {:,}"
    except KeyboardInterrupt:
        scores.interrupted = True
    if len(scores.errors) == len(study.grid):
        raise all_failed(study.grid, scores.errors)
    with one_blas_thread():
        outcome = Sweep(study, scores)
    for note in outcome.notes[len(study.prices.notes) :]:
        warnings.warn(note, BacktestWarning, stacklevel=2)
    return outcome


def score_all(
    study: Study,
    wanted: Ints,
    start: Start,
    executor: Executor | None,
    scores: Scores,
    advance: Callable[[int], None],
) -> None:
    tasks = [(numbers, start) for numbers in study.tasks(worker_count(executor), wanted)]
    with closing(as_finished(Scorer(study), tasks, executor)) as finished:
        for task, outcome in finished:
            numbers = tasks[task][0]
            if error := outcome.exception():
                some = Scores(len(numbers))
                some.errors = dict.fromkeys(
                    numbers.tolist(), f"Its worker failed. {in_words(error)}"
                )
            else:
                some = outcome.result()
            scores.update(numbers, some)
            start.bar = max(start.bar, int(some.rows["earliest"].max()))
            advance(len(numbers))
            if scores.interrupted:
                return
