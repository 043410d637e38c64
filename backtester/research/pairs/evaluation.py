"""`evaluate_pair`: is this pair worth trading?"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.contracts import Costs, Sizer
from backtester.data import Prices, load
from backtester.errors import BacktestWarning, DataError, LookAheadError, ParameterError
from backtester.models.cointegration import move_as_one, straying
from backtester.models.spread_filter import SETTLING_BARS
from backtester.options import DEFAULTS
from backtester.report.files import Place, as_json
from backtester.report.page import Page
from backtester.research.pairs import text, verdict
from backtester.research.pairs.fit import NoSpreadError, PairFit
from backtester.research.pairs.page import page_of
from backtester.research.pairs.verdict import BEYOND_LUCK, Earnings, Lately, t_statistic
from backtester.run import Result, backtest
from backtester.run.options import DEFAULT_COSTS, Options, When, checked_costs
from backtester.run.setup import Setup
from backtester.signals.pairs_spread import PairsSpread
from backtester.sizers import Kelly

MIN_BARS = 2 * SETTLING_BARS
RECENT_BARS = 250  # or a quarter of a short history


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

    `sizer` is `Kelly()` by default, and the rest are as in `backtest`. The pair is judged on the
    dates that both assets cover.
    """
    if not (isinstance(y, str) and isinstance(x, str)):
        raise ParameterError('Name two symbols, as in evaluate_pair(prices, "KO", "PEP").')
    signal, prices = PairsSpread(y, x, half_life), load(prices)
    checked_costs(costs).by_asset("borrow_fee", prices.symbols)  # refuses unknown symbols
    costs = replace(costs, per_asset={s: own for s, own in costs.per_asset.items() if s in (y, x)})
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


class PairEvaluation(PairFit):
    """The verdict on a pair, and the evidence. Each part is worked out when first read."""

    def __init__(
        self, signal: PairsSpread, sizer: Sizer, logs: pd.DataFrame, run: Callable[..., Result]
    ) -> None:
        self.sizer, self._run = sizer, run
        self.result = run(signal, sizer)
        """The backtest that the verdict rests on."""
        self.earnings = Earnings.of(self.result.history)
        super().__init__(logs, signal, self.result.history)

    @property
    def tradable(self) -> bool:
        return self.has_edge and not self.broken_down

    @property
    def has_edge(self) -> bool:
        """Whether its growth, after costs and at the next price, can be told from luck."""
        return self.earnings.t_statistic >= BEYOND_LUCK

    @property
    def broken_down(self) -> bool:
        return self.lately.has_strayed or self.lately.has_faded

    @property
    def answer(self) -> str:
        """The verdict's first sentence."""
        return verdict.answer(self)

    @cached_property
    def reasons(self) -> list[str]:
        return list(verdict.reasons(self))

    @property
    def verdict(self) -> str:
        return " ".join([self.answer, *self.reasons])

    @property
    def break_even_bps(self) -> float:
        """The cost of a trade at which the growth vanishes."""
        return self.earnings.break_even_bps

    @cached_property
    def lately(self) -> Lately:
        bars = min(RECENT_BARS, len(self.log_prices) // 4)
        earlier = self.earnings.logs[:-bars]
        paid = max(map(t_statistic, (earlier, earlier[: len(earlier) // 2]))) >= BEYOND_LUCK
        chance = float(self.path["chance"].iloc[-(bars // 10) :].mean())
        return Lately(bars, straying(self.log_y, self.log_x, bars), paid, chance)

    @cached_property
    def ideal_earnings(self) -> Earnings | None:
        return self._at_close(self.signal, self.sizer)

    @cached_property
    def growth(self) -> pd.DataFrame:
        """Yearly log growth over cash, by rule: in theory, free at the close, and as earned."""
        runs = {}
        for rule in ("zscore", "sign"):
            signal = PairsSpread(self.y, self.x, self.signal.half_life, rule=rule)
            runs[rule] = self._at_close(signal), self._quietly(signal)
        runs["forecast"] = self.ideal_earnings, self.earnings
        promised = self.promised_growth(self.sizer)
        rows = {
            rule: {
                "theory": promised[rule],
                "at_close": ideal.growth if ideal else np.nan,
                "earned": real.growth,
                "t_statistic": real.t_statistic,
                "break_even_bps": real.break_even_bps,
            }
            for rule, (ideal, real) in runs.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def _at_close(self, *strategy: Any) -> Earnings | None:
        try:
            return self._quietly(*strategy, fill="close", costs=Costs.none())
        except LookAheadError:  # the legs close at different times
            return None

    def _quietly(self, *strategy: Any, **terms: Any) -> Earnings:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BacktestWarning)  # `result` has given them
            return Earnings.of(self._run(*strategy, **terms).history)

    def summary(self) -> str:
        """The verdict alone, for a terminal."""
        return text.summary(self)

    def __repr__(self) -> str:
        return text.in_full(self)

    def to_dict(self) -> dict[str, Any]:
        """The verdict and its figures, ready for JSON, without the series through time."""
        return dict(as_json(text.as_data(self)))

    def figures(self) -> dict[str, Any]:
        """Each chart of the page as a Plotly figure, by title."""
        return {chart.title: chart.figure() for chart in self._page().charts}

    def report(self, path: Place) -> Path:
        """Write one HTML page that opens offline."""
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
        return text.verdict_as_data(self)

    def _page(self) -> Page:
        return Page(f"{self.y} against {self.x}", text.period(self), [*self.reasons, self.answer])

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A pair without a spread has no {name!r}. Read its verdict.")
