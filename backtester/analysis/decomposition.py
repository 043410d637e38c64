"""The exact split of log growth into signal, sizing and friction. See docs/reference/results.md."""

from functools import cached_property

import numpy as np
import pandas as pd

from backtester.analysis.bets import Bets, BookReturns, growth_of
from backtester.analysis.display import ShownAsTable
from backtester.analysis.earnings import Earnings, earnings_by_asset, earnings_of
from backtester.analysis.intervals import ROUNDING, Estimate, margin, total_of
from backtester.analysis.periods import period_starts
from backtester.analysis.signal_book import SignalBook
from backtester.analysis.weights import row_blocks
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
FRICTION = ("execution", "rules", "costs", "financing", "taxes")
OF_THE_ACCOUNT = ("cash", *FRICTION, "higher_order")  # from the targets' growth to the account's


def decompose(history: History, signal: SignalBook) -> "Decomposition":
    earnings = earnings_of(history)
    bars = len(earnings.cash)
    bets = Bets(signal.head(bars), history.targets[:bars])
    return Decomposition(history, bets, earnings, earnings_without_rules(history, bets, earnings))


def earnings_without_rules(history: History, bets: Bets, earnings: Earnings) -> Earnings | None:
    other = history.without_rules
    if other is None:
        return None
    # If it was ruined, its last returns are huge or missing. The targets' are used instead.
    if other.ruined or len(other.equity) < len(earnings.cash):
        return earnings._replace(gross=bets.earned)
    return earnings_of(other).take(slice(len(earnings.cash)))


class Decomposition(ShownAsTable):
    """Where the log growth came from. After ruin, it stops at the bar before."""

    def __init__(
        self, history: History, bets: Bets, earnings: Earnings, without_rules: Earnings | None
    ) -> None:
        self.history, self.bets, self.earnings = history, bets, earnings
        self.without_rules = without_rules  # with no stop, band or margin call, if the run had any
        self.time, self.ruined = history.time[: len(earnings.cash)], history.ruined
        self._margins: dict[str, float] = {}

    @cached_property
    def _sums(self) -> dict[str, float]:
        sums, blocks = self.bets.terms(self.bets.totals), list(row_blocks(self.earnings.cash))
        for name in OF_THE_ACCOUNT:
            sums[name] = sum(self._account_term(name, rows).sum() for rows in blocks)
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
        if name in ("tilt", "timing", "signal"):
            self._margins[name] = getattr(self.bets.signal, name.replace("signal", "edge")).margin
        elif name not in self._margins:
            self._margins[name] = margin(self._influence(name))
        return Estimate(self.value(name), self._margins[name])

    @cached_property
    def rules_net(self) -> Estimate:
        """The log growth that the rules added, counting the charges they caused or saved."""
        if self.without_rules is None:
            return Estimate(0.0, 0.0)
        if (self.without_rules.net <= -1).any():
            return Estimate(np.nan, np.nan)
        return total_of(np.log1p(self.earnings.net) - np.log1p(self.without_rules.net))

    @cached_property
    def by_bar(self) -> pd.DataFrame:
        """Each term's part in each bar's log growth."""
        terms = self.bets.terms(self.bets.by_bar())
        terms |= {name: self._account_term(name) for name in OF_THE_ACCOUNT}
        return pd.DataFrame({name: terms[name] for name in GROUPS}, self.time, copy=False)

    @cached_property
    def margins_by_bar(self) -> pd.DataFrame:
        """Of the signal's and the sizing's sums so far. They widen to `margins` as risk is run."""
        return pd.DataFrame({x: self._margin_by_bar(x) for x in MAIN}, self.time, copy=False)

    @cached_property
    def by_year(self) -> pd.DataFrame:
        """The terms by calendar year, and the margins of the signal and the sizing."""
        years, starts = period_starts(self.time, "Y")
        books = BookReturns(*(np.add.reduceat(book, starts) for book in self.bets.by_bar()))
        terms = self.bets.terms(books)
        terms |= {x: np.add.reduceat(self._account_term(x), starts) for x in OF_THE_ACCOUNT}
        table = pd.DataFrame(terms, years.year.rename("year"), list(GROUPS))
        for group in MAIN:
            parts = np.split(self._influence(group), starts[1:] - 1)[: len(table)]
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
                "margin": np.array([margin(column) for column in books.signal.T], float),
            }
            blocks.append(pd.DataFrame(self.bets.terms(sums) | others))
        table = pd.concat(blocks).set_axis(pd.Index(self.history.symbols, name="symbol"))
        growth, costs, financing = earnings_by_asset(self.history, self.earnings)
        table["execution"] = growth - table.pop("targeted")
        table["costs"], table["financing"] = -costs, -financing
        table["signal_margin"] = table.pop("margin")
        return table + 0.0

    def _account_term(self, name: str, rows: slice = slice(None)) -> Floats:
        """One of `OF_THE_ACCOUNT`, by bar."""
        earnings = self.earnings.take(rows)
        gross, costs, financing, cash, taxes = earnings
        without_rules = gross if self.without_rules is None else self.without_rules.gross[rows]
        if name == "cash":
            return np.log1p(cash)
        if name == "execution":
            return growth_of(without_rules) - growth_of(self.bets.earned[rows])
        if name == "rules" and self.without_rules:
            return growth_of(gross) - growth_of(without_rules)
        if name in ("costs", "financing"):
            return -(costs if name == "costs" else financing)
        if name == "taxes" and taxes.any():  # a year's tax is too large to take to first order
            return np.log1p(-taxes / (1 + earnings.before_tax))
        if name == "higher_order":
            return np.log1p(earnings.before_tax) - (growth_of(gross) - costs - financing)
        return np.zeros(len(cash))

    def _group_by_bar(self, group: str) -> Floats:
        """A column of `grouped(by_bar)`, as a new array, without the memory of the others."""
        if group in OF_THE_ACCOUNT:
            return self._account_term(group)
        return np.append(0.0, self._influence(group))[: len(self.time)]

    def _margin_by_bar(self, group: str) -> Floats:
        risk = self._group_by_bar(group)
        np.square(risk, out=risk).cumsum(out=risk)
        risk *= self.estimate(group).margin ** 2 / (risk.max(initial=0.0) or 1.0)
        return np.sqrt(risk, out=risk)

    def _influence(self, name: str) -> Floats:
        """Of each bar but the first, on a term or a sum. Its scatter sets the margin."""
        if name == "total":
            return self.earnings.log_growth[1:]
        return self._account_term(name)[1:] if name in OF_THE_ACCOUNT else self.bets.influence(name)

    @property
    def _table(self) -> pd.DataFrame:
        return pd.DataFrame({"log growth": self.terms, "±95%": self.margins[self.terms.index]})


def grouped(terms: pd.DataFrame) -> pd.DataFrame:
    """Columns of terms, added up into their groups."""
    names = [name for name in GROUPS if name in terms]
    groups = {group: [n for n in names if GROUPS[n] == group] for group in map(GROUPS.get, names)}
    return pd.DataFrame({group: sum(terms[n] for n in parts) for group, parts in groups.items()})
