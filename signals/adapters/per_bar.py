"""A user's class or function, called on every bar."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from inspect import isfunction
from os import PathLike
from sys import getrefcount
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats, any_of
from backtester.contracts import Bars, BlockSignal, Forecast, Views
from backtester.contracts.plugins import (
    failure,
    name_of,
    own_copy,
    shallow_copy,
    stated_warmup,
    title_of,
    unbound,
    user_method,
    warmup_of,
)
from backtester.contracts.validation import (
    BadAnswer,
    on_listed,
    per_asset,
    read_forecast,
    stack_forecasts,
)
from backtester.contracts.weights import Weights, fixed_weights
from backtester.errors import ParameterError
from backtester.signals.adapters.warm_up import WarmUp, infer_lookback
from backtester.signals.adapters.weights import FixedPortfolio, WeightsCheck
from backtester.signals.checks.audit import AuditedSignal, excerpt
from backtester.signals.checks.causality import UserBlockSignal
from backtester.signals.precomputed import Precomputed
from backtester.signals.trading.per_bar import OwnTrade, is_orders

ONE_ASSET = np.ndarray, np.bool_, {float, int, bool, np.float64}  # the usual types of its score
MANY_ASSETS = None, None, ()
SEQUENCES = np.ndarray, list
SHORTEST_WARM_UP = 10  # bars; a shorter one that was not stated is traded through
KINDS = {
    (False, False): "scores",
    (True, False): "a forecast",
    (False, True): "scores with legs",
    (True, True): "a forecast with legs",
}


def as_block_signal(signal: object) -> BlockSignal:
    """A copy of any signal, in the form that the clock calls."""
    kind = type(signal)
    if isinstance(signal, BlockSignal) and type(signal).on_bar is BlockSignal.on_bar:
        if not type(signal).on_block.__module__.startswith("backtester."):
            return UserBlockSignal(signal)
        return shallow_copy(signal) if kind.__module__.startswith("backtester.") else copy(signal)
    if (weights := fixed_weights(signal)) is not None:
        return FixedPortfolio(weights)
    if isinstance(signal, Weights):
        is_table = isinstance(signal.weights, pd.DataFrame | pd.Series | str | PathLike)
        return Precomputed(signal) if is_table else WeightsSignal(signal.weights)
    return PerBarSignal(signal)


class WeightsSignal(BlockSignal):
    """Another signal, with its scores marked as weights."""

    def __init__(self, signal: object) -> None:
        if not (callable(signal) or hasattr(signal, "on_bar")):
            raise ParameterError(
                'As a signal, Weights takes weights by symbol, as in {"SPY": 0.6, "AGG": 0.4}, a '
                f"table of them or another signal, not {signal!r:.60}."
            )
        self.signal = as_block_signal(signal)
        self.warmup = self.signal.warmup

    def __repr__(self) -> str:
        return f"Weights({self.signal!r})"

    def start(self, bars: Bars) -> None:
        self.running, self.check = copy(self.signal), WeightsCheck(repr(self))
        self.running.start(bars)

    def preview(self, bars: Bars | None) -> None:
        self.running.preview(bars)

    def remarks(self, bars: Bars) -> list[str]:
        return self.running.remarks(bars) + self.check.remarks()

    def on_block(self, bars: Bars, first: int) -> Views:
        views = self.running.on_block(bars, first)
        views = views._replace(mean=None, variance=None, are_weights=True)
        self.check.read(views, bars)
        return views


def is_empty(answer: Any) -> bool:
    """Whether it is a dict or a list with no order in it."""
    items = answer.values() if isinstance(answer, dict) else answer
    return isinstance(answer, dict | list) and all(item is None for item in items)


class PerBarSignal(AuditedSignal):
    def __init__(self, signal: Any) -> None:
        user_method(signal, "on_bar", "signal")
        self.signal, self.name = signal, name_of(signal)
        self.warmup = warmup_of(signal)

    def __repr__(self) -> str:
        return title_of(self.signal)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.call = user_method(own_copy(self.signal), "on_bar", "signal")
        self.kind: str | None = None
        self.assets = len(bars.symbols)
        self.trade, self.first_order = OwnTrade(self.name), 0
        self.names_assets = False  # whether it has answered with labels
        self.may_warm_up = isfunction(unbound(self.signal)) and stated_warmup(self.signal) is None
        self.all_bars: Bars | None = None
        self.table: Floats | None = None  # the scores on all of them, if they were needed early
        self.notes: list[str] = []

    def preview(self, bars: Bars | None) -> None:
        super().preview(bars)
        self.all_bars = bars

    def views(self, bars: Bars, first: int) -> Views:
        if self.table is None:
            views = self.answers(bars, first)
            if first or not self.may_warm_up or self.kind != "scores" or self.all_bars is None:
                return views
            later = self.answers(self.all_bars, len(bars))
            self.table = np.concatenate([views.score, later.score])
            self.skip_warm_up(self.table, self.all_bars)
        return Views(self.table[first : len(bars)])

    def answers(self, bars: Bars, first: int) -> Views:
        """Call the signal on each bar from `first` on."""
        close, trade = bars.last_close, self.trade
        score = np.empty((len(close) - first, self.assets))
        score.fill(np.nan)
        trade.begin(bars, first, score)
        self.forecasts: dict[int, Views] = {}
        self.call_on_each(bars, close, first, score)
        self.refuse_infinity(score, bars, first)
        if self.kind == "orders":
            return trade.views(bars, self.first_order)
        if self.kind in ("scores", "weights", None):
            bars.blank_unlisted(score)
            return Views(score, None, None, None, self.kind == "weights")
        return on_listed(stack_forecasts(self.forecasts, len(score), like=self.latest), bars)

    def call_on_each(self, bars: Bars, close: Floats, first: int, score: Floats) -> None:
        """A simple signal takes under half a microsecond, so every step of this loop counts."""
        call, offset, assets = self.call, first + 1, self.assets
        array, truth, scalars = ONE_ASSET if assets == 1 else MANY_ASSETS
        cells: Any = score.ravel().data if assets == 1 else None  # quicker to set than an array
        gives_scores, gives_orders = self.kind == "scores", self.kind == "orders"
        now = bars.carried(self.trade)
        unshared = getrefcount(now)
        try:
            for stop in range(max(offset, self.warmup), len(close) + 1):
                if getrefcount(now) > unshared:  # the signal has kept them, so they must not move
                    now = bars.carried(self.trade)
                now._stop = stop
                now.close = close[:stop]
                answer = call(now)
                if gives_scores:  # infinity is looked for once, afterwards
                    try:
                        if type(answer) is array:
                            cells[stop - offset] = answer.item()
                            continue
                        if type(answer) is truth:  # which is slow to turn into a number
                            cells[stop - offset] = 1.0 if answer else 0.0
                            continue
                        if type(answer) in scalars:
                            cells[stop - offset] = answer
                            continue
                        if type(answer) in SEQUENCES and len(answer) == assets:
                            score[stop - offset] = answer
                            continue
                    except (TypeError, ValueError):
                        pass  # `take` says what is wrong with it
                elif gives_orders and answer is None:
                    continue
                self.take(answer, now, score, stop - offset)
                gives_scores, gives_orders = self.kind == "scores", self.kind == "orders"
        except Exception as error:
            if error is self.trade.fault:  # it names the bar of the order, which may be earlier
                raise
            self.refuse_infinity(score, bars, first)
            raise failure(f"the signal {self.name}", now, error) from error

    def take(self, answer: Any, bars: Bars, score: Floats, row: int) -> None:
        """Any kind of answer, for this row of the block."""
        if self.kind == "orders" or self.begins_orders(answer, bars):
            self.trade.submit(answer, bars)
        elif (views := self.read(answer, bars)) is None:
            pass
        elif self.kind in ("scores", "weights"):
            score[row] = views.score
        else:
            self.forecasts[row] = self.latest = views

    def remarks(self, bars: Bars) -> list[str]:
        if self.kind == "orders" and not self.trade.is_used:  # most likely a missing `return`
            answer = BadAnswer(
                "returned None on every bar; return one number per asset, or Enter()"
            )
            raise failure(f"the signal {self.name}", bars, answer)
        return super().remarks(bars) + self.notes

    def skip_warm_up(self, score: Floats, bars: Bars) -> None:
        """A pandas comparison is False, not NaN, until it has the bars that it needs.

        The function may keep state, so it is tried on a few bars only after it has had them all.
        """
        varies = (np.abs(score[:SHORTEST_WARM_UP] - score[0]) > 0).any()
        if varies or self.trade.is_used or np.isnan(score[0]).all():
            return
        if (needed := infer_lookback(score, partial(self.trial_score, bars))) >= SHORTEST_WARM_UP:
            WarmUp(needed, len(bars.symbols)).blank(score, bars.listed, 0)
            self.notes.append(
                f"{self.name} needs {needed} bars before its score can change, so it has no view "
                f"until then. To choose the number, set {self.name}.warmup."
            )

    def trial_score(self, bars: Bars, first: int, stop: int) -> Floats:
        """Its score on these bars alone, or NaN if they are too few for it to run."""
        rows = slice(first, stop)
        try:
            return per_asset(self.call(some := excerpt(bars, rows, rows)), some)
        except Exception:
            return np.full(len(bars.symbols), np.nan)

    def begins_orders(self, answer: Any, bars: Bars) -> bool:
        """Whether its first answer shows that it enters and exits. None is then no order."""
        if not (answer is None or is_orders(answer) or (self.trade.is_used and is_empty(answer))):
            return False
        if self.kind and answer is not None:
            raise BadAnswer(f"returned orders after {self.kind}; keep to one of the two")
        if self.kind is None:
            self.kind, self.first_order = "orders", len(bars) - 1
            self.trade.start_orders()
        return self.kind == "orders"

    def read(self, answer: Any, bars: Bars) -> Views | None:
        """The views in an answer, if any. They must be of the same kind on every bar."""
        if isinstance(answer, Forecast):
            views = read_forecast(answer, bars)
        elif isinstance(answer, Weights):
            weights = per_asset(answer.weights, bars)
            if isinstance(answer.weights, Mapping | pd.Series) and not len(answer.weights):
                weights[:] = 0.0  # all in cash, which is a view
            views = Views(weights, are_weights=True)
        elif isinstance(answer, float) and np.isnan(answer):
            return None
        else:
            views = Views(per_asset(answer, bars))
        if np.isnan(views.score).all():
            return None
        kind = KINDS[views.mean is not None, views.legs is not None]
        kind = "weights" if views.are_weights else kind
        if self.kind is None:
            self.kind, self.names_assets = kind, isinstance(answer, Mapping | pd.Series)
            self.may_warm_up &= isinstance(answer, pd.Series | np.bool_)
        if kind != self.kind:
            raise BadAnswer(f"returned {kind} after {self.kind}; keep to one, with NaN for no view")
        return views

    def refuse_infinity(self, score: Floats, bars: Bars, first: int) -> None:
        if any_of(np.isinf(score)):
            row, asset = np.argwhere(np.isinf(score))[0]
            answer = BadAnswer(f"returned infinity for {bars.symbols[asset]}; use NaN for no view")
            raise failure(f"the signal {self.name}", bars.until(first + int(row) + 1), answer)
