"""Several signals as one."""

from collections.abc import Iterable, Sequence

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Views
from backtester.contracts.signal import AnySignal
from backtester.errors import ParameterError
from backtester.signals.adapters.combining import (
    Combined,
    Selection,
    bets_of,
    checked_weights,
    count_of,
)
from backtester.signals.adapters.mixing import mixed
from backtester.signals.adapters.netting import netted, parts_of, scaled


class Blend(Combined):
    """Holds each signal's portfolio, with its share of the capital.

    Where all score the same assets, that is the weighted sum of their scores. Inside `Rank`, or as
    a condition, it is always that sum, for the assets that all have judged. Forecasts of assets
    blend into a forecast. Views with legs stand side by side. A signal that enters and exits keeps
    its orders and stops, for its own part of each position.

    Args:
        signals: A list of signals.
        weights: A number for each. The default is equal shares that add up to 1.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Blend, Momentum, Rank
        >>> both = Blend([Rank(Momentum(126), top=2, among=["JPM", "XOM"]), {"KO": 1}], [0.4, 0.6])
        >>> backtest(sample("JPM", "KO", "XOM"), both).targets.iloc[-1].tolist()
        [0.2, 0.6, 0.2]
    """

    def __init__(
        self, signals: Sequence[AnySignal], weights: Sequence[float] | None = None
    ) -> None:
        if not isinstance(signals, Sequence) or not signals:
            raise ParameterError("Blend takes a list of signals: Blend([RSI(20), Momentum(60)]).")
        super().__init__(signals)
        self.signals, self.weights = self.parts, weights
        self.shares = checked_weights("Blend", weights, len(signals))

    def select(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        parts = [self.part(n, bars, first, to_compare) for n in range(len(self.parts))]
        parts = parts if to_compare else [part.eligible(bars) for part in parts]
        live = np.all([self.has_begun(n, part.covered) for n, part in enumerate(parts)], axis=0)
        own = [part.views for part in parts]
        has_means = [each.mean is not None for each in own]
        are_weights = any(has_means) or any(each.are_weights for each in own)
        same_views = not any(v.legs for v in own) and all(same_gaps(v, own[0]) for v in own[1:])
        is_sum = to_compare or (same_views and not are_weights)
        scores = [each.score if is_sum else bets_of(each) for each in own]
        scores = [share * score for share, score in zip(self.shares, scores, strict=True)]
        views, covered, rejected = mixed(parts, scores, live)
        if to_compare and not views.legs:
            covered = np.all([part.covered for part in parts], axis=0) & covered
            views, rejected = Views(np.where(covered, views.score, np.nan)), rejected & covered
        if all(has_means):
            blend = self.scaled_forecasts if views.legs else self.mean_forecast
            views = blend(own, views, bars.rate_per_bar[first:, None])
        elif are_weights:
            views = views._replace(are_weights=True)
        elif not is_sum:
            views = views._replace(
                score=views.score * count_of(views.score)
            )  # the sizer divides by it
        if any(each.trades for each in own):
            shares = zip(own, self.shares, strict=True)
            trades = netted([scaled(parts_of(each, bars), share) for each, share in shares])
            views = views._replace(trades=trades)
        return Selection(views, covered, rejected)

    def mean_forecast(self, parts: Sequence[Views], views: Views, rate: Floats) -> Views:
        """A signal that has no view of an asset expects it to earn what cash does."""
        means, variances = np.stack([np.array(part[1:3], float) for part in parts], axis=1)
        excess, sizes = weighted(np.nan_to_num(means - rate), self.shares), np.abs(self.shares)
        total = weighted(1.0 - np.isnan(variances), sizes) + 0 * views.score
        variance = weighted(np.nan_to_num(variances), sizes) / np.where(total > 0, total, np.nan)
        return Views(excess / variance, excess + rate + 0 * variance, variance)

    def scaled_forecasts(self, parts: Sequence[Views], views: Views, rate: Floats) -> Views:
        """`views` with each part's own forecasts, scaled so that Kelly bets its share of them."""
        mean, variance = np.concatenate([np.array(part[1:3], float) for part in parts], axis=2)
        live = views.score * 0 + 1
        scale = np.repeat(self.shares, [part.score.shape[1] for part in parts]) * live
        cash = rate * views.net
        mean = cash + (mean - cash) * scale
        return views._replace(mean=mean, variance=variance * live, are_weights=True)


def weighted(tables: Iterable[Floats], weights: Floats) -> Floats:
    terms: list[Floats] = [weight * table for weight, table in zip(weights, tables, strict=True)]
    return sum(terms[1:], terms[0])


def same_gaps(one: Views, other: Views) -> bool:
    return np.array_equal(np.isnan(one.score), np.isnan(other.score))
