"""The Engle–Granger statistic, compiled. It is what statsmodels' `coint` gives."""

import math
from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, Record, Records
from backtester.compiled import step, summing_kernel
from backtester.models.linalg import dot

MIN_BARS = 60
BY_AIC = -1
COLLINEAR = 100 * math.sqrt(np.finfo(float).eps)  # of y's variance left over, as in statsmodels

COUNTS = ("y", "x", "bars", "lags")
STATISTICS = ("statistic", "reverse_statistic", "robust_statistic")
ESTIMATES = (*STATISTICS, "alpha", "beta", "deviation", "phi")
FIT = np.dtype([(name, "i8") for name in COUNTS] + [(name, "f8") for name in ESTIMATES])

ROBUST_BELOW = -3.55  # a p-value of 0.028; a weaker pair is no discovery, however it is tested
VARIANCE_DECAY = 0.94  # a bar, as in RiskMetrics
VARIANCE_FLOOR = 0.01  # of the mean, so that a spell of stale prices does not take all the weight


class RegressionBuffers(NamedTuple):
    series: Floats  # the two log prices, centred, the spread, its changes, and three spare rows
    products: Floats


@step
def most_lags(bars: int) -> int:
    """Schwert's rule."""
    return math.ceil(12 * math.pow(bars / 100, 0.25))


@summing_kernel
def fit_assets(logs: Floats, lags: int, work: RegressionBuffers, statistics: Floats) -> None:
    """The Dickey–Fuller statistic of each asset about its own mean."""
    for asset in range(len(logs)):
        bars = copy_shared_bars(logs[asset], logs[asset], work.series)
        if bars >= max(MIN_BARS, 2 * lags + 4):
            own, spread, changes = work.series[0, :bars], work.series[2, :bars], work.series[3]
            centre(own)
            fill_spread(own, own, 0.0, spread, changes)
            statistics[asset] = dickey_fuller(spread, changes, lags, work.products)[0]


@summing_kernel
def fit_pairs(
    logs: Floats, lags: int, alone: Flags, work: RegressionBuffers, fits: Records
) -> None:
    """Given `alone`, try both ways. y is a leg that does not revert alone, else the best."""
    for fit in fits:
        first, second = fit.y, fit.x
        fit.bars = bars = copy_shared_bars(logs[first], logs[second], work.series)
        if bars < max(MIN_BARS, 2 * lags + 4):
            continue
        a, b = work.series[0, :bars], work.series[1, :bars]
        spread, changes = work.series[2, :bars], work.series[3]
        mean_a, mean_b = centre(a), centre(b)
        aa, ab, bb = dot(a, a), dot(a, b), dot(b, b)
        if not aa * bb:
            continue
        for way in range(2 if len(alone) else 1):
            beta = ab / (aa if way else bb)
            fill_spread(b if way else a, a if way else b, beta, spread, changes)
            statistic, used = -np.inf, 0
            if 1 - ab * ab / (aa * bb) > COLLINEAR:
                statistic, used = dickey_fuller(spread, changes, lags, work.products)
            fit.reverse_statistic = statistic
            if not way or (alone[second], statistic) < (alone[first], fit.statistic):
                fit.reverse_statistic = fit.statistic
                fit.y, fit.x = (second, first) if way else (first, second)
                fit.alpha = mean_b - beta * mean_a if way else mean_a - beta * mean_b
                fit.statistic, fit.lags, fit.beta = statistic, used, beta
                fit_autoregression(spread, fit)
        fit.robust_statistic = fit.statistic
        if len(alone) and -np.inf < fit.statistic < ROBUST_BELOW:
            if fit.y == first:  # the buffers hold the other direction
                fill_spread(a, b, fit.beta, spread, changes)
            inverse_variances(changes[: bars - 1], work.series[4])
            refit_spread(a if fit.y == first else b, b if fit.y == first else a, work)
            fit.robust_statistic = weighted_statistic(
                spread, changes, fit.lags, lags == BY_AIC, work
            )


