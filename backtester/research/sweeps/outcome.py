"""`Sweep`: a row a setting, and how much of the winner is luck."""

import math
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.errors import BacktestError, BacktestWarning, ParameterError, whole
from backtester.market.calendar import bar_name
from backtester.report.files import Place, as_json
from backtester.research.sweeps import deflated_sharpe, overfitting
from backtester.research.sweeps.page import short_page, sweep_page
from backtester.research.sweeps.scoring import FIGURES, SKETCH, SQUARES, SUMS, Scores
from backtester.research.sweeps.study import Study, failures
from backtester.run import Result

COLUMNS = (*FIGURES, "deflated_sharpe", "ruined", "note", "error")


class Sweep:
    """docs/research.md defines each figure."""

    def __init__(self, study: Study, scores: Scores) -> None:
        self.grid, self._study, self._scores = study.grid, study, scores
        self.interrupted = scores.interrupted
        """Whether Ctrl-C left some settings out."""
        starts = scores.rows["start"]
        # An interrupted sweep may have rows from other dates, and keeps those that most share.
        self._first = int(np.bincount(starts[starts >= 0], minlength=1).argmax()) or study.first
        self._scored = np.flatnonzero(starts == self._first)
        self._bars = int(scores.rows["bars"][self._scored].max(initial=0))
        self.time = study.prices.time[self._first : study.stop]
        """The bars on which every row is scored."""
        self.start: pd.Timestamp = self.time[0]
        """With `start=` this, `backtest` gives any row again."""
        self.independent_trials = deflated_sharpe.independent_trials(
            scores.profiles[self._scored, SKETCH][:, : self._bars]
        )
        """The count of settings, with near copies counted as one."""
        self.table = self._table()
        """A row a setting, in the grid's order."""
        self.notes = (*study.prices.notes, *self._notes())

    def _table(self) -> pd.DataFrame:
        scores = self._scores
        numbers = np.union1d(self._scored, np.fromiter(scores.errors, np.int64))
        rows = scores.rows[numbers]
        figures = {name: np.where(rows["start"] < 0, np.nan, rows[name]) for name in FIGURES}
        with np.errstate(invalid="ignore"):
            sharpe = figures["sharpe"] / np.sqrt(rows["bars_per_year"])
        shape = rows["bars"], rows["skewness"], rows["kurtosis"]
        deflated = deflated_sharpe.deflated_sharpe(
            sharpe, *shape, self.independent_trials, self._variance
        )
        figures |= {"deflated_sharpe": np.where(rows["ruined"], 0.0, deflated)}
        texts = {
            name: pd.array([texts.get(number, "") for number in numbers.tolist()], dtype="str")
            for name, texts in (("note", scores.notes), ("error", scores.errors))
        }
        measured = pd.DataFrame({**figures, "ruined": rows["ruined"], **texts}, numbers)
        return pd.concat([self.grid.frame(numbers, COLUMNS), measured], axis=1).rename_axis("row")

    def _notes(self) -> list[str]:
        study, scores = self._study, self._scores
        setup = study.setup()
        notes = setup.notes + failures(self.grid, scores.errors)
        if len(self._scored):
            instants = setup.tape.instants[self._first : study.stop]
            notes += study.options.rates.check_cover(self.time, instants, setup.tape.is_intraday)
        if self.interrupted:
            notes.append(f"Interrupted: {len(self.table):,} of {len(self.grid):,} rows are kept.")
        if self._first - study.first > study.stop - self._first:
            slowest = self.grid.name(int(scores.rows["earliest"].argmax()))
            notes.append(
                f"All rows begin on {bar_name(self.start)}, after most of the bars, because "
                f"{slowest} is not ready before then."
            )
        return notes

    @property
    def _variance(self) -> float:
        """Of a Sharpe ratio per bar, where there is no skill."""
        return 1 / max(self._bars - 1, 1)

    @property
    def _root(self) -> float:
        return math.sqrt(self._scores.rows["bars_per_year"][self.best_row])

    @cached_property
    def _ranked(self) -> pd.Index:
        if not len(self._scored):
            raise BacktestError("The sweep was interrupted before any setting had finished.")
        scored = self.table.loc[self._scored, ["ruined", "sharpe"]]
        return scored.sort_values(["ruined", "sharpe"], ascending=[True, False]).index

    def top(self, count: int = 10) -> pd.DataFrame:
        """The rows with the highest Sharpe ratios. Ruin comes last, whatever its ratio."""
        return self.table.loc[self._ranked[:count]]

    @property
    def best(self) -> pd.Series:
        """The first of the `top` rows."""
        return self.top(1).iloc[0]

    @property
    def best_row(self) -> int:
        return int(self._ranked[0])

    @cached_property
    def winner(self) -> Result:
        """The best row in full."""
        with warnings.catch_warnings(action="ignore", category=BacktestWarning):  # on the page
            return self.result()

    @property
    def lucky_sharpe(self) -> float:
        """The annual Sharpe ratio to expect of the best setting, if none had any skill."""
        return (
            deflated_sharpe.expected_best(self.independent_trials)
            * math.sqrt(self._variance)
            * self._root
        )

    @cached_property
    def splits(self) -> pd.DataFrame:
        """For each half of the bars: its winner's annual Sharpe ratio there and on the rest."""
        blocks, profiles = overfitting.block_count(self._bars), self._scores.profiles
        sums, squares = (profiles[self._scored, part][:, :blocks] for part in (SUMS, SQUARES))
        return overfitting.cross_validate(sums, squares, self._bars) * [self._root, self._root, 1]

    @property
    def overfitting_probability(self) -> float:
        """How often the winner on half of the bars is below the median on the other half."""
        return overfitting.overfitting_probability(self.splits)

    def result(self, row: int | None = None, /, **setting: Any) -> Result:
        """A row in full, by its number or by its parameters. The default is the best."""
        if row is not None and setting:
            raise ParameterError("Give a row's number or its parameters, not both.")
        if row is None:
            row = self.grid.number(setting) if setting else self.best_row
        row = whole("The row", row, at_least=0, at_most=len(self.grid) - 1)
        setup = self._study.setup()
        setup.first = self._first
        clock = setup.clock(*self._study.strategy(row))
        clock.run(setup.first, setup.stop)
        return setup.result(clock)

    def report(self, path: Place = "sweep.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline."""
        page = sweep_page(self)
        return replace(page, title=page.title if title is None else title).write(path)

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
