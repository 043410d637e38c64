"""A pandas function from prices to scores, checked for look-ahead."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, Ints
from backtester.contracts import Bars, Views
from backtester.contracts.plugins import failure, title_of, unbound, warmup_of
from backtester.contracts.validation import BadAnswer, differ
from backtester.contracts.weights import unmarked
from backtester.errors import BacktestError, LookAheadError, ParameterError, whole
from backtester.market.calendar import bar_name
from backtester.signals.adapters.table_call import TableCall, recorded_rows
from backtester.signals.adapters.warm_up import WarmUp, infer_lookback
from backtester.signals.checks.audit import AuditedSignal

CUTS = 6  # of each kind


class Vectorized(AuditedSignal):
    """Calls a function once on whole tables of prices, for a table of scores like them.

    It is given the tables that its arguments name: `open`, `high`, `low`, `close` and `volume`, all
    on one total-return scale. One argument of any other name is the close. A further argument
    named `record` is a function like `bars.record`, which takes such tables.

    A listed asset's close is carried over bars without one, since in pandas one NaN blanks a whole
    window. The function is called again on shortened histories, and refused if the past changes.
    A comparison has no view until it has the bars that it needs.

    Args:
        function: From DataFrames, time × symbol, to one of scores or its `Weights`.
        lookback: The most bars that the function needs. A stream gives it that many on every bar,
            and so requires this. By default a backtest works it out.
        each_asset: True calls it for each asset in turn with Series, as TA-Lib needs. The default
            is False.
        warmup: The bars that must have passed before it has a view. The default is the function's
            own attribute `warmup`, or else 1.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Vectorized
        >>> trend = Vectorized(lambda close: close > close.rolling(200).mean())
        >>> len(sample()) - len(backtest(sample(), trend).equity)
        199
    """

    def __init__(
        self,
        function: Callable[..., Any],
        lookback: int | None = None,
        each_asset: bool = False,
        warmup: int | None = None,
    ) -> None:
        if not callable(function):
            raise ParameterError(
                "Vectorized takes a function of a table of closes. For a table, use Precomputed."
            )
        self.function, self.name = function, f"Vectorized({title_of(function)})"
        self.each_asset, self.call = each_asset, TableCall(function, each_asset)
        self.lookback = None if lookback is None else whole("lookback", lookback)
        self.warmup = warmup_of(function) if warmup is None else whole("warmup", warmup, at_least=0)

    def __repr__(self) -> str:
        return self.name

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.table: Floats | None = None
        self.warm_up = WarmUp(self.lookback or 1, len(bars.symbols))
        self.notes: list[str] = []
        self.are_weights = False
        self.recorded: dict[str, Floats] = {}

    def preview(self, bars: Bars | None) -> None:
        super().preview(bars)
        if bars is None:
            if self.lookback is None:
                raise ParameterError(f"In a stream, {self.name} needs lookback=: the bars it uses.")
            return
        self.table = table = self.scores(bars, 0, recorded=self.recorded)
        # A sweep's settings often share a function, and the checks call it some thirty times.
        code = getattr(unbound(self.function), "__code__", self.call)
        key = code, self.lookback, self.is_trusted
        known = bars.memo.get(key)
        if known is None or not np.array_equal(known[0], table, equal_nan=True):
            known = bars.memo[key] = table.copy(), *self.checked(table, bars)
        _, self.warm_up.lookback, self.notes = known

    def checked(self, table: Floats, bars: Bars) -> tuple[int, list[str]]:
        """Refuse any look-ahead. Return the bars that the function needs, and notes on it."""
        if not self.is_trusted:
            self.refuse_lookahead(table, bars)
        notes = self.call.other_prices(self.name, bars)
        if self.lookback:
            return self.lookback, notes + self.short_lookback(table, bars, self.lookback)
        return infer_lookback(table, partial(self.trial_score, bars)), notes

    def views(self, bars: Bars, first: int) -> Views:
        if self.table is not None:
            score = self.table[first : len(bars)]
            bars.record(**{name: rows[first : len(bars)] for name, rows in self.recorded.items()})
        else:
            each = (bars.until(bar + 1).carried() for bar in range(first, len(bars)))
            score = np.array([self.latest_score(now) for now in each])
        bars.blank_unlisted(score)
        self.warm_up.blank(score, bars.listed[first:], first)
        score[: max(self.warmup - 1 - first, 0)] = np.nan
        return Views(score, are_weights=self.are_weights)

    def remarks(self, bars: Bars) -> list[str]:
        return super().remarks(bars) + self.notes

    def latest_score(self, bars: Bars) -> Floats:
        recorded: dict[str, Floats] = {}
        first = max(len(bars) - (self.lookback or len(bars)), 0)
        score = self.scores(bars, first, recorded=recorded)[-1, :]
        bars.record(**{name: rows[-1] for name, rows in recorded.items()})
        return score

    def trial_score(self, bars: Bars, first: int, stop: int) -> Floats:
        """Its last score on these bars alone, or NaN if they are too few for it to run."""
        try:
            return self.scores(bars.until(stop), first)[-1, :]
        except BacktestError:
            return np.full(len(bars.symbols), np.nan)

    def scores(
        self,
        bars: Bars,
        first: int,
        field: str = "last_close",
        recorded: dict[str, Floats] | None = None,
    ) -> Floats:
        """What the function records is put in `recorded`. The checks give none."""
        values: dict[str, Any] = {}
        try:
            time, answer = self.call(bars, first, field, values)
            if recorded is not None:
                recorded |= {n: recorded_rows(n, x, time, bars.symbols) for n, x in values.items()}
            answer, self.are_weights = unmarked(answer)
            return table_like(time, bars, answer)
        except Exception as error:
            raise failure(f"the signal {self.name}", bars, error) from error

    def refuse_lookahead(self, table: Floats, bars: Bars) -> None:
        for stop in cuts(table, bars.last_close):
            self.refuse_changed_past(table, bars.until(stop))
        if gaps := a_few(ends_of_gaps(bars.close, bars.last_close > 0)):
            uncarried = self.scores(bars, 0, "close")  # a back-fill shows where they are left open
            for bar in sorted(gaps):
                self.refuse_changed_past(uncarried, bars.until(bar + 1), "close")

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
                "Look for shift(-1), a centred window, a back-fill or a whole-sample statistic. "
                "If the leak is meant, pass allow_lookahead=True (--allow-lookahead)."
            )

    def short_lookback(self, table: Floats, bars: Bars, lookback: int) -> list[str]:
        """An exponential average never quite forgets, so a small difference is expected."""
        for stop in (len(bars) // 2 + 1, len(bars)):
            score = self.trial_score(bars, max(stop - lookback, 0), stop)
            tolerance = 0.01 * np.abs(np.nan_to_num(table[max(stop - 256, 0) : stop])).max()
            if not np.allclose(score, table[stop - 1], rtol=0, atol=tolerance, equal_nan=True):
                return [
                    f"On {bar_name(bars.time[stop - 1])}, {self.name} scores differently on its "
                    f"last {lookback} bars than on all. Raise its lookback before using it in a "
                    "stream."
                ]
        return []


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
    bars.update(a_few(rises), a_few(falls), a_few(ends_of_gaps(close, np.isnan(close))))
    return sorted(bar + 1 for bar in bars if 0 <= bar < len(table) - 1)


def ends_of_gaps(close: Floats, among: Flags) -> Ints:
    """The bars on which an asset has no price, and after which it has one."""
    missing = np.isnan(close)
    return np.flatnonzero((missing[:-1] & among[:-1] & ~missing[1:]).any(axis=1))


def a_few(bars: Ints) -> set[int]:
    """A few of them, mostly early ones."""
    places = np.geomspace(1, len(bars), CUTS).astype(int) - 1 if len(bars) else []
    return set(bars[places].tolist())
