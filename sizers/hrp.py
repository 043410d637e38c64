"""Hierarchical risk parity (López de Prado, 2016)."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.contracts import Legs
from backtester.errors import one_of
from backtester.sizers.estimation.base import SINGULAR
from backtester.sizers.estimation.forecaster import Moments
from backtester.sizers.estimation.matrices import covariance_of, dense, diagonal
from backtester.sizers.optimization.invested import RiskSplittingSizer
from backtester.sizers.optimization.leaf_order import leaf_order
from backtester.sizers.optimization.limits import WeightLimits
from backtester.sizers.optimization.problem import Constraints, Objective
from backtester.sizers.optimization.solver import QuadraticProgram

LINKAGES = ("ward", "single", "complete", "average")


class HRP(RiskSplittingSizer):
    """Orders the views so that like ones are neighbours, then halves the list again and again.

    Each split gives a half capital in inverse proportion to its variance. Each bet is long or short
    by its score's sign. What a limit takes from some bets goes to the others, in proportion.

    Args:
        linkage: How clusters are joined: "ward", the default, "single", "complete" or "average".
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.
        half_life: Discounts older returns, in bars. Default None, which does not.
        shrinkage: The share, from 0 to 1, by which correlations are pulled towards zero. The
            default, None, is Ledoit and Wolf's estimate.
        **limits: Hard limits, as fractions of equity, each None by default: `long_only`,
            `min_weight`, `max_weight`, `groups` and `equalities`.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import HRP
        >>> result = backtest(sample("JPM", "BAC", "KO"), Hold(), HRP(), rebalance="quarterly")
        >>> result.targets.iloc[-1].idxmax()
        'KO'
    """

    singular_note = SINGULAR

    def __init__(
        self,
        linkage: str = "ward",
        *,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
        **limits: Unpack[WeightLimits],
    ) -> None:
        super().__init__(window=window, half_life=half_life, shrinkage=shrinkage)
        self.linkage = one_of("linkage", linkage, LINKAGES)
        self._set_invested_limits(limits)

    def _allocate(
        self, moments: Moments, legs: Legs | None, symbols: Sequence[str], constraints: Constraints
    ) -> Floats:
        assert moments.correlation is not None
        side = self._sides(moments, legs, constraints)
        counts, sizes = np.count_nonzero(side, axis=1), np.zeros(side.shape)
        held_first = np.lexsort((alphabetical(symbols, legs, side.shape), side == 0))
        signed = covariance_of(side, dense(moments.correlation))
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)[:, None]
            views = held_first[rows[:, 0], :count]
            order = leaf_order(
                signed[rows[..., None], views[..., None], views[:, None]], self.linkage
            )
            views = np.take_along_axis(views, order, axis=1)
            correlation = signed[rows[..., None], views[..., None], views[:, None]]
            sizes[rows, views] = bisection(correlation, moments.volatility[rows, views])
        if not self.limits:
            return side * sizes
        # The nearest bets within the limits, by Σ(bet − unlimited)² / |unlimited|.
        distance = np.zeros(signed.shape)
        diagonal(distance)[:] = 1 / np.maximum(sizes, 1e-8)
        nearest = Objective(
            side != 0, distance, side * sizes * diagonal(distance), legs, side, side
        )
        return QuadraticProgram(nearest, constraints).solve_all(side * sizes)


def alphabetical(symbols: Sequence[str], legs: Legs | None, shape: tuple[int, ...]) -> Ints:
    """A key by view. The halves depend on the views' first order, so that is never the columns'."""
    is_numbered = all(symbol.isdecimal() for symbol in symbols)
    ranks = np.argsort(np.argsort(np.array(symbols, float if is_numbered else str)))
    if legs is None:
        return np.broadcast_to(ranks, shape)
    return ranks[legs.asset].min(axis=2) * len(ranks) + ranks[legs.asset].max(axis=2)  # type: ignore[no-any-return]


def bisection(correlation: Floats, volatility: Floats) -> Floats:
    """Decision × view: sizes that sum to one. A half's variance is at inverse-variance weights."""
    products, precision = covariance_of(1 / volatility, correlation), volatility**-2.0
    sizes, spans = np.ones(volatility.shape), [(0, volatility.shape[1])]
    while spans:
        start, stop = spans.pop()
        if stop - start > 1:
            middle = (start + stop) // 2
            left, right = (
                products[:, half, half].sum(axis=(1, 2)) / precision[:, half].sum(axis=1) ** 2
                for half in (slice(start, middle), slice(middle, stop))
            )
            sizes[:, start:middle] *= (right / (left + right))[:, None]
            sizes[:, middle:stop] *= (left / (left + right))[:, None]
            spans += [(start, middle), (middle, stop)]
    return sizes
