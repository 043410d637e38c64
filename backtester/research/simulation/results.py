"""What `simulate` returns."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.data.prices import Prices
from backtester.errors import ParameterError, number, one_of, whole
from backtester.report.files import Place, as_json
from backtester.report.page import Page, Reportable
from backtester.research.simulation import page
from backtester.research.simulation.fractions import FRACTIONS, at_fraction
from backtester.research.simulation.outcomes import COLUMNS, PERCENTILES, outcomes_of, summary_of
from backtester.research.simulation.preparation import Description
from backtester.research.simulation.runner import Candidate, PathRunner
from backtester.run import Result, backtest
from backtester.sizers import Kelly

MOST_FRACTIONS = 20


class Simulation(Reportable):
    """One strategy's accounts, on many paths. `simulate` makes one.

    Wealth is real: it is in the money of the day on which the account opens.

    Attributes:
        outcomes: A row a path: `final` and `final_nominal` wealth; `max_drawdown` and the `lowest`
            real value as a share of the capital, both before deposits and withdrawals; and
            `depleted_after`, the years until the money ran out, or NaN.
        wealth: Path × year, at each year's end or, up to three years, at each month's.
        notes: What a reader of these figures should know.

    Example:
        >>> from backtester import simulate
        >>> from backtester.data import sample
        >>> future = simulate(sample(), {"KO": 0.6, "PEP": 0.4}, years=5, paths=20)
        >>> future.percentiles.columns.tolist(), future.success_rate
        ([5, 25, 50, 75, 95], 1.0)
    """

    def __init__(
        self, runner: PathRunner, candidate: Candidate, about: Description, rows: Floats
    ) -> None:
        self._runner, self._candidate, self._about = runner, candidate, about
        paths, years = runner.source.labels, pd.Index(about.settings.steps / 12, name="year")
        self.outcomes = pd.DataFrame(rows[:, : len(COLUMNS)], paths, list(COLUMNS))
        self.wealth = pd.DataFrame(rows[:, len(COLUMNS) :], paths, years)
        self.notes = about.notes
        self._trade_off: pd.DataFrame | None = None

    @property
    def final(self) -> pd.Series:
        """The real wealth at the end of each path. It is 0 where the money ran out."""
        return self.outcomes["final"]

    @property
    def success_rate(self) -> float:
        """The share of paths on which the money lasts."""
        return float(self.outcomes["depleted_after"].isna().mean())

    @cached_property
    def percentiles(self) -> pd.DataFrame:
        """Real wealth, year × percentile: 5, 25, 50, 75 and 95."""
        values = np.percentile(self.wealth, PERCENTILES, axis=0).T
        return pd.DataFrame(values, self.wealth.columns, pd.Index(PERCENTILES, name="percentile"))

    @property
    def summary(self) -> pd.Series:
        """The main figures. Low and bad are the worst 5% of paths, and high the best 5%."""
        return summary_of(self.outcomes)

    @property
    def sentences(self) -> list[str]:
        """The answer in words."""
        return page.sentences(self._about, self.outcomes)

    def trade_off(
        self,
        fractions: Iterable[float] = FRACTIONS,
        *,
        executor: Executor | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """`summary` for larger and smaller bets, on the same paths. The page then shows it too.

        Args:
            fractions: For a Kelly sizer, its `fraction`. For any other, multiples of its weights.
                The default is 0.25, 0.5, 0.75, 1, 1.5 and 2.
            executor: As in `simulate`. The default uses all cores.
            progress: Whether a terminal or a notebook shows a bar. The default is True.
        """
        sizes = checked_fractions(fractions)
        resized = (at_fraction(self._candidate.sizer, fraction) for fraction in sizes)
        candidates = [self._candidate._replace(sizer=s, scale=scale) for s, scale in resized]
        rows = self._runner.map(partial(outcomes_of, candidates), executor, progress)
        tables = (pd.DataFrame(x[:, : len(COLUMNS)], columns=COLUMNS) for x in rows.swapaxes(0, 1))
        self._trade_off = pd.DataFrame(map(summary_of, tables), pd.Index(sizes, name="fraction"))
        vars(self).pop("figures", None)
        return self._trade_off

    def prices(self, path: int) -> Prices:
        """One path's prices: the real past, and then its future.

        Args:
            path: Its row in `outcomes`, counted from 0.
        """
        return self._runner.source.prices(self._checked(path))

    def options(self, path: int) -> dict[str, Any]:
        """The options with which `backtest` repeats a path: its dates, cash rate and inflation.

        Args:
            path: Its row in `outcomes`, counted from 0.
        """
        return {**self._about.options, **self._runner.source.options(self._checked(path))}

    def result(self, path: int) -> Result:
        """One path in full, as a backtest.

        Args:
            path: Its row in `outcomes`, counted from 0.
        """
        return backtest(self.prices(path), *self._candidate[:2], **self.options(path))

    def _checked(self, path: int) -> int:
        return whole("path", path, at_least=0, at_most=len(self.outcomes) - 1)

    def report(self, path: Place = "future.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline. For a Kelly sizer it runs `trade_off` first.

        Args:
            path: The file to write. The default is "future.html".
            title: The page's heading. The default names the strategy.
        """
        if self._trade_off is None and isinstance(self._candidate.sizer, Kelly):
            self.trade_off()
        return self._write(path, title)

    def to_dict(self) -> dict[str, Any]:
        """The sentences, `summary`, `percentiles` and any trade-off, ready for JSON."""
        about, settings = self._about, self._about.settings
        entries = {
            "strategy": about.strategy,
            "method": settings.method,
            "years": settings.years,
            "paths": len(self.outcomes),
            "sentences": self.sentences,
            **self.summary.to_dict(),
            "percentiles": self.percentiles.rename(index="{:g}".format),
            "trade_off": self._trade_off,
            "assumptions": about.facts,
            "notes": self.notes,
        }
        return dict(as_json(entries))

    def _page(self) -> Page:
        kelly = sizer if isinstance(sizer := self._candidate.sizer, Kelly) else None
        sized = [] if self._trade_off is None else [page.sizing(self._trade_off, kelly)]
        return page.simulation_page(self._about, self.outcomes, self.percentiles, sized)


