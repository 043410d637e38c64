"""`evaluate_pair`: is this pair worth trading?"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.contracts import Costs, Sizer
from backtester.data import Prices, load
from backtester.errors import DataError, ParameterError
from backtester.market.calendar import bar_name
from backtester.market.dated import When
from backtester.models.cointegration import are_collinear
from backtester.models.spread_filter import SETTLING_BARS
from backtester.options import DEFAULTS
from backtester.report.files import Place, as_json
from backtester.report.page import Page, Printable
from backtester.research.pairs import text, verdict
from backtester.research.pairs.evidence import PairEvidence
from backtester.research.pairs.fit import NoSpreadError
from backtester.research.pairs.later_trading import costs_of
from backtester.research.pairs.page import page_of
from backtester.rules import Rule
from backtester.run import backtest
from backtester.run.options import DEFAULT_COSTS, Options, checked_costs
from backtester.run.setup import Setup
from backtester.signals import Basket, Sleeves
from backtester.signals.pairs_spread import RULES, PairsSpread, SpreadSignal
from backtester.sizers import Kelly

MIN_BARS = 2 * SETTLING_BARS


def evaluate_pair(
    prices: Any,
    y: str,
    x: str | Sequence[str],
    *,
    rule: Any = None,
    half_life: float = 80,
    entry: float = 2.0,
    exit: float = 0.5,
    stop: float | None = None,
    max_bars: int | None = None,
    sizer: Sizer | None = None,
    costs: Costs = DEFAULT_COSTS,
    cash_rate: Any = DEFAULTS["cash_rate"],
    capital: float = DEFAULTS["capital"],
    start: When = None,
    end: When = None,
) -> "PairEvaluation":
    """Judge `y` hedged with `x` by what the best rule earns at the next price, after costs.

    The pair is judged on the dates that all its legs cover.

    Args:
        prices: `Prices`, or anything that `load` takes.
        y: The symbol that is traded.
        x: The symbol that hedges it, or a list of them for a basket.
        rule: One of `PairsSpread`'s rules by name, a signal of your own, or a list of those. The
            default is all four of its rules. The more are tried, the more the best must earn.
        half_life: The bars over which the hedge ratio's past loses half its weight. The default
            is 80.
        entry: The z-score past which "bands" opens a position. The default is 2.
        exit: The z-score at which it closes it. The default is 0.5.
        stop: The z-score past which a named rule closes at a loss. The default is none.
        max_bars: The most bars that a named rule holds a position. The default is no limit.
        sizer: How much every rule bets. The default is `Kelly()` for "forecast", and for the
            others that of `backtest`.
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
    if not (isinstance(y, str) and isinstance(x, str | Sequence)):
        raise ParameterError('Name two symbols, as in evaluate_pair(prices, "KO", "PEP").')
    named = partial(
        PairsSpread, y, x, half_life, entry=entry, exit=exit, stop=stop, max_bars=max_bars
    )
    signal, prices = named(), load(prices)
    strategies = {name: (each, sizer_for(each, sizer)) for name, each in signals_of(rule, named)}
    for own, _ in strategies.values():
        if len(strategies) == 1 and isinstance(own, PairsSpread) and own.pairs == signal.pairs:
            signal = own  # so that the spread shown is the one that it trades
    checked_costs(costs).resolve(prices.symbols)  # refuses unknown symbols
    costs, prices = costs_of(costs, signal.pairs[0]), prices[signal.pairs[0]]
    logs = shared_logs(prices, start, end)
    account: Any = {"costs": costs, "cash_rate": cash_rate, "capital": capital, "start": start}
    run = partial(backtest, prices, end=logs.index[-1], **account)
    try:
        check_spread(logs)
        pair = PairEvaluation(signal, strategies, logs, run)
    except NoSpreadError as reason:
        return NoSpread(logs, str(reason))
    for warning in pair._caught:
        # Unless the user chose Kelly, its pauses are only part of the rule "forecast".
        if sizer is not None or not str(warning.message).startswith("Kelly"):
            warnings.warn(warning.message, stacklevel=2)
    return pair


def signals_of(rule: Any, named: Callable[..., PairsSpread]) -> Iterator[tuple[str, Any]]:
    """Each rule's name and signal. A user's own signals are "own", "own 2" and so on."""
    rules = RULES if rule is None else rule if isinstance(rule, list | tuple) else [rule]
    if not rules:
        raise ParameterError('rule is empty. Name one, such as "bands", or leave it out.')
    yield from ((name, named(rule=name)) for name in rules if isinstance(name, str))
    for count, own in enumerate((each for each in rules if not isinstance(each, str)), 1):
        if isinstance(own, Rule):
            raise ParameterError(
                f'rule takes a way of trading the spread, such as "bands", not {own!r}. Use stop= '
                "or max_bars=, or give that to backtest as rules=."
            )
        is_whole = isinstance(own, SpreadSignal | Basket | Sleeves)
        yield f"own {count}".removesuffix(" 1"), own if is_whole else Basket(own, named().pairs[0])