@step
def copy_shared_bars(first: Floats, second: Floats, series: Floats) -> int:
    """Copy the bars that both have, and count them."""
    bars = 0
    for bar in range(len(first)):
        one, other = first[bar], second[bar]
        series[0, np.uint64(bars)], series[1, np.uint64(bars)] = one, other
        bars += not np.isnan(one + other)
    return bars


@summing_kernel
def centre(values: Floats) -> float:
    """Subtract the mean and return it. A constant becomes exactly zero."""
    origin, total = values[0], 0.0
    for bar in range(len(values)):
        total += values[bar] - origin
    mean = origin + total / len(values)
    for bar in range(len(values)):
        values[bar] -= mean
    return float(mean)


@step
def fill_spread(y: Floats, x: Floats, beta: float, spread: Floats, changes: Floats) -> None:
    for bar in range(len(y)):
        spread[bar] = y[bar] - beta * x[bar]
    after = spread[1:]
    for bar in range(len(after)):
        changes[bar] = after[bar] - spread[bar]


@step
def fit_autoregression(spread: Floats, fit: Record) -> None:
    """What `OU.fit` would find, from the fact that a regression's residuals sum to zero."""
    steps, first, last = len(spread) - 1, spread[0], spread[-1]
    squares = dot(spread, spread)
    fit.deviation = np.sqrt(squares / len(spread))
    covariance = dot(spread[:-1], spread[1:]) - first * last / steps
    fit.phi = covariance / (squares - last * last - last * last / steps)


@step
def dickey_fuller(spread: Floats, changes: Floats, lags: int, table: Floats) -> tuple[float, int]:
    """The t-statistic of the level in a regression of each change on it and earlier changes."""
    if lags == BY_AIC:
        lags = best_lags(spread, changes, table)
    regress(spread, changes, lags, table)
    explained, level = table[lags + 1, : lags + 1], table[lags + 2, : lags + 1]
    residual = table[lags + 1, lags + 1] - dot(explained, explained)
    variance = residual / (len(spread) - 2 * lags - 2)
    return dot(level, explained) / np.sqrt(dot(level, level) * variance), lags


@summing_kernel
def refit_spread(y: Floats, x: Floats, work: RegressionBuffers) -> None:
    """Fit the line again by weighted least squares, and write its spread and changes.

    A crash pulls the plain line away from the calm bars, on which the weighted test relies.
    """
    weights, spread = work.series[4], work.series[2, : len(y)]
    total = sum_y = sum_x = xy = xx = 0.0
    for bar in range(len(y) - 1):
        weight, log_y, log_x = weights[bar], y[bar + 1], x[bar + 1]
        total, sum_y, sum_x = total + weight, sum_y + weight * log_y, sum_x + weight * log_x
        xy, xx = xy + weight * log_x * log_y, xx + weight * log_x * log_x
    beta = (xy - sum_x * sum_y / total) / (xx - sum_x * sum_x / total)
    fill_spread(y, x, beta, spread, work.series[3])
    alpha = (sum_y - beta * sum_x) / total
    for bar in range(len(spread)):
        spread[bar] -= alpha


