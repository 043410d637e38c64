"""Catching a forecast that is for a year, where one bar's is meant."""

import math

import numpy as np

from backtester.contracts import Decisions
from backtester.errors import ParameterError
from backtester.market.calendar import bar_name
from backtester.sizers.estimation.risk import RiskEstimate

CHECKED = 3  # decisions, from the first with a forecast
HIGH_VOLATILITY = 0.4  # a year; a forecast below it is believed, however quiet the past
HIGH_MEAN = 0.02  # for one bar


class UnitsCheck:
    """Compares the first forecasts with the returns in the window, at the median view.

    One variance far too large is refused. A mean may be large for a bar, so it must stay so.
    """

    def __init__(self) -> None:
        self.checked = self.high_means = 0

    def __call__(self, decisions: Decisions, risk: RiskEstimate) -> None:
        for row in range(len(decisions.due)):
            if self.checked == CHECKED:
                return
            if risk.known[row].any():
                self.check(decisions, risk, row)
            self.checked += bool(self.checked or risk.known[row].any())

    def check(self, decisions: Decisions, risk: RiskEstimate, row: int) -> None:
        means, variances, known = decisions.views.mean, decisions.views.variance, risk.known[row]
        assert means is not None
        assert variances is not None
        bars = decisions.bars.until(int(decisions.due[row]) + 1)
        per_year, past = bars.bars_per_year[-1], risk.volatility[row, known]
        mean, variance = np.abs(means[row, known]), variances[row, known]
        # Above this ratio, the past returns are likelier if the variance is read as annual.
        ratio = max(per_year / math.log(max(per_year, 2)), 4)
        high_variance = variance > np.maximum(ratio * past**2, HIGH_VOLATILITY**2 / per_year)
        self.high_means += np.mean(mean > np.maximum(2 * past, HIGH_MEAN)) > 0.5
        if per_year >= 2 and (high_variance.mean() > 0.5 or self.high_means == CHECKED):
            raise ParameterError(
                f"The signal's forecast looks annual, but a Forecast is for one bar. On "
                f"{bar_name(bars.now)} it gave a mean of {np.median(mean):.2%} and a volatility of "
                f"{np.median(variance) ** 0.5:.2%}, where a bar's volatility has been "
                f"{np.median(past):.2%}. Divide an annual mean or variance by "
                f"bars.bars_per_year[-1], which is {per_year:.0f}. For fixed annual figures, use "
                "the signal Expected."
            )
