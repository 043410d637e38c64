"""How much of an account's return came from exchange rates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.engine.history import History


def currency_returns(history: History, rates: Mapping[str, "pd.Series[float]"]) -> Floats:
    """Each bar's return, less what the weights of the close before made at unchanged rates.

    `rates` are those of each converted asset, indexed by the instants of its own bars.
    """
    instants, earned = history.tape.instants[history.bars], np.zeros(len(history.equity))
    for asset, symbol in enumerate(history.symbols):
        if symbol in rates:
            rate = rates[symbol].reindex(instants, method="ffill").to_numpy()
            part = (1 + history.asset_returns[1:, asset]) * (1 - rate[:-1] / rate[1:])
            earned[1:] += np.nan_to_num(history.weights[:-1, asset] * part)
    return earned


def currency_split(history: History) -> pd.DataFrame | None:
    """The log growth on each bar before any ruin: at unchanged rates, and from their changes."""
    if (earned := history.currency_returns) is None:
        return None
    growth = history.closing / history.opening
    rows = np.logical_and.accumulate((growth > 0) & (growth > earned))
    total, local = np.log(growth[rows]), np.log((growth - earned)[rows])
    return pd.DataFrame({"local": local, "currency": total - local}, history.time[rows])
