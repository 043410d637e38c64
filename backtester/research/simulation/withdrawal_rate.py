"""`safe_withdrawal_rate`: the most that can be spent each year, raised with inflation."""

from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.errors import ParameterError, number, whole
from backtester.market.tape import Tape
from backtester.options import RunOptions, lists_run_options
from backtester.report.files import Place, as_json
from backtester.report.page import Page
from backtester.research.simulation.paths import MOST_YEARS, MarketPath, PathSettings
from backtester.research.simulation.preparation import Description, prepare
from backtester.research.simulation.rate_page import rate_at, rate_page
from backtester.research.simulation.runner import Candidate, PathRunner
from backtester.research.simulation.simulate import are_strategies
from backtester.rules import Withdrawals

TOLERANCE = 1e-6  # of a rate


class SafeRate(float):
    """A yearly fraction of the opening capital. It is a float, with the evidence attached.

    Attributes:
        rates: The highest rate that lasts on each path.
        success: The share of paths on which it had to last.
        notes: What a reader of the rate should know.

    Example:
        >>> from backtester import safe_withdrawal_rate
        >>> from backtester.data import sample
        >>> rate = safe_withdrawal_rate(sample(), {"KO": 1}, years=5, success=1, method="history")
        >>> bool(rate == rate.rates.min())
        True
    """

    rates: pd.Series
    success: float
    notes: list[str]
    _about: Description

    @property
    def sentences(self) -> list[str]:
        """The answer in words."""
        return list(self._page().opening)

    def text(self) -> str:
        """The answer, the rate at other chances of success, and the assumptions."""
        return self._page().text()

    def report(self, path: Place = "withdrawal-rate.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write. The default is "withdrawal-rate.html".
            title: The page's heading. The default names the strategy.
        """
        return self._page().titled(title).write(path)

    def to_dict(self) -> dict[str, Any]:
        """The rate, its terms and the sentences, ready for JSON."""
        about = self._about
        entries = {
            "rate": float(self),
            "success": self.success,
            "strategy": about.strategy,
            "method": about.settings.method,
            "years": about.settings.years,
            "paths": len(self.rates),
            "sentences": self.sentences,
            "assumptions": about.facts,
            "notes": self.notes,
        }
        return dict(as_json(entries))

    def _page(self) -> Page:
        return rate_page(self._about, self.rates, self.success)

    def _repr_html_(self) -> str:
        return self._page()._repr_html_()


@lists_run_options
def safe_withdrawal_rate(
    prices: Any,
    signal: AnySignal,
    sizer: AnySizer | None = None,
    *,
    years: int = 30,
    success: float = 0.95,
    method: str = "bootstrap",
    paths: int = 1000,
    seed: int = 0,
    block_years: float = 1,
    uncertain_mean: bool = True,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> SafeRate:
    """The highest first withdrawal, as a fraction of the capital, that can be kept up.

    It is taken at the start and on each anniversary, and is raised with inflation.

    Args:
        prices: `Prices`, or anything that `load` takes.
        signal: What is expected, as in `backtest`.
        sizer: How much to bet. The default is that of `backtest`.
        years: The number of yearly withdrawals. The default is 30.
        success: The share of paths on which all must be paid. The default is 0.95.
        method: "bootstrap", the default, or "history", as in `simulate`.
        paths: The number of futures, up to 100,000. The default is 1,000.
        seed: The same seed gives the same futures. The default is 0.
        block_years: The mean length of a resampled block. The default is 1.
        uncertain_mean: Whether each future draws its own mean returns. The default is True.
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar. The default is True.
        {options}

    Example:
        >>> from backtester import safe_withdrawal_rate
        >>> from backtester.data import sample
        >>> rate = safe_withdrawal_rate(sample(), {"KO": 0.6, "PEP": 0.4}, years=10, paths=20)
        >>> 0.03 < rate < 0.15
        True
    """
    years = whole("years", years, at_most=MOST_YEARS)
    success = number("success", success, above=0, at_most=1, hint="It is a share: 0.95 is 95%.")
    settings = PathSettings.checked(method, years, paths, seed, block_years, uncertain_mean)
    if are_strategies(signal):
        raise ParameterError("safe_withdrawal_rate takes one strategy. Call it once for each.")
    runner, (candidate,), (about,) = prepare(prices, {"": (signal, sizer)}, settings, options)
    for rule in runner.options.config.rules:
        if isinstance(rule, Withdrawals) and not (rule.running_total or rule.start or rule.end):
            raise ParameterError(
                f"safe_withdrawal_rate finds the withdrawal itself, so leave {rule!r} out of the "
                "rules. `simulate` gives the chance that a given one lasts."
            )
    found = runner.map(partial(highest_rate, candidate), executor, progress)
    rates = pd.Series(found, runner.source.labels, name="rate")
    rate = SafeRate(rate_at(rates, success))
    rate.rates, rate.success, rate.notes, rate._about = rates, success, about.notes, about
    return rate


class AnniversaryWithdrawals(Withdrawals):
    """Indexed, on given bars."""

    def __init__(self, amount: float, bars: Ints) -> None:
        super().__init__(amount, indexed=True)
        self.bars = bars

    def due(self, tape: Tape, opened: int, first: int, stop: int) -> tuple[Ints, Floats]:
        bars = self.bars[(first <= self.bars) & (self.bars < stop)]
        return bars, np.full(len(bars), self.amount)


def highest_rate(candidate: Candidate, runner: PathRunner, path: MarketPath) -> float:
    """The rate at which the last withdrawal takes exactly what is left after all tax.

    Without costs that is 1 / Σ (1 / real growth up to each withdrawal). Newton's method goes on
    from there, with the account's own runs, and falls back on bisection.
    """
    bars = path.months[:-1:12]
    rows, stop, levels = bars - bars[0], int(bars[-1]) + 1, path.levels[bars] / path.levels[bars[0]]
    untouched = runner.run(candidate, path, stop)
    if not untouched.equity[-1] > 0:
        return 0.0
    capital = untouched.capital
    discounts = levels * untouched.value[0] / untouched.value[rows]

    def surplus(rate: float) -> float:
        """What is left over the withdrawals still to pay, discounted to the start."""
        rules = *path.rules, AnniversaryWithdrawals(rate * capital, bars[1:-1])
        history = runner.run(candidate, path._replace(rules=rules), stop, rate)
        last = np.flatnonzero(history.equity.take(rows, mode="clip") > 0)[-1]  # with any money
        left = history.equity[rows[last]]
        if last == len(rows) - 1 and history.tax_returns is not None:
            left -= history.tax_returns["tax_if_sold"].sum()
        unpaid = discounts[min(last + 1, len(rows) - 1) :].sum()
        return float(left / capital / levels[last] * discounts[last] - rate * unpaid)

    low, high, rate = 0.0, 1.0, 1 / discounts.sum()
    while high - low > TOLERANCE and rate < 1:
        step = surplus(rate) / discounts.sum()
        if abs(step) < TOLERANCE:
            return float(rate + step)
        low, high = (rate, high) if step > 0 else (low, rate)
        rate = rate + step if low < rate + step < high else (low + high) / 2
    return float(low if rate < 1 else 1)
