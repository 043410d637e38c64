"""The account after inflation."""

import warnings

import numpy as np
import pandas as pd

from backtester.analysis.metrics import performance, timeline_of
from backtester.arrays import Floats
from backtester.engine.history import History
from backtester.errors import BacktestWarning
from backtester.market.inflation import known_levels


def real_account(history: History) -> pd.DataFrame:
    level = known_levels(history.price_level, history.time[0], history.inflation_notes)
    for note in history.inflation_notes:
        warnings.warn(note, BacktestWarning, stacklevel=4)
    value = history.value / level
    columns = {
        "equity": history.equity / level,
        "value": value,
        "returns": value / np.append(history.capital, value[:-1]) - 1,
        "deposits": history.deposits / level,
        "price_level": level,
    }
    return pd.DataFrame(columns, history.time)


def real_metrics(value: Floats, history: History) -> pd.Series:
    """The ratios over cash are left out, since inflation takes the same from both."""
    found = performance(value, history.capital, timeline_of(history))._asdict()
    names = "total_return", "cagr", "volatility", "max_drawdown"
    return pd.Series({name: found[name] for name in names}, name="real")
