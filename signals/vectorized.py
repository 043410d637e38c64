"""A pandas function from closes to scores, checked for look-ahead."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, Ints
from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.plugins import failure, name_of
from backtester.contracts.validation import BadAnswer, differ
from backtester.errors import BacktestError, LookAheadError, ParameterError, whole
from backtester.market.calendar import bar_name

CUTS = 6  # of each kind


class Vectorized(BlockSignal):
    """Calls `function` once on the whole table of closes, for a table of scores like it.

    A listed asset's close is carried over bars without one, since in pandas one NaN blanks a whole
    window. The function is called again on shortened histories, and refused if the past changes.
    In a stream it gets the last `lookback` closes on every bar, which must give the same score.
    """

    def __init__(
        self, function: Callable[[pd.DataFrame], Any], lookback: int | None = None
    ) -> None:
        if not callable(function):
            raise ParameterError(
                "Vectorized takes a function of a table of closes. For a table, use Precomputed."
            )
        self.function, self.name = function, f"Vectorized({name_of(function)})"
        self.lookback = None if lookback is None else whole("lookback", lookback)

    def __repr__(self) -> str:
        return self.name

    def start(self, bars: Bars) -> None:
        self.table: Floats | None = None

    def preview(self, bars: Bars | None) -> None:
        if bars is None:
            if self.lookback is None:
                raise ParameterError(f"In a stream, {self.name} needs lookback=: the bars it uses.")
            return
        self.table = table = self.scores(bars, 0)
        for stop in cuts(table, bars.last_close):
            self.refuse_changed_past(table, bars.until(stop))
        if gaps := spread(ends_of_gaps(bars.close, bars.last_close > 0)):
            uncarried = self.scores(bars, 0, "close")  # a back-fill shows where they are left open
            for bar in sorted(gaps):
                self.refuse_changed_past(uncarried, bars.until(bar + 1), "close")
        for stop in {len(bars), len(bars) // 2 + 1} if self.lookback else ():
            self.refuse_short_lookback(table[stop - 1], bars.until(stop))

    def on_block(self, bars: Bars, first: int) -> Views:
        if self.table is not None:
            score = self.table[first : len(bars)]
        else:
            score = np.array([self.latest_score(now) for now in bars.each_from(first)])
        # A comparison with NaN is False, which would pass for a view before there can be one.
        bars.blank_unlisted(score)
        if self.lookback and first < self.lookback - 1:
            warming = score[: self.lookback - 1 - first]
            warming[~np.nan_to_num(warming).any(axis=1)] = np.nan
        return Views(score)

    def latest_score(self, bars: Bars) -> Floats:
        return self.scores(bars, max(len(bars) - (self.lookback or len(bars)), 0))[-1, :]

    def scores(self, bars: Bars, first: int, field: str = "last_close") -> Floats:
        close = bars.frame(field, last=len(bars) - first).copy()  # the function may write to it
        try:
            return table_like(close.index, bars, self.function(close))
        except Exception as error:
            raise failure(f"the signal {self.name}", bars, error) from error

    def refuse_changed_past(self, table: Floats, bars: Bars, field: str = "last_close") -> None:
        try:
            then = self.scores(bars, 0, field)
        except BacktestError:
            if np.isnan(table[: len(bars)]).all():  # it needs more bars, and claims nothing yet
                return
            raise
        if (changed := differ(then, table[: len(bars)])).any():
            bar, asset = np.argwhere(changed)[0]
            raise LookAheadError(
                f"{self.name} looks ahead. Its score for {bars.symbols[asset]} on "
                f"{bar_name(bars.time[bar])} is {then[bar, asset]:.6g} with prices up to "
                f"{bar_name(bars.now)}, and {table[bar, asset]:.6g} once later ones are known. "
                "Look for shift(-1), a centred window, a back-fill or a whole-sample statistic."
            )

    def refuse_short_lookback(self, score: Floats, bars: Bars) -> None:
        if differ(self.latest_score(bars), score).any():
            raise ParameterError(
                f"On {bar_name(bars.now)}, {self.name} scores differently on its last "
                f"{self.lookback} bars than on all, so a stream would too. Raise its lookback."
            )


def table_like(time: pd.Index, bars: Bars, answer: Any) -> Floats:
    """Matched by label. A row or a symbol that was left out has no view."""
    if isinstance(answer, pd.Series) and (len(bars.symbols) == 1 or answer.name in bars.symbols):
        answer = answer.to_frame(answer.name if len(bars.symbols) > 1 else bars.symbols[0])
    if isinstance(answer, pd.DataFrame):
        if not answer.index.equals(time):
            if not (answer.index.is_unique and answer.index.isin(time).all()):
                raise BadAnswer("returned rows that are not bars; reindex it to close.index")
            answer = answer.reindex(time)
        table = np.full((len(time), len(bars.symbols)), np.nan)
        places = [bars.column(str(symbol)) for symbol in answer.columns.tolist()]
        table[:, places] = answer.to_numpy(float, na_value=np.nan)
    elif isinstance(answer, np.ndarray) and answer.shape == (len(time), len(bars.symbols)):
        table = np.array(answer, float, order="C")
    else:
        raise BadAnswer(f"returned a {type(answer).__name__}; return a table like the closes")
    if np.isinf(table).any():
        bar, asset = np.argwhere(np.isinf(table))[0]
        when = bar_name(time[bar])
        raise BadAnswer(
            f"returned infinity for {bars.symbols[asset]} on {when}; use NaN for no view"
        )
    return table


def cuts(table: Floats, close: Floats) -> list[int]:
    """Lengths of history at which a leak would show, with most of them short and so cheap.

    A back-fill shows only at a missing price or in the warm-up, and a rare score only on its bar.
    """
    scores = np.nan_to_num(table)
    changes = scores[1:] != scores[:-1]
    rises = np.flatnonzero((changes & (np.abs(scores[1:]) >= np.abs(scores[:-1]))).any(axis=1)) + 1
    falls = np.flatnonzero((changes & (np.abs(scores[1:]) < np.abs(scores[:-1]))).any(axis=1)) + 1
    bars = {len(table) - 2, len(table) // 2, int(np.isnan(table).all(axis=1).argmin())}
    bars.update(spread(rises), spread(falls), spread(ends_of_gaps(close, np.isnan(close))))
    return sorted(bar + 1 for bar in bars if 0 <= bar < len(table) - 1)


def ends_of_gaps(close: Floats, among: Flags) -> Ints:
    """The bars on which an asset has no price, and after which it has one."""
    missing = np.isnan(close)
    return np.flatnonzero((missing[:-1] & among[:-1] & ~missing[1:]).any(axis=1))


def spread(bars: Ints) -> set[int]:
    """A few of them, mostly early ones."""
    places = np.geomspace(1, len(bars), CUTS).astype(int) - 1 if len(bars) else []
    return set(bars[places].tolist())
