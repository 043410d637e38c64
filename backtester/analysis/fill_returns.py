"""What a book of weights would earn over cash, from each fill to the next.

Arrays are bar × asset. The weights in one row are decided at that bar's close. They earn the next
bar's return from the fill on, and the weights before them earn the part that precedes the fill.
"""

from typing import NamedTuple, Self

import numpy as np

from backtester.arrays import Flags, Floats, for_kernel
from backtester.compiled import kernel, summing_kernel
from backtester.engine.history import History

NO_ROWS, NOT_BY_BAR = np.empty((0, 0)), np.empty(0)


class BookMoments(NamedTuple):
    """Of a book's excess returns."""

    total: float
    squares: float
    largest_gross: float  # the book's largest gross exposure


class FillReturns(NamedTuple):
    excess: Floats  # from close to close, (R − r)/(1 + r)
    before_fill: Floats = NO_ROWS  # the part of that before the fill; no rows if there is none
    waits: Flags | None = None  # where a row's order finds no price to fill at

    @classmethod
    def of(cls, history: History, fill: str | None = None) -> Self:
        """On the signal's bars, under the run's own `fill` unless another is given."""
        excess = excess_of(history.signal_returns, history.signal_cash_returns)
        unpriced, gaps = history.signal_unpriced, history.signal_gaps
        if (fill or history.fill) == "close":
            return cls(excess, NO_ROWS, unpriced)
        before_fill = excess if gaps is None else excess_of(gaps, history.signal_cash_returns)
        return cls(excess, before_fill, None if unpriced is None else np.roll(unpriced, -1, axis=0))

    def head(self, bars: int) -> "FillReturns":
        waits = None if self.waits is None else self.waits[:bars]
        return FillReturns(self.excess[:bars], self.before_fill[:bars], waits)

    def filled(self, weights: Floats) -> Floats:
        """The weights, with the old one kept wherever an order has to wait."""
        if self.waits is None:
            return for_kernel(weights)
        keep_while_waiting(
            held := np.array(weights, float, order="C"), for_kernel(self.waits, bool)
        )
        return held

    def moments(self, weights: Floats) -> BookMoments:
        return BookMoments(*earn(weights, self.excess, self.before_fill, NOT_BY_BAR))

    def by_bar(self, weights: Floats) -> Floats:
        """The first bar earns nothing."""
        earn(weights, self.excess, self.before_fill, earned := np.zeros(len(weights)))
        return earned

    def by_asset(self, weights: Floats, assets: slice) -> Floats:
        """Some assets' parts in `by_bar`, after the first bar."""
        held = weights[:-1, assets]
        earned = held * self.excess[1:, assets]
        if len(self.before_fill):
            earned -= np.diff(held, axis=0, prepend=0.0) * self.before_fill[1:, assets]
        return earned

    def of_constant(self, weights: Floats) -> Floats:
        """`by_bar` for one row of weights, held throughout."""
        earned: Floats = np.einsum("ta,a->t", self.excess, weights)
        earned[:1] = 0.0
        if len(self.before_fill) > 1:
            earned[1] -= self.before_fill[1] @ weights
        return earned

    def by_decision(self) -> Floats:
        """Each asset's return from one row's fill to the next row's, for all rows but the last."""
        if not len(self.before_fill):
            return self.excess[1:]
        returns = self.excess[1:] - self.before_fill[1:]
        returns[:-1] += self.before_fill[2:]
        return returns


def excess_of(returns: Floats, cash: Floats) -> Floats:
    """Returns over cash and discounted by it. An unlisted asset's is zero."""
    take_excess(for_kernel(returns), for_kernel(cash), excess := np.empty(returns.shape))
    return excess


@kernel
def take_excess(returns: Floats, cash: Floats, excess: Floats) -> None:
    for bar in range(len(returns)):
        for asset in range(returns.shape[1]):
            over_cash = (returns[bar, asset] - cash[bar]) / (1 + cash[bar])
            excess[bar, asset] = 0.0 if np.isnan(over_cash) else over_cash


@kernel
def keep_while_waiting(weights: Floats, waits: Flags) -> None:
    for bar in range(len(weights)):
        for asset in range(weights.shape[1]):
            if waits[bar, asset]:
                weights[bar, asset] = weights[bar - 1, asset] if bar else 0.0


@summing_kernel
def earn(
    weights: Floats, excess: Floats, before_fill: Floats, by_bar: Floats
) -> tuple[float, float, float]:
    """Return the `BookMoments`. Fill `by_bar`, if it has room."""
    total = squares = largest = 0.0
    for bar in range(1, len(weights)):
        earned = gross = 0.0
        for asset in range(weights.shape[1]):
            new = weights[bar - 1, asset]
            earned += new * excess[bar, asset]
            gross += abs(new)
            if len(before_fill):
                old = weights[bar - 2, asset] if bar > 1 else 0.0
                earned -= (new - old) * before_fill[bar, asset]
        total += earned
        squares += earned * earned
        largest = max(largest, gross)
        if len(by_bar):
            by_bar[bar] = earned
    return total, squares, largest
