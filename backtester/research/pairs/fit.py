"""The statistics of a pair's prices: hedge ratios, the spread and its reversion."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from backtester.contracts import Bars
from backtester.data.readers.dates import nanoseconds
from backtester.engine.history import History
from backtester.errors import DataError, whole
from backtester.market import calendar
from backtester.models import OU, pair_theory
from backtester.models.cointegration import cointegration_tests, fit_spread
from backtester.models.spread_filter import SETTLING_BARS
from backtester.signals.pairs_spread import PairsSpread, readings_of
from backtester.sizers import Kelly

PACF_LAGS = 20


class NoSpreadError(DataError):
    """These prices hold no spread to trade. The message says why."""


class PairFit:
    """`path` is what the signal knew at each close. The rest fits the whole period at once."""

    def __init__(self, logs: pd.DataFrame, signal: PairsSpread, history: History) -> None:
        self.log_prices, self.signal, self._history = logs, signal, history
        self.log_y, self.log_x = logs.to_numpy().T
        ((self.y, self.x),) = signal.pairs
        self.path = self._follow()
        """The hedge ratio and its 95% band, the spread, its z-score, and the chance it reverts."""

    @property
    def name(self) -> str:
        return f"{self.y}:{self.x}"

    def _follow(self) -> pd.DataFrame:
        bars = Bars(self._history.tape, self._history.tape.length)
        found = readings_of(self.signal, bars)[:, 0]
        readings = pd.DataFrame(
            {n: found[n].reshape(len(found), -1)[:, 0] for n in found.dtype.names}, bars.time
        )
        path = readings.reindex(self.log_prices.index).dropna(subset="excess")
        if len(path) < SETTLING_BARS // 2:
            raise NoSpreadError("A leg's price hardly ever moves.")
        # The filter takes its residuals as independent, but a slow spread repeats itself. And
        # its scale allows for drift, which doubles the variance that sampling alone would give.
        phi = min(max(OU.fit(path["spread"]).phi, 0.0), 0.999)
        margin = 1.96 * path["beta_scale"] * math.sqrt((1 + phi) / (1 - phi) / 2)
        band = path.assign(low=path["beta"] - margin, high=path["beta"] + margin)
        return band[["beta", "low", "high", "spread", "zscore", "chance"]]

    @cached_property
    def partial_autocorrelation(self) -> pd.Series:
        """Of the filter's spread, by lag. The first is under 1 even for unrelated prices."""
        from statsmodels.tsa.stattools import pacf

        lags = min(PACF_LAGS, len(self.path) // 4)
        return pd.Series(pacf(self.path["spread"], lags, "ywm")[1:], range(1, lags + 1))

    @cached_property
    def betas(self) -> pd.Series:
        """The slope between the returns, that between the log prices, and the filter's latest."""
        betas = {
            "local": fit_spread(np.diff(self.log_y), np.diff(self.log_x))[0],
            "global": fit_spread(self.log_y, self.log_x)[0],
            "latest": self.path["beta"].iloc[-1],
        }
        return pd.Series(betas, name="beta")

    @cached_property
    def spread(self) -> pd.Series:
        """The residual of log y on log x, over the whole period."""
        return pd.Series(fit_spread(self.log_y, self.log_x)[1], self.log_prices.index)

    @cached_property
    def ou(self) -> OU:
        """The Ornstein–Uhlenbeck fit to `spread`."""
        return OU.fit(self.spread)

    @property
    def half_life(self) -> float:
        """Of `spread`, in bars."""
        return self.ou.half_life

    def forecast(self, bars: int = 60) -> pd.DataFrame:
        """The mean and variance of `spread` on each of the next bars, if `ou` is true.

        Args:
            bars: How many bars ahead. The default is 60.
        """
        ahead = np.arange(1, whole("bars", bars) + 1)
        mean, variance = self.ou.forecast(self.spread.iloc[-1], ahead)
        return pd.DataFrame({"mean": mean, "variance": variance}, pd.Index(ahead, name="bars"))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Engle–Granger, Johansen, and Dickey–Fuller on each leg and on their ratio."""
        return cointegration_tests(self.log_y, self.log_x)

    @cached_property
    def theory(self) -> pd.Series:
        """What `ou` promises in a year without costs: the naive rules' profits, and full Kelly."""
        phi = self.ou.phi
        promises = {f"{rule}_profit": profit.mean for rule, profit in self._profits().items()}
        promises["kelly_growth"] = pair_theory.kelly_growth(phi) if self.ou.reverts else 0.0
        return pd.Series(promises, name="theory") * self._bars_per_year

    def _promised_growth(self, sizer: object) -> pd.Series:
        """The same as log growth, with Kelly at the sizer's fraction and cap."""
        growth = {rule: mean - variance / 2 for rule, (mean, variance) in self._profits().items()}
        growth["forecast"] = np.nan if self.ou.reverts else 0.0
        if isinstance(sizer, Kelly) and self.ou.reverts:
            cap = (sizer.max_leverage or math.inf) / self._gross
            bet = (self.ou.phi, self.ou.noise, sizer.fraction, cap)
            growth["forecast"] = pair_theory.capped_kelly_growth(*bet)
        return pd.Series(growth) * self._bars_per_year

    @property
    def _bars_per_year(self) -> float:
        """Of those that both legs have, which are the ones that `ou` counts."""
        local = pd.DatetimeIndex(self.log_prices.index).tz_localize(None)
        return calendar.bars_per_year(nanoseconds(local))

    @property
    def _gross(self) -> float:
        return 1 + abs(float(self.betas["global"]))

    def _profits(self) -> dict[str, pair_theory.Profit]:
        phi, size = (self.ou.phi, self.ou.deviation / self._gross) if self.ou.reverts else (1, 0)
        return {
            "zscore": pair_theory.zscore_profit(phi, size),
            "sign": pair_theory.sign_profit(phi, size),
        }
