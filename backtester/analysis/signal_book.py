"""A signal's own book: its tilt, its timing, and the tests of that timing against luck."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from backtester.analysis.fill_returns import FillReturns
from backtester.analysis.intervals import ROUNDING, Estimate, margin, total_of
from backtester.analysis.weights import column_blocks
from backtester.arrays import Floats
from backtester.compiled import summing_kernel

FEWEST_BARS = 60  # fewer give too few delayed copies to rank the signal among
FEWEST_TURNS = 10
MOST_COPIES = 4096
ROWS_AT_ONCE = 256  # few enough to stay in the cache from one asset to the next


class TimingSeries(NamedTuple):
    """What each decision earned, from its fill to the next."""

    tilt: Floats
    timing: Floats
    live: Floats  # timing against the book's mean so far, which has no hindsight
    demeaned: Floats  # timing against returns less their mean: the same sum, with its true variance


class SignalBook:
    """The signal's weights, times the `scale` that makes their largest gross exposure one."""

    def __init__(self, weights: Floats, returns: FillReturns, scale: float | None = None) -> None:
        self.decided, self.weights, self.returns = weights, returns.filled(weights), returns
        total, squares = returns.moments(self.weights)
        if scale is None:
            largest = returns.largest_gross(self.weights)
            scale = 1 / largest if largest else 0.0
        self.scale = scale
        self.total, self.squares = self.scale * total, self.scale**2 * squares
        self.bars = max(len(weights) - 1, 0)

    def head(self, bars: int) -> "SignalBook":
        """Its first bars, on the same scale."""
        if bars == len(self.weights):
            return self
        return SignalBook(self.decided[:bars], self.returns.head(bars), self.scale)

    @cached_property
    def earned(self) -> Floats:
        """The excess return on each bar."""
        earned = self.returns.by_bar(self.weights)
        return np.multiply(earned, self.scale, out=earned)

    @cached_property
    def _variation(self) -> tuple[Floats, float, float]:
        mean = np.zeros(self.weights.shape[1])
        changes, spread = compute_variation(self.weights[:-1], mean)
        return mean, self.scale**2 * changes, self.scale**2 * spread

    @property
    def mean(self) -> Floats:
        """Each asset's average weight."""
        return self.scale * self._variation[0]

    @property
    def turns(self) -> float:
        """About how many independent positions it took. Zero if it never changed."""
        _, changes, spread = self._variation
        return self.bars * changes / (4 * spread) if spread > ROUNDING else 0.0

    @property
    def tilt_earned(self) -> Floats:
        """The part of `earned` that its average weights would have made."""
        return self.returns.market.of_constant(self.mean) if self.turns else self.earned

    @cached_property
    def tilt_total(self) -> float:
        return float(self.tilt_earned.sum()) if self.turns else self.total

    @property
    def timing_total(self) -> float:
        return self.total - self.tilt_total

    @cached_property
    def edge(self) -> Estimate:
        """Tilt and timing together."""
        return Estimate(self.total, margin(self.earned[1:]))

    @cached_property
    def _estimates(self) -> tuple[Estimate, Estimate, Estimate]:
        """Tilt, timing and live timing.

        The mean weights depend on the returns that they multiply, and that bias adds up over
        many assets. So the margins also span the gap to the mean known at the time.
        """
        if not self.turns:
            none = Estimate(0.0, 0.0 * self.edge.margin)
            return self.edge, none, none
        tilt, timing, live, demeaned = self._series()
        gap = total_of(live - timing)
        tilt_margin = max(margin(tilt), margin(tilt + timing - live)) + abs(gap.value)
        timing_margin = margin(demeaned) + abs(gap.side * gap.value)
        return (
            Estimate(self.tilt_total, float(tilt_margin)),
            Estimate(self.timing_total, float(timing_margin)),
            total_of(live),
        )

    def _series(self) -> TimingSeries:
        returns, mean = self.returns.market.by_decision(), self._variation[0]
        drift, series = np.einsum("ta->a", returns) / self.bars, np.empty((4, self.bars))
        compute_timing(self.weights, returns, mean, drift, np.zeros_like(mean), series)
        series *= self.scale
        series[1:] += self.own_prices
        return TimingSeries(*series)

    @cached_property
    def own_prices(self) -> Floats | float:
        """By decision, what its own entry and exit prices added. That is part of its timing."""
        if self.returns.assets_own is None:
            return 0.0
        gains = self.returns.by_decision() - self.returns.market.by_decision()
        added: Floats = self.scale * np.vecdot(self.weights[:-1], gains)
        return added

    @property
    def tilt(self) -> Estimate:
        return self._estimates[0]

    @property
    def timing(self) -> Estimate:
        return self._estimates[1]

    @property
    def live_timing(self) -> Estimate:
        """Timing against the mean so far."""
        return self._estimates[2]

    @property
    def is_testable(self) -> bool:
        """A slow signal's average depends on later returns, which blurs tilt into timing."""
        return self.bars >= FEWEST_BARS and self.turns >= FEWEST_TURNS

    @cached_property
    def skill(self) -> int:
        """1 if its timing passes all four tests, −1 if it is worse than luck, and otherwise 0."""
        if not self.is_testable or self.timing.side != self.live_timing.side:
            return 0
        return int(self.p_value <= 0.05) if self.timing.side > 0 else self.timing.side

    def deviations_and_returns(self) -> Iterator[tuple[Floats, Floats]]:
        """The weights less their mean so far, and the returns that followed, in column blocks."""
        counts, returns = np.arange(1, self.bars + 1)[:, None], self.returns.market.by_decision()
        for assets in column_blocks(returns):
            moves = (self.weights[:-1, assets] - self.weights[:1, assets]) * self.scale
            means = moves.cumsum(axis=0)
            means /= counts
            moves -= means
            yield moves, returns[:, assets]

    @cached_property
    def p_value(self) -> float:
        """The share of the book's delayed copies, by up to half the run, that time as well.

        Copies are never advanced or wrapped round, since those would have seen the returns. A slow
        signal has few distinct copies, so the share is never taken below the normal tail.
        """
        if not self.is_testable or self.live_timing.margin < ROUNDING:
            return np.nan
        spacing = -(-self.bars // (2 * MOST_COPIES))
        steps = -(-self.bars // spacing)
        lags = steps // 2
        length = 1 << (steps + lags).bit_length()
        spectra = np.zeros((2, length // 2 + 1), complex)
        for pair in folded(self.deviations_and_returns(), spacing):
            for power, spectrum in enumerate(spectra, 1):
                signal, returns = (np.fft.rfft(rows.T**power, length) for rows in pair)
                spectrum += np.einsum("af,af->f", signal.conj(), returns)
        timing, variance = (np.fft.irfft(spectrum, length)[: lags + 1] for spectrum in spectra)
        scores = timing / np.sqrt(np.maximum(variance, 1e-9 * variance.max()))
        if self.returns.assets_own:  # a delayed copy cannot have its prices
            live = self._series().live
            scores[0] = live.sum() / np.sqrt(live @ live)
        tail = NormalDist().cdf(-1.96 * self.live_timing.value / self.live_timing.margin)
        return max(float(np.mean(scores >= scores[0] - 1e-9)), tail)


def folded(pairs: Iterable[tuple[Floats, Floats]], spacing: int) -> Iterator[list[Floats]]:
    """Each row then holds `spacing` bars side by side, so a shift of one row is of that many."""
    for pair in pairs:
        padded = (np.pad(rows, ((0, -len(rows) % spacing), (0, 0))) for rows in pair)
        wide = [rows.reshape(len(rows) // spacing, -1) for rows in padded]
        yield from ([rows[:, part] for rows in wide] for part in column_blocks(wide[0]))


@summing_kernel
def compute_variation(weights: Floats, mean: Floats) -> tuple[float, float]:
    """Fill `mean`. Return the sums of the squared changes, and of the squared deviations."""
    bars, changes, spread = len(weights), 0.0, 0.0
    if not bars:
        return 0.0, 0.0
    for first in range(0, bars - 1, ROWS_AT_ONCE):
        rows = weights[first : first + ROWS_AT_ONCE + 1]
        for asset in range(len(mean)):
            moved = 0.0  # measured from the first weight, so that a constant has no spread at all
            for bar in range(1, len(rows)):
                move = rows[bar, asset] - weights[0, asset]
                moved += move
                spread += move * move
                changes += (rows[bar, asset] - rows[bar - 1, asset]) ** 2
            mean[asset] += moved
    for asset in range(len(mean)):
        spread -= mean[asset] ** 2 / bars
        mean[asset] = weights[0, asset] + mean[asset] / bars
    return changes, spread


@summing_kernel
def compute_timing(
    weights: Floats, returns: Floats, mean: Floats, drift: Floats, moved: Floats, series: Floats
) -> None:
    """Fill the rows of `series`, as in `TimingSeries`. `moved` comes as zeros, for running sums."""
    for bar in range(len(returns)):
        tilt = timing = live = drifted = 0.0
        share = 1 / (bar + 1)
        for asset in range(len(mean)):
            weight, earned = weights[bar, asset], returns[bar, asset]
            move = weight - weights[0, asset]
            moved[asset] += move
            tilt += mean[asset] * earned
            timing += (weight - mean[asset]) * earned
            live += (move - moved[asset] * share) * earned
            drifted += (weight - mean[asset]) * drift[asset]
        series[0, bar], series[1, bar] = tilt, timing
        series[2, bar], series[3, bar] = live, timing - drifted
