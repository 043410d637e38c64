"""`RaceComparison`: what simulated learners did, beside what theory expects of them."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints
from backtester.games import theory
from backtester.games.learners import Learner
from backtester.games.race import race_growth, race_kelly, riskless_growth
from backtester.games.race_pages import race_page
from backtester.report.files import Place
from backtester.report.page import Page, Reportable

KELLY = "Kelly"
MEASURES = ("log_wealth", "regret", "growth", "claimed_growth")
TOLERANCE = 1e-12  # growth this near to the null strategy's is no better than it


class TrialStatistics:
    """One gambler's log wealth in each trial, and the means and standard errors so far."""

    def __init__(self, points: int, trials: int) -> None:
        self.log_wealth = np.zeros(trials)
        self.means, self.errors = np.zeros((2, len(MEASURES), points))

    def record(self, point: int, ideal: Floats, growth: Floats, claimed: Floats) -> None:
        rows = np.empty((len(MEASURES), len(ideal)))
        rows[0] = self.log_wealth
        rows[1] = ideal - self.log_wealth
        rows[2] = growth
        rows[3] = claimed
        with np.errstate(invalid="ignore"):  # a ruined or a single trial leaves no error to state
            self.means[:, point] = means = rows.sum(axis=1) / len(ideal)
            rows -= means[:, None]
            self.errors[:, point] = np.sqrt(np.vecdot(rows, rows) / len(ideal) / (len(ideal) - 1))


class RaceComparison(Reportable):
    """What `simulate_races` returns. Its curves are means over trials, as race × gambler.

    Args:
        p: Each horse's chance of winning.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        learners: The learners, by name.
        times: The numbers of races at which the curves were recorded.
        statistics: Each gambler's means and standard errors at those times, by name.

    Example:
        >>> from backtester.games import Null, simulate_races
        >>> run = simulate_races([0.6, 0.4], [2, 2], Null(), races=10, trials=5)
        >>> run.growth.iloc[-1].round(4).tolist()
        [0.0201, 0.0]
    """

    def __init__(
        self,
        p: Floats,
        odds: Floats,
        learners: dict[str, Learner],
        times: Ints,
        statistics: dict[str, TrialStatistics],
    ) -> None:
        self.p, self.odds, self.learners = p, odds, learners
        self._times, self._statistics = pd.Index(times, name="races"), statistics
        self.races, self.trials = int(times[-1]), len(statistics[KELLY].log_wealth)

    @cached_property
    def log_wealth(self) -> pd.DataFrame:
        return self._curves("log_wealth", "means")

    @cached_property
    def regret(self) -> pd.DataFrame:
        """Kelly's log wealth less the gambler's, on the same races."""
        return self._curves("regret", "means")

    @cached_property
    def growth(self) -> pd.DataFrame:
        """The true expected growth of the stakes for the next race."""
        return self._curves("growth", "means")

    @cached_property
    def claimed_growth(self) -> pd.DataFrame:
        """The growth that the gambler expects of them. At fair odds, its estimate of the edge."""
        return self._curves("claimed_growth", "means")

    @cached_property
    def errors(self) -> pd.DataFrame:
        """The curves' standard errors, as in `errors["regret"]`."""
        return pd.concat({name: self._curves(name, "errors") for name in MEASURES}, axis=1)

    @cached_property
    def final(self) -> pd.DataFrame:
        """Each trial's log wealth after the last race."""
        return pd.DataFrame(
            {name: gambler.log_wealth for name, gambler in self._statistics.items()}
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row a gambler. Theory is NaN where there is none, as is a time that was not reached."""
        rows = {name: self._measured(name) | self._expected(name) for name in self._statistics}
        return pd.DataFrame.from_dict(rows, orient="index")

    def to_dict(self) -> dict[str, Any]:
        """The field, Kelly's bet on it, and `table`."""
        return {
            "p": self.p.tolist(),
            "odds": self.odds.tolist(),
            "kelly_stakes": race_kelly(self.p, self.odds).tolist(),
            "kelly_growth": race_growth(self.p, self.odds),
            "races": self.races,
            "trials": self.trials,
            "gamblers": self.table.to_dict("index"),
        }

    def _page(self) -> Page:
        return race_page(
            self.p,
            self.odds,
            self.trials,
            self.table,
            log_wealth=self.log_wealth,
            regret=self.regret,
            next_growth=self.growth,
        )

    def report(self, path: Place, title: str | None = None) -> Path:
        """Write the tables and the charts as one HTML page.

        Args:
            path: The file to write.
            title: The page's heading. The default names its subject.
        """
        return self._write(path, title)

    def _curves(self, measure: str, kind: str) -> pd.DataFrame:
        row = MEASURES.index(measure)
        columns = {name: getattr(gambler, kind)[row] for name, gambler in self._statistics.items()}
        return pd.DataFrame(columns, self._times)

    def _measured(self, name: str) -> dict[str, float]:
        gambler = self._statistics[name]
        lead, margin = gambler.means[2] - riskless_growth(self.odds), 1.96 * gambler.errors[2]
        return {
            "log_wealth": gambler.means[0, -1],
            "log_wealth_error": gambler.errors[0, -1],
            "chance_of_loss": (gambler.log_wealth < -1e-9).mean(),
            "regret": gambler.means[1, -1],
            "regret_error": gambler.errors[1, -1],
            "learning_time": self._crossing_time(lead),
            "learning_time_low": self._crossing_time(lead + margin),
            "learning_time_high": self._crossing_time(lead - margin),
        }

    def _expected(self, name: str) -> dict[str, float]:
        learner: Any = self.learners.get(name)
        regret = exact = formula = math.nan
        if theory.has_theory(learner, self.odds):
            regret = theory.expected_regret(self.p, self.odds, learner, self.races)
            exact = theory.learning_time(self.p, self.odds, learner, exact=True)
            formula = theory.learning_time(self.p, self.odds, learner)
        return {
            "regret_exact": regret,
            "learning_time_exact": exact,
            "learning_time_formula": formula,
        }

    def _crossing_time(self, lead: Floats) -> float:
        """The first whole race from which `lead` stays above zero, between the points kept."""
        behind = np.flatnonzero(~(lead > TOLERANCE))
        if not len(behind):
            return 0.0
        if (last := behind[-1]) == len(lead) - 1:
            return math.nan
        start, stop = self._times[last], self._times[last + 1]
        share = 1 - lead[last + 1] / (lead[last + 1] - min(lead[last], 0))
        return float(min(np.floor(start + share * (stop - start)) + 1, stop))
