"""Testing many pairs for cointegration, and allowing for how many were tested."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Records, for_kernel
from backtester.errors import DataError, whole
from backtester.models.critical_values import normal_scores
from backtester.models.engle_granger import (
    BY_AIC,
    ESTIMATES,
    FIT,
    RegressionBuffers,
    fit_assets,
    fit_pairs,
    most_lags,
)

MAX_ASSETS = 5000  # 12.5 million pairs
MAX_LAGS = 250
DISCOVERY = 0.05  # the false discovery rate at which a pair counts as found
DICKEY_FULLER_1_PERCENT = -3.43  # with a constant (MacKinnon, 2010)
METHODS = ("cointegration", "distance")
AS_GIVEN = np.zeros(0, bool)


def check_universe(symbols: Sequence[str]) -> None:
    if not 2 <= len(symbols) <= MAX_ASSETS:
        raise DataError(
            f"A screen of pairs takes from 2 to {MAX_ASSETS:,} assets, not {len(symbols):,}."
        )


def checked_lags(lags: object, bars: int) -> int | None:
    most = min(MAX_LAGS, bars // 2 - 2)
    return None if lags is None else whole("lags", lags, at_least=0, at_most=most)


def log_prices(close: Floats) -> Floats:
    """Asset × time, so that each asset's prices lie together."""
    return np.log(close.T, order="C")


def reverts_alone(logs: Floats, lags: int | None) -> Flags:
    """Which assets are stationary at 1%. As y, such a one passes the test with any partner."""
    statistics = np.full(len(logs), np.nan)
    fit_assets(for_kernel(logs), *buffers_for(logs, lags), statistics)
    return statistics < DICKEY_FULLER_1_PERCENT


def engle_granger(logs: Floats, pairs: Ints, lags: int | None, alone: Flags = AS_GIVEN) -> Records:
    """Test each pair on the bars that both legs have. With too few, or a flat leg, it is NaN.

    Given the assets that revert `alone`, it also tries x on y and keeps the stronger, but such an
    asset is y only if both are. `lags=None` chooses them by AIC.
    """
    fits = np.zeros(len(pairs), FIT)
    for name in ESTIMATES:
        fits[name] = np.nan
    fits["y"], fits["x"] = pairs.T
    setting, workspace = buffers_for(logs, lags)
    fit_pairs(for_kernel(logs), setting, for_kernel(alone, np.bool_), workspace, fits)
    return fits


def buffers_for(logs: Floats, lags: int | None) -> tuple[int, RegressionBuffers]:
    size = (most_lags(logs.shape[1]) if lags is None else lags) + 3
    workspace = RegressionBuffers(np.empty((7, logs.shape[1])), np.empty((size, size)))
    return BY_AIC if lags is None else lags, workspace


def every_pair(assets: int) -> Ints:
    return np.column_stack(np.triu_indices(assets, 1))


def pairs_within(groups: Sequence[str | None]) -> Ints:
    """Every pair of assets that have the same group. One whose group is None is in no pair."""
    members: dict[str | None, list[int]] = {}
    for asset, group in enumerate(groups):
        members.setdefault(group, []).append(asset)
    members.pop(None, None)
    pairs = [np.array(each)[every_pair(len(each))] for each in members.values()]
    return np.concatenate([every_pair(0), *pairs])


def p_values(statistics: Floats) -> Floats:
    """MacKinnon's (1994) approximation, for pairs."""
    from scipy.special import ndtr

    return np.asarray(ndtr(normal_scores(statistics, series=2)))


def q_values(fits: Records) -> Floats:
    """Benjamini and Hochberg's false discovery rates, from the robust statistics.

    Each p-value is doubled, since it was the better of two directions.
    """
    from scipy.stats import false_discovery_control

    p = p_values(fits["robust_statistic"])
    q, tested = p.copy(), ~np.isnan(p)
    if tested.any():
        q[tested] = false_discovery_control(np.minimum(2 * p[tested], 1))
    return q
