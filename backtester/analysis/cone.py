"""Realised log growth against what was forecast at the time (Tang's Fig. 3.2)."""

import numpy as np
import pandas as pd

from backtester.analysis.decomposition import Decomposition
from backtester.analysis.game import FEWEST_BETS, SMALLEST_STAKE
from backtester.analysis.stages import gross_of
from backtester.arrays import Floats
from backtester.engine.history import History
from backtester.models.growth import growth_cone
from backtester.sizers.estimation.edge import PRIOR_SHARPE

HALF_LIFE = 30  # bets


def cone(history: History, growth: Decomposition) -> pd.DataFrame:
    """Cumulative log growth: realised, expected, the 95% band, and whether it is outside.

    It starts once a variance can be estimated, and is empty if that never happens.
    """
    bets, (gross, costs, financing, cash) = growth.bets, growth.earnings
    leverage = gross_of(bets.targets[:-1])
    played = np.flatnonzero(leverage > SMALLEST_STAKE)
    stakes = leverage[played]
    returns = bets.targets_earned()[played] / stakes
    unit_mean, unit_variance = forecasts(returns, history.bars_per_year)

    mean, variance = np.zeros((2, len(cash)))
    promised = history.promised[played]
    mean[played + 1] = np.where(np.isnan(promised), stakes * unit_mean, promised)
    variance[played + 1] = stakes**2 * unit_variance
    ready = played[FEWEST_BETS:][unit_variance[FEWEST_BETS:] > 0]
    bars = slice(ready[0] + 1 if len(ready) else len(cash), None)

    # Interest and charges are no gamble, so they enter both paths as they fell.
    interest, charges = np.log1p(cash[bars]), costs[bars] + financing[bars]
    realised = np.cumsum(interest + np.log1p(gross[bars] - charges))
    band = growth_cone(interest + mean[bars] - variance[bars] / 2 - charges, variance[bars])
    outside = (realised < band.low) | (realised > band.high)
    outside[:FEWEST_BETS] = False  # a sum of so few returns is not yet normal
    columns = {"realised": realised, "expected": band.centre, "low": band.low, "high": band.high}
    return pd.DataFrame(columns | {"outside": outside}, growth.time[bars])


def forecasts(returns: Floats, per_year: float) -> tuple[Floats, Floats]:
    """Each return's mean and variance, from the earlier ones and a prior of no edge."""
    earlier = np.append(0.0, returns)[:-1]
    mean = earlier.cumsum() / (np.arange(len(returns)) + per_year / PRIOR_SHARPE**2)
    variance = pd.Series(returns**2).ewm(halflife=HALF_LIFE).mean().shift(fill_value=0.0)
    return mean, variance.to_numpy()
