"""Reading what a user's signal or sizer returns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts.bars import Bars
from backtester.contracts.forecast import Forecast, Legs, Views
from backtester.contracts.weights import unmarked


class BadAnswer(Exception):
    """Completes the sentence "The signal X ..."."""


def per_asset(answer: Any, bars: Bars) -> Floats:
    """A number per asset, matched by label where there are labels. An asset left out is NaN."""
    if not isinstance(answer, Mapping | pd.Series):
        return numbers(answer, len(bars.symbols), "asset")
    places = [bars.column(str(symbol)) for symbol in answer.keys()]  # noqa: SIM118
    if len(set(places)) < len(places):
        raise BadAnswer("named an asset twice; return one number per asset")
    values = np.full(len(bars.symbols), np.nan)
    given = answer if isinstance(answer, pd.Series) else list(answer.values())
    values[places] = numbers(given, len(places), "symbol")
    return values


def as_floats(answer: Any, shape: tuple[int, ...], wanted: str) -> Floats:
    """A copy, since the user's code may fill the same array again."""
    try:
        given = np.array(answer, ndmin=1)
        values = given.astype(float, copy=False) if given.dtype.kind in "biufO" else None
    except (TypeError, ValueError):
        values = None
    if answer is None or values is None:
        raise BadAnswer(f"returned {answer!r:.60}; return {wanted}")
    if values.shape != shape:
        raise BadAnswer(f"returned shape {np.shape(answer)}; return {wanted}, shape {shape}")
    return values


def numbers(answer: Any, count: int, each: str) -> Floats:
    return finite_or_nan(as_floats(answer, (count,), f"one number per {each}"))


def finite_or_nan(values: Floats) -> Floats:
    if np.isinf(values).any():
        raise BadAnswer("returned infinity; return finite numbers, or NaN for no view")
    return values


def read_forecast(forecast: Forecast, bars: Bars) -> Views:
    """One bar's forecast as checked arrays, with NaN in all of them where any has it."""
    legs = None if forecast.legs is None else read_legs(forecast.legs, bars)

    def per_view(answer: Any) -> Floats:
        return per_asset(answer, bars) if legs is None else numbers(answer, len(legs.asset), "view")

    return checked_views(Views(forecast.score, forecast.mean, forecast.variance, legs), per_view)


def read_block(answer: Any, bars: int, assets: int) -> Views:
    """A block signal's answer as checked arrays, with NaN in all of them where any has it."""
    answer, are_weights = unmarked(answer)
    views = answer if isinstance(answer, Views) else Views(answer, are_weights=are_weights)
    shape, legs = (bars, assets), views.legs
    if legs is not None:
        shape = (bars, legs.asset.shape[1])
        if legs.asset.shape != legs.weight.shape or legs.asset.shape[:-1] != shape:
            raise BadAnswer("returned legs of the wrong shape; give both as bars × views × legs")
        if not 0 <= legs.asset.min() <= legs.asset.max() < assets:
            raise BadAnswer(f"returned a leg outside the columns 0 to {assets - 1}")
    return checked_views(
        views, lambda table: finite_or_nan(as_floats(table, shape, "bars × views"))
    )


def checked_views(given: Views, read: Callable[[Any], Floats]) -> Views:
    """`read` turns each of the user's tables into a new array of the right shape."""
    if given.mean is None and given.variance is None:
        return Views(read(given.score), legs=given.legs, are_weights=given.are_weights)
    if given.mean is None or given.variance is None:
        raise BadAnswer("returned half a forecast; give both the mean and the variance")
    mean, variance = read(given.mean), read(given.variance)
    if (variance[~np.isnan(mean)] <= 0).any():
        raise BadAnswer("forecast a variance at or below zero; return NaN for no view")
    score = mean / variance if given.score is None else read(given.score)
    no_view = np.isnan(score + mean + variance)
    score[no_view] = mean[no_view] = variance[no_view] = np.nan
    return Views(score, mean, variance, given.legs)


def read_legs(baskets: Any, bars: Bars) -> Legs:
    baskets = [baskets] if isinstance(baskets, Mapping) else list(baskets)
    if not all(isinstance(basket, Mapping) for basket in baskets):
        raise BadAnswer('returned unreadable legs; write them as [{"KO": 0.5, "PEP": -0.5}]')
    shape = (len(baskets), max([1, *map(len, baskets)]))
    legs = Legs(np.zeros(shape, np.int64), np.zeros(shape))
    for view, basket in enumerate(baskets):
        for leg, (symbol, weight) in enumerate(basket.items()):
            legs.asset[view, leg:], legs.weight[view, leg] = bars.column(str(symbol)), weight
    if not np.isfinite(legs.weight).all():
        raise BadAnswer("returned a leg whose weight is not finite; give that view a NaN mean")
    return legs


def stack_forecasts(forecasts: Mapping[int, Views], rows: int, like: Views) -> Views:
    """Forecasts `like` that one, by row, as one block. Other rows have no views."""
    every = [like, *forecasts.values()]
    shape = (rows, max(1, *(len(forecast.score) for forecast in every)))
    score, mean, variance = (np.full(shape, np.nan) for _ in range(3))
    width = max(f.legs.asset.shape[1] if f.legs else 1 for f in every)
    legs = like.legs and Legs(np.zeros((*shape, width), np.int64), np.zeros((*shape, width)))
    for row, forecast in forecasts.items():
        views = len(forecast.score)
        score[row, :views] = forecast.score
        mean[row, :views], variance[row, :views] = forecast.mean, forecast.variance
        if legs and forecast.legs:
            asset, weight = forecast.legs
            legs.asset[row, :views] = asset[:, :1]
            legs.asset[row, :views, : asset.shape[1]] = asset
            legs.weight[row, :views, : asset.shape[1]] = weight
    return Views(score, legs=legs) if like.mean is None else Views(score, mean, variance, legs)


def on_listed(views: Views, bars: Bars) -> Views:
    """Drop, in place, any view on an asset that is not listed: it would take a share of capital."""
    if views.legs is None:
        bars.blank_unlisted(views.score, views.mean, views.variance)
    return views


def on_eligible(views: Views, bars: Bars) -> Views:
    """Without the views on any asset that is only watched, or outside the universe."""
    if bars.config.universe is None:
        return views
    kept: Any = bars.eligible[len(bars) - len(views.score) :]
    if views.legs is not None:
        kept = kept[np.arange(len(kept))[:, None, None], views.legs.asset]
        kept = (kept | (views.legs.weight == 0)).all(axis=2)
    score, mean, variance = (None if x is None else np.where(kept, x, np.nan) for x in views[:3])
    assert score is not None
    return views._replace(score=score, mean=mean, variance=variance)


def differ(one: Floats, other: Floats) -> Any:
    """Beyond what summing in another order explains."""
    if np.array_equal(one, other, equal_nan=True):
        return np.zeros(one.shape, bool)
    scale = np.abs(np.nan_to_num(other)).mean()
    return ~np.isclose(one, other, rtol=1e-9, atol=1e-9 * scale, equal_nan=True)
