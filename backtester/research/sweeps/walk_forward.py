"""`walk_forward`: choose on one window, and trade the next."""

import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.errors import BacktestError, BacktestWarning, one_of
from backtester.options import RunOptions
from backtester.report.files import Place, as_json
from backtester.research.parallel import as_finished, progress_bar, worker_count
from backtester.research.sweeps.selection import CASH, CRITERIA, Standings, rank_settings
from backtester.research.sweeps.stitching import run_relay
from backtester.research.sweeps.study import Build, Study, all_failed, failures, in_words
from backtester.research.sweeps.walk_page import short_walk_page, walk_page
from backtester.research.sweeps.windows import Span, Window, lay_windows
from backtester.run import Result

DATES = ("train_start", "train_end", "test_start", "test_end")
COLUMNS = (*DATES, "row", "in_sample", "out_of_sample", "chosen", "error")


def walk_forward(
    prices: Any,
    build: Build,
    grid: Mapping[str, Any],
    train: int = 504,
    test: int = 126,
    *,
    gap: int = 0,
    anchored: bool = False,
    choose: str = "sharpe",
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> "WalkForward":
    """Trade, in one account, whichever setting did best on the bars just before.

    Args:
        prices: `Prices`, or anything that `load` takes.
        build: Takes a setting as keyword arguments, and returns `(signal, sizer)`.
        grid: Each parameter's values, by name. Every combination is a setting.
        train: The bars that each choice is made on.
        test: The bars that it is then traded for.
        gap: The bars left out between the two.
        anchored: Whether every training window begins where the first does.
        choose: The metric to maximise: "sharpe", "sortino", "calmar", "cagr", "total_return" or
            "max_drawdown".
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar.
        options: Those of `backtest`. `start` is the first bar to train on.
    """
    choose = one_of("choose", choose, CRITERIA)
    study = Study(prices, build, grid, options)
    setup = study.setup()
    windows = lay_windows(setup, train, test, gap, anchored)
    standings = rank_all(study, windows, choose, executor, progress)
    notes = failures(study.grid, standings.errors)
    if idle := int((standings.chosen == CASH).sum()):
        if idle == len(windows) and len(standings.errors) == len(study.grid):
            raise all_failed(study.grid, standings.errors)
        notes.append(f"No setting could trade in {idle:,} window(s), and the account held cash.")
    setup.notes += notes
    with warnings.catch_warnings(action="ignore", category=BacktestWarning):
        run = setup.result(run_relay(study, setup, windows, standings))
    for note in run.notes[len(study.prices.notes) :]:
        warnings.warn(note, BacktestWarning, stacklevel=2)
    plan = {"train": train, "test": test, "gap": gap, "anchored": bool(anchored), "choose": choose}
    names = {"signal": f"Walk-forward over {study.grid}", "sizer": "each choice's sizer"}
    assumptions = run.assumptions | names | {"walk_forward": plan}
    result = WalkForward(run.history, assumptions, list(run.notes))
    result.record(study, windows, standings)
    return result


def rank_all(
    study: Study, windows: list[Window], choose: str, executor: Executor | None, progress: bool
) -> Standings:
    standings, tasks = Standings(len(windows)), study.tasks(worker_count(executor))
    work = partial(rank_settings, study, [window.train for window in windows], choose)
    label = f"Ranking {study.grid}" if progress else None
    with (
        progress_bar(label, len(study.grid)) as advance,
        closing(as_finished(work, tasks, executor)) as finished,
    ):
        for task, outcome in finished:
            if isinstance(error := outcome.exception(), Exception):
                raise BacktestError(f"A worker failed. {in_words(error)}") from error
            standings.update(outcome.result())
            advance(len(tasks[task]))
    return standings


class WalkForward(Result):
    """An ordinary result, with the choices that made it."""

    choices: pd.DataFrame
    """A row a window: its dates, the setting chosen, and the metric before and after."""
    settings: pd.DataFrame
    """A row a setting: its mean metric in training, how often it was chosen, and any error."""

    def record(self, study: Study, windows: list[Window], standings: Standings) -> None:
        self.grid, time, chosen = study.grid, study.prices.time, standings.chosen
        bars = np.array([(*train[:2], test.first + 1, test.last) for train, test in windows])
        dates = pd.DataFrame({name: time[bars[:, place]] for place, name in enumerate(DATES)})
        traded = np.flatnonzero(chosen != CASH)
        settings = self.grid.frame(chosen[traded], COLUMNS).assign(row=chosen[traded])
        if len(traded) < len(windows):  # whole numbers stay whole beside a missing one
            settings = settings.convert_dtypes()
        self.choices = dates.join(settings.set_axis(traded)).rename_axis("window")
        self.choices["in_sample"] = np.where(chosen == CASH, np.nan, standings.scores)
        self.choices["out_of_sample"] = self._test_scores(windows)
        numbers = np.arange(len(self.grid))
        self.settings = self.grid.frame(numbers, COLUMNS).rename_axis("row")
        self.settings["in_sample"] = pd.Series(standings.means, dtype=float)
        self.settings["chosen"] = np.bincount(chosen[traded], minlength=len(numbers))
        self.settings["error"] = [standings.errors.get(number, "") for number in numbers.tolist()]

    def _test_scores(self, windows: list[Window]) -> list[float]:
        """Of the account itself, so they count what each switch cost."""
        history, choose = self.history, self.assumptions["walk_forward"]["choose"]
        values = np.concatenate([np.full(history.bars.start + 1, self.capital), history.value[1:]])
        last = len(values) - 1  # ruin may end the account early
        spans = [
            test if test.last <= last else Span.of(history.tape, test.first, last)
            for _, test in windows
            if test.first < last
        ]
        return [span.score(choose, values) for span in spans] + [np.nan] * (
            len(windows) - len(spans)
        )

    def report(self, path: Place = "walk-forward.html", title: str | None = None) -> Path:
        page = walk_page(self)
        return replace(page, title=page.title if title is None else title).write(path)

    @cached_property
    def figures(self) -> dict[str, Any]:
        return walk_page(self).figures()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | self._plain_choices()

    def save(self, path: Place) -> Path:
        """`Result.load` gives a plain result, with the choices among its `assumptions`."""
        assumptions = self.assumptions | self._plain_choices()
        return Result(self.history, assumptions, list(self.notes)).save(path)

    def _plain_choices(self) -> dict[str, Any]:
        return {"choices": as_json(self.choices.to_dict("records"))}

    def __repr__(self) -> str:
        return short_walk_page(self).text()

    def _repr_html_(self) -> str:
        return short_walk_page(self)._repr_html_()
