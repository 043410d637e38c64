"""The Engle–Granger and Dickey–Fuller statistics, compiled, as statsmodels gives them.

A Dickey–Fuller regression needs only a series' `moments` and its first and last few values. Those
of y − βx follow from those of y, x and y − x, so one pass over a pair serves both its directions.
"""

import math
from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Record, Records, for_kernel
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


# A series' moments: its mean, its sum of squares about that, and then the sum of each change times
# the change 0, 1, 2... bars earlier.
MEAN, SQUARES, PRODUCTS = range(3)


class RegressionBuffers(NamedTuple):
    series: Floats  # the two log prices, the spread, its changes, and three spare rows
    moments: Floats  # of the two log prices, their difference and the spread
    table: Floats

    @classmethod
    def of(cls, bars: int, lags: int) -> "RegressionBuffers":
        size = (most_lags(bars) if lags == BY_AIC else lags) + 3
        return cls(np.empty((7, bars)), np.empty((4, size)), np.empty((size, size)))


@step
def most_lags(bars: int) -> int:
    """Schwert's rule."""
    return math.ceil(12 * math.pow(bars / 100, 0.25))


def dickey_fuller(logs: Floats, lags: int, constant: bool) -> tuple[Floats, Ints]:
    """Each row's statistic and lags, on the bars that it has. With too few, or flat, it is NaN."""
    statistics, used = np.full(len(logs), np.nan), np.zeros(len(logs), np.int64)
    work = RegressionBuffers.of(logs.shape[1], lags)
    fit_assets(for_kernel(logs), lags, constant, work, statistics, used)
    return statistics, used


@summing_kernel
def fit_assets(
    logs: Floats, lags: int, constant: bool, work: RegressionBuffers, statistics: Floats, used: Ints
) -> None:
    for asset in range(len(logs)):
        bars = copy_shared_bars(logs[asset], logs[asset], work.series)
        if bars >= max(MIN_BARS, 2 * lags + 4):
            own, moments = work.series[0, :bars], work.moments[0]
            write_moments(own, own, 0.0, work.series[3], moments)
            statistics[asset], used[asset] = t_statistic(
                own, own, 0.0, moments, lags, constant, work
            )


@summing_kernel
def measure_assets(logs: Floats, changes: Floats, moments: Floats) -> None:
    """Write each asset's moments, which are NaN if it lacks a bar."""
    for asset in range(len(logs)):
        write_moments(logs[asset], logs[asset], 0.0, changes, moments[asset])


