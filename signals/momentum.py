"""Buy what has risen."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Floats, Ints, read_only
from backtester.compiled import kernel
from backtester.contracts import Bars, BlockSignal, Views
from backtester.errors import ParameterError, whole
from backtester.market.months import months_ago
from backtester.signals.adapters.combining import checked_weights


class Momentum(BlockSignal):
    """Scores each asset's trailing total return.

    Args:
        lookback: The length of that return, in the asset's own bars. The default is 20.
        months: Its length in calendar months instead, or a list of lengths. A return starts on the
            same date, and from a month's last trading day at a month's end. The default is None.
        weights: A number for each of `months`, for a weighted sum. The default gives their mean.
        skip: The latest bars, or months, to leave out. The default is 0.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum
        >>> result = backtest(sample(), Momentum(months=12, skip=1), rebalance="monthly")
        >>> str(result.equity.index[0].date())
        '2015-01-02'
    """

    def __init__(
        self,
        lookback: int | None = None,
        *,
        months: int | Sequence[int] | None = None,
        weights: Sequence[float] | None = None,
        skip: int = 0,
    ) -> None:
        self.months, self.weights, self.lookback = months, weights, lookback
        if months is None:
            if weights is not None:
                raise ParameterError("Momentum's weights need months=, as in months=[1, 3, 6, 12].")
            lookback = 20 if lookback is None else lookback
            self.lookback = whole("Momentum's lookback", lookback, at_most=100_000)
            self.lengths, self.warmup = [self.lookback], self.lookback + 1
        elif lookback is None:
            given: list[object] = np.ravel(np.array(months, object)).tolist() or [months]
            self.lengths = [whole("Momentum's months", each, at_most=1200) for each in given]
            self.shares = checked_weights("Momentum", weights, len(self.lengths))
        else:
            raise ParameterError("Momentum takes a lookback in bars or months=, but not both.")
        self.skip = whole("Momentum's skip", skip, at_least=0, at_most=min(self.lengths) - 1)

    def start(self, bars: Bars) -> None:
        self.windows = np.zeros((len(bars.symbols), self.warmup))
        self.counts = np.zeros(len(bars.symbols), np.int64)

    def on_block(self, bars: Bars, first: int) -> Views:
        if self.months is None:
            close, last_close = bars.close[first:], bars.last_close[first:]
            score = np.empty(close.shape)
            trailing_returns(close, last_close, self.windows, self.counts, self.skip, score)
            return Views(score)
        score = self._monthly_score(bars, slice(first, len(bars)))
        bars.blank_unlisted(score)
        return Views(score)

    def _monthly_score(self, bars: Bars, rows: Ints | slice) -> Floats:
        close, tape = bars.last_close, bars._tape
        if self.skip:
            ends = months_ago(tape, self.skip)[rows]
        else:
            ends = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows.copy()
        score = np.zeros((len(ends), close.shape[1]))
        for months, share in zip(self.lengths, self.shares, strict=True):
            starts = read_only(months_ago(tape, months)[rows])
            add_returns(close, starts, read_only(ends), share, score)
        return score

    def _views_at(self, bars: Bars, rows: Ints) -> Views | None:
        if self.months is None:
            close, begin = bars.close, rows[0] - self.lengths[0]
            if begin < 0 or (bars.has_gaps and np.isnan(close[begin : rows[-1] + 1].min())):
                return None  # the lookback is in each asset's own bars
            end, start = (close.take(rows - back, axis=0) for back in (self.skip, self.lengths[0]))
            return Views(end / start - 1)
        score = self._monthly_score(bars, rows)
        return Views(np.where(bars.listed[rows], score, np.nan) if bars.has_gaps else score)


@kernel
def add_returns(close: Floats, starts: Ints, ends: Ints, share: float, score: Floats) -> None:
    """Each row's return between two bars. It is NaN if either is −1, which is before the data."""
    for row in range(len(score)):
        start, end = starts[row], ends[row]
        weight = share if min(start, end) >= 0 else np.nan
        for asset in range(score.shape[1]):
            score[row, asset] += weight * (close[end, asset] / close[start, asset] - 1)


@kernel
def trailing_returns(
    close: Floats, last_close: Floats, windows: Floats, counts: Ints, skip: int, score: Floats
) -> None:
    """Each asset keeps a ring of its own closes, so another's calendar cannot shorten it."""
    size = windows.shape[1]
    for bar in range(len(close)):
        for asset in range(len(counts)):
            if np.isnan(last_close[bar, asset]):  # not listed: begin afresh if it comes back
                counts[asset] = 0
            elif not np.isnan(close[bar, asset]):
                windows[asset, counts[asset] % size] = close[bar, asset]
                counts[asset] += 1
            oldest = windows[asset, counts[asset] % size] if counts[asset] >= size else np.nan
            end = last_close[bar, asset]
            if skip:
                end = windows[asset, (counts[asset] - 1 - skip) % size]
            score[bar, asset] = end / oldest - 1
