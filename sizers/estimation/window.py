"""Risk estimates from a rolling or exponentially weighted window of past returns."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints, for_kernel
from backtester.compiled import step, summing_kernel
from backtester.contracts import Decisions, Legs, Views
from backtester.data.cleaning.quality import STALE_BARS
from backtester.errors import number, whole
from backtester.sizers.estimation.risk import RiskEstimate

DEFAULT_WINDOW = 252
HALF_LIVES = 10  # a return older than this many weighs under 0.1%, and is dropped
MIN_RETURNS = 20
MIN_COVER = 0.9  # of the longest history in the window; less would understate correlations
STALE_ALLOWANCE = 100  # bars beyond STALE_BARS, for a price that pauses after every move
BATCH_CELLS = 2**18
NO_LEGS = Legs(np.empty((0, 0, 0), np.int64), np.empty((0, 0, 0)))


class Weighting(NamedTuple):
    weights: Floats  # oldest first
    roots: Floats
    min_returns: int


class RiskEstimator:
    """The last `window` returns, discounted if there is a `half_life`, in bars.

    A stated window is waited for. Otherwise estimates begin after 20 returns.
    """

    def __init__(self, window: int | None, half_life: float | None) -> None:
        self.length, self.min_returns, self.warmup = DEFAULT_WINDOW, MIN_RETURNS, MIN_RETURNS + 1
        decay = 1.0
        if half_life is not None:
            decay = 0.5 ** (1 / number("half_life", half_life, at_least=1, at_most=10_000))
            self.length = max(math.ceil(HALF_LIVES * half_life), MIN_RETURNS)
        if window is not None:
            self.length = whole("window", window, at_least=2, at_most=100_000)
            self.min_returns = max(2, min(MIN_RETURNS, self.length // 2))
            self.warmup = self.length + 1
        weights = decay ** np.arange(self.length - 1, -1, -1.0)
        self.weighting = Weighting(weights, np.sqrt(weights), self.min_returns)

    def batches(self, decisions: Decisions) -> Iterator[Decisions]:
        """Few enough decisions at a time that their windows and covariances stay small."""
        views = max(decisions.views.score.shape[1], len(decisions.bars.symbols))
        size = max(1, BATCH_CELLS // (views * max(views, self.length)))
        for first in range(0, len(decisions.due), size):
            yield decisions.take(slice(first, first + size))

    def measure(self, decisions: Decisions) -> RiskEstimate:
        """The risk of each view, as its legs stand at each decision."""
        return self.after(decisions.bars.returns, decisions.due, decisions.views)

    def after(self, returns: Floats, due: Ints, views: Views) -> RiskEstimate:
        shape, legs = views.score.shape, NO_LEGS
        if views.legs is not None:
            legs = Legs(for_kernel(views.legs.asset, np.int64), for_kernel(views.legs.weight))
        cover = for_kernel(~np.isnan(views.score))
        deviations, volatility = np.zeros((*shape, self.length)), np.ones(shape)
        standardise(returns, due, legs, self.weighting, cover, (deviations, volatility))
        return RiskEstimate(cover > 0, volatility, deviations, self.weighting.weights, due)


@summing_kernel
def standardise(
    returns: Floats,
    due: Ints,
    legs: Legs,
    window: Weighting,
    cover: Floats,
    estimates: tuple[Floats, Floats],
) -> None:
    """For each view whose `cover` is not zero, fill in the estimates, or zero its cover."""
    deviations, volatility = estimates
    for decision in range(len(due)):
        skipped = max(len(window.weights) - due[decision], 0)  # before the first return
        past = returns[due[decision] + 1 - len(window.weights) + skipped : due[decision] + 1]
        weights, roots, longest = window.weights[skipped:], window.roots[skipped:], 0.0
        for view in range(cover.shape[1]):
            if cover[decision, view]:
                series = deviations[decision, view, skipped:]
                add_legs(past, legs, decision, view, series)
                is_live = drop_stale(series)
                count, deviation, history = centre(series, weights, roots)
                usable = is_live and count >= window.min_returns and deviation > 1e-12
                volatility[decision, view] = deviation
                cover[decision, view] = history if usable else 0.0
                longest = max(longest, cover[decision, view])
        for view in range(cover.shape[1]):
            if not cover[decision, view] or cover[decision, view] < MIN_COVER * longest:
                cover[decision, view], volatility[decision, view] = 0.0, 1.0
                for bar in range(deviations.shape[2]):
                    deviations[decision, view, bar] = 0.0


@step
def add_legs(returns: Floats, legs: Legs, decision: int, view: int, series: Floats) -> None:
    for leg in range(max(legs.asset.shape[2], 1)):
        asset, weight = view, 1.0
        if len(legs.asset):
            asset, weight = legs.asset[decision, view, leg], legs.weight[decision, view, leg]
        for bar in range(len(series) if weight else 0):
            series[bar] += weight * returns[bar, asset]


@step
def drop_stale(series: Floats) -> bool:
    """Turn long runs of zero into missing returns. Return False if one is still running."""
    zeros = 0
    for bar in range(len(series)):
        zeros += series[bar] == 0
    if zeros < STALE_BARS:
        return True
    # A T-bill fund, or a thin minute bar, often stands still. It takes longer to prove it stale.
    pauses = moves = 0
    for bar in range(1, len(series)):
        moves += abs(series[bar - 1]) > 0
        pauses += abs(series[bar - 1]) > 0 and series[bar] == 0
    too_long, run = STALE_BARS + STALE_ALLOWANCE * max(pauses - 1, 0) // max(moves, 1), 0
    for bar in range(len(series)):
        if series[bar] == 0:
            run += 1
            if run >= too_long:
                for stale in range(bar + 1 - too_long, bar + 1):
                    series[stale] = np.nan
        elif not np.isnan(series[bar]):
            run = 0
    return run < too_long


@summing_kernel
def centre(series: Floats, weights: Floats, roots: Floats) -> tuple[int, float, float]:
    """Standardise in place. Return the count, the deviation, and the weight since the first."""
    count, total, mass, mass_squared = 0, 0.0, 0.0, 0.0
    for bar in range(len(series)):
        seen = series[bar] == series[bar]
        weight = weights[bar] if seen else 0.0
        count += seen
        total += weight * (series[bar] if seen else 0.0)
        mass += weight
        mass_squared += weight * weight
    history, bar = mass, 0
    while bar < len(series) and np.isnan(series[bar]):
        bar += 1
    for later in range(bar, len(series) if count < len(series) - bar else 0):
        history += weights[later] if np.isnan(series[later]) else 0.0

    mean, squares = total / mass, 0.0
    for bar in range(len(series)):
        deviation = (series[bar] - mean) * roots[bar]
        series[bar] = deviation if deviation == deviation else 0.0
        squares += series[bar] * series[bar]
    scale = 1 / np.sqrt(squares)
    for bar in range(len(series)):
        series[bar] *= scale
    return count, np.sqrt(squares / (mass - mass_squared / mass)), history
