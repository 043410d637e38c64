"""Whichever pairs have lately been the most cointegrated."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, Ints
from backtester.contracts import Bars, Legs, Views
from backtester.errors import DataError, number, one_of, whole
from backtester.models import screening
from backtester.models.distance import distances
from backtester.models.spread_filter import SpreadFilter, no_reading
from backtester.signals.adapters.groups import AnyGroups, Groups
from backtester.signals.pairs_spread import TRADE, SpreadSignal, filter_inputs


class Slot(NamedTuple):
    assets: tuple[int, int]
    filter: SpreadFilter


class RollingPairs(SpreadSignal):
    """Screens all pairs for cointegration at intervals, and trades the best.

    The bars that a pair was chosen on set its hedge ratio, but are no evidence that it reverts.
    The higher its false discovery rate, the less the forecast rule expects of it at first. Only
    members of the run's `universe` are paired, and never an asset that is watched.

    Args:
        formation: The bars that each screen looks back on. The default is 504.
        every: The bars between screens. The default is 126.
        top: The most pairs to hold. A place without one stays in cash. The default is 5.
        method: "cointegration", the default, or "distance" to take the pairs whose prices stayed
            closest, whatever their q-value.
        groups: To pair assets only within groups, as `screen_pairs` takes them. The default is one
            group of all.
        max_q: The highest false discovery rate that a pair may have. The default is 0.05.
        lags: Those of the Engle–Granger test. The default is 1, and None chooses by AIC.
        half_life: How fast a hedge ratio forgets, in bars. The default is 80.
        rule: As in `PairsSpread`. The default is "forecast".
        entry: The z-score past which "bands" opens a position. The default is 2.
        exit: The z-score at which it closes it. The default is 0.5.
        stop: The z-score past which a position is closed at a loss. The default is none.
        max_bars: The most bars that a position is held. The default is no limit.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import RollingPairs
        >>> result = backtest(sample(), RollingPairs(top=2))
    """

    def __init__(
        self,
        formation: int = 504,
        every: int = 126,
        top: int = 5,
        *,
        method: str = "cointegration",
        groups: AnyGroups | None = None,
        max_q: float = screening.DISCOVERY,
        lags: int | None = 1,
        half_life: float = 80,
        rule: str = "forecast",
        entry: float = 2.0,
        exit: float = 0.5,
        stop: float | None = None,
        max_bars: int | None = None,
    ) -> None:
        super().__init__(half_life, rule, entry, exit, stop, max_bars)
        self.warmup = self.formation = whole("RollingPairs' formation", formation, at_least=100)
        self.every = whole("RollingPairs' every", every)
        self.top = whole("RollingPairs' top", top, at_most=1000)
        self.method = one_of("RollingPairs' method", method, screening.METHODS)
        self.groups, self.grouping = groups, Groups(groups)
        self.max_q = number("RollingPairs' max_q", max_q, above=0, at_most=1)
        self.lags, self.test_lags = lags, screening.checked_lags(lags, self.formation)

    def start(self, bars: Bars) -> None:
        screening.check_universe(bars.symbols)
        self.alphabetical = np.argsort(bars.symbols)  # so that ties ignore the order of columns
        self.names = self.grouping.names(bars.symbols)
        places = min(self.top, len(screening.pairs_within(self.names)))
        if not places:
            raise DataError("No two of the assets are in one of RollingPairs' groups.")
        self.slots: list[Slot | None] = [None] * places
        self.trades = np.zeros(places, TRADE)

    def on_block(self, bars: Bars, first: int) -> Views:
        opening = self.formation - 1
        upcoming = max(opening, first + (opening - first) % self.every)
        choices = range(upcoming, len(bars), self.every)
        parts = []
        for start, stop in pairwise(sorted({first, *choices, len(bars)})):
            if start in choices:
                self.choose(bars.until(start + 1))
            parts.append(self.follow(bars.until(stop), start))
        return joined(parts)

    def choose(self, bars: Bars) -> None:
        """A pair that is chosen again keeps its place, its direction and what it has learned."""
        best = self.best_pairs(bars)
        chosen = {frozenset(pair): pair for pair in best}
        kept = [slot and chosen.pop(frozenset(slot.assets), None) for slot in self.slots]
        newcomers = iter(chosen.values())
        for place in (place for place, pair in enumerate(kept) if not pair):
            self.slots[place], self.trades[place] = None, 0
            if pair := next(newcomers, None):
                spreads = SpreadFilter(np.array([pair]), self.half_life)
                spreads.follow(filter_inputs(bars.until(len(bars) - 1), len(bars) - self.formation))
                spreads.reset_belief(best[pair])
                self.slots[place] = Slot(pair, spreads)

    def best_pairs(self, bars: Bars) -> dict[tuple[int, int], float]:
        """Their columns, and their false discovery rates. Two copies of one asset are no pair."""
        may_trade = bars.eligible[-1] & ~np.isnan(bars.last_close[-1])
        listed = self.alphabetical[may_trade[self.alphabetical]]
        close = bars.close[-self.formation :, listed]
        pairs = screening.pairs_within([self.names[asset] for asset in listed])
        if self.method == "distance":
            distance = distances(close.T, pairs)[:, 0]
            best = self.lowest(distance, distance > 1e-9)
            return dict.fromkeys(map(tuple, listed[pairs[best]].tolist()), 0.0)
        logs = screening.LogPrices.of(close, self.test_lags)
        fits = logs.engle_granger(pairs, logs.reverts_alone())
        statistic, q = fits["statistic"], screening.q_values(fits)
        best = self.lowest(statistic, np.isfinite(statistic) & (q <= self.max_q))
        return {(listed[fits["y"][at]], listed[fits["x"][at]]): q[at] for at in best}

    def lowest(self, values: Floats, allowed: Flags) -> Ints:
        """The places of as many as there are slots."""
        places = np.flatnonzero(allowed)
        return places[np.argsort(values[places], kind="stable")[: len(self.slots)]]

    def follow(self, bars: Bars, first: int) -> Views:
        market = filter_inputs(bars, first)
        readings = np.tile(no_reading(2), (len(bars) - first, len(self.slots)))
        for place, slot in enumerate(self.slots):
            if slot:
                readings[:, place] = slot.filter.follow(market)[:, 0]
                readings[~bars.eligible[first:, slot.assets].all(axis=1), place] = no_reading(2)
        assets = np.array([slot.assets if slot else (0, 0) for slot in self.slots])
        views = self.views(readings, assets, self.trades, bars)
        if len(bars) >= self.formation:
            # An empty basket is a decision to hold cash. Without it the account would open at the
            # first discovery, and leave out the years of waiting.
            idle = np.isnan(views.score)
            for values, nothing in zip(views[:3], (0.0, 0.0, 1.0), strict=True):
                if values is not None:
                    values[idle] = nothing
        return views


def joined(parts: list[Views]) -> Views:
    def rows(arrays: Sequence[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    score, mean, variance, legs, *_ = zip(*parts, strict=True)
    return Views(rows(score), rows(mean), rows(variance), Legs(*map(rows, zip(*legs, strict=True))))
