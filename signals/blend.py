"""Several signals as one."""

from collections.abc import Iterable, Sequence

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Legs, Views
from backtester.contracts.signal import AnySignal
from backtester.errors import ParameterError, number
from backtester.signals.adapters.combining import Combined


class Blend(Combined):
    """The weighted sum of several signals' scores, wherever all have a view.

    Forecasts blend into a forecast. Views with legs are not added up, but stand side by side.

    Args:
        signals: A list of signals.
        weights: A number for each. The default gives their mean.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI, Blend, Momentum, Rank
        >>> result = backtest(sample(), Blend([Rank(Momentum(126)), Rank(RSI(5))], [0.7, 0.3]))
    """

    def __init__(
        self, signals: Sequence[AnySignal], weights: Sequence[float] | None = None
    ) -> None:
        if not isinstance(signals, Sequence) or not signals:
            raise ParameterError("Blend takes a list of signals: Blend([RSI(20), Momentum(60)]).")
        super().__init__(signals)
        self.signals, self.weights = self.parts, weights
        given = [1 / len(signals)] * len(signals) if weights is None else np.ravel(weights).tolist()
        self.shares = np.array([number("A weight of Blend", weight) for weight in given])
        if len(self.shares) != len(signals) or not self.shares.any():
            raise ParameterError(f"Blend needs {len(signals)} weights, not all zero.")

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.begun = np.zeros((len(self.parts), 1), bool)

    def on_block(self, bars: Bars, first: int) -> Views:
        parts, rate = self.views(bars, first), bars.rate_per_bar[first:, None]
        has_view = np.array([~np.isnan(part.score).all(axis=1) for part in parts])
        begun = np.logical_or.accumulate(has_view, axis=1) | self.begun
        self.begun = begun[:, -1:]
        if any(part.legs for part in parts):
            return side_by_side(parts, self.shares, rate, np.where(begun.all(axis=0), 1, np.nan))
        if len({part.score.shape for part in parts}) > 1:
            raise ParameterError("Blend's signals must each have one view an asset, or have legs.")
        if any(part.mean is None for part in parts):
            return Views(weighted([part.score for part in parts], self.shares))
        means, variances = np.stack([np.array(part[1:3], float) for part in parts], axis=1)
        excess = weighted(means - rate, self.shares)
        variance = weighted(variances, np.abs(self.shares) / np.abs(self.shares).sum())
        return Views(excess / variance, excess + rate, variance)


def weighted(tables: Iterable[Floats], weights: Floats) -> Floats:
    terms: list[Floats] = [weight * table for weight, table in zip(weights, tables, strict=True)]
    return sum(terms[1:], terms[0])


def side_by_side(parts: Sequence[Views], shares: Floats, rate: Floats, live: Floats) -> Views:
    """Each signal's own views, scaled by its share. `live` is NaN until all have begun."""
    legs = [part.legs or Legs.single(*part.score.shape) for part in parts]
    width = max(own.asset.shape[2] for own in legs)
    pads = [((0, 0), (0, 0), (0, width - own.asset.shape[2])) for own in legs]
    asset = [np.pad(own.asset, pad, "edge") for own, pad in zip(legs, pads, strict=True)]
    weight = [np.pad(own.weight, pad) for own, pad in zip(legs, pads, strict=True)]
    scale = np.repeat(shares, [part.score.shape[1] for part in parts]) * live[:, None]
    views = Views(
        np.hstack([part.score for part in parts]) * scale,
        legs=Legs(np.hstack(asset), np.hstack(weight)),
    )
    if any(part.mean is None for part in parts):
        return views
    mean, variance = np.concatenate([np.array(part[1:3], float) for part in parts], axis=2)
    cash = rate * views.net
    return views._replace(mean=cash + (mean - cash) * scale, variance=variance * live[:, None])
