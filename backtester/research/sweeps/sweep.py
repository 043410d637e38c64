"""`sweep`: every setting of a grid, over the same dates."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from backtester.arrays import Ints
from backtester.errors import BacktestWarning
from backtester.options import RunOptions, lists_run_options
from backtester.report.files import Place, as_json
from backtester.research.parallel import as_finished, progress_bar, worker_count
from backtester.research.parallel.workers import one_blas_thread
from backtester.research.sweeps.page import short_page, sweep_page
from backtester.research.sweeps.recording import SignalCache
from backtester.research.sweeps.scoring import CommonStart, ScoredRows, Scorer
from backtester.research.sweeps.study import Study, failure_reason
from backtester.research.sweeps.table import SweepTable


class Sweep(SweepTable):
    """A row a setting, and how much of the winner is luck. `sweep` makes one.

    Attributes:
        table: A row a setting, in the grid's order. Rates are annual fractions.
        time: The bars on which the rows are scored.
        start: The first of them. With `start=` this, `backtest` gives any row again.
        independent_trials: The count of settings, with near copies counted as one.
        interrupted: Whether Ctrl-C left some settings out.
        notes: Warnings about the data and the settings.

    Example:
        >>> from backtester import sweep
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI
        >>> swept = sweep(sample("KO"), RSI, {"period": [5, 10, 20]})
        >>> swept.result(period=10).equity.index[0] == swept.start
        True
    """

    def report(self, path: Place = "sweep.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write. The default is "sweep.html".
            title: The page's heading. The default counts the settings.
        """
        return sweep_page(self).titled(title).write(path)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The page's charts by name, as Plotly figures."""
        return sweep_page(self).figures()

    def to_dict(self) -> dict[str, Any]:
        """The verdict and every row as plain values, ready for JSON."""
        summary = {
            "start": self.start,
            "end": self.time[-1],
            "sentences": short_page(self).opening,
            "best": self.best_row,
            "independent_trials": self.independent_trials,
            "lucky_sharpe": self.lucky_sharpe,
            "overfitting_probability": self.overfitting_probability,
            "interrupted": self.interrupted,
            "notes": self.notes,
            "rows": self.table.reset_index(allow_duplicates=True).to_dict("records"),
        }
        return as_json(summary)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return short_page(self).text() if len(self._scored) else " ".join(self.notes)

    def _repr_html_(self) -> str | None:
        return short_page(self)._repr_html_() if len(self._scored) else None


@lists_run_options
def sweep(
    prices: Any,
    build: Any,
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
        build: Takes a setting as keyword arguments, and returns a signal, `(signal, sizer)`, or
            `(signal, sizer, options)` with a dict of `backtest`'s options. If the grid has only
            options, this may be the signal or the pair itself. A function of `bars` is the signal,
            and the setting fills its other parameters.
        grid: Each parameter's values, by name. Every combination is a setting. An option of
            `backtest` that `build` does not name, such as "rebalance", is varied as an option.
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar. The default is True.
        {options}

    Example:
        >>> from backtester import sweep
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum
        >>> grid = {"lookback": [63, 252], "rebalance": ["weekly", "monthly"]}
        >>> swept = sweep(sample("MTUM", "USMV"), Momentum, grid)
        >>> swept.table["rebalance"].tolist()
        ['weekly', 'monthly', 'weekly', 'monthly']
    """
    study = Study(prices, build, grid, options)
    scores = score_grid(study, executor, "Sweeping {:,} settings" if progress else "")
    with one_blas_thread():
        swept = Sweep(study, scores)
    for note in swept._warnings:
        warnings.warn(note, BacktestWarning, stacklevel=2)
    return swept


def score_grid(study: Study, executor: Executor | None, label: str) -> ScoredRows:
    """Every setting, from the bar on which the slowest is ready. An empty `label` draws no bar."""
    scores, wanted, start = ScoredRows(len(study.grid)), np.arange(len(study.grid)), 0
    try:
        # Only running a signal shows when it is ready, so rows that began earlier run again.
        while len(wanted) and not scores.interrupted:
            with progress_bar(label.format(len(wanted)), len(wanted)) as advance:
                score_all(study, wanted, CommonStart(start), executor, scores, advance)
            rows = scores.rows
            ran = rows["start"] >= 0
            start = int(rows["ready"][ran].max(initial=0))
            wanted = np.flatnonzero(ran & (rows["start"] != np.maximum(rows["first"], start)))
            label = label and "Aligning the dates of {:,}"
    except KeyboardInterrupt:
        scores.interrupted = True
    if len(scores.errors) == len(study.grid):
        raise study.all_failed(scores.errors)
    return scores


def score_all(
    study: Study,
    wanted: Ints,
    start: CommonStart,
    executor: Executor | None,
    scores: ScoredRows,
    advance: Callable[[int], None],
) -> None:
    tasks = [(numbers, start) for numbers in study.tasks(worker_count(executor), wanted)]
    with closing(as_finished(Scorer(study, SignalCache()), tasks, executor)) as finished:
        for task, outcome in finished:
            numbers = tasks[task][0]
            if error := outcome.exception():
                some = ScoredRows(len(numbers))
                some.errors = dict.fromkeys(
                    numbers.tolist(), f"Its worker failed. {failure_reason(error)}"
                )
            else:
                some = outcome.result()
            scores.update(numbers, some)
            start.bar = max(start.bar, int(some.rows["ready"].max()))
            advance(len(numbers))
            if scores.interrupted:
                return
