"""The textbook tests on one pair of log prices, from statsmodels."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats

LONG_HISTORY = 20_000  # bars; past this, statsmodels' search for the best lags takes minutes
LONG_HISTORY_LAGS = 10


def fit_spread(y: Floats, x: Floats) -> tuple[float, Floats]:
    """The least-squares slope of y on x, and its residuals."""
    y, x = y - y.mean(), x - x.mean()
    beta = float(x @ y / (x @ x))
    return beta, y - beta * x


def cointegration_tests(y: Floats, x: Floats) -> pd.DataFrame:
    """Each test's statistic, its 5% critical value, its p-value, and whether it finds reversion.

    The augmented Dickey–Fuller test is of each leg and of their ratio. On a fitted spread its
    critical values would be too lenient, which is what Engle and Granger correct.
    """
    from statsmodels.tsa.stattools import adfuller
    from statsmodels.tsa.vector_ar.vecm import coint_johansen

    lags: Any = {"maxlag": LONG_HISTORY_LAGS, "autolag": None} if len(y) > LONG_HISTORY else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of the type that adfuller returns
        # Johansen's eigenvalues are real, but NumPy 2.5 hands them to statsmodels as complex.
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        johansen = coint_johansen(np.column_stack([y, x]), det_order=0, k_ar_diff=1)
        alone = {"adf_y": y, "adf_x": x, "adf_ratio": y - x}
        unit_roots = {name: adfuller(series, **lags) for name, series in alone.items()}
    statistic, p, critical = engle_granger(y, x, **lags)
    trace, bar = johansen.lr1[0], johansen.cvt[0, 1]
    rows = {
        "engle_granger": (statistic, critical[1], p, p < 0.05),
        "johansen": (trace, bar, np.nan, trace > bar),
        **{name: (adf[0], adf[4]["5%"], adf[1], adf[1] < 0.05) for name, adf in unit_roots.items()},
    }
    columns = ["statistic", "critical_value", "p_value", "reverts"]
    return pd.DataFrame(list(rows.values()), list(rows), columns)


def engle_granger(y: Floats, x: Floats, **lags: Any) -> Any:
    from statsmodels.tools.sm_exceptions import CollinearityWarning
    from statsmodels.tsa.stattools import coint

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CollinearityWarning)  # two funds on one index
        return coint(y, x, **lags)


def divergence(y: Floats, x: Floats, recent: int) -> float:
    """The root mean square of the recent spread about the earlier line, over its earlier one.

    NaN unless the earlier bars were cointegrated at 1%, since otherwise there is no line.
    """
    past_y, past_x = y[:-recent], x[:-recent]
    if not np.ptp(past_y) * np.ptp(past_x) or move_as_one(past_y, past_x):
        return np.nan
    if engle_granger(past_y, past_x, maxlag=1, autolag=None)[1] > 0.01:
        return np.nan
    beta, spread = fit_spread(past_y, past_x)
    since = y[-recent:] - past_y.mean() - beta * (x[-recent:] - past_x.mean())
    return float(np.sqrt(np.mean(since**2)) / spread.std())


def move_as_one(y: Floats, x: Floats) -> bool:
    return bool(fit_spread(y, x)[1].std() <= 1e-6 * y.std())
