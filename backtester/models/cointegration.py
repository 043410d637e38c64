"""The textbook tests on log prices. y is one asset, and x is time × hedge."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.models import critical_values
from backtester.models.engle_granger import BY_AIC, COLLINEAR, dickey_fuller

MOST_TABULATED_HEDGES = len(critical_values.RANGES) - 1


def regress(y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """The least-squares slopes of y on the columns of x, and the residuals."""
    y, x = y - y.mean(axis=0), x - x.mean(axis=0)
    betas = np.linalg.lstsq(x, y)[0]
    return betas, y - x @ betas


class Johansen(NamedTuple):
    """Johansen's trace test, with a constant and one lag."""

    trace: float  # against there being no cointegration
    critical_values: Floats  # at 10%, 5% and 1%
    rank: int  # the count of independent combinations that revert, at 5%
    betas: Floats  # the hedge ratios of the one that reverts most surely


def johansen(y: Floats, x: Floats) -> Johansen:
    """From the canonical correlations of the levels with their changes, given the last changes."""
    levels = np.column_stack([y, x])
    changes = np.diff(levels, axis=0)
    level_basis, scale = np.linalg.qr(regress(levels[1:-1], changes[:-1])[1])
    change_basis, _ = np.linalg.qr(regress(changes[1:], changes[:-1])[1])
    directions, correlations, _ = np.linalg.svd(level_basis.T @ change_basis)
    traces = -len(level_basis) * np.cumsum(np.log1p(-(correlations[::-1] ** 2)))[::-1]
    critical = np.array([critical_values.trace(n) for n in range(len(traces), 0, -1)])
    rank = int(np.cumprod(traces > critical[:, 1]).sum())
    vector = np.linalg.solve(scale, directions[:, 0])
    return Johansen(float(traces[0]), critical[0], rank, -vector[1:] / vector[0])


class UnitRootTest(NamedTuple):
    statistic: float
    critical_value: float  # at 5%
    p_value: float


def cointegration_tests(y: Floats, x: Floats, trace_test: Johansen) -> pd.DataFrame:
    """Each test's statistic, its 5% critical value, its p-value, and whether it finds reversion.

    The augmented Dickey–Fuller test is of each leg and of a pair's ratio. On a fitted residual its
    critical values would be too lenient, which is what Engle and Granger correct.
    """
    alone = {"adf_y": y, "adf_x": x[:, 0], "adf_ratio": y - x[:, 0]}
    if x.shape[1] > 1:
        alone = {"adf_y": y, **{f"adf_x{n}": leg for n, leg in enumerate(x.T, 1)}}
    unit_roots = {name: unit_root_test(series) for name, series in alone.items()}
    joint = engle_granger(y, x)
    rows = {
        "engle_granger": (*joint, joint.p_value < 0.05),
        "johansen": (trace_test.trace, trace_test.critical_values[1], np.nan, trace_test.rank > 0),
        **{name: (*test, test.p_value < 0.05) for name, test in unit_roots.items()},
    }
    return pd.DataFrame(list(rows.values()), list(rows), [*UnitRootTest._fields, "reverts"])


def unit_root_test(series: Floats) -> UnitRootTest:
    (statistic,), (lags,) = dickey_fuller(series[None], BY_AIC, constant=True)
    return looked_up(statistic, 1, len(series) - 1 - lags)


def engle_granger(y: Floats, x: Floats, lags: int = BY_AIC) -> UnitRootTest:
    if x.shape[1] > MOST_TABULATED_HEDGES:
        return UnitRootTest(np.nan, np.nan, np.nan)
    residuals = regress(y, x)[1]
    is_exact = residuals.var() <= COLLINEAR * y.var()  # as with two funds on one index
    statistic = -np.inf if is_exact else dickey_fuller(residuals[None], lags, constant=False)[0][0]
    return looked_up(statistic, 1 + x.shape[1], len(y) - 1)


def looked_up(statistic: float, series: int, observations: int) -> UnitRootTest:
    critical = critical_values.five_percent(series, observations)
    return UnitRootTest(float(statistic), critical, critical_values.p_value(statistic, series))


def partial_autocorrelation(series: Floats, lags: int) -> Floats:
    """At each lag from one, the last coefficient of the Yule–Walker equations."""
    centred, steps = series - series.mean(), np.arange(lags + 1)
    covariances = np.array([centred[lag:] @ centred[: len(series) - lag] for lag in steps])
    toeplitz = covariances[abs(steps - steps[:, None])]
    fits = (np.linalg.solve(toeplitz[:n, :n], covariances[1 : n + 1]) for n in steps[1:])
    return np.array([fit[-1] for fit in fits])


def divergence(y: Floats, x: Floats, recent: int) -> float:
    """The root mean square of the recent residuals about the earlier line, over its earlier one.

    NaN unless the earlier bars were cointegrated at 1%, since otherwise there is no line.
    """
    past_y, past_x = y[:-recent], x[:-recent]
    if are_collinear(np.column_stack([past_y, past_x])):
        return np.nan
    if x.shape[1] <= MOST_TABULATED_HEDGES:
        had_a_line = engle_granger(past_y, past_x).p_value <= 0.01
    else:
        test = johansen(past_y, past_x)
        had_a_line = test.trace > test.critical_values[2]
    if not had_a_line:
        return np.nan
    betas, residuals = regress(past_y, past_x)
    since = y[-recent:] - past_y.mean() - (x[-recent:] - past_x.mean(axis=0)) @ betas
    return float(np.sqrt(np.mean(since**2)) / residuals.std())


def are_collinear(logs: Floats) -> bool:
    """Whether a column is constant, or a combination of the others."""
    return not np.ptp(logs, axis=0).all() or np.linalg.eigvalsh(np.corrcoef(logs.T))[0] <= 1e-12
