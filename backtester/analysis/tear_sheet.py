"""The usual tables about an account's path."""

import numpy as np
import pandas as pd

from backtester.analysis.metrics import ROUNDING
from backtester.analysis.weights import gross_of
from backtester.arrays import Floats
from backtester.engine.history import History

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
SHORTEST_WINDOW = 20
LEVEL = 1e-12  # a fall smaller than this is rounding


def drawdown(values: Floats, capital: float) -> Floats:
    """How far each value is below the highest so far."""
    fall = values / np.maximum(np.maximum.accumulate(values), capital) - 1
    return np.where(fall < -LEVEL, fall, 0.0)


def worst_drawdowns(falls: pd.Series, count: int = 10) -> pd.DataFrame:
    """The deepest spells below a peak. One that has not ended has no recovery date."""
    depth, time = falls.to_numpy(), pd.DatetimeIndex(falls.index)
    starts, stops = np.flatnonzero(np.diff(depth < 0, prepend=False, append=False)).reshape(-1, 2).T
    worst = np.argsort(np.minimum.reduceat(depth, starts), kind="stable")[:count]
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
    months = history.time.tz_localize(None).to_numpy().astype("datetime64[M]").view(np.int64)
    years, month = np.divmod(months, 12)

    def returns(periods: np.ndarray) -> tuple[np.ndarray, Floats]:
        last = np.flatnonzero(np.diff(periods, append=periods[-1] + 1))
        return last, history.value[last] / np.append(history.capital, history.value[last[:-1]]) - 1

    table = np.full((years[-1] - years[0] + 1, 13), np.nan)
    last, monthly = returns(months)
    table[years[last] - years[0], month[last]] = monthly
    last, yearly = returns(years)
    table[years[last] - years[0], 12] = yearly
    index = pd.RangeIndex(1970 + years[0], 1971 + years[-1], name="year")
    return pd.DataFrame(table, index, [*MONTHS, "Year"])


def rolling_window(history: History) -> int:
    """A year of bars, or a quarter of the run if that is less."""
    return max(min(round(history.bars_per_year), len(history.equity) // 4), SHORTEST_WINDOW)


def rolling(history: History) -> pd.DataFrame:
    """The annual Sharpe ratio, volatility and turnover over the last `rolling_window` bars."""
    window, per_year, time = rolling_window(history), history.bars_per_year, history.time[1:]
    returns = pd.Series(history.value[1:] / history.value[:-1] - 1, time)
    excess = (returns - history.cash_returns[1:]).rolling(window)
    turnover = pd.Series((history.traded / history.opening)[1:], time).rolling(window)
    risk = excess.std()
    columns = {
        "sharpe": excess.mean() / risk.where(risk > ROUNDING) * np.sqrt(per_year),
        "volatility": returns.rolling(window).std() * np.sqrt(per_year),
        "turnover": turnover.mean() * per_year,
    }
    return pd.DataFrame(columns, copy=False).iloc[window - 1 :]


def exposure(history: History) -> pd.DataFrame:
    """Gross and net weight at each close, and the share of the equity traded on each bar."""
    columns = {
        "gross": gross_of(history.weights),
        "net": history.weights.sum(axis=1),
        "turnover": history.traded / history.opening,
    }
    return pd.DataFrame(columns, history.time, copy=False)
