"""The statistics of a pair's prices: hedge ratios, the spread and its reversion."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Bars
from backtester.data.readers.dates import nanoseconds
from backtester.engine.history import History
from backtester.errors import DataError, whole
from backtester.market import calendar
from backtester.models import OU, pair_theory
from backtester.models.cointegration import (
    Johansen,
    cointegration_tests,
    johansen,
    partial_autocorrelation,
    regress,
)
from backtester.models.spread_filter import SETTLING_BARS
from backtester.signals.pairs_spread import PairsSpread, readings_of
from backtester.sizers import Kelly

PACF_LAGS = 20


class NoSpreadError(DataError):
    """These prices hold no spread to trade. The message says why."""


class PairFit:
    """`path` is what the signal knew at each close. The rest fits the whole period at once."""

    def __init__(self, logs: pd.DataFrame, signal: PairsSpread, history: History) -> None:
        self.log_prices, self.signal, self.y, self.x = logs, signal, logs.columns[0], signal.x
        self.log_y, self.log_x = logs.to_numpy()[:, 0], logs.to_numpy()[:, 1:]
        bars = Bars(history.tape, history.tape.length)
        readings = readings_of(signal, bars)[:, 0]
        known = bars.time.isin(logs.index) & ~np.isnan(readings["excess"])
        if known.sum() < SETTLING_BARS // 2:
            raise NoSpreadError("A leg's price hardly ever moves.")
        self._readings, self._time = readings[known], bars.time[known]

    @property
    def name(self) -> str:
        """The legs, as in "KO:PEP"."""
        return ":".join(self.log_prices.columns)

    @property
    def hedges(self) -> list[str]:
        """The symbols of x."""
        return list(self.log_prices.columns[1:])

    @cached_property
    def path(self) -> pd.DataFrame:
        """Each hedge ratio and its 95% band, the spread, its z-score, and the chance it reverts."""
        readings = self._readings
        columns: dict[str, Floats] = {}
        # The filter takes its residuals as independent, but a slow spread repeats itself. And
        # its scale allows for drift, which doubles the variance that sampling alone would give.
        phi = min(max(OU.fit(readings["spread"]).phi, 0.0), 0.999)
        margins = 1.96 * readings["beta_scale"] * math.sqrt((1 + phi) / (1 - phi) / 2)
        for hedge, beta, margin in zip(self.hedges, readings["beta"].T, margins.T, strict=True):
            band = {"beta": beta, "low": beta - margin, "high": beta + margin}
            columns |= {self._column(name, hedge): values for name, values in band.items()}
        columns |= {name: readings[name] for name in ("spread", "zscore", "chance")}
        return pd.DataFrame(columns, self._time)

    def _column(self, name: str, hedge: str) -> str:
        return f"{name}_{hedge}" if len(self.hedges) > 1 else name

    @property
    def spread(self) -> pd.Series:
        """What is traded: log y less its hedge, at the hedge ratios known on each bar."""
        return self.path["spread"]

    @cached_property
    def partial_autocorrelation(self) -> pd.Series:
        """Of the spread, by lag. The first is under 1 even for unrelated prices."""
        lags = min(PACF_LAGS, len(self.path) // 4)
        return pd.Series(partial_autocorrelation(self.spread.to_numpy(), lags), range(1, lags + 1))

    @cached_property
    def _betas(self) -> pd.DataFrame:
        betas = {
            "local": regress(np.diff(self.log_y), np.diff(self.log_x, axis=0))[0],
            "global": regress(self.log_y, self.log_x)[0],
            "latest": self._readings["beta"][-1],
        }
        return pd.DataFrame(betas, self.hedges).T

    @property
    def betas(self) -> Any:
        """The slope between the returns, that between the log prices, and the filter's latest.

        It is a Series for a pair, and has a column for each hedge of a basket.
        """
        return self._betas if len(self.hedges) > 1 else self._betas.iloc[:, 0].rename("beta")

    @cached_property
    def residual(self) -> pd.Series:
        """What one regression of log y on log x leaves, fitted to the whole period."""
        return pd.Series(regress(self.log_y, self.log_x)[1], self.log_prices.index, name="residual")

    @cached_property
    def ou(self) -> OU:
        """The Ornstein–Uhlenbeck fit to `residual`."""
        return OU.fit(self.residual)

    @property
    def half_life(self) -> float:
        """Of `residual`, in bars."""
        return self.ou.half_life

    def forecast(self, bars: int = 60) -> pd.DataFrame:
        """The mean and variance of `residual` on each of the next bars, if `ou` is true.

        Args:
            bars: How many bars ahead. The default is 60.
        """
        ahead = np.arange(1, whole("bars", bars) + 1)
        mean, variance = self.ou.forecast(self.residual.iloc[-1], ahead)
        return pd.DataFrame({"mean": mean, "variance": variance}, pd.Index(ahead, name="bars"))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Engle–Granger, Johansen, and Dickey–Fuller on each leg and on a pair's ratio."""
        return cointegration_tests(self.log_y, self.log_x, self.johansen)

    @cached_property
    def johansen(self) -> Johansen:
        """Johansen's test: its `rank`, and the `betas` of its first cointegrating vector."""
        return johansen(self.log_y, self.log_x)

    @cached_property
    def theory(self) -> pd.Series:
        """What `ou` promises in a year without costs: the naive rules' profits, and full Kelly."""
        phi = self.ou.phi
        promises = {f"{rule}_profit": profit.mean for rule, profit in self._profits().items()}
        promises["kelly_growth"] = pair_theory.kelly_growth(phi) if self.ou.reverts else 0.0
        return pd.Series(promises, name="theory") * self._bars_per_year

    def _promised_growth(self, signal: object, sizer: object) -> float:
        """The same as log growth, for a rule and sizer that the theory covers, and else NaN."""
        if not isinstance(signal, PairsSpread) or signal.stop or signal.max_bars:
            return np.nan
        if sizer is None and (profit := self._profits().get(signal.rule)):
            return (profit.mean - profit.variance / 2) * self._bars_per_year
        if not (signal.rule == "forecast" and isinstance(sizer, Kelly)):
            return np.nan
        if not self.ou.reverts:
            return 0.0
        cap = (sizer.max_leverage or math.inf) / self._gross
        bet = (self.ou.phi, self.ou.noise, sizer.fraction, cap)
        return pair_theory.capped_kelly_growth(*bet) * self._bars_per_year

    @property
    def _bars_per_year(self) -> float:
        """Of those that both legs have, which are the ones that `ou` counts."""
        local = pd.DatetimeIndex(self.log_prices.index).tz_localize(None)
        return calendar.bars_per_year(nanoseconds(local))

    @property
    def _gross(self) -> float:
        return 1 + float(np.abs(self._betas.loc["global"].to_numpy()).sum())

    def _profits(self) -> dict[str, pair_theory.Profit]:
        phi, size = (self.ou.phi, self.ou.deviation / self._gross) if self.ou.reverts else (1, 0)
        return {
            "zscore": pair_theory.zscore_profit(phi, size),
            "sign": pair_theory.sign_profit(phi, size),
        }
