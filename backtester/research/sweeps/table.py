"""`SweepTable`: a row a setting, and how much of the winner is luck."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, Records
from backtester.errors import BacktestError, BacktestWarning, ParameterError, whole
from backtester.market.calendar import bar_name
from backtester.research.sweeps import overfitting
from backtester.research.sweeps.deflated_sharpe import (
    deflated_sharpe,
    expected_best,
    independent_trials,
)
from backtester.research.sweeps.profiles import ALPHA_SKETCH, SKETCH, SQUARES, SUMS
from backtester.research.sweeps.scoring import FIGURES, ScoredRows
from backtester.research.sweeps.study import Study
from backtester.run import Result
from backtester.run.setup import Setup

COLUMNS = (*FIGURES, "deflated_sharpe", "alpha", "deflated_alpha", "ruined", "note", "error")


class SweepTable:
    """A sweep's figures, without its pages."""

    def __init__(self, study: Study, scores: ScoredRows) -> None:
        self.grid, self._study, self._scores = study.grid, study, scores
        self.interrupted = scores.interrupted
        self._scored = np.flatnonzero(scores.rows["start"] >= 0)
        if self.interrupted:
            self._scored = self._scored[have_usual_start(scores.rows[self._scored])]
        rows = self._rows = scores.rows[self._scored]
        setup = study.setup()
        starts, stops = (rows["start"], rows["stop"]) if len(rows) else ([0], [setup.stop])
        self._span = slice(int(np.min(starts)), int(np.max(stops)))
        self._same_dates = not (np.ptp(starts) or np.ptp(stops))
        self._bars = int(rows["bars"].max(initial=0))
        self.time = study.prices.time[self._span]
        self.start: pd.Timestamp = self.time[0]
        self.independent_trials = self._trials(SKETCH)
        self.table = self._table()
        self._warnings = self._notes(setup)
        rate_notes = setup.rates.notes(setup.tape.instants[self._span])
        self.notes = (*study.prices.notes, *self._warnings, *rate_notes)

    def _trials(self, part: slice) -> float:
        sketches = self._scores.profiles[self._scored, part]
        if not self._same_dates:  # put each bar's return in the same sum
            places = np.arange(sketches.shape[1]) - self._rows["start"][:, None] + self._span.start
            sketches = np.take_along_axis(sketches, places % sketches.shape[1], axis=1)
        return independent_trials(sketches[:, : self._bars])

    def _table(self) -> pd.DataFrame:
        scores = self._scores
        numbers = np.union1d(self._scored, np.fromiter(scores.errors, np.int64))
        rows, alpha_trials = scores.rows[numbers], self._trials(ALPHA_SKETCH)
        with np.errstate(invalid="ignore"):
            sharpe = rows["sharpe"] / np.sqrt(rows["bars_per_year"])
        figures = {name: rows[name] for name in FIGURES} | {
            "deflated_sharpe": deflated(rows, sharpe, "", self.independent_trials),
            "alpha": rows["alpha"]
            * rows["bars_per_year"]
            * rows["alpha_bars"]
            / rows["bars"].clip(1),
            "deflated_alpha": deflated(rows, rows["appraisal"], "alpha_", alpha_trials),
        }
        figures = {name: np.where(rows["start"] < 0, np.nan, x) for name, x in figures.items()}
        texts = {
            name: pd.array([texts.get(number, "") for number in numbers.tolist()], dtype="str")
            for name, texts in (("note", scores.notes), ("error", scores.errors))
        }
        columns = self.grid.columns(numbers, COLUMNS) | figures | {"ruined": rows["ruined"]} | texts
        return pd.DataFrame(columns, pd.Index(numbers, name="row"))

    def _notes(self, setup: Setup) -> list[str]:
        study, span = self._study, self._span
        notes = setup.notes * (span.stop == setup.stop) + study.notes(self._scores.errors)
        if len(self._scored):
            notes += self._rate_notes(setup)
        if self.interrupted:
            notes.append(f"Interrupted: {len(self.table):,} of {len(self.grid):,} rows are kept.")
        if not self._same_dates:
            notes.append("The rows cover different dates, so they also differ in their markets.")
        elif len(self._scored) and span.start - self._rows["first"].max() > len(self.time):
            slowest = self.grid.name(int(self._scores.rows["ready"].argmax()))
            notes.append(
                f"All rows begin on {bar_name(self.start)}, after most of the bars, because "
                f"{slowest} is not ready before then."
            )
        elif setup.options.start is None and 0 < setup.first == span.start:
            notes.append(f"All rows begin on {bar_name(self.start)}, with half the assets listed.")
        return notes

    def _rate_notes(self, setup: Setup) -> list[str]:
        """Only the final dates show whether each cash rate covers them."""
        study, tape, rates = self._study, setup.tape, [setup.rates]
        if "cash_rate" in study.option_names:
            axis, values = list(self.grid.values).index("cash_rate"), self.grid.values["cash_rate"]
            used = np.unique(np.unravel_index(self._scored, self.grid.shape)[axis])
            rates = [study.setup({"cash_rate": values[place]}).rates for place in used]
        span = self.time, tape.instants[self._span], tape.is_intraday
        return list(dict.fromkeys(note for rate in rates for note in rate.check_cover(*span)))

    @cached_property
    def _ranked(self) -> pd.Index:
        if not len(self._scored):
            raise BacktestError("The sweep was interrupted before any setting had finished.")
        scored = self.table.loc[self._scored, ["ruined", "sharpe"]]
        return scored.sort_values(["ruined", "sharpe"], ascending=[True, False]).index

    def top(self, count: int = 10) -> pd.DataFrame:
        """The rows with the highest Sharpe ratios. Ruin comes last, whatever its ratio.

        Args:
            count: How many rows. The default is 10.
        """
        return self.table.loc[self._ranked[:count]]

    @property
    def best(self) -> pd.Series:
        """The first of the `top` rows."""
        return self.top(1).iloc[0]

    @property
    def best_row(self) -> int:
        """The number of the `best` row."""
        return int(self._ranked[0])

    @cached_property
    def winner(self) -> Result:
        """The best row in full."""
        with warnings.catch_warnings(action="ignore", category=BacktestWarning):  # on the page
            return self.result()

    @property
    def lucky_sharpe(self) -> float:
        """The annual Sharpe ratio to expect of the best setting, if none had any skill."""
        best = self._scores.rows[self.best_row]
        bars = self._bars if self._same_dates else best["bars"]
        deviation = math.sqrt(best["bars_per_year"] / max(bars - 1, 1))
        return expected_best(self.independent_trials) * deviation

    @cached_property
    def splits(self) -> pd.DataFrame:
        """For each half of the bars: its winner's annual Sharpe ratio there and on the rest."""
        blocks = overfitting.block_count(self._bars) if self._same_dates else 0
        profiles = self._scores.profiles
        sums, squares = (profiles[self._scored, part][:, :blocks] for part in (SUMS, SQUARES))
        root = math.sqrt(self._scores.rows["bars_per_year"][self.best_row])
        return overfitting.cross_validate(sums, squares, self._bars) * [root, root, 1]

    @property
    def overfitting_probability(self) -> float:
        """How often the winner on half of the bars is below the median on the other half."""
        return overfitting.overfitting_probability(self.splits)

    def result(self, row: int | None = None, /, **setting: Any) -> Result:
        """A row in full, by its number or by its parameters. The default is the best.

        Args:
            row: Its number in `table`.
            setting: A value for each name of the grid, in place of `row`.
        """
        if row is not None and setting:
            raise ParameterError("Give a row's number or its parameters, not both.")
        if row is None:
            row = self.grid.number(setting) if setting else self.best_row
        row = whole("The row", row, at_least=0, at_most=len(self.grid) - 1)
        signal, sizer, options = self._study.strategy(row)
        first = self._scores.rows["start"][row] if row in self._scored else self._span.start
        setup = self._study.setup(options | {"start": self._study.prices.time[first]})
        clock = setup.clock(signal, sizer)
        clock.run(setup.first, setup.stop)
        return setup.result(clock)


def deflated(rows: Records, sharpe: Floats, prefix: str, trials: float) -> Floats:
    """Without skill, a Sharpe ratio per bar has a variance of 1 / (bars − 1). Ruin scores zero."""
    bars, skewness, kurtosis = (rows[prefix + name] for name in ("bars", "skewness", "kurtosis"))
    variance = 1 / np.maximum(bars - 1, 1)
    confidence = deflated_sharpe(sharpe, bars, skewness, kurtosis, trials, variance)
    return np.where(rows["ruined"], 0.0, confidence)


def have_usual_start(rows: Records) -> Flags:
    """An interrupted sweep may have rows that began on other dates than most did."""
    delays = np.where(rows["start"] > rows["first"], rows["start"], 0)
    usual = np.bincount(delays, minlength=1).argmax()
    return np.asarray(rows["start"] == np.maximum(rows["first"], usual), bool)
