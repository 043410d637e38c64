"""Realised log growth against what was forecast at the time (Tang's Fig. 3.2)."""

import numpy as np
import pandas as pd

from backtester.analysis.bets import SMALLEST_BET
from backtester.analysis.decomposition import Decomposition
from backtester.analysis.game import FEWEST_BETS
from backtester.analysis.weights import gross_of
from backtester.arrays import Floats
from backtester.engine.history import History

HALF_LIFE = 30  # bets
PRIOR_SHARPE = 0.5  # the prior deviation of the book's annual Sharpe ratio, about zero
FALSE_ALARMS = 0.05  # the share of paths that ever leave the band, if the forecasts are right
TIGHTEST = 5  # the band is tuned to this many times the variance of its first bars


def cone(history: History, growth: Decomposition) -> pd.DataFrame:
    """Cumulative log growth: realised, expected, the 95% band, and whether it is outside.

    It starts once a variance can be estimated, and is empty if that never happens.
    """
    gross, costs, financing, cash, taxes = growth.earnings
    mean, variance, bars = moments(history, growth)

    # Interest and charges are not uncertain, so they enter both paths as they fell.
    interest, charges = np.log1p(cash[bars]), (costs + financing + taxes)[bars]
    realised = np.cumsum(interest + np.log1p(gross[bars] - charges))
    expected = np.cumsum(interest + mean[bars] - variance[bars] / 2 - charges)
    # A forecast of variance lags behind a storm, so earlier bars count for at least their squares.
    squares = np.cumsum(np.append(0.0, gross[bars] ** 2))[:-1] + variance[bars]
    reach = path_margin(np.maximum(np.cumsum(variance[bars]), squares))
    outside = np.abs(realised - expected) > reach
    outside[:FEWEST_BETS] = False  # a sum of so few returns is not yet normal
    columns = {"expected": expected, "low": expected - reach, "high": expected + reach}
    columns = {"realised": realised, **columns, "outside": outside}
    return pd.DataFrame(columns, growth.time[bars], copy=False)


def moments(history: History, growth: Decomposition) -> tuple[Floats, Floats, slice]:
    """Each bar's forecast mean and variance, and the bars from which there are any."""
    bets, length = growth.bets, len(growth.time)
    exposure = gross_of(bets.targets[:-1])
    if history.fill != "close":  # two books share each bar
        exposure = (exposure + np.append(0.0, exposure)[:-1]) / 2
    played = np.flatnonzero(exposure > SMALLEST_BET)
    stakes = exposure[played]
    returns = bets.targets_earned()[played] / stakes
    unit_mean, unit_variance = forecasts(returns, history.bars_per_year)

    mean, variance = np.zeros((2, length))
    promised = history.promised[played]
    mean[played + 1] = np.where(np.isnan(promised), stakes * unit_mean, promised)
    variance[played + 1] = stakes**2 * unit_variance
    ready = played[FEWEST_BETS:][unit_variance[FEWEST_BETS:] > 0]
    return mean, variance, slice(ready[0] + 1 if len(ready) else length, None)


def path_margin(variance: Floats) -> Floats:
    """Robbins's normal mixture boundary, for a sum with this cumulative variance.

    The sum stays within it on every bar at once with a chance of 95%, however long the run.
    """
    prior = TIGHTEST * variance[:FEWEST_BETS].max(initial=0.0)
    total: Floats = variance + prior
    return np.sqrt(total * np.log(total / (prior * FALSE_ALARMS**2)))  # type: ignore[no-any-return]


def forecasts(returns: Floats, per_year: float) -> tuple[Floats, Floats]:
    """Each return's mean and variance, from the earlier ones and a prior of no edge."""
    earlier = np.append(0.0, returns)[:-1]
    mean = earlier.cumsum() / (np.arange(len(returns)) + per_year / PRIOR_SHARPE**2)
    variance = pd.Series(returns**2).ewm(halflife=HALF_LIFE).mean().shift(fill_value=0.0)
    return mean, variance.to_numpy()
