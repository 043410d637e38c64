"""What signals that are made of other signals have in common."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.signal import AnySignal
from backtester.contracts.validation import on_eligible
from backtester.data.wording import some
from backtester.errors import ParameterError, number
from backtester.signals.adapters.netting import Lagged, as_scores
from backtester.signals.adapters.per_bar import as_block_signal
from backtester.signals.adapters.weights import FixedPortfolio


class Selection(NamedTuple):
    """Views, and which of them were judged or rejected. All are time × view."""

    views: Views
    covered: Flags  # the signal judged it, though it may not have picked it
    rejected: Flags  # a filter turned it down, so its score is zero or NaN

    @classmethod
    def of(cls, views: Views) -> "Selection":
        return cls(views, ~np.isnan(views.score), np.zeros(views.score.shape, bool))

    def eligible(self, bars: Bars) -> "Selection":
        """Without any asset that is only watched, or outside the universe."""
        if bars.config.universe is None:
            return self
        marks = Views(np.zeros(self.covered.shape), legs=self.views.legs)
        kept = ~np.isnan(on_eligible(marks, bars).score)
        return Selection(on_eligible(self.views, bars), self.covered & kept, self.rejected & kept)

    @property
    def candidates(self) -> Floats:
        """The scores that no filter rejected."""
        score = self.views.score
        return np.where(self.rejected, np.nan, score) if self.rejected.any() else score


class Combined(BlockSignal):
    """A subclass writes `select`, or `on_block` if it neither picks nor rejects."""

    def __init__(self, parts: Iterable[AnySignal]) -> None:
        self.parts = [as_block_signal(part) for part in parts]
        self.warmup = max((part.warmup for part in self.parts), default=1)

    def start(self, bars: Bars) -> None:
        self.running = [copy(part) for part in self.parts]
        for part in self.running:
            part.start(bars)
        self.begun, self.lagged = [False] * len(self.parts), Lagged()
        fixed = [part.weights if isinstance(part, FixedPortfolio) else {} for part in self.parts]
        self.awaited = [[bars.column(name) for name in each if each[name]] for each in fixed]
        self.unscored: list[list[int]] = [[] for _ in self.parts]

    def preview(self, bars: Bars | None) -> None:
        for part in self.running:
            part.preview(bars)

    def remarks(self, bars: Bars) -> list[str]:
        remarks = [remark for part in self.running for remark in part.remarks(bars)]
        if names := [bars.symbols[asset] for each in self.unscored for asset in each]:
            remarks.append(
                f"{type(self).__name__} waits for every asset that it names, and has no score for "
                f"{some(names)}. Give more history, or leave those out."
            )
        return list(dict.fromkeys(remarks))

    def on_block(self, bars: Bars, first: int) -> Views:
        return self.select(bars, first, to_compare=False).views

    def select(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        """`to_compare` says that the scores will be ranked or tested, rather than sized."""
        return Selection.of(self.on_block(bars, first))

    def part(self, place: int, bars: Bars, first: int, to_compare: bool) -> Selection:
        """Scores that are only compared come without any orders and stops."""
        selection = selection_of(self.running[place], bars, first, to_compare)
        if to_compare and selection.views.trades:
            return selection._replace(views=as_scores(selection.views))
        return selection

    def has_begun(self, place: int, covered: Flags) -> Flags:
        """By bar, whether a part has had a view, or one of each asset that it must wait for."""
        if self.begun[place]:
            return np.ones(len(covered), bool)
        awaited = self.awaited[place]
        ready = covered.T[awaited].all(axis=0, keepdims=True).T if awaited else covered
        begun = self.begun[place] = bool(ready.any())
        self.unscored[place] = [] if begun else [i for i in awaited if not covered[-1, i]]
        first = ready.argmax() // ready.shape[1] if begun else len(covered)
        return np.arange(len(covered)) >= first


def selection_of(signal: BlockSignal, bars: Bars, first: int, to_compare: bool) -> Selection:
    if isinstance(signal, Combined):
        return signal.select(bars, first, to_compare)
    return Selection.of(signal.on_block(bars, first))


def checked_weights(owner: str, weights: Sequence[float] | None, count: int) -> Floats:
    """`count` numbers, which are equal shares by default."""
    given = [1 / count] * count if weights is None else np.ravel(np.array(weights, object))
    shares = np.array([number(f"A weight of {owner}", weight) for weight in given])
    if len(shares) != count or not shares.any():
        raise ParameterError(f"{owner} needs {count} weight{'s' * (count > 1)}, not all zero.")
    return shares


def on_bars(live: Flags, flags: Flags) -> Flags:
    """Clear `flags`, bar × view, in place on the bars before the first `live` one."""
    flags[: len(live) - np.count_nonzero(live)] = False
    return flags


def row_sums(table: Floats | Flags) -> Floats:
    """As a column. On few assets, a product is many times faster than `sum`."""
    return table @ np.ones((table.shape[1], 1))


def count_of(score: Floats) -> Floats:
    """The number of views on each bar, as a column, and at least 1."""
    return np.maximum(row_sums(~np.isnan(score)), 1.0)


def gross(weights: Floats) -> Floats:
    """The sum of the absolute weights on each bar, as a column. NaN is no weight."""
    return row_sums(np.fmax(np.abs(weights), 0.0))


def bets_of(views: Views) -> Floats:
    """The fraction of capital that the default sizer puts on each view. NaN is no view."""
    bets = 0 * views.score
    bets += views._replace(legs=None).proportional(views.score.shape[1])
    return bets
