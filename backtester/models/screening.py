"""Testing many pairs for cointegration, and allowing for how many were tested."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Records, for_kernel
from backtester.errors import DataError, whole
from backtester.models.critical_values import normal_scores
from backtester.models.engle_granger import (
    BY_AIC,
    ESTIMATES,
    FIT,
    MIN_BARS,
    RegressionBuffers,
    dickey_fuller,
    fit_pairs,
    measure_assets,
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


def checked_lags(lags: object, bars: int) -> int:
    """None chooses them by AIC."""
    most = min(MAX_LAGS, bars // 2 - 2)
    return BY_AIC if lags is None else whole("lags", lags, at_least=0, at_most=most)


class LogPrices(NamedTuple):
    """Some assets, ready to be tested in pairs."""

    logs: Floats  # asset × time, so that each asset's prices lie together
    moments: Floats
    lags: int

    @classmethod
    def of(cls, close: Floats, lags: int) -> "LogPrices":
        logs, work = np.log(close.T, order="C"), RegressionBuffers.of(len(close), lags)
        moments = np.full((len(logs), work.moments.shape[1]), np.nan)
        if len(close) >= MIN_BARS:
            measure_assets(for_kernel(logs), work.series[0], moments)
        return cls(logs, moments, lags)

    def reverts_alone(self) -> Flags:
        """Which assets are stationary at 1%. As y, such a one passes the test with any partner."""
        return dickey_fuller(self.logs, self.lags, constant=True)[0] < DICKEY_FULLER_1_PERCENT

    def engle_granger(self, pairs: Ints, alone: Flags = AS_GIVEN) -> Records:
        """Test each pair on the bars that both legs have. With too few, or a flat leg, it is NaN.

        Given the assets that revert `alone`, it also tries x on y and keeps the stronger, but such
        an asset is y only if both are.
        """
        fits, work = np.zeros(len(pairs), FIT), RegressionBuffers.of(self.logs.shape[1], self.lags)
        for name in ESTIMATES:
            fits[name] = np.nan
        fits["y"], fits["x"] = pairs.T
        logs, moments = for_kernel(self.logs), for_kernel(self.moments)
        fit_pairs(logs, moments, self.lags, for_kernel(alone, np.bool_), work, fits)
        return fits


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