@summing_kernel
def weighted_statistic(
    spread: Floats, changes: Floats, lags: int, by_aic: bool, work: RegressionBuffers
) -> float:
    """The Dickey–Fuller t-statistic by weighted least squares, with White's standard error.

    The plain test assumes one variance throughout. In a crash a few large bars decide it, and
    unrelated prices then pass far more often than its p-value says. Those bars also mislead the
    AIC, so `by_aic` chooses again, among up to `lags`.
    """
    table, stop, size = work.products, len(spread) - 1, lags + 1
    level, change, weights = spread[lags:stop], changes[lags:stop], work.series[4, lags:stop]
    scaled, errors = work.series[5, lags:stop], work.series[6, lags:stop]
    for row in range(size):
        values = changes[lags - row : stop - row] if row else level
        for bar in range(len(values)):
            scaled[bar] = weights[bar] * values[bar]
        table[row, 0] = dot(scaled, level)
        for lag in range(1, row + 1):
            table[row, lag] = dot(scaled, changes[lags - lag :])
        table[size, row], table[size + 1, row] = dot(scaled, change), row == 0
    factorise(table, size)
    slopes, loadings = table[size], table[size + 1]
    if by_aic:
        for bar in range(len(change)):
            scaled[bar] = weights[bar] * change[bar]
        size = lowest_aic(dot(scaled, change), slopes[:size], len(change)) + 1
    back_substitute(table, slopes, size)
    back_substitute(table, loadings, size)  # the first row of the inverse of XᵀWX
    for bar in range(len(change)):
        errors[bar], scaled[bar] = change[bar], 0.0
    for row in range(size):
        values = changes[lags - row : stop - row] if row else level
        slope, loading = slopes[row], loadings[row]
        for bar in range(len(values)):
            errors[bar] -= slope * values[bar]
            scaled[bar] += loading * values[bar]
    variance = 0.0
    for bar in range(len(change)):
        variance += (weights[bar] * scaled[bar] * errors[bar]) ** 2
    return float(slopes[0] / np.sqrt(variance * len(change) / (len(change) - size)))


@step
def inverse_variances(changes: Floats, weights: Floats) -> None:
    """One over an exponential average of the squared changes, which starts at their mean."""
    variance = usual = dot(changes, changes) / len(changes)
    for bar in range(len(changes)):
        variance = VARIANCE_DECAY * variance + (1 - VARIANCE_DECAY) * changes[bar] ** 2
        weights[bar] = 1 / (variance + VARIANCE_FLOOR * usual)


@step
def back_substitute(factor: Floats, values: Floats, size: int) -> None:
    """Solve Lᵀx = `values` in place, where L is the Cholesky factor that `factorise` left."""
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, size):
            values[row] -= factor[later, row] * values[later]
        pivot = factor[row, row] - dot(factor[row, :row], factor[row])
        values[row] /= np.sqrt(pivot)


@step
def best_lags(spread: Floats, changes: Floats, table: Floats) -> int:
    """The factor of the longest regression holds every shorter one, on the same bars."""
    most = most_lags(len(spread))
    regress(spread, changes, most, table)
    squares, explained = table[most + 1, most + 1], table[most + 1, : most + 1]
    return lowest_aic(squares, explained, len(spread) - 1 - most)


@step
def lowest_aic(squares: float, explained: Floats, bars: int) -> int:
    """The best count of lags, where each in turn takes its `explained`² from the `squares`."""
    best, lowest = 0, np.inf
    for lags in range(len(explained)):
        squares -= explained[lags] ** 2
        aic = bars * np.log(squares) + 2 * lags
        if aic < lowest:
            best, lowest = lags, aic
    return best


@step
def regress(spread: Floats, changes: Floats, lags: int, table: Floats) -> None:
    """Factorise the products of the level, each lag and the change. A last row picks the level."""
    stop, target = len(spread) - 1, lags + 1
    level, change = spread[lags:stop], changes[lags:stop]
    table[0, 0] = dot(level, level)
    for lag in range(target):
        earlier = changes[lags - lag : stop - lag]
        table[lag or target, 0] = dot(level, earlier)
        total = dot(change, earlier)
        table[target, lag or target] = total
        for back in range(1, target - lag):  # the same sum, a bar earlier each time
            total += changes[lags - back] * changes[lags - back - lag]
            total -= changes[stop - back] * changes[stop - back - lag]
            table[back + lag, back] = total
        table[target + 1, lag] = lag == 0
    factorise(table, target)


@step
def factorise(table: Floats, regressors: int) -> None:
    """Cholesky's factor of the regressors in place, with the two rows below solved against it."""
    for column in range(regressors):
        done = table[column, :column]
        pivot = np.sqrt(table[column, column] - dot(done, done))
        for row in range(column + 1, regressors + 2):
            table[row, column] = (table[row, column] - dot(done, table[row])) / pivot