class Simulations(Reportable):
    """Several strategies on the same paths. `futures["name"]` is one's `Simulation`.

    `final`, `percentiles` and `summary` have a column for each strategy, and `success_rate` a row.

    Example:
        >>> from backtester import simulate
        >>> from backtester.data import sample
        >>> futures = simulate(sample(), {"one": {"KO": 1}, "half": {"KO": 0.5}}, years=5, paths=20)
        >>> futures.success_rate.to_dict()
        {'one': 1.0, 'half': 1.0}
    """

    def __init__(self, simulations: Mapping[str, Simulation]) -> None:
        self.simulations = each = dict(simulations)
        self.final = pd.DataFrame({name: one.final for name, one in each.items()})
        self.summary = pd.DataFrame({name: one.summary for name, one in each.items()})
        self.percentiles = pd.concat({name: one.percentiles for name, one in each.items()}, axis=1)
        self.success_rate = pd.Series({name: one.success_rate for name, one in each.items()})
        self.notes = list(dict.fromkeys(note for one in each.values() for note in one.notes))

    def __getitem__(self, name: str) -> Simulation:
        return self.simulations[one_of("The strategy", name, self.simulations)]

    def report(self, path: Place = "futures.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write. The default is "futures.html".
            title: The page's heading. The default counts the strategies.
        """
        return self._write(path, title)

    def to_dict(self) -> dict[str, Any]:
        """The sentences, and each strategy's own figures, ready for JSON."""
        strategies = {name: one.to_dict() for name, one in self.simulations.items()}
        return {"sentences": list(self._page().opening), "strategies": strategies}

    def _page(self) -> Page:
        about = next(iter(self.simulations.values()))._about._replace(notes=self.notes)
        outcomes = {name: one.outcomes for name, one in self.simulations.items()}
        return page.comparison_page(about, outcomes, self.percentiles)


def checked_fractions(fractions: Iterable[float]) -> list[float]:
    given = np.ravel(
        np.array(list(fractions) if isinstance(fractions, Iterable) else fractions, "O")
    )
    if not 0 < len(given) <= MOST_FRACTIONS:
        raise ParameterError(f"Give 1 to {MOST_FRACTIONS} fractions, not {len(given):,}.")
    return sorted(
        {number("A fraction", x, above=0, at_most=10, hint="Half is 0.5.") for x in given}
    )
