"""What is expected: the contract of a signal."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from backtester.contracts.bars import Bars
from backtester.contracts.component import Component
from backtester.contracts.config import RunConfig
from backtester.contracts.forecast import Forecast, Views
from backtester.contracts.recorder import RECORDER
from backtester.contracts.weights import Weights


class Signal(Component):
    """Subclass this and write `on_bar`. A run works on a copy, so it may keep state on `self`.

    Set `warmup` to the bars needed before the first call. The default is 1.

    Example:
        >>> from backtester import Signal, backtest
        >>> from backtester.data import sample
        >>> class Trend(Signal):
        ...     warmup = 61
        ...     def on_bar(self, bars):
        ...         return bars.close[-1] > bars.close[-61]
        >>> backtest(sample(), Trend(), end=sample().time[99]).equity.size
        40
    """

    def on_bar(self, bars: Bars) -> Any:
        """From the `bars` so far, a score per asset, `Weights` or a `Forecast`. NaN is no view."""
        raise NotImplementedError("a signal must define on_bar(self, bars)")


AnySignal = Signal | Callable[[Bars], Any] | Weights | Mapping[str, float] | pd.Series


class BlockSignal(Signal):
    """A signal that takes many bars at a time, as the engine hands them out.

    A run works on a shallow copy, so `start` must make all state anew.

    Example:
        >>> import numpy as np
        >>> from backtester import BlockSignal, Views, backtest
        >>> from backtester.data import sample
        >>> class Rose(BlockSignal):
        ...     def on_block(self, bars, first):
        ...         return Views(np.sign(bars.returns[first:]))
        >>> backtest(sample(), Rose(), end=sample().time[99]).equity.size
        99
    """

    config: RunConfig | None = None

    def start(self, bars: Bars) -> None:
        """Get ready for a run on `bars.symbols`. No bar has happened yet."""

    def preview(self, bars: Bars | None) -> None:
        """Check against all of a backtest's `bars`, before it starts. A stream gives None."""

    def on_block(self, bars: Bars, first: int) -> Views:
        """The views at `bars` from number `first` on, each from that bar and earlier ones alone."""
        raise NotImplementedError("a block signal must define on_block(self, bars, first)")

    def remarks(self, bars: Bars) -> list[str]:
        """What a reader of the result should know, once the run has come to the end of `bars`."""
        return []

    def on_bar(self, bars: Bars) -> Any:
        """The view at the last of `bars`, so that a plain signal can build on this one."""
        if self.config is not bars.config:  # another run
            self.config, self.seen = bars.config, 0
            self.start(bars.until(0))
        if self.seen < len(bars):
            recorder, block = RECORDER.get(), (bars.until(len(bars)), self.seen)
            views = recorder.during(self.on_block, *block) if recorder else self.on_block(*block)
            self.latest = views.take(-1)
            self.seen = len(bars)
        score, mean, variance, legs = self.latest[:4]
        if mean is None and legs is None:
            return Weights(score) if self.latest.are_weights else score
        return Forecast(mean, variance, score=score, legs=legs and legs.baskets(bars.symbols))
