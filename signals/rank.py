"""Cross-sectional ranks of a signal's scores."""

import math
from collections.abc import Sequence

import numpy as np

from backtester.arrays import Flags, Floats, Ints, for_kernel
from backtester.compiled import kernel, step
from backtester.contracts import Bars, Views
from backtester.contracts.rankings import RankingLog, places_of
from backtester.contracts.signal import AnySignal
from backtester.errors import ParameterError, whole
from backtester.signals.adapters.combining import (
    Combined,
    Selection,
    on_bars,
    row_sums,
    selection_of,
)
from backtester.signals.adapters.groups import AnyGroups, Groups, checked_symbols, named
from backtester.signals.adapters.netting import parts_of, ratio, resized, scaled, with_rest
from backtester.signals.adapters.sparse import views_at

FEW_VIEWS = 16  # up to this many, an insertion sort is faster than NumPy's


class Rank(Combined):
    """Spreads the views evenly from −1, the lowest score, to +1.

    With `top` or `bottom` the rest have no view, and those that tie for the last place all get in.
    What a `Filter` rejected is never picked: a place that nothing fills stays in cash. Of a
    signal that enters and exits they pick among the trades, which keep their orders and stops.

    Args:
        signal: The signal whose views are ranked.
        top: How many of the highest score +1: a count, or a share such as 0.1, which is rounded
            down to at least one. The default is None.
        bottom: Likewise, how many of the lowest score −1. The default is None.
        among: The symbols to rank, from when each of them has a score. The default is all.
        groups: Ranks each group apart. It is `{symbol: group}`, `{group: symbols}`, a Series, or a
            file with a column of symbols and one of groups. The default is one group.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum, Rank
        >>> result = backtest(sample(), Rank(Momentum(126), top=3), rebalance="monthly")
        >>> int((result.targets.iloc[-1] > 0).sum())
        3
    """

    def __init__(
        self,
        signal: AnySignal,
        top: float | None = None,
        bottom: float | None = None,
        *,
        among: Sequence[str] | None = None,
        groups: AnyGroups | None = None,
    ) -> None:
        super().__init__([signal])
        self.signal, self.grouping = self.parts[0], Groups(groups)
        self.top, self.bottom = count_or_share("top", top), count_or_share("bottom", bottom)
        self.among = None if among is None else checked_symbols("Rank's among", among)
        self.groups = None if groups is None else self.grouping

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.chosen = None if self.among is None else named(self.among, bars, "Rank's among")
        self.columns = self.grouping.columns(bars)
        groups = [str(name) for name in self.grouping.names(bars.symbols)] if self.groups else []
        self.log = RankingLog(repr(self.signal), self.top or 0, self.bottom or 0, groups)
        self.awaited = [[bars.column(symbol) for symbol in self.among or ()]]

    def select(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        scored = selection_of(self.running[0], bars, first, to_compare=True)
        views, covered, rejected = scored.eligible(bars)
        traded = views if views.trades else None
        if traded and (self.top or self.bottom):  # it picks among the trades
            rejected = rejected | (views.score == 0)
        if views.legs and (self.among or self.groups):
            raise ParameterError("Rank's among and groups need views of assets, not with legs.")
        if self.chosen is not None:
            chosen = on_bars(
                self.has_begun(0, scored.covered), np.tile(self.chosen, (len(covered), 1))
            )
            views = Views(np.where(chosen, views.score, np.nan))
            covered, rejected = covered & chosen, rejected & chosen
        self.grouping.refuse_ungrouped(covered, bars)
        candidates = Selection(views, covered, rejected).candidates
        if not views.legs and (recorder := bars._recorder()):
            self.log.latest = len(bars), candidates, rejected
            if self.log not in recorder.rankings:
                recorder.rankings.append(self.log)
        ends = self.top or 0, self.bottom or 0
        score = np.full(candidates.shape, np.nan) if self.groups else ranked(candidates, *ends)
        for group in self.columns if self.groups else ():
            score[:, group] = ranked(candidates[:, group], *ends)
        if rejected.any():
            names = range(views.score.shape[1]) if views.legs else bars.symbols
            order = np.argsort(names).argsort()
            self.keep_in_cash(score, rejected & (views.score == 0), order)
        ranks = Views(score, legs=views.legs)
        return Selection(
            self.with_trades(ranks, traded, bars) if traded else ranks, covered, rejected
        )

    def with_trades(self, ranks: Views, traded: Views, bars: Bars) -> Views:
        """A trade that is held on its own side keeps its orders and stops."""
        if self.top or self.bottom:
            ranks.score[ranks.score * traded.score < 0] = 0.0
        assets, trades = len(bars.symbols), parts_of(traded, bars)
        factor = np.maximum(ratio(ranks.proportional(assets), traded.proportional(assets)), 0.0)
        changes = self.lagged.changes("factor", factor)
        is_urgent = changes.any(axis=1) | self.lagged.moves(trades)
        trades = resized(scaled(trades, factor), changes, is_urgent)
        return ranks._replace(trades=with_rest(trades, ranks, bars, is_urgent))

    def _views_at(self, bars: Bars, rows: Ints) -> Views | None:
        if self.among or self.groups or not (views := views_at(self.running[0], bars, rows)):
            return None
        return Views(ranked(views.score, self.top or 0, self.bottom or 0))

    def keep_in_cash(self, score: Floats, zeros: Flags, order: Ints) -> None:
        """Give the empty places to a filter's `zeros`, in `order`, so that no pick takes them."""
        places = math.ceil(self.top or 0) + math.ceil(self.bottom or 0) or math.inf
        for group in self.columns:
            columns = np.arange(score.shape[1])[group][order[group].argsort()]
            own, is_zero = score[:, columns], zeros[:, columns]
            empty = places - row_sums(~np.isnan(own))
            score[:, columns] = np.where(is_zero & (is_zero.cumsum(axis=1) <= empty), 0.0, own)


def count_or_share(name: str, size: float | None) -> float | None:
    if size is None or (isinstance(size, float) and 0 < size < 1):
        return size
    return whole(f"Rank's {name}, unless it is a share such as 0.1,", size)


def ranked(score: Floats, top: float = 0, bottom: float = 0) -> Floats:
    """Each row's ranks from −1 to 1 or, given `top` or `bottom`, ±1 for those and NaN elsewhere."""
    keys = for_kernel(np.fmin(score, np.inf))  # no view sorts last
    few = keys.shape[1] <= FEW_VIEWS
    order = np.arange(keys.shape[1])[None] if few else keys.argsort(axis=1)
    rank_rows(keys, order, float(top), float(bottom))
    return keys


@kernel
def rank_rows(keys: Floats, orders: Ints, top: float, bottom: float) -> None:
    """Replace each key by its score. Tied keys share the places from `low` up to `high`.

    If `orders` has one row, each bar sorts the order of the bar before, which is nearly its own.
    """
    for bar in range(len(keys)):
        row, order = keys[bar], orders[min(bar, len(orders) - 1)]
        count = insertion_sort(row, order)
        longs, shorts = places_of(top, count), places_of(bottom, count)
        low = 0
        while low < len(order):
            high = low + 1
            while high < len(order) and row[order[high]] == row[order[low]]:
                high += 1
            is_long, is_short = count - high < longs, low < shorts
            score = np.nan
            if low < count and top + bottom == 0:
                score = (low + high - count) / max(count - 1, 1)
            elif low < count and (is_long or is_short):
                score = 1.0 * is_long - 1.0 * is_short
            for place in range(low, high):
                row[order[place]] = score
            low = high


@step
def insertion_sort(row: Floats, order: Ints) -> int:
    """Sort `order` by `row`, which takes one pass if it is sorted. Return the count of views."""
    count = 0
    for place in range(len(order)):
        view, hole = order[place], place
        while hole and row[order[hole - 1]] > row[view]:
            order[hole] = order[hole - 1]
            hole -= 1
        order[hole] = view
        count += 1 if row[view] < np.inf else 0
    return count
