"""A user's class or function, called on every bar."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from inspect import isfunction
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, Forecast, Views
from backtester.contracts.plugins import failure, name_of, own_copy, title_of, user_method
from backtester.contracts.validation import (
    BadAnswer,
    on_listed,
    per_asset,
    read_forecast,
    stack_forecasts,
)
from backtester.contracts.weights import Weights, fixed_weights
from backtester.errors import ParameterError, whole
from backtester.signals.adapters.warm_up import infer_lookback
from backtester.signals.adapters.weights import FixedPortfolio, WeightsCheck
from backtester.signals.checks.audit import AuditedSignal, excerpt
from backtester.signals.checks.causality import UserBlockSignal
from backtester.signals.precomputed import Precomputed
from backtester.signals.trading.per_bar import OwnTrade, is_orders

SCALARS = {float, int, bool, np.float64, np.bool_}
SHORTEST_WARM_UP = 10  # bars; a shorter one that was not stated gets no note
KINDS = {
    (False, False): "scores",
    (True, False): "a forecast",
    (False, True): "scores with legs",
    (True, True): "a forecast with legs",
}


def as_block_signal(signal: object) -> BlockSignal:
    """A copy of any signal, in the form that the clock calls."""
    if (weights := fixed_weights(signal)) is not None:
        return FixedPortfolio(weights)
    if isinstance(signal, Weights):
        is_table = isinstance(signal.weights, pd.DataFrame | pd.Series | str | PathLike)
        return Precomputed(signal) if is_table else WeightsSignal(signal.weights)
    if isinstance(signal, BlockSignal) and type(signal).on_bar is BlockSignal.on_bar:
        is_ours = type(signal).on_block.__module__.startswith("backtester.")
        return copy(signal) if is_ours else UserBlockSignal(signal)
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
        self.warmup = whole(f"{self.name}'s warmup", getattr(signal, "warmup", 1), at_least=0)

    def __repr__(self) -> str:
        return title_of(self.signal)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.call = user_method(own_copy(self.signal), "on_bar", "signal")
        self.kind: str | None = None
        self.trade, self.first_order = OwnTrade(self.name), 0
        self.names_assets = False  # whether it has answered with labels
        self.may_warm_up = isfunction(self.signal) and not hasattr(self.signal, "warmup")
        self.first_scores: Floats | None = None

    def views(self, bars: Bars, first: int) -> Views:
        score = np.empty((len(bars) - first, len(bars.symbols)))
        score.fill(np.nan)
        forecasts: dict[int, Views] = {}
        call, shape, gives_scores = self.call, score.shape[1:], self.kind == "scores"
        numbers, rows = (SCALARS, score[:, 0]) if shape == (1,) else ((), score)
        begins = max(first, self.warmup - 1)
        trade, gives_orders = self.trade, self.kind == "orders"
        trade.begin(bars, first, score)
        for row, now in enumerate(bars.each_from(begins, trade), begins - first):
            try:
                answer = call(now)
                if gives_orders and answer is None:
                    continue
                kind = type(answer)
                # The usual cases come first. Infinity is looked for once, below.
                if gives_scores and kind is np.ndarray and answer.shape == shape:
                    rows[row] = answer.item() if numbers else answer
                elif gives_scores and kind in numbers:
                    rows[row] = answer
                elif gives_scores and kind is list and (len(answer),) == shape:
                    score[row] = answer
                elif gives_orders or (gives_orders := self.begins_orders(answer, now)):
                    trade.submit(answer, now)
                elif (views := self.read(answer, now)) is None:
                    pass
                elif (gives_scores := self.kind == "scores") or self.kind == "weights":
                    score[row] = views.score
                else:
                    forecasts[row] = self.latest = views
            except Exception as error:
                if error is trade.fault:  # it names the bar of the order, which may be earlier
                    raise
                self.refuse_infinity(score, bars, first)
                raise failure(f"the signal {self.name}", now, error) from error
        self.refuse_infinity(score, bars, first)
        if gives_orders:
            return trade.views(bars, self.first_order)
        if self.may_warm_up and not first:
            self.first_scores = score
        if self.kind in (None, "scores", "weights"):
            return on_listed(Views(score, are_weights=self.kind == "weights"), bars)
        return on_listed(stack_forecasts(forecasts, len(score), like=self.latest), bars)

    def remarks(self, bars: Bars) -> list[str]:
        if self.kind == "orders" and not self.trade.is_used:  # most likely a missing `return`
            answer = BadAnswer(
                "returned None on every bar; return one number per asset, or Enter()"
            )
            raise failure(f"the signal {self.name}", bars, answer)
        return super().remarks(bars) + self.unstated_warm_up(bars)

    def unstated_warm_up(self, bars: Bars) -> list[str]:
        """A pandas comparison is False, not NaN, until it has the bars that it needs.

        The function may keep state, so it is tried only once a backtest is over.
        """
        if (score := self.first_scores) is None or len(bars) != self.last_bar:
            return []
        if np.isnan(score[0]).all() or (np.abs(score[:SHORTEST_WARM_UP] - score[0]) > 0).any():
            return []
        needed = infer_lookback(score, partial(self.trial_score, bars))
        if needed < SHORTEST_WARM_UP:
            return []
        return [
            f"{self.name} seems to need {needed} bars, and its unchanging score before then was "
            f"traded. Set {self.name}.warmup = {needed} to start after them, or to 1 to keep them."
        ]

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
        if np.count_nonzero(np.isinf(score)):
            row, asset = np.argwhere(np.isinf(score))[0]
            answer = BadAnswer(f"returned infinity for {bars.symbols[asset]}; use NaN for no view")
            raise failure(f"the signal {self.name}", bars.until(first + int(row) + 1), answer)