@summing_kernel
def fit_pairs(
    logs: Floats, moments: Floats, lags: int, alone: Flags, work: RegressionBuffers, fits: Records
) -> None:
    """Given `alone`, try both ways. y is a leg that does not revert alone, else the best."""
    changes, gap, of_spread = work.series[3], work.moments[2], work.moments[3]
    for fit in fits:
        first, second = fit.y, fit.x
        a, b, of_a, of_b = logs[first], logs[second], moments[first], moments[second]
        has_gaps = np.isnan(of_a[MEAN] + of_b[MEAN])
        fit.bars = bars = copy_shared_bars(a, b, work.series) if has_gaps else len(a)
        if bars < max(MIN_BARS, 2 * lags + 4):
            continue
        if has_gaps:
            a, b = work.series[0, :bars], work.series[1, :bars]
            of_a, of_b = work.moments[0], work.moments[1]
            write_moments(a, a, 0.0, changes, of_a)
            write_moments(b, b, 0.0, changes, of_b)
        if not of_a[SQUARES] * of_b[SQUARES]:
            continue
        write_moments(a, b, 1.0, changes, gap)
        covariance = (of_a[SQUARES] + of_b[SQUARES] - gap[SQUARES]) / 2
        for way in range(2 if len(alone) else 1):
            y, x, of_y, of_x = (b, a, of_b, of_a) if way else (a, b, of_a, of_b)
            beta = covariance / of_x[SQUARES]
            of_spread[MEAN] = of_y[MEAN] - beta * of_x[MEAN]
            for at in range(SQUARES, len(gap)):
                of_spread[at] = (1 - beta) * (of_y[at] - beta * of_x[at]) + beta * gap[at]
            statistic, used = -np.inf, 0
            if of_spread[SQUARES] > COLLINEAR * of_y[SQUARES]:
                statistic, used = t_statistic(y, x, beta, of_spread, lags, False, work)
            fit.reverse_statistic = statistic
            if not way or (alone[second], statistic) < (alone[first], fit.statistic):
                fit.reverse_statistic = fit.statistic
                fit.y, fit.x = (second, first) if way else (first, second)
                fit.statistic, fit.lags, fit.alpha, fit.beta = (
                    statistic,
                    used,
                    of_spread[MEAN],
                    beta,
                )
                fit_autoregression(y, x, of_spread, fit)
        fit.robust_statistic = fit.statistic
        if len(alone) and -np.inf < fit.statistic < ROBUST_BELOW:
            y, x = (a, b) if fit.y == first else (b, a)
            write_moments(y, x, fit.beta, changes, of_spread[: PRODUCTS + 1])
            inverse_variances(changes[: bars - 1], work.series[4])
            refit_spread(y, x, work)
            fit.robust_statistic = weighted_statistic(
                work.series[2, :bars], changes, fit.lags, lags == BY_AIC, work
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
def write_moments(y: Floats, x: Floats, beta: float, changes: Floats, moments: Floats) -> None:
    """Those of y − βx, and its changes. A constant has exactly zero squares."""
    origin, total, squares = y[0] - beta * x[0], 0.0, 0.0
    next_y, next_x, steps = y[1:], x[1:], len(y) - 1
    for bar in range(steps):
        level = next_y[bar] - beta * next_x[bar]
        changes[bar] = level - (y[bar] - beta * x[bar])
        total, squares = total + (level - origin), squares + (level - origin) ** 2
    moments[MEAN], moments[SQUARES] = origin + total / len(y), squares - total * total / len(y)
    for lag in range(len(moments) - PRODUCTS):
        moments[PRODUCTS + lag] = dot(changes[lag:steps], changes)


@step
def write_spread(y: Floats, x: Floats, alpha: float, beta: float, spread: Floats) -> None:
    for bar in range(len(y)):
        spread[bar] = y[bar] - alpha - beta * x[bar]


@step
def write_changes(spread: Floats, changes: Floats) -> None:
    after = spread[1:]
    for bar in range(len(after)):
        changes[bar] = after[bar] - spread[bar]


@step
def fit_autoregression(y: Floats, x: Floats, moments: Floats, fit: Record) -> None:
    """What `OU.fit` would find, from the fact that a regression's residuals sum to zero."""
    first, last = y[0] - fit.alpha - fit.beta * x[0], y[-1] - fit.alpha - fit.beta * x[-1]
    steps, squares = len(y) - 1, moments[SQUARES]
    fit.deviation = np.sqrt(max(squares, 0.0) / len(y))
    products = squares - (first * first + last * last + moments[PRODUCTS]) / 2
    fit.phi = (products - first * last / steps) / (squares - last * last - last * last / steps)


@summing_kernel
def t_statistic(
    y: Floats,
    x: Floats,
    beta: float,
    moments: Floats,
    lags: int,
    constant: bool,
    work: RegressionBuffers,
) -> tuple[float, int]:
    """Of the level of y − βx, in a regression of each change on it and on earlier changes."""
    most = most_lags(len(y)) if lags == BY_AIC else lags
    ends, changes, table = work.series[5, : 2 * most + 2], work.series[6], work.table
    write_spread(y[: most + 1], x, moments[MEAN], beta, ends)
    write_spread(y[-most - 1 :], x[-most - 1 :], moments[MEAN], beta, ends[most + 1 :])
    write_changes(ends, changes)
    if lags == BY_AIC:  # the factor of the longest regression holds every shorter one
        rows = len(y) - 1 - most
        regress(ends, changes, moments, most, constant / rows, table)
        lags = lowest_aic(table[most + 1, most + 1], table[most + 1, : most + 1], rows)
    rows = len(y) - 1 - lags
    regress(ends, changes, moments, lags, constant / rows, table)
    explained, level = table[lags + 1, : lags + 1], table[lags + 2, : lags + 1]
    residual = table[lags + 1, lags + 1] - dot(explained, explained)
    variance = residual / (rows - lags - 1 - constant)
    return dot(level, explained) / np.sqrt(dot(level, level) * variance), lags


@summing_kernel
def refit_spread(y: Floats, x: Floats, work: RegressionBuffers) -> None:
    """Fit the line again by weighted least squares, and write its spread and changes.

    A crash pulls the plain line away from the calm bars, on which the weighted test relies.
    """
    weights, spread = work.series[4], work.series[2, : len(y)]
    total = sum_y = sum_x = xy = xx = 0.0
    for bar in range(len(y) - 1):
        weight, log_y, log_x = weights[bar], y[bar + 1] - y[0], x[bar + 1] - x[0]
        total, sum_y, sum_x = total + weight, sum_y + weight * log_y, sum_x + weight * log_x
        xy, xx = xy + weight * log_x * log_y, xx + weight * log_x * log_x
    beta = (xy - sum_x * sum_y / total) / (xx - sum_x * sum_x / total)
    write_spread(y, x, y[0] - beta * x[0] + (sum_y - beta * sum_x) / total, beta, spread)
    write_changes(spread, work.series[3])


@summing_kernel
def weighted_statistic(
    spread: Floats, changes: Floats, lags: int, by_aic: bool, work: RegressionBuffers
) -> float:
    """The Dickey–Fuller t-statistic by weighted least squares, with White's standard error.

    The plain test assumes one variance throughout. In a crash a few large bars decide it, and
    unrelated prices then pass far more often than its p-value says. Those bars also mislead the
    AIC, so `by_aic` chooses again, among up to `lags`.
    """
    table, stop, size = work.table, len(spread) - 1, lags + 1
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
def regress(
    ends: Floats, changes: Floats, moments: Floats, lags: int, centring: float, table: Floats
) -> None:
    """Factorise the products of the level, each lag and the change. A last row picks the level.

    `ends` are the series' first and last values, about its mean, and `changes` are theirs.
    `centring` is one over the regression's rows if it has a constant, and else zero.
    """
    stop, target = len(ends) - 1, lags + 1
    for lag in range(target):
        total = moments[PRODUCTS + lag] - dot(changes[lag:lags], changes)
        table[target, lag or target] = total
        for back in range(1, target - lag):  # the same sum, a bar earlier each time
            total += changes[lags - back] * changes[lags - back - lag]
            total -= changes[stop - back] * changes[stop - back - lag]
            table[back + lag, back] = total
    table[0, 0] = moments[SQUARES] - dot(ends[:lags], ends) - ends[stop] ** 2
    sums = table[target + 1]
    sums[0] = -ends[:lags].sum() - ends[stop]
    for lag in range(target):
        # The level is that of `lag` bars before, whose products telescope, plus the changes since.
        row, first, last = lag or target, ends[lags - lag], ends[stop - lag]
        table[row, 0] = (last * last - first * first - table[row, row]) / 2
        table[row, 0] += table[lag, 1 : lag + 1].sum()
        sums[row] = last - first
    for row in range(target + 1 if centring else 0):
        for column in range(row + 1):
            table[row, column] -= centring * sums[row] * sums[column]
    for column in range(target):
        table[target + 1, column] = column == 0
    factorise(table, target)


@step
def factorise(table: Floats, regressors: int) -> None:
    """Cholesky's factor of the regressors in place, with the two rows below solved against it."""
    for column in range(regressors):
        done = table[column, :column]
        pivot = np.sqrt(table[column, column] - dot(done, done))
        for row in range(column + 1, regressors + 2):
            table[row, column] = (table[row, column] - dot(done, table[row])) / pivot
