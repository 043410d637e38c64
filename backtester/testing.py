"""One call that tries a user's signal or sizer for the faults that a backtest would hide."""

import warnings
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Floats, read_only
from backtester.contracts import Bars
from backtester.contracts.plugins import name_of, warmup_of
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.contracts.validation import differ
from backtester.data import Prices, load, sample
from backtester.data.prices import Quotes
from backtester.errors import BacktestError, BacktestWarning, LookAheadError
from backtester.market.calendar import bar_name
from backtester.options import RunOptions
from backtester.run import Result, backtest
from backtester.signals import RSI
from backtester.signals.checks.audit import describe
from backtester.signals.checks.lookahead import LookAheadTest
from backtester.sizers import EqualWeight

__all__ = ["check_signal", "check_sizer"]

BARS = 500  # of the sample, beyond the warm-up
CUTS = (0.1, 0.35, 0.6, 0.9)  # of the run


def check_signal(signal: AnySignal, prices: Any = None, **options: Unpack[RunOptions]) -> None:
    """Raise unless the signal is deterministic, causal, and copes with missing prices.

    Args:
        signal: The signal to try.
        prices: Anything that `load` takes. The default is the sample's closes, with made-up opens,
            highs, lows and volumes.
        options: Those of `backtest`.

    Example:
        >>> from backtester.testing import check_signal
        >>> check_signal(lambda bars: bars.close[-1] / bars.close[-20:].max(axis=0) - 0.95)
    """
    trial = PluginCheck(
        signal,
        lambda prices: backtest(prices, signal, EqualWeight(), **options),
        lambda result: pd.DataFrame(result.history.signal, result.history.time),
    )
    trial.run_all(prices)


def check_sizer(
    sizer: AnySizer,
    prices: Any = None,
    signal: AnySignal | None = None,
    **options: Unpack[RunOptions],
) -> None:
    """Raise unless the sizer is deterministic, causal, and copes with missing prices.

    Args:
        sizer: The sizer to try.
        prices: As in `check_signal`.
        signal: What it sizes. The default is `RSI()`.
        options: Those of `backtest`.

    Example:
        >>> from backtester.testing import check_sizer
        >>> check_sizer(lambda forecast, portfolio: forecast.score / 10)
    """
    trial = PluginCheck(
        sizer,
        lambda prices: backtest(prices, signal or RSI(), sizer, **options),
        lambda result: result.targets,
    )
    trial.run_all(prices)


class PluginCheck:
    def __init__(
        self,
        plugin: Any,
        run: Callable[[Prices], Result],
        answers: Callable[[Result], pd.DataFrame],
    ) -> None:
        self.name, self.warmup = name_of(plugin), warmup_of(plugin)
        self.run, self.answers = run, answers

    def run_all(self, given: Any) -> None:
        prices = made_up_bars(self.warmup + BARS) if given is None else load(given)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BacktestWarning)
            result = self.run(prices)
            answers = self.answers(result)
            if not answers.to_numpy().any():
                raise BacktestError(
                    f"{self.name} never bets on these prices. Pass some on which it does."
                )
            self.check_determinism(prices, answers)
            self.check_causality(prices, answers)
            self.check_foresight(result, answers)
            self.check_missing_prices(prices)

    def check_determinism(self, prices: Prices, answers: pd.DataFrame) -> None:
        if when := first_difference(answers, self.answers(self.run(prices))):
            raise BacktestError(
                f"{self.name} answers differently on {when} when run again. Seed its random "
                "numbers, and keep its state on self, not in a global or on the class."
            )

    def check_causality(self, prices: Prices, answers: pd.DataFrame) -> None:
        for time in answers.index[(np.array(CUTS) * len(answers)).astype(int)]:
            stop = int(prices.time.searchsorted(time, "right"))
            for other in (cut(prices, stop), with_other_future(prices, stop)):
                if when := first_difference(answers[:time], self.answers(self.run(other))[:time]):
                    raise LookAheadError(
                        f"{self.name} answers differently on {when} when the bars after "
                        f"{bar_name(time)} change."
                    )

    def check_foresight(self, result: Result, answers: pd.DataFrame) -> None:
        """A copy of the prices kept outside `bars` never changes with them, but shows here."""
        history = result.history
        bars = Bars(history.tape, history.bars.stop)
        test = LookAheadTest(answers.to_numpy(), history.bars.start, bars.last_close)
        if found := test.find():
            raise LookAheadError(
                f"{describe(self.name, bars, test, *found)} Read prices from `bars` alone, and "
                "other data through AsOf."
            )

    def check_missing_prices(self, prices: Prices) -> None:
        """It may depend on one asset, such as the market, but not on each."""
        survives = len(prices.symbols) < 3
        for asset in {0, len(prices.symbols) // 2, len(prices.symbols) - 1}:
            ragged = with_holes(prices, asset)
            try:
                answers = self.answers(self.run(ragged))
            except BacktestError as error:
                raise BacktestError(
                    f"{self.name} fails when {prices.symbols[asset]} lists late, misses bars and "
                    f"is delisted. {error}"
                ) from error
            survives |= bool(answers[prices.time[len(prices) * 9 // 10] :].to_numpy().any())
        if not survives and self.answers(self.run(prices)).tail(len(prices) // 10).to_numpy().any():
            raise BacktestError(
                f"{self.name} stops betting on every asset when one has no price. "
                "Use np.nanmean, np.nansum and the like."
            )


def first_difference(one: pd.DataFrame, other: pd.DataFrame) -> str | None:
    rows = np.argwhere(differ(other.reindex(one.index).to_numpy(), one.to_numpy()))
    return bar_name(one.index[rows[0, 0]]) if len(rows) else None


def changed(
    prices: Prices, change: Callable[[str, Floats], Floats], stop: int | None = None
) -> Prices:
    fields: dict[str, Any] = {
        name: None if rows is None else read_only(change(name, rows[:stop].copy()))
        for name, rows in prices.quotes._asdict().items()
    }
    other = Prices.from_arrays(prices.time[:stop], prices.symbols, Quotes(**fields))
    other.origins = prices.origins  # they decide the default cash rate
    return other


def cut(prices: Prices, stop: int) -> Prices:
    return changed(prices, lambda name, rows: rows, stop)


def with_other_future(prices: Prices, stop: int) -> Prices:
    shocks = np.random.default_rng(stop).normal(0, 0.02, prices.quotes.close.shape)
    shocks[:stop] = 0
    return changed(prices, lambda name, rows: rows if name == "splits" else rows * np.exp(shocks))


def with_holes(prices: Prices, asset: int) -> Prices:
    """One asset lists late, misses every 17th bar, and is gone for the last fifth."""
    bar = np.arange(len(prices))
    holes = (bar < len(bar) // 5) | (bar % 17 == 0) | (bar > len(bar) * 4 // 5)

    def blank(name: str, rows: Floats) -> Floats:
        rows[holes, asset] = {"dividends": 0.0, "splits": 1.0}.get(name, np.nan)
        return rows

    return changed(prices, blank)


def made_up_bars(bars: int) -> Prices:
    close = sample().close.tail(bars)
    noise = np.random.default_rng(0).lognormal(0, 0.003, (4, *close.shape))
    opens = close.shift().fillna(close) * noise[0]
    high = opens.clip(lower=close) * np.maximum(noise[1], 1)
    low = opens.clip(upper=close) * np.minimum(noise[2], 1)
    return Prices(close, open=opens, high=high, low=low, volume=close * 0 + 1e6 * noise[3] ** 100)
