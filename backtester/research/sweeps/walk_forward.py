"""`walk_forward`: choose on one window, and trade the next."""

import warnings
from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.errors import BacktestError, BacktestWarning, ParameterError, one_of
from backtester.options import RunOptions, lists_run_options
from backtester.report.files import Place, as_json
from backtester.report.page import Page
from backtester.report.titles import strategy_name
from backtester.research.parallel import as_finished, progress_bar, worker_count
from backtester.research.sweeps.folds import BarRange, Fold, make_folds
from backtester.research.sweeps.recording import SignalCache
from backtester.research.sweeps.runner import Runner
from backtester.research.sweeps.selection import CASH, CRITERIA, Ranking, rank_settings
from backtester.research.sweeps.stitching import stitch
from backtester.research.sweeps.study import Study, failure_reason
from backtester.research.sweeps.walk_page import confidences, short_walk_page, walk_page
from backtester.run import Result

DATES = ("train_start", "train_end", "test_start", "test_end")
COLUMNS = (*DATES, "row", "in_sample", "out_of_sample", "chosen", "error")


@lists_run_options
def walk_forward(
    prices: Any,
    build: Any,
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
        build: Takes a setting as keyword arguments, and returns a signal or `(signal, sizer)`.
            A function of `bars` is the signal, and the setting fills its other parameters.
        grid: Each parameter's values, by name. Every combination is a setting. Of the options
            below, it may vary `rebalance`, as in `sweep`.
        train: The bars that each choice is made on. The default is 504. The first window begins
            at `start`.
        test: The bars that it is then traded for. The default is 126.
        gap: The bars left out between the two. The default is 0.
        anchored: Whether every training window begins where the first does. The default is False.
        choose: The metric to maximise: "sharpe", the default, "sortino", "calmar", "cagr",
            "total_return" or "max_drawdown".
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar. The default is True.
        {options}

    Example:
        >>> from backtester import walk_forward
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI
        >>> prices = sample("MTUM")
        >>> result = walk_forward(prices, RSI, {"period": [5, 20]}, train=504, test=252)
        >>> result.choices["test_start"][0] == prices.time[504]
        True
    """
    choose = one_of("choose", choose, CRITERIA)
    study = Study(prices, build, grid, options)
    refuse_account_options(study.option_names)
    setup = study.setup()
    windows = make_folds(setup, train, test, gap, anchored)
    ranking = rank_all(study, windows, choose, executor, progress)
    refuse_account_options(ranking.varied)
    notes = study.notes(ranking.errors)
    if idle := int((ranking.chosen == CASH).sum()):
        if idle == len(windows) and len(ranking.errors) == len(study.grid):
            raise study.all_failed(ranking.errors)
        notes.append(f"No setting could trade in {idle:,} window(s), and the account held cash.")
    setup.notes += notes
    with warnings.catch_warnings(action="ignore", category=BacktestWarning):
        run = setup.result(stitch(study, setup, windows, ranking))
    quiet = {*study.prices.notes, *setup.rates.notes(setup.tape.instants[run.history.bars])}
    for note in run.notes:
        if note not in quiet:
            warnings.warn(note, BacktestWarning, stacklevel=2)
    plan = {"train": train, "test": test, "gap": gap, "anchored": bool(anchored), "choose": choose}
    plan["latest"] = strategy_name(run.assumptions["signal"], run.assumptions["sizer"])
    names = {"signal": f"Walk-forward over {study.grid}", "sizer": "each choice's sizer"}
    if ranking.varied:
        names["rebalance"] = "as each choice has it"
    assumptions = run.assumptions | names | {"walk_forward": plan}
    result = WalkForward(run.history, assumptions, list(run.notes))
    result._record(study, windows, ranking)
    return result


def refuse_account_options(varied: Collection[str]) -> None:
    if others := sorted(set(varied) - {"rebalance"}):
        raise ParameterError(
            f"walk_forward trades one account, so it cannot vary {others[0]}. Of the options it "
            "varies only rebalance. Give that one a single value, or compare its values with sweep."
        )


def rank_all(
    study: Study, windows: list[Fold], choose: str, executor: Executor | None, progress: bool
) -> Ranking:
    ranking, tasks = Ranking(len(windows)), study.tasks(worker_count(executor))
    runner = Runner(study, SignalCache())
    work = partial(rank_settings, runner, [window.train for window in windows], choose)
    label = f"Ranking {study.grid}" if progress else None
    with (
        progress_bar(label, len(study.grid)) as advance,
        closing(as_finished(work, tasks, executor)) as finished,
    ):
        for task, outcome in finished:
            if isinstance(error := outcome.exception(), Exception):
                raise BacktestError(f"A worker failed. {failure_reason(error)}") from error
            ranking.update(outcome.result())
            advance(len(tasks[task]))
    return ranking


class WalkForward(Result):
    """An ordinary `Result`, with the choices that made it. `walk_forward` makes one.

    Attributes:
        choices: A row a window: its dates, the setting chosen, and the metric before and after.
        settings: A row a setting: its mean metric in training, how often it was chosen, and any
            error.

    Example:
        >>> from backtester import walk_forward
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI
        >>> result = walk_forward(sample("MTUM"), RSI, {"period": [5, 20]})
        >>> int(result.settings["chosen"].sum()) == len(result.choices)
        True
    """

    choices: pd.DataFrame
    settings: pd.DataFrame

    def _record(self, study: Study, windows: list[Fold], ranking: Ranking) -> None:
        self.grid, time, chosen = study.grid, study.prices.time, ranking.chosen
        bars = np.array([(*train[:2], test.first + 1, test.last) for train, test in windows])
        dates = pd.DataFrame({name: time[bars[:, place]] for place, name in enumerate(DATES)})
        traded = np.flatnonzero(chosen != CASH)
        settings = self.grid.frame(chosen[traded], COLUMNS).assign(row=chosen[traded])
        if len(traded) < len(windows):  # whole numbers stay whole beside a missing one
            settings = settings.convert_dtypes()
        self.choices = dates.join(settings.set_axis(traded)).rename_axis("window")
        self.choices["in_sample"] = np.where(chosen == CASH, np.nan, ranking.scores)
        self.choices["out_of_sample"] = self._test_scores(windows)
        numbers = np.arange(len(self.grid))
        self.settings = self.grid.frame(numbers, COLUMNS).rename_axis("row")
        self.settings["in_sample"] = pd.Series(ranking.means, dtype=float)
        self.settings["chosen"] = np.bincount(chosen[traded], minlength=len(numbers))
        self.settings["error"] = [ranking.errors.get(number, "") for number in numbers.tolist()]

    def _test_scores(self, windows: list[Fold]) -> list[float]:
        """Of the account itself, so they count what each switch cost."""
        history, choose = self.history, self.assumptions["walk_forward"]["choose"]
        values = np.concatenate([np.full(history.bars.start + 1, self.capital), history.value[1:]])
        last = len(values) - 1  # ruin may end the account early
        spans = [
            test if test.last <= last else BarRange.of(history.tape, test.first, last)
            for _, test in windows
            if test.first < last
        ]
        return [span.score(choose, values) for span in spans] + [np.nan] * (
            len(windows) - len(spans)
        )

    def report(self, path: Place = "walk-forward.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write. The default is "walk-forward.html".
            title: The page's heading. The default counts the settings.
        """
        return super().report(path, title)

    def to_dict(self) -> dict[str, Any]:
        """That of any result, with the `choices` and the `confidence`."""
        own = {"answer": self._short_page().opening, "confidence": confidences(self)}
        return super().to_dict() | self._plain_choices() | dict(as_json(own))

    def save(self, path: Place) -> Path:
        """Keep the run. `Result.load` gives a plain result, with `assumptions["choices"]`.

        Args:
            path: The file to write.
        """
        assumptions = self.assumptions | self._plain_choices()
        return Result(self.history, assumptions, list(self.notes)).save(path)

    def _page(self) -> Page:
        return walk_page(self, self.choices, self.grid, self.settings["in_sample"])

    def _plain_choices(self) -> dict[str, Any]:
        return {"choices": as_json(self.choices.to_dict("records"))}

    def _short_page(self) -> Page:
        return short_walk_page(self, self.choices, self.grid, self.settings["in_sample"])
