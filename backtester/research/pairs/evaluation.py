"""`evaluate_pair`: is this pair worth trading?"""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.contracts import Costs, Sizer
from backtester.data import Prices, load
from backtester.errors import DataError, ParameterError
from backtester.market.calendar import bar_name
from backtester.models.cointegration import move_as_one
from backtester.models.spread_filter import SETTLING_BARS
from backtester.options import DEFAULTS
from backtester.report.files import Place, as_json
from backtester.report.page import Page
from backtester.research.pairs import text, verdict
from backtester.research.pairs.evidence import PairEvidence
from backtester.research.pairs.fit import NoSpreadError
from backtester.research.pairs.later_trading import costs_of
from backtester.research.pairs.page import page_of
from backtester.run import backtest
from backtester.run.options import DEFAULT_COSTS, Options, When, checked_costs
from backtester.run.setup import Setup
from backtester.signals.pairs_spread import PairsSpread
from backtester.sizers import Kelly

MIN_BARS = 2 * SETTLING_BARS


def evaluate_pair(
    prices: Any,
    y: str,
    x: str,
    *,
    half_life: float = 80,
    sizer: Sizer | None = None,
    costs: Costs = DEFAULT_COSTS,
    cash_rate: Any = DEFAULTS["cash_rate"],
    capital: float = DEFAULTS["capital"],
    start: When = None,
    end: When = None,
) -> "PairEvaluation":
    """Judge `y` hedged with `x` by what `PairsSpread` earns at the next price, after costs.

    The pair is judged on the dates that both assets cover.

    Args:
        prices: `Prices`, or anything that `load` takes.
        y: The symbol that is traded.
        x: The symbol that hedges it.
        half_life: The bars over which the hedge ratio's past loses half its weight. The default
            is 80.
        sizer: How much to bet. The default is `Kelly()`.
        costs: What the trading pays. The default is `Costs()`.
        cash_rate: An annual fraction, or rates by date. The default is that of `backtest`.
        capital: The opening cash. The default is 100,000.
        start: The first date. The default is the first that both assets have.
        end: The last date. The default is the last that both assets have.

    Example:
        >>> from backtester import evaluate_pair
        >>> from backtester.data import sample
        >>> evaluate_pair(sample("KO", "PEP"), "KO", "PEP").tradable
        False
    """
    if not (isinstance(y, str) and isinstance(x, str)):
        raise ParameterError('Name two symbols, as in evaluate_pair(prices, "KO", "PEP").')
    signal, prices = PairsSpread(y, x, half_life), load(prices)
    (costs := checked_costs(costs)).resolve(prices.symbols)  # refuses unknown symbols
    costs = costs_of(costs, (y, x))
    prices = prices[y, x]
    logs = shared_logs(prices, start, end)
    account: Any = {"costs": costs, "cash_rate": cash_rate, "capital": capital, "start": start}
    run = partial(backtest, prices, end=logs.index[-1], **account)
    try:
        check_spread(logs)
        return PairEvaluation(signal, Kelly() if sizer is None else sizer, logs, run)
    except NoSpreadError as reason:
        return NoSpread(logs, str(reason))


def shared_logs(prices: Prices, start: When, end: When) -> pd.DataFrame:
    """The log total-return prices on the bars that both assets have."""
    setup = Setup.of(prices, Options(start=start, end=end))
    logs = pd.DataFrame(np.log(setup.tape.close), prices.time, list(prices.symbols))
    logs = logs.iloc[setup.first : setup.stop].dropna()
    if len(logs) < MIN_BARS:
        y, x = prices.symbols
        raise DataError(
            f"{y} and {x} both have a price on {len(logs)} bars, and judging a pair takes "
            f"{MIN_BARS}. Give more history, on the same dates and times."
        )
    return logs


def check_spread(logs: pd.DataFrame) -> None:
    for symbol in logs.columns[logs.max() == logs.min()]:
        raise NoSpreadError(f"The price of {symbol} never moves.")
    if move_as_one(*logs.to_numpy().T):
        raise NoSpreadError(f"{' and '.join(logs.columns)} move as one. Is one a copy?")


class PairEvaluation(PairEvidence):
    """The verdict on a pair, with its evidence. `evaluate_pair` makes one.

    Attributes:
        tradable: Whether it `has_edge` and has not `broken_down`.
        growth: Annual log growth over cash for each trading rule, in theory and as earned.
        break_even_bps: The trading cost, in basis points, at which the growth is zero.
        result: The backtest that the verdict rests on.
        path: The hedge ratio, the spread and its z-score, as known at each close.
        tests: The tests of cointegration and of unit roots, on the whole period.
        half_life: Of the spread, in bars.

    Example:
        >>> from backtester import evaluate_pair
        >>> from backtester.data import sample
        >>> pair = evaluate_pair(sample("KO", "PEP"), "KO", "PEP")
        >>> list(pair.path)
        ['beta', 'low', 'high', 'spread', 'zscore', 'chance']
    """

    @property
    def answer(self) -> str:
        """The verdict's first sentence."""
        return verdict.answer(self)

    @cached_property
    def reasons(self) -> list[str]:
        """The evidence for the answer, in sentences."""
        return list(verdict.reasons(self))

    @property
    def verdict(self) -> str:
        """The `answer`, then the `reasons`."""
        return " ".join([self.answer, *self.reasons])

    def summary(self) -> str:
        """The verdict alone, for a terminal."""
        return text.summary(self.answer, self.reasons)

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{text.details(self)}"

    def to_dict(self) -> dict[str, Any]:
        """The verdict and its figures, ready for JSON, without the series through time."""
        return dict(as_json(self._verdict_as_data() | text.as_data(self)))

    def _verdict_as_data(self) -> dict[str, Any]:
        names = "y", "x", "tradable", "broken_down", "verdict", "reasons"
        time = self.log_prices.index
        return {
            **{name: getattr(self, name) for name in names},
            "start": bar_name(time[0]),
            "end": bar_name(time[-1]),
            "bars": len(time),
            "break_even_bps": self.break_even_bps,
        }

    def figures(self) -> dict[str, Any]:
        """Each chart of the page as a Plotly figure, by title."""
        return {chart.title: chart.figure() for chart in self._page().charts}

    def report(self, path: Place) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write.
        """
        return self._page().write(path)

    def _repr_html_(self) -> str:
        return self._page()._repr_html_()

    def _page(self) -> Page:
        return page_of(self)


class NoSpread(PairEvaluation):
    """A pair with a flat leg, or the same one twice. It has a verdict, and no evidence to show."""

    has_edge = broken_down = False
    break_even_bps = 0.0

    def __init__(self, logs: pd.DataFrame, reason: str) -> None:
        self.log_prices, self.reasons = logs, [reason]
        self.y, self.x = logs.columns

    @property
    def answer(self) -> str:
        return f"{self.name} is not tradable: it has no spread."

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        return self._verdict_as_data()

    def _page(self) -> Page:
        return Page(f"{self.y} against {self.x}", text.period(self), [*self.reasons, self.answer])

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A pair without a spread has no {name!r}. Read its verdict.")
