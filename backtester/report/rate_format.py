"""Sums over a run, stated as so much a year."""

import numpy as np
import pandas as pd

from backtester.analysis.diagnosis import NEGLIGIBLE
from backtester.analysis.intervals import Estimate
from backtester.analysis.metrics import years_of
from backtester.report.formats import signed_rate


class RateFormat:
    """States sums as so much a year, or as they are if the run is shorter than that."""

    def __init__(self, years: float) -> None:
        self.is_annual = years >= 1
        self.years, self.unit = (years, "a year") if self.is_annual else (1.0, "in all")

    @classmethod
    def of(cls, time: pd.DatetimeIndex) -> "RateFormat":
        return cls(years_of(time))

    def size(self, total: float) -> str:
        return signed_rate(abs(total) / self.years).lstrip("+")

    def is_nil(self, total: float) -> bool:
        return abs(total) / self.years < NEGLIGIBLE

    def earned(self, estimate: Estimate, gain: str = "earned", loss: str = "lost") -> str:
        if self.is_nil(estimate.value):
            return f"{gain} nothing"
        verb = gain if estimate.value > 0 else loss
        sure = np.isnan(estimate.margin) or self.is_nil(estimate.margin)
        caveat = "" if sure else f" (±{self.size(estimate.margin)})"
        return f"{verb} {self.size(estimate.value)} {self.unit}{caveat}"

    def added(self, figure: Estimate | float) -> str:
        estimate = figure if isinstance(figure, Estimate) else Estimate(figure, np.nan)
        return self.earned(estimate, "added", "cost")

    def paid(self, total: float) -> str:
        if self.is_nil(total):
            return "next to nothing" if total else "nothing"
        return f"{self.size(total)} {self.unit}"
