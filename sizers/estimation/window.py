"""Risk estimates from a rolling or exponentially weighted window of past returns."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from backtester.arrays import Flags, Floats, Ints, for_kernel
from backtester.contracts import Decisions, Legs
from backtester.errors import number, whole
from backtester.market.calendar import TRADING_DAYS
from backtester.sizers.estimation.backfill import backfill
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.estimation.standardise import (
    MIN_COVER,
    Weighting,
    standardise,
    sum_earlier_squares,
)

HalfLife = float | Literal["auto"] | None

SHORTEST_WINDOW, LONGEST_WINDOW = 60, 2520  # bars, by default
RECENT = 20 / TRADING_DAYS  # the half-life of recent risk, as a share of the default window
LONG_RUN = 5  # the default windows in a long-run variance
SHORTEST_HALF_LIFE = 6  # bars, by default
HALF_LIVES = 10  # a return older than this many weighs under 0.1%, and is dropped
MIN_RETURNS, MIN_MONTHLY_RETURNS = 20, 12
BATCH_CELLS = 2**20  # returns in all of a batch's windows. Fewer leave most of the time to Python
NO_LEGS = Legs(np.empty((0, 0, 0), np.int64), np.empty((0, 0, 0)))


class RiskEstimator:
    """Measures the last `window` returns, discounted if there is a `half_life`, both in bars.

    A stated window is waited for. The defaults follow the length of a bar, as does a `half_life`
    of "auto". With neither, `blends_recent` makes each variance half long-run and half recent.
    """

    def __init__(
        self, window: int | None, half_life: HalfLife, blends_recent: bool = False
    ) -> None:
        if half_life not in (None, "auto"):
            number("half_life", half_life, at_least=1, at_most=10_000)
        if window is not None:
            window = whole("window", window, at_least=2, at_most=100_000)
        self.settings = window, half_life, blends_recent and window is None and half_life is None
        self.warmup = (window or MIN_RETURNS) + 1

    def weighting(self, per_year: float) -> Weighting:
        return weighting_of(*self.settings, round(per_year))

    def batches(self, decisions: Decisions) -> Iterator[Decisions]:
        """Decisions that share a weighting, few enough that their covariances stay small."""
        views = max(decisions.views.score.shape[1], len(decisions.bars.symbols))
        per_year = decisions.bars.bars_per_year[decisions.due].round()
        changes = (per_year[1:] != per_year[:-1]).nonzero()[0] + 1
        for start, stop in pairwise([0, *changes.tolist(), len(per_year)]):
            length = len(self.weighting(per_year[start]).weights)
            size = max(1, BATCH_CELLS // (views * max(views, length)))
            for first in range(start, stop, size):
                yield decisions.take(slice(first, min(first + size, stop)))

    def measure(self, batch: Decisions, every_asset: bool = False) -> RiskEstimate:
        """The risk of each view, as its legs stand at each decision.

        With `every_asset`, scores on single assets are joined by the rest of the market's assets.
        """
        bars, due, views = batch.bars, batch.due, batch.views
        wanted = ~np.isnan(views.score)
        if every_asset and views.legs is None and views.mean is None:
            wanted |= bars.listed[due] & bars.eligible[due]
        weighting = self.weighting(bars.bars_per_year[due[0]])
        return estimate_risk(bars.returns, due, wanted, weighting, views.legs)


def estimate_risk(
    returns: Floats, due: Ints, wanted: Flags, weighting: Weighting, legs: Legs | None = None
) -> RiskEstimate:
    """The risk of the `wanted` views, decision × view, from the returns up to each row in `due`."""
    if legs is not None:
        legs = Legs(for_kernel(legs.asset, np.int64), for_kernel(legs.weight))
    cover, volatility = for_kernel(wanted), np.ones(wanted.shape)
    deviations = np.zeros((*wanted.shape, len(weighting.weights)))
    earlier, estimates = np.zeros((*wanted.shape, 2)), (deviations, volatility)
    if weighting.earlier and legs is None:
        stops = np.maximum(due + 1 - len(weighting.weights), 0)
        sum_earlier_squares(returns, stops, weighting.earlier, earlier)
    if standardise(returns, due, legs or NO_LEGS, weighting, earlier, cover, estimates):
        backfill(deviations, cover)
    return RiskEstimate(cover > 0, volatility, deviations, weighting, due)


@lru_cache(maxsize=64)
def weighting_of(
    window: int | None, half_life: HalfLife, blends_recent: bool, per_year: int
) -> Weighting:
    length = default_window(per_year)
    recent = max(RECENT * length, SHORTEST_HALF_LIFE)
    half_life = recent if half_life == "auto" else half_life
    min_returns = min(max(per_year, MIN_MONTHLY_RETURNS), MIN_RETURNS)
    longest_wait = MIN_COVER * per_year
    if window is not None:
        length, min_returns, longest_wait = window, max(2, min(MIN_RETURNS, window // 2)), math.inf
    elif half_life is not None:
        length = max(math.ceil(HALF_LIVES * half_life), MIN_RETURNS)
    age = np.arange(length - 1, -1, -1.0)
    weights = (0.5 ** (1 / half_life) if half_life else 1.0) ** age
    recent_weights = 0.5 ** (age / recent) if blends_recent else np.empty(0)
    earlier = (LONG_RUN - 1) * length if blends_recent else 0
    enough = float(weights[age < longest_wait].sum())
    return Weighting(weights, np.sqrt(weights), recent_weights, earlier, min_returns, enough, True)


def default_window(per_year: float) -> int:
    """A year of bars, or five of monthly ones. Of intraday bars, 252 or a week's if more."""
    bars = per_year if per_year <= 366 else max(TRADING_DAYS, per_year * 5 / TRADING_DAYS)
    return round(min(max(bars, SHORTEST_WINDOW), LONGEST_WINDOW))