def sizer_for(signal: Any, sizer: Sizer | None) -> Sizer | None:
    forecasts = isinstance(signal, PairsSpread) and signal.rule == "forecast"
    return Kelly() if sizer is None and forecasts else sizer


def shared_logs(prices: Prices, start: When, end: When) -> pd.DataFrame:
    """The log total-return prices on the bars that every leg has."""
    setup = Setup.of(prices, Options(start=start, end=end))
    logs = pd.DataFrame(np.log(setup.tape.close), prices.time, list(prices.symbols))
    logs = logs.iloc[setup.first : setup.stop].dropna()
    if len(logs) < MIN_BARS:
        raise DataError(
            f"{' and '.join(prices.symbols)} all have a price on {len(logs)} bars, and judging a "
            f"pair takes {MIN_BARS}. Give more history, on the same dates and times."
        )
    return logs


def check_spread(logs: pd.DataFrame) -> None:
    for symbol in logs.columns[logs.max() == logs.min()]:
        raise NoSpreadError(f"The price of {symbol} never moves.")
    if are_collinear(logs.to_numpy()):
        raise NoSpreadError(f"{' and '.join(logs.columns)} move as one. Is one a copy?")


class PairEvaluation(PairEvidence, Printable):
    """The verdict on a pair, with its evidence. `evaluate_pair` makes one.

    Attributes:
        tradable: Whether it `has_edge` and has not `broken_down`.
        best_rule: The name of the rule with the highest t-statistic, of those that bet.
        today: The weights to hold at the next price.
        growth: Annual log growth over cash for each trading rule, in theory and as earned.
        break_even_bps: The trading cost, in basis points, at which the growth is zero.
        result: The best rule's backtest. `results` has each rule's.
        path: The hedge ratio, the spread and its z-score, as known at each close.
        tests: The tests of cointegration and of unit roots, on the whole period.
        half_life: Of the whole period's `residual`, in bars.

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

    @property
    def advice(self) -> str:
        """What to do today, in a sentence or two."""
        return verdict.advice(self)

    @cached_property
    def reasons(self) -> list[str]:
        """The evidence for the answer, in sentences."""
        return list(verdict.reasons(self))

    @property
    def verdict(self) -> str:
        """The `answer`, the `advice`, then the `reasons`."""
        return " ".join([self.answer, self.advice, *self.reasons])

    def summary(self) -> str:
        """The verdict alone, for a terminal."""
        return text.summary(self.answer, self.advice, self.reasons)

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{text.details(self)}"

    def to_dict(self) -> dict[str, Any]:
        """The verdict and its figures, ready for JSON, without the series through time."""
        return dict(as_json(self._verdict_as_data() | text.as_data(self)))

    def _verdict_as_data(self) -> dict[str, Any]:
        names = "y", "x", "tradable", "broken_down", "verdict", "advice", "reasons", "best_rule"
        time = self.log_prices.index
        return {
            **{name: getattr(self, name) for name in names},
            "start": bar_name(time[0]),
            "end": bar_name(time[-1]),
            "bars": len(time),
            "today": self.today.to_dict(),
            "break_even_bps": self.break_even_bps,
        }

    def figures(self) -> dict[str, Any]:
        """Each chart of the page as a Plotly figure, by title."""
        return self._page().figures()

    def report(self, path: Place, title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write.
            title: The heading. The default names the legs.
        """
        return self._page().titled(title).write(path)

    def _page(self) -> Page:
        return page_of(self)


class NoSpread(PairEvaluation):
    """A pair with a flat leg, or the same one twice. It has a verdict, and no evidence to show."""

    has_edge = broken_down = False
    break_even_bps, best_rule, advice = 0.0, "", "Do not trade it."

    def __init__(self, logs: pd.DataFrame, reason: str) -> None:
        self.log_prices, self.reasons = logs, [reason]
        self.y, self.x = logs.columns[0], self.hedges if len(self.hedges) > 1 else self.hedges[0]

    @property
    def answer(self) -> str:
        return f"{self.name} is not tradable: it has no spread."

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        return self._verdict_as_data()

    def _page(self) -> Page:
        return Page(text.title(self), text.period(self), [self.verdict])

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A pair without a spread has no {name!r}. Read its verdict.")
