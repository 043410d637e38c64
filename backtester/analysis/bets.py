"""From the signal's book to the sizer's, one change at a time.

docs/reference/results.md has the formulas.

Nothing here builds a pandas object, so a sweep can afford it for every setting.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from backtester.analysis.signal_book import SignalBook
from backtester.analysis.weights import column_blocks, gross_of
from backtester.arrays import Floats
from backtester.compiled import summing_kernel

SAME_SHAPE = 1e-9  # of the signal's risk: a smaller difference between two books is rounding
SMALLEST_BET = 1e-6  # of gross exposure: on less, a return is mostly rounding


class BookReturns(NamedTuple):
    """Excess returns and their squares: each by bar, by asset or in total."""

    tilt: Any  # of the signal's average weights
    signal: Any  # of its book, h
    signal_squares: Any
    levered: Any  # of that book at the sizer's gross exposure, p
    targets: Any  # of the sizer's book, w
    target_squares: Any


class Bets:
    """A signal's book, and the targets that a sizer made of it."""

    def __init__(self, signal: SignalBook, targets: Floats) -> None:
        self.signal, self.returns = signal, signal.returns
        self.targets = self.returns.filled(targets)
        self.total, self.squares = self.returns.moments(self.targets)

    @property
    def growth(self) -> float:
        """The targets' log growth over cash, to second order."""
        return self.total - self.squares / 2

    @property
    def sizing(self) -> float:
        """The sum of the sizing's four terms."""
        return self.growth - (self.signal.total - self.signal.squares / 2)

    @property
    def equal_risk(self) -> float:
        """The multiple of the targets that has the signal's risk, c₀."""
        return math.sqrt(self.signal.squares / self.squares) if self.squares else 0.0

    @property
    def up_to_kelly(self) -> float:
        """The multiple of the targets beyond which more is overbetting, c₁."""
        return min(1.0, max(self.equal_risk, self.total / self.squares)) if self.squares else 1.0

    @cached_property
    def exposure(self) -> float:
        """The targets' mean gross exposure, on the bars that had any."""
        gross = gross_of(self.targets[:-1])
        return float(gross.sum()) / max(int(np.count_nonzero(gross > SMALLEST_BET)), 1)

    def levered(self) -> Floats:
        """The signal's weights at the targets' gross exposure, or the targets where it has none."""
        match_exposure(self.signal.weights, self.targets, levered := np.empty(self.targets.shape))
        return levered

    @cached_property
    def _levered_moments(self) -> tuple[float, float]:
        return self.returns.moments(self.levered())

    @property
    def totals(self) -> BookReturns:
        signal, levered = self.signal, self._levered_moments[0]
        return BookReturns(
            signal.tilt_total, signal.total, signal.squares, levered, self.total, self.squares
        )

    @cached_property
    def earned(self) -> Floats:
        """The targets' excess return on each bar."""
        return self.returns.by_bar(self.targets)

    def by_bar(self) -> BookReturns:
        signal, levered = self.signal.earned, self.returns.by_bar(self.levered())
        tilt, targets = self.signal.tilt_earned, self.earned
        return BookReturns(tilt, signal, signal**2, levered, targets, targets**2)

    def by_asset(self) -> Iterator[BookReturns]:
        """Bar × asset, a few assets at a time. A square is shared in proportion to the returns."""
        signal, levered = self.signal, self.levered()
        mean = np.broadcast_to(signal.mean, levered.shape)
        for assets in column_blocks(levered):
            tilt, own, matched, sized = (
                self.returns.by_asset(weights, assets)
                for weights in (mean, signal.weights, levered, self.targets)
            )
            if signal.turns and self.returns.assets_own:
                tilt = self.returns.market.by_asset(mean, assets)
            own *= signal.scale
            own_squares = own * signal.earned[1:, None]
            yield BookReturns(tilt, own, own_squares, matched, sized, sized * self.earned[1:, None])

    def terms(self, books: BookReturns) -> dict[str, Any]:
        """Linear in `books`, so the same lines serve bars, assets and totals."""
        levered = self._at_signal_risk(books.levered, self._levered_moments[1], books.signal)
        shaped = self._at_signal_risk(books.targets, self.squares, levered)
        drag, fair = -books.signal_squares / 2, self.up_to_kelly
        sized = fair * books.targets - fair**2 * books.target_squares / 2
        whole = books.targets - books.target_squares / 2
        if fair == self.equal_risk:  # the two have one sum, and so should have the same parts
            sized = shaped + drag
        return {
            "tilt": books.tilt,
            "timing": books.signal - books.tilt,
            "drag": drag,
            "leverage_timing": levered - books.signal,
            "allocation": shaped - levered,
            "bet_size": sized - (shaped + drag),
            "overbetting": whole - sized,
        }

    def _at_signal_risk(self, earned: Any, squares: float, if_empty: Any) -> Any:
        """An empty book has no shape of its own, which leaves its whole gap to `bet_size`."""
        return earned * math.sqrt(self.signal.squares / squares) if squares else if_empty

    def shape_influence(self, earned: Floats) -> Floats:
        """The influence function of a book's gain over the signal's: a gap in Sharpe ratios."""
        own, squares = self.signal.earned[1:], self.signal.squares
        scaled = self._at_signal_risk(earned, float(earned @ earned), own)
        apart = scaled - own
        if not squares or apart @ apart < SAME_SHAPE**2 * squares:
            return np.zeros(len(own))
        return apart * (1 - (scaled + own) * (scaled.sum() / (2 * squares)))  # type: ignore[no-any-return]

    def influence(self, name: str) -> Floats:
        """By bar, the influence function of the signal, the drag, the sizing or a part of it."""
        own, earned = self.signal.earned[1:], self.earned[1:]
        if name == "signal":
            return own
        if name == "drag":
            return own * own / -2
        if name == "sizing":
            return growth_of(earned) - growth_of(own)
        if name == "shape":
            return self.shape_influence(earned)
        if name == "leverage_timing":
            return self.shape_influence(self.returns.by_bar(self.levered())[1:])
        if name == "allocation":
            return self.influence("shape") - self.influence("leverage_timing")
        if self.up_to_kelly == self.equal_risk:  # bet_size is zero, so the rest is overbetting
            rest = self.influence("sizing") - self.influence("shape")
            return rest if name == "overbetting" else own * 0
        sized = growth_of(self.up_to_kelly * earned)
        if name == "overbetting":
            return growth_of(earned) - sized
        return sized - growth_of(own) - self.influence("shape")


def growth_of(returns: Floats) -> Floats:
    """Log growth, to second order."""
    return (returns * -0.5 + 1) * returns


@summing_kernel
def match_exposure(signal: Floats, targets: Floats, levered: Floats) -> None:
    for bar in range(len(signal)):
        size = exposure = 0.0
        for asset in range(signal.shape[1]):
            size += abs(signal[bar, asset])
            exposure += abs(targets[bar, asset])
        multiple = exposure / size
        for asset in range(signal.shape[1]):
            levered[bar, asset] = multiple * signal[bar, asset] if size else targets[bar, asset]
