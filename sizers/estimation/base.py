"""What the sizers that estimate risk have in common."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats, for_kernel, read_only
from backtester.contracts import Decisions, Plan
from backtester.errors import DataError, number
from backtester.market import calendar
from backtester.sizers.estimation.matrices import Matrices, covariance_of
from backtester.sizers.estimation.risk import RiskEstimate
from backtester.sizers.estimation.window import RiskEstimator, estimate_risk
from backtester.sizers.keywords import CheckedSizer

SINGULAR = (
    "The covariance is singular: some assets move as one, or there are more assets than returns."
)


class EstimatingSizer(CheckedSizer):
    """Sizes on the last `window` returns, discounted if there is a `half_life`.

    `shrinkage` is the share by which correlations are pulled towards zero: Ledoit and Wolf's
    estimate by default, and 0 for none.
    """

    needs_means, singular_note = False, f"{SINGULAR} Identical assets share their weight equally."
    blends_recent = False  # whether the default variance is half long-run and half recent

    def __init__(
        self,
        *,
        window: int | None = None,
        half_life: float | None = None,
        shrinkage: float | None = None,
    ) -> None:
        if shrinkage is not None:
            number("shrinkage", shrinkage, at_least=0, at_most=1, hint="None estimates it.")
        self.window, self.half_life, self.shrinkage = window, half_life, shrinkage
        self.estimator = RiskEstimator(window, half_life, self.blends_recent)
        self.warmup = self.estimator.warmup

    def plan(self, decisions: Decisions) -> Plan:
        return np.concatenate([self._targets(*measured) for measured in self._measure(decisions)])

    def _targets(self, decisions: Decisions, risk: RiskEstimate) -> Floats:
        raise NotImplementedError

    def _measure(self, decisions: Decisions) -> Iterator[tuple[Decisions, RiskEstimate]]:
        for batch in self.estimator.batches(decisions):
            yield batch, self.estimator.measure(batch, every_asset=self.needs_means)

    def _correlation(self, risk: RiskEstimate) -> Matrices:
        correlation, singular = risk.solvable_correlation(self.shrinkage)
        if singular:
            self.notes["singular"] = self.singular_note
        return correlation

    def covariance(self, returns: Any) -> pd.DataFrame:
        """The covariance of one bar's returns that this sizer would use after these.

        An asset with too little history, or a stale price, is left out.

        Args:
            returns: Simple returns, time × asset, with NaN for a missing one. An index of dates
                gives the length of a bar; without one, the bars are taken as daily.

        Example:
            >>> from backtester.data import sample
            >>> from backtester.sizers import RiskParity
            >>> returns = sample().close[["JPM", "KO"]].pct_change()
            >>> RiskParity().covariance(returns).shape
            (2, 2)
        """
        try:
            table = pd.DataFrame(returns).astype(float)
        except (TypeError, ValueError) as error:
            raise DataError(f"returns must be a table of numbers, time × asset: {error}") from None
        if np.isinf(table.to_numpy()).any():
            raise DataError("returns must be finite. Use NaN for one that is missing.")
        rows = np.vstack([np.full(table.shape[1], np.nan), table])  # no return on a first bar
        weighting = self.estimator.weighting(bars_per_year(table.index))._replace(spans_gaps=False)
        due, wanted = np.array([len(table)]), np.ones((1, table.shape[1]), bool)
        risk = estimate_risk(read_only(for_kernel(rows)), due, wanted, weighting)
        if not risk.known.any():
            raise DataError(f"No asset has {weighting.min_returns} returns that vary. Give more.")
        covariance = covariance_of(risk.volatility, risk.correlation(self.shrinkage))[0]
        kept = risk.known[0]
        return pd.DataFrame(covariance[kept][:, kept], table.columns[kept], table.columns[kept])


def bars_per_year(index: pd.Index) -> float:
    """As a run infers it, from the first few bars."""
    if not (isinstance(index, pd.DatetimeIndex) and index.is_monotonic_increasing):
        return calendar.TRADING_DAYS
    first = index.unique()[: calendar.FIRST_BARS].tz_localize(None).as_unit("ns")
    return calendar.bars_per_year(first.to_numpy().view(np.int64))
