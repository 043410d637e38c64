"""The published tables for tests of a unit root or of cointegration, each with a constant.

They are those that statsmodels uses. Importing its tests takes longer than judging a pair.
"""

import math

import numpy as np

from backtester.arrays import Floats

# MacKinnon (1994), a row for each number of series. The normal quantile of the p-value is one
# polynomial in the statistic from its least value to a break, and another from there to its most.
RANGES = (
    (-18.83, -1.61, 2.74),
    (-18.86, -2.62, 0.92),
    (-23.48, -3.13, 0.55),
    (-28.07, -3.47, 0.61),
    (-25.96, -3.78, 0.79),
    (-23.27, -3.93, 1.0),
)
SMALL_P = (
    (2.1659, 1.4412, 0.038269),
    (2.92, 1.5012, 0.039796),
    (3.4699, 1.4856, 0.03164),
    (3.9673, 1.4777, 0.026315),
    (4.5509, 1.5338, 0.029545),
    (5.1399, 1.6036, 0.034445),
)
LARGE_P = (
    (1.7339, 0.93202, -0.12745, -0.010368),
    (2.1945, 0.64695, -0.29198, -0.042377),
    (2.5893, 0.45168, -0.36529, -0.050074),
    (3.0387, 0.45452, -0.33666, -0.041921),
    (3.5049, 0.52098, -0.29158, -0.033468),
    (3.9489, 0.58933, -0.25359, -0.02721),
)
# MacKinnon (2010): the 5% critical value, as a polynomial in one over the observations.
FIVE_PERCENT = (
    (-2.86154, -2.8903, -4.234, -40.04),
    (-3.33613, -6.1101, -6.823, 0.0),
    (-3.74066, -8.5632, -10.852, 27.982),
    (-4.096, -11.2349, -11.175, 0.0),
    (-4.41519, -14.0405, -12.575, 0.0),
    (-4.70693, -16.9178, -17.492, 60.007),
)
# Johansen's trace at 10%, 5% and 1%, a row for each number of series less the rank.
TRACE = (
    (2.7055, 3.8415, 6.6349),
    (13.4294, 15.4943, 19.9349),
    (27.0669, 29.7961, 35.4628),
    (44.4929, 47.8545, 54.6815),
    (65.8202, 69.8189, 77.8202),
    (91.109, 95.7542, 104.9637),
    (120.3673, 125.6185, 135.9825),
    (153.6341, 159.529, 171.0905),
    (190.8714, 197.3772, 210.0366),
    (232.103, 239.2468, 253.2526),
    (277.374, 285.1402, 300.2821),
    (326.5354, 334.9795, 351.215),
)


def normal_scores(statistics: Floats, series: int) -> Floats:
    """The normal quantiles of the p-values of Dickey–Fuller statistics on so many series."""
    least, middle, most = RANGES[series - 1]
    t = np.clip(statistics, least, most)
    small, large = (np.polyval(table[series - 1][::-1], t) for table in (SMALL_P, LARGE_P))
    cases = [statistics < least, statistics > most, t <= middle]
    return np.select(cases, [-np.inf, np.inf, small], large)


def p_value(statistic: float, series: int) -> float:
    return math.erfc(-float(normal_scores(np.array(statistic), series)) / math.sqrt(2)) / 2


def five_percent(series: int, observations: int) -> float:
    return float(np.polyval(FIVE_PERCENT[series - 1][::-1], 1 / observations))


def trace(series: int) -> Floats:
    return np.array(TRACE[series - 1] if series <= len(TRACE) else [np.nan] * 3)
