"""Runs side by side, and the posterior of their differences (Tang §2.5.1)."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.analysis.game import FEWEST_BETS
from backtester.analysis.intervals import ROUNDING
from backtester.analysis.run import Analysis
from backtester.arrays import Floats, Ints
from backtester.models.posterior import Mixture, mean_posterior


class BarReturns(NamedTuple):
    """What a run earned on each bar after its first. NaN where a bar does not count."""

    time: pd.DatetimeIndex
    earned: Floats
    per_year: float


class Difference(NamedTuple):
    mixture: Mixture | None  # annual; None where there is too little to go on
    paired: bool


class SideBySide:
    """Tables have a column for each run. Differences are from the first."""

    def __init__(self, runs: Mapping[str, Analysis]) -> None:
        self.runs, self.baseline = dict(runs), next(iter(runs))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Each run's `metrics`."""
        return pd.concat({name: run.metrics for name, run in self.runs.items()}, axis=1)

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Each run's terms of log growth."""
        return pd.concat({name: run.decompose().terms for name, run in self.runs.items()}, axis=1)

    @cached_property
    def posteriors(self) -> dict[tuple[str, str], Difference]:
        """The distribution of each difference, by run and by "edge" or "growth"."""
        base = self.runs[self.baseline]
        return {
            (name, what): difference(returns(run), returns(base))
            for name, run in self.runs.items()
            if name != self.baseline
            for what, returns in (("edge", edge_returns), ("growth", growth_returns))
        }

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each run's annual edge and log growth less the first's.

        The intervals hold 95% for all the runs at once, by Bonferroni's correction.
        """
        level = 1 - 0.05 / max(len(self.runs) - 1, 1)
        rows = [(*figures(mixture, level), paired) for mixture, paired in self.posteriors.values()]
        index = pd.MultiIndex.from_tuples(self.posteriors, names=["run", "of"])
        return pd.DataFrame(rows, index, ["mean", "low", "high", "chance_positive", "paired"])

    def is_clear_lead(self, leader: str, follower: str) -> bool | None:
        """Whether one run grew faster than another by more than luck. None on too little data.

        The two may have been picked for their results, so 95% holds for all pairs at once.

        Args:
            leader: The name of one run.
            follower: The name of the other.
        """
        found = difference(*(growth_returns(self.runs[name]) for name in (leader, follower)))
        low = figures(found.mixture, 1 - 0.05 / math.comb(len(self.runs), 2))[1]
        return None if np.isnan(low) else bool(low > 0)


def figures(mixture: Mixture | None, level: float) -> tuple[float, ...]:
    if mixture is None:
        return (np.nan,) * 4
    if not mixture.sd:
        return (mixture.mean,) * 3 + (np.nan,)
    return (mixture.mean, *mixture.interval(level), mixture.chance_positive)


def edge_returns(run: Analysis) -> BarReturns:
    """Before charges, per unit of the run's mean exposure."""
    growth = run.decompose()
    earned = growth.earnings.gross[1:] / (growth.bets.exposure or np.nan)
    return BarReturns(growth.time, earned, run.history.bars_per_year)


def growth_returns(run: Analysis) -> BarReturns:
    """A ruined account has no rate of growth."""
    growth = run.decompose()
    earned = growth.earnings.log_growth[1:] + (np.nan if run.ruined else 0)
    return BarReturns(growth.time, earned, run.history.bars_per_year)


def difference(ours: BarReturns, theirs: BarReturns) -> Difference:
    """A paired comparison if the runs share enough dates, and otherwise an independent one."""
    zoned = bool(ours.time.tz and theirs.time.tz)
    clocks = [
        (r.time.tz_convert(None) if zoned else r.time.tz_localize(None)) for r in (ours, theirs)
    ]
    _, our_rows, their_rows = np.intersect1d(clocks[0], clocks[1], return_indices=True)
    paired = len(our_rows) > FEWEST_BETS
    if not paired:
        our_rows, their_rows = np.arange(len(ours.time)), np.arange(len(theirs.time))
    a, b = annual_parts(ours, our_rows), annual_parts(theirs, their_rows)
    if a is None or b is None:
        return Difference(None, paired)
    return Difference(posterior(a - b) if paired else posterior(a).minus(posterior(b)), paired)


def annual_parts(returns: BarReturns, rows: Ints) -> Floats | None:
    """One part for each stretch between `rows`. They sum to the annual mean return."""
    earned = returns.earned[rows[0] : rows[-1]] if len(rows) else np.empty(0)
    counted = ~np.isnan(earned)
    if counted.sum() < FEWEST_BETS:
        return None
    mean = earned[counted].mean()
    luck = np.add.reduceat(np.where(counted, earned - mean, 0.0), rows[:-1] - rows[0])
    return (mean / len(luck) + luck / counted.sum()) * returns.per_year  # type: ignore[no-any-return]


def posterior(parts: Floats) -> Mixture:
    """The posterior of the sum of `parts`."""
    if parts.std() < 100 * ROUNDING:
        return Mixture(np.ones(1), np.array([round(parts.sum(), 9)]), np.zeros(1))
    return mean_posterior(parts).times(len(parts))
