"""Realised log growth against what was forecast at the time (Tang's Fig. 3.2)."""

import numpy as np
import pandas as pd

from backtester.analysis.bets import SMALLEST_BET
from backtester.analysis.decomposition import Decomposition
from backtester.analysis.game import FEWEST_BETS
from backtester.analysis.weights import gross_of
from backtester.arrays import Floats, for_kernel
from backtester.compiled import kernel
from backtester.engine.history import History
from backtester.models.growth import prior_bars

HALF_LIFE = 30  # bets
FALSE_ALARMS = 0.05  # the share of paths that ever leave the band, if the forecasts are right
TIGHTEST = 5  # the band is tuned to this many times the variance of its first bars


def cone(history: History, growth: Decomposition) -> pd.DataFrame:
    """Cumulative log growth: realised, expected, the 95% band, and whether it is outside.

    It starts once a variance can be estimated, and is empty if that never happens.
    """
    bets, exposure = growth.bets, gross_of(growth.bets.targets[:-1])
    if history.fill != "close":  # two books share each bar
        exposure[1:] += exposure[:-1]
        exposure /= 2
    expected, variance = np.zeros(len(growth.time)), np.zeros(len(growth.time))
    prior, promised = prior_bars(history.bars_per_year), for_kernel(history.promised)
    bars = slice(forecast(exposure, bets.earned, promised, prior, expected, variance), None)

    # Interest and charges are not uncertain, so they enter both paths as they fell.
    earnings, expected, variance = growth.earnings.take(bars), expected[bars], variance[bars]
    realised = earnings.log_growth
    expected += np.log1p(earnings.cash) + earnings.net - earnings.gross
    # Forecasts lag a rise in volatility, so the past counts for at least its realised variance.
    squares = variance.copy()
    squares[1:] += np.cumsum(earnings.gross[:-1] ** 2)
    for series in (realised, expected, variance):
        series.cumsum(out=series)
    reach = path_margin(np.maximum(variance, squares, out=squares))
    outside = np.abs(realised - expected) > reach
    outside[:FEWEST_BETS] = False  # a sum of so few returns is not yet normal
    cone = {"expected": expected, "low": expected - reach, "high": expected + reach}
    columns = {"realised": realised, **cone, "outside": outside}
    return pd.DataFrame(columns, growth.time[bars], copy=False)


@kernel
def forecast(
    exposure: Floats,
    earned: Floats,
    promised: Floats,
    prior: float,
    growth: Floats,
    variance: Floats,
) -> int:
    """Fill in each bar's expected log growth and variance. Return the first that has enough past.

    Per unit staked, they come from the earlier bets and a prior of no edge. A mean that was
    `promised` takes the place of that one.
    """
    decay, first = 0.5 ** (1 / HALF_LIFE), len(growth)
    bets, total, squares, mass = 0, 0.0, 0.0, 0.0
    for bar in range(1, len(growth)):
        stake, mean = exposure[bar - 1], promised[bar - 1]
        if stake > SMALLEST_BET:
            variance[bar] = stake**2 * squares / max(mass, 1.0)
            mean = stake * total / (bets + prior) if np.isnan(mean) else mean
            growth[bar] = mean - variance[bar] / 2
            if bets >= FEWEST_BETS and squares > 0:
                first = min(first, bar)
            on_unit = earned[bar] / stake
            bets, total = bets + 1, total + on_unit
            squares, mass = decay * squares + on_unit**2, decay * mass + 1
    return first


def path_margin(variance: Floats) -> Floats:
    """Robbins's normal mixture boundary, for a sum with this cumulative variance.

    The sum stays within it on every bar at once with a chance of 95%, however long the run.
    """
    prior = TIGHTEST * variance[:FEWEST_BETS].max(initial=0.0)
    total: Floats = variance + prior
    margin: Floats = np.log(total / (prior * FALSE_ALARMS**2)) * total
    return np.sqrt(margin, out=margin)
