"""The kernel that turns each view's past returns into a volatility and standardised deviations."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.compiled import kernel, step, summing_kernel
from backtester.contracts import Legs
from backtester.data.cleaning.quality import STALE_BARS

MIN_COVER = 0.9  # of the longest history in the window; less would understate correlations
STALE_ALLOWANCE = 100  # bars beyond STALE_BARS, for a price that pauses after every move


class Weighting(NamedTuple):
    weights: Floats  # of the window's bars, oldest first
    roots: Floats
    recent: Floats  # the weights of the recent variance; empty if it is not blended in
    earlier: int  # the bars before the window that count in an asset's long-run variance
    min_returns: int
    enough: float  # the weight of history with which a view joins, however long the others'
    spans_gaps: bool  # whether the return after a missing one covers the missing bars too


@summing_kernel
def standardise(
    returns: Floats,
    due: Ints,
    legs: Legs,
    window: Weighting,
    earlier: Floats,
    cover: Floats,
    estimates: tuple[Floats, Floats],
) -> bool:
    """Fill in the estimates of each view whose `cover` is not zero.

    `cover` becomes its share of the longest history, or zero if it has no estimate. Return whether
    any share is above zero and below MIN_COVER.
    """
    deviations, volatility = estimates
    any_short = False
    for decision in range(len(due)):
        skipped = max(len(window.weights) - due[decision], 0)  # before the first return
        past = returns[due[decision] + 1 - len(window.weights) + skipped : due[decision] + 1]
        longest = 0.0
        for view in range(cover.shape[1]):
            if cover[decision, view]:
                series = deviations[decision, view, skipped:]
                add_legs(past, legs, decision, view, series)
                before = earlier[decision, view, 0], earlier[decision, view, 1]
                measured = measure(series, window, skipped, before)
                volatility[decision, view], cover[decision, view] = measured
                longest = max(longest, cover[decision, view])
        for view in range(cover.shape[1]):
            history = cover[decision, view]
            if history and history >= min(MIN_COVER * longest, window.enough * (1 - 1e-12)):
                cover[decision, view] = history / longest
                any_short |= cover[decision, view] < MIN_COVER
            else:
                cover[decision, view], volatility[decision, view] = 0.0, 1.0
                for bar in range(deviations.shape[2]):
                    deviations[decision, view, bar] = 0.0
    return any_short


@kernel
def sum_earlier_squares(returns: Floats, stops: Ints, length: int, sums: Floats) -> None:
    """Decision × asset × 2: the sum and count of the `length` squared returns before each stop.

    A return of zero is left out, since the price may have been stale.
    """
    start = stop = max(stops[0] - length, 0)
    for decision in range(len(stops)):
        running = sums[decision]
        for asset in range(len(running) if decision else 0):
            running[asset, 0], running[asset, 1] = sums[decision - 1, asset]
        add_squares(returns[stop : stops[decision]], 1.0, running)
        add_squares(returns[start : max(stops[decision] - length, 0)], -1.0, running)
        start, stop = max(stops[decision] - length, 0), stops[decision]


@step
def add_squares(returns: Floats, sign: float, sums: Floats) -> None:
    for bar in range(len(returns)):
        for asset in range(returns.shape[1]):
            if abs(returns[bar, asset]) > 0:
                sums[asset, 0] += sign * returns[bar, asset] ** 2
                sums[asset, 1] += sign


@step
def add_legs(returns: Floats, legs: Legs, decision: int, view: int, series: Floats) -> None:
    """A basket's returns begin once every leg has one, and are missing where no leg has one."""
    if not len(legs.asset):
        for bar in range(len(series)):
            series[bar] = returns[bar, view]
        return
    assets, weights, begins = legs.asset[decision, view], legs.weight[decision, view], 0
    for leg in range(len(assets)):
        asset, weight, first = assets[leg], weights[leg], 0
        while weight and first < len(series) and np.isnan(returns[first, asset]):
            first += 1
        begins = max(begins, first)
        for bar in range(len(series) if weight else 0):
            series[bar] += weight * returns[bar, asset]
    for bar in range(begins, len(series)):
        if np.isnan(series[bar]):
            series[bar] = sum_of_priced(returns[bar], assets, weights)


@step
def sum_of_priced(returns: Floats, assets: Ints, weights: Floats) -> float:
    total, priced = 0.0, False
    for leg in range(len(assets)):
        if weights[leg] and not np.isnan(returns[assets[leg]]):
            total, priced = total + weights[leg] * returns[assets[leg]], True
    return total if priced else np.nan


@summing_kernel
def measure(
    series: Floats, window: Weighting, skipped: int, earlier: tuple[float, float]
) -> tuple[float, float]:
    """Standardise in place. Return the volatility of one bar, and the weight of the history.

    The history runs from the first return on. It is zero if there is no estimate. `earlier` is the
    sum and count of the squared returns before the window.
    """
    weights, roots = window.weights[skipped:], window.roots[skipped:]
    zeros, missing, history, gap_share = 0, 0, 0.0, 0.0
    for bar in range(len(series)):
        history += weights[bar]
        zeros += series[bar] == 0
        missing += series[bar] != series[bar]
    if missing:
        history, gap_share = history_and_gaps(series, weights)
    if zeros >= STALE_BARS and not drop_stale(series):
        return 1.0, 0.0

    count, total, mass, mass_squared = 0, 0.0, 0.0, 0.0
    for bar in range(len(series)):
        seen = series[bar] == series[bar]
        weight = weights[bar] if seen else 0.0
        count += seen
        total += weight * (series[bar] if seen else 0.0)
        mass += weight
        mass_squared += weight * weight
    mean, squares = total / mass, 0.0
    recent = mean_square(series, mean, window.recent[skipped:]) if len(window.recent) else 0.0
    for bar in range(len(series)):
        deviation = (series[bar] - mean) * roots[bar]
        series[bar] = deviation if deviation == deviation else 0.0
        squares += series[bar] * series[bar]
    scale = 1 / np.sqrt(squares)
    for bar in range(len(series)):
        series[bar] *= scale

    freedom = mass - mass_squared / mass
    variance = (squares + earlier[0]) / (freedom + earlier[1])
    if len(window.recent):
        variance = (variance + recent * mass / freedom) / 2
    if window.spans_gaps:  # a fund's 5 returns a week span as much time as a crypto asset's 7
        variance *= 1 - gap_share
    if count >= window.min_returns and squares > 1e-24 * freedom:
        return np.sqrt(variance), history
    return 1.0, 0.0


@summing_kernel
def mean_square(series: Floats, mean: float, weights: Floats) -> float:
    squares = mass = 0.0
    for bar in range(len(series)):
        seen, deviation = series[bar] == series[bar], series[bar] - mean
        squares += weights[bar] * (deviation * deviation if seen else 0.0)
        mass += weights[bar] if seen else 0.0
    return squares / mass


@step
def history_and_gaps(series: Floats, weights: Floats) -> tuple[float, float]:
    """The weight of the bars since the first return, and the share of gaps between returns."""
    history = gaps = pending = 0.0
    for bar in range(len(series)):
        if not np.isnan(series[bar]):
            history, gaps, pending = history + pending + weights[bar], gaps + pending, 0.0
        elif history:
            pending += weights[bar]
    return history + pending, gaps / history


@step
def drop_stale(series: Floats) -> bool:
    """Turn long runs of zero into missing returns. Return False if one is still running."""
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
