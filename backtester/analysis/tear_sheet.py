"""The usual tables about an account's path."""

import math

import numpy as np
import pandas as pd

from backtester.analysis.metrics import ROUNDING
from backtester.analysis.periods import period_ends
from backtester.analysis.weights import gross_of
from backtester.arrays import Floats
from backtester.engine.history import History

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
ROLLING = ("sharpe", "volatility", "turnover")
SHORTEST_WINDOW = 20
MOST_DRAWDOWNS = 10
LEVEL = 1e-12  # a fall smaller than this is rounding


def drawdown(values: Floats, capital: float) -> Floats:
    """How far each value is below the highest so far."""
    peak = np.maximum.accumulate(values)
    fall = np.divide(values, np.maximum(peak, capital, out=peak), out=peak)
    fall -= 1
    fall[~(fall < -LEVEL)] = 0.0
    return fall


def worst_drawdowns(falls: pd.Series) -> pd.DataFrame:
    """The deepest spells below a peak. One that has not ended has no recovery date."""
    depth, time = falls.to_numpy(), pd.DatetimeIndex(falls.index)
    starts, stops = np.flatnonzero(np.diff(depth < 0, prepend=False, append=False)).reshape(-1, 2).T
    worst = np.argsort(np.minimum.reduceat(depth, starts), kind="stable")[:MOST_DRAWDOWNS]
    starts, stops = starts[worst], stops[worst]
    troughs = np.array([a + depth[a:b].argmin() for a, b in zip(starts, stops, strict=True)], int)
    peaks, ends = time[np.maximum(starts - 1, 0)], time[np.minimum(stops, len(time) - 1)]
    columns = {
        "depth": depth[troughs],
        "peak": peaks,
        "trough": time[troughs],
        "recovery": ends.where(stops < len(time)),
        "days": (ends - peaks) / pd.Timedelta(days=1),
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(worst) + 1, name="rank"))


def monthly_returns(history: History) -> pd.DataFrame:
    """Year × month on the exchange's calendar, and each whole year. NaN where there is no bar."""
    years = history.time[[0, -1]].year
    table = np.full((years[1] - years[0] + 1, 13), np.nan)
    for unit in ("M", "Y"):
        dates, last = period_ends(history.time, unit)
        returns = history.value[last] / np.append(history.capital, history.value[last[:-1]]) - 1
        table[dates.year - years[0], dates.month - 1 if unit == "M" else -1] = returns
    index = pd.RangeIndex(years[0], years[1] + 1, name="year")
    return pd.DataFrame(table, index, [*MONTHS, "Year"])


def rolling_window(history: History) -> int:
    """A year of bars, or a quarter of the run if that is less."""
    return max(min(round(history.bars_per_year), len(history.equity) // 4), SHORTEST_WINDOW)


def rolling(history: History, name: str) -> pd.Series:
    """One of `ROLLING`, annualised, over the last `rolling_window` bars."""
    window, per_year = rolling_window(history), history.bars_per_year
    if name == "turnover":
        values = history.traded[1:] / history.opening[1:]
    else:
        values = history.value[1:] / history.value[:-1] - 1
    if name == "sharpe":
        values -= history.cash_returns[1:]
    past = pd.Series(values, history.time[1:], name=name, copy=False).rolling(window)
    if name == "turnover":
        return past.mean().iloc[window - 1 :] * per_year
    risk = past.std()
    figure = risk if name == "volatility" else past.mean() / risk.where(risk > ROUNDING)
    return figure.iloc[window - 1 :] * math.sqrt(per_year)


def exposure(history: History) -> pd.DataFrame:
    """Gross and net weight at each close, and the share of the equity traded on each bar."""
    columns = {
        "gross": gross_of(history.weights),
        "net": history.weights.sum(axis=1),
        "turnover": history.traded / history.opening,
    }
    return pd.DataFrame(columns, history.time, copy=False)
