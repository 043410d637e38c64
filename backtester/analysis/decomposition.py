"""The exact split of log growth into signal, sizing and friction. docs/results.md derives it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.bets import Bets, BookReturns, growth_of
from backtester.analysis.display import ShownAsTable
from backtester.analysis.earnings import Earnings, earnings_by_asset, earnings_of
from backtester.analysis.intervals import ROUNDING, Estimate, margin, total_of
from backtester.analysis.signal_book import SignalBook
from backtester.arrays import Floats
from backtester.engine.history import History

GROUPS = {
    "cash": "cash",
    "tilt": "signal",
    "timing": "signal",
    "drag": "drag",
    "leverage_timing": "sizing",
    "allocation": "sizing",
    "bet_size": "sizing",
    "overbetting": "sizing",
    "execution": "execution",
    "rules": "rules",
    "costs": "costs",
    "financing": "financing",
    "taxes": "taxes",
    "higher_order": "higher_order",
}
SUMS = {
    "signal": ("tilt", "timing"),
    "shape": ("leverage_timing", "allocation"),
    "sizing": ("leverage_timing", "allocation", "bet_size", "overbetting"),
    "total": tuple(GROUPS),
}
MAIN = ("signal", "sizing")


def decompose(history: History, signal: SignalBook) -> "Decomposition":
    earnings = earnings_of(history)
    bars = len(earnings.cash)
    bets = Bets(signal.head(bars), history.targets[:bars])
    return Decomposition(history, bets, earnings, unruled_of(history, bets, earnings))


def unruled_of(history: History, bets: Bets, earnings: Earnings) -> Earnings | None:
    other = history.without_rules
    if other is None:
        return None
    # Its last bars would swamp everything, or be missing, so the targets stand in for it.
    if other.ruined or len(other.equity) < len(earnings.cash):
        return earnings._replace(gross=bets.returns.by_bar(bets.targets))
    return Earnings(*(values[: len(earnings.cash)] for values in earnings_of(other)))


class Decomposition(ShownAsTable):
    """Where the log growth came from. After ruin, it stops at the bar before."""

    def __init__(
        self, history: History, bets: Bets, earnings: Earnings, unruled: Earnings | None
    ) -> None:
        """`unruled` are the earnings with no stop, band or margin call, if the run had any."""
        self.history, self.bets, self.earnings, self.unruled = history, bets, earnings, unruled
        self.time, self.ruined = history.time[: len(earnings.cash)], history.ruined

    @cached_property
    def _sums(self) -> dict[str, float]:
        bets = self.bets
        sums = bets.terms(bets.totals) | dict(self._account_terms(bets.growth, np.sum))
        return {name: float(sums[name]) * (abs(sums[name]) >= ROUNDING) + 0.0 for name in GROUPS}

    @cached_property
    def terms(self) -> pd.Series:
        """They sum to log(final equity / capital); with deposits, to time-weighted log growth."""
        return pd.Series(self._sums, name="log growth")

    @cached_property
    def groups(self) -> pd.Series:
        """The terms, with the signal's two and the sizing's four each added up."""
        return self.terms.groupby(list(GROUPS.values()), sort=False).sum()

    @cached_property
    def margins(self) -> pd.Series:
        """Half the width of a 95% interval for each name that `estimate` takes."""
        return pd.Series({n: self.estimate(n).margin for n in (*GROUPS, *SUMS)}, name="margin")

    @property
    def net_return(self) -> float:
        """The sum of the targets' excess returns, less financing."""
        return self.bets.total + self._sums["financing"]

    @property
    def kelly_multiple(self) -> float:
        """The targets as a multiple of their hindsight Kelly bet. NaN if they did not pay."""
        return self.bets.squares / self.net_return if self.net_return > ROUNDING else np.nan

    def value(self, name: str) -> float:
        """A term, or one of the sums that `estimate` takes."""
        return sum(self._sums[term] for term in SUMS.get(name, (name,)))

    def estimate(self, name: str) -> Estimate:
        """A figure in log growth, with half its 95% interval.

        Args:
            name: A term, "signal", "sizing", "total", or "shape", which is leverage timing plus
                allocation.
        """
        signal = self.bets.signal
        if name in ("tilt", "timing", "signal"):
            half_width = (signal.edge if name == "signal" else getattr(signal, name)).margin
        else:
            half_width = margin(self._luck(name))
        return Estimate(self.value(name), half_width)

    @cached_property
    def rules_net(self) -> Estimate:
        """The log growth that the rules added, counting the charges they caused or saved."""
        if self.unruled is None:
            return Estimate(0.0, 0.0)
        if (self.unruled.net <= -1).any():
            return Estimate(np.nan, np.nan)
        return total_of(np.log1p(self.earnings.net) - np.log1p(self.unruled.net))

    @cached_property
    def by_bar(self) -> pd.DataFrame:
        """Each term's part in each bar's log growth."""
        terms = self.bets.terms(self.bets.by_bar()) | self._account_by_bar
        return pd.DataFrame({name: terms[name] for name in GROUPS}, self.time, copy=False)

    @property
    def _groups_by_bar(self) -> pd.DataFrame:
        """`grouped(by_bar)`, without the memory that the sizing's four terms take."""
        own = self.bets.signal.earned
        sizing = np.append(0.0, self._luck("sizing"))[: len(self.time)]
        groups = {"signal": own, "drag": -(own**2) / 2, "sizing": sizing}
        return pd.DataFrame(groups | self._account_by_bar, self.time, copy=False)

    @cached_property
    def margins_by_bar(self) -> pd.DataFrame:
        """Of the signal's and the sizing's sums so far. They widen to `margins` as risk is run."""
        columns = {}
        for group in MAIN:
            risk = np.append(0.0, np.cumsum(self._luck(group) ** 2))[: len(self.time)]
            columns[group] = self.margins[group] * np.sqrt(risk / (risk.max(initial=0.0) or 1.0))
        return pd.DataFrame(columns, self.time, copy=False)

    @cached_property
    def by_year(self) -> pd.DataFrame:
        """The terms by calendar year, and the margins of the signal and the sizing."""
        years, starts = np.unique(self.time.year, return_index=True)
        books = BookReturns(*(np.add.reduceat(book, starts) for book in self.bets.by_bar()))
        terms = self.bets.terms(books)
        terms |= {name: np.add.reduceat(x, starts) for name, x in self._account_by_bar.items()}
        table = pd.DataFrame(terms, pd.Index(years, name="year"), list(GROUPS))
        ends = starts[1:] - 1
        for group in MAIN:
            parts = np.split(self._luck(group), ends)[: len(table)]
            table[f"{group}_margin"] = np.array([margin(part) for part in parts], float)
        return table

    @cached_property
    def by_asset(self) -> pd.DataFrame:
        """The terms but cash, taxes and higher order, with the rules inside `execution`."""
        blocks = []
        for books in self.bets.by_asset():
            sums = BookReturns(*(book.sum(axis=0) for book in books))
            others = {
                "targeted": sums.targets - sums.target_squares / 2,
                "luck": np.array([margin(column) for column in books.signal.T], float),
            }
            blocks.append(pd.DataFrame(self.bets.terms(sums) | others))
        table = pd.concat(blocks).set_axis(pd.Index(self.history.symbols, name="symbol"))
        growth, costs, financing = earnings_by_asset(self.history, self.earnings)
        table["execution"] = growth - table.pop("targeted")
        table["costs"], table["financing"] = -costs, -financing
        table["signal_margin"] = table.pop("luck")
        return table + 0.0

    def _account_terms(
        self, targeted: Any, gather: Callable[[Floats], Any]
    ) -> Iterator[tuple[str, Any]]:
        """From the targets' growth to the account's: by bar, or in total if `gather` sums."""
        gross, costs, financing, cash, taxes = self.earnings
        yield "cash", gather(np.log1p(cash))
        ruled = gather(growth_of(gross))
        unruled = ruled if self.unruled is None else gather(growth_of(self.unruled.gross))
        yield "execution", unruled - targeted
        yield "rules", ruled - unruled
        costs, financing = gather(costs), gather(financing)
        yield "costs", -costs
        yield "financing", -financing
        before_tax = self.earnings.before_tax  # a year's tax is too large to take to first order
        yield "taxes", gather(np.log1p(-taxes / (1 + before_tax)) if taxes.any() else -taxes)
        yield "higher_order", gather(np.log1p(before_tax)) - (ruled - costs - financing)

    @cached_property
    def _account_by_bar(self) -> dict[str, Floats]:
        targeted = np.append(0.0, growth_of(self.bets.targets_earned()))[: len(self.time)]
        return dict(self._account_terms(targeted, np.asarray))

    def _luck(self, name: str) -> Floats:
        """How each bar's luck, after the first bar, moves a term or a sum."""
        if name == "signal":
            return self.bets.signal.earned[1:]
        if name == "total":
            return (np.log1p(self.earnings.net) + np.log1p(self.earnings.cash))[1:]
        if name in ("drag", "shape", "sizing", *SUMS["sizing"]):
            return self.bets.luck(name)
        return self._account_by_bar[name][1:]

    @property
    def _table(self) -> pd.DataFrame:
        return pd.DataFrame({"log growth": self.terms, "±95%": self.margins[self.terms.index]})


def grouped(terms: pd.DataFrame) -> pd.DataFrame:
    """Columns of terms, added up into their groups."""
    names = [name for name in GROUPS if name in terms]
    groups = {group: [n for n in names if GROUPS[n] == group] for group in map(GROUPS.get, names)}
    return pd.DataFrame({group: sum(terms[n] for n in parts) for group, parts in groups.items()})
