"""The textbook tests on log prices, from statsmodels. y is one asset, and x is time × hedge."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.models.engle_granger import lowest_aic, most_lags

LONG_HISTORY = 20_000  # bars; past this, the search for the best lags is slow
LONG_HISTORY_LAGS = 10
MOST_TABULATED_HEDGES = 5  # in MacKinnon's p-values


def regress(y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """The least-squares slopes of y on the columns of x, and the residuals."""
    y, x = y - y.mean(), x - x.mean(axis=0)
    betas = np.linalg.lstsq(x, y)[0]
    return betas, y - x @ betas


class Johansen(NamedTuple):
    """Johansen's trace test, with a constant and one lag."""

    trace: float  # against there being no cointegration
    critical_values: Floats  # at 10%, 5% and 1%
    rank: int  # the count of independent combinations that revert, at 5%
    betas: Floats  # the hedge ratios of the one that reverts most surely


def johansen(y: Floats, x: Floats) -> Johansen:
    from statsmodels.tsa.vector_ar.vecm import coint_johansen

    with warnings.catch_warnings():
        # The eigenvalues are real, but NumPy 2.5 hands them to statsmodels as complex.
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        test = coint_johansen(np.column_stack([y, x]), det_order=0, k_ar_diff=1)
    rank, vector = int(np.cumprod(test.lr1 > test.cvt[:, 1]).sum()), test.evec[:, 0].real
    return Johansen(float(test.lr1[0]), test.cvt[0], rank, -vector[1:] / vector[0])


def cointegration_tests(y: Floats, x: Floats, trace_test: Johansen) -> pd.DataFrame:
    """Each test's statistic, its 5% critical value, its p-value, and whether it finds reversion.

    The augmented Dickey–Fuller test is of each leg and of a pair's ratio. On a fitted residual its
    critical values would be too lenient, which is what Engle and Granger correct.
    """
    from statsmodels.tsa.stattools import adfuller

    alone = {"adf_y": y, "adf_x": x[:, 0], "adf_ratio": y - x[:, 0]}
    if x.shape[1] > 1:
        alone = {"adf_y": y, **{f"adf_x{n}": leg for n, leg in enumerate(x.T, 1)}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of the type that adfuller returns
        unit_roots = {
            name: adfuller(each, aic_lags(each, True), autolag=None) for name, each in alone.items()
        }
    statistic, p, critical = engle_granger(y, x, aic_lags(regress(y, x)[1], False))
    rows = {
        "engle_granger": (statistic, critical[1], p, p < 0.05),
        "johansen": (trace_test.trace, trace_test.critical_values[1], np.nan, trace_test.rank > 0),
        **{name: (adf[0], adf[4]["5%"], adf[1], adf[1] < 0.05) for name, adf in unit_roots.items()},
    }
    columns = ["statistic", "critical_value", "p_value", "reverts"]
    return pd.DataFrame(list(rows.values()), list(rows), columns)


def aic_lags(series: Floats, constant: bool) -> int:
    """The lags that `adfuller` would choose, from one factorisation in place of a fit for each."""
    if len(series) > LONG_HISTORY:
        return LONG_HISTORY_LAGS
    most = most_lags(len(series))
    changes = np.lib.stride_tricks.sliding_window_view(np.diff(series), most + 1)[:, ::-1]
    table = np.column_stack([series[most:-1], changes[:, 1:], changes[:, 0]])
    factor: Any = np.linalg.qr(table - constant * table.mean(axis=0), mode="r")
    explained = factor[:, -1]
    return lowest_aic(float(explained @ explained), explained[:-1], len(table))


def engle_granger(y: Floats, x: Floats, lags: int) -> Any:
    from statsmodels.tools.sm_exceptions import CollinearityWarning
    from statsmodels.tsa.stattools import coint

    if x.shape[1] > MOST_TABULATED_HEDGES:
        return np.nan, np.nan, [np.nan] * 3
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CollinearityWarning)  # two funds on one index
        return coint(y, x, maxlag=lags, autolag=None)


def divergence(y: Floats, x: Floats, recent: int) -> float:
    """The root mean square of the recent residuals about the earlier line, over its earlier one.

    NaN unless the earlier bars were cointegrated at 1%, since otherwise there is no line.
    """
    past_y, past_x = y[:-recent], x[:-recent]
    if are_collinear(np.column_stack([past_y, past_x])):
        return np.nan
    if x.shape[1] <= MOST_TABULATED_HEDGES:
        had_a_line = engle_granger(past_y, past_x, 1)[1] <= 0.01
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
