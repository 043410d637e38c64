"""`timing_luck`: how much of a result comes from the day on which it rebalances."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.analysis.metrics import Performance
from backtester.analysis.timing_luck import days_to_try
from backtester.arrays import DAY
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.data import load
from backtester.errors import BacktestError, DataError, ParameterError
from backtester.options import RunOptions, lists_run_options
from backtester.report.files import Place, as_json
from backtester.report.page import Page, Reportable
from backtester.research.sweeps.study import Study
from backtester.research.sweeps.sweep import score_grid
from backtester.research.sweeps.table import SweepTable
from backtester.research.timing_page import sentences, timing_page
from backtester.run import Result, backtest
from backtester.schedules import Periodic, as_schedule


class TimingLuck(Reportable):
    """One strategy, rebalanced on each trading day of its period. `timing_luck` makes one.

    Attributes:
        table: A row a day, where -1 is the last. Returns and volatility are fractions.
        day: The day that was asked for.
        sentences: How far the annual return ranges, in words.
        notes: The warnings of the run on `day`.

    Example:
        >>> from backtester import timing_luck
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum
        >>> luck = timing_luck(sample("KO", "PEP"), Momentum(63), rebalance="weekly")
        >>> luck.table.index.tolist(), luck.day
        ([1, 2, 3, 4, -1], -1)
    """

    def __init__(self, run: Result, schedule: Periodic, rows: SweepTable) -> None:
        self._run, self._schedule, self._rows = run, schedule, rows
        days = pd.Index([each.day for each in rows.table["rebalance"]], name="day")
        self.table = rows.table[[*Performance._fields, "ruined"]].set_axis(days)
        self.day, self.notes = schedule.day, run.notes
        self.sentences = sentences(run, schedule, self.table)

    @property
    def spread(self) -> float:
        """The highest annual return less the lowest, as a fraction."""
        return float(self.table["cagr"].max() - self.table["cagr"].min())

    def result(self, day: int | None = None) -> Result:
        """One day's run in full.

        Args:
            day: A day of `table`. The default is the one that was asked for.
        """
        days = self.table.index.tolist()
        if day is not None and day not in days:
            raise ParameterError(f"day must be one of the table's, {days}, not {day!r}.")
        return self._rows.result(days.index(self.day if day is None else day))

    def report(self, path: Place = "timing-luck.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write. The default is "timing-luck.html".
            title: The page's heading. The default names the strategy.
        """
        return self._write(path, title)

    def to_dict(self) -> dict[str, Any]:
        """The sentences and every row as plain values, ready for JSON."""
        summary = {
            "start": self._rows.start,
            "end": self._rows.time[-1],
            "sentences": self.sentences,
            "day": self.day,
            "spread": self.spread,
            "assumptions": self._run.assumptions,
            "notes": self.notes,
            "rows": self.table.reset_index().to_dict("records"),
        }
        return dict(as_json(summary))

    def _page(self) -> Page:
        return timing_page(self._run, self._schedule, self.table)


@lists_run_options
def timing_luck(
    prices: Any,
    signal: AnySignal,
    sizer: AnySizer | None = None,
    *,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> TimingLuck:
    """Backtest a strategy once for each trading day of its period, over the same dates.

    `rebalance` is "monthly" here unless it is given, and must be weekly, monthly, quarterly or
    yearly, by name or as in `Monthly(day=5)`.

    Args:
        prices: `Prices`, or anything that `load` takes.
        signal: What is expected, as in `backtest`.
        sizer: How much to bet. The default is that of `backtest`.
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar. The default is True.
        {options}

    Example:
        >>> from backtester import timing_luck
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum, Rank
        >>> luck = timing_luck(sample("MTUM", "USMV", "VLUE"), Rank(Momentum(126), top=1))
        >>> len(luck.table), luck.spread > 0.02
        (21, True)
    """
    given = options.pop("rebalance", "monthly")
    if not isinstance(schedule := as_schedule(given), Periodic):
        raise ParameterError(
            'Timing luck needs a period to move the day in: rebalance must be "weekly", "monthly", '
            f'"quarterly", "yearly" or like Monthly(day=5), not {given!r:.60}.'
        )
    prices = load(prices)
    asked: RunOptions = {**options, "rebalance": schedule}
    run = backtest(prices, signal, sizer, **asked)
    grid = {"rebalance": [replace(schedule, day=day) for day in trading_days(run, schedule)]}
    study = Study(prices, (signal, sizer), grid, options)
    scores = score_grid(study, executor, "Running {:,} days" if progress else "")
    if scores.interrupted:
        raise KeyboardInterrupt
    for number, reason in sorted(scores.errors.items()):
        raise BacktestError(f"The run with {study.grid.name(number)} failed: {reason}")
    return TimingLuck(run, schedule, SweepTable(study, scores))


def trading_days(run: Result, schedule: Periodic) -> list[int]:
    dates = np.unique(run.history.tape.local // DAY) * DAY
    counts = np.unique(schedule.period.number(dates), return_counts=True)[1]
    usual = int(np.median(counts[1:-1] if len(counts) > 2 else counts.max()))
    if usual < 2:
        raise DataError(
            f"These prices have one bar for each {schedule.period.name} decision, so there is no "
            "other day to try. Give daily prices, or a longer period."
        )
    return days_to_try(usual, schedule.day)
