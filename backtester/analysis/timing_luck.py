"""Timing luck, estimated from a finished run: its signal's book on each day of the period."""

import re

import numpy as np
import pandas as pd

from backtester.analysis.fill_returns import fill_prices
from backtester.analysis.metrics import cagr, years_of
from backtester.arrays import DAY, Ints
from backtester.data.readers.dates import nanoseconds
from backtester.engine.history import History
from backtester.market.calendar import usual_gap
from backtester.schedules import PERIODIC

FEWEST_PERIODS = 4


def days_to_try(usual: int, own: int) -> list[int]:
    """Each trading day of a period that has the `usual` number, and `own`. The last is -1."""
    return sorted({*range(1, usual), -1, own}, key=lambda day: (day < 0, day))


def rebalance_days(history: History, rebalance: object) -> pd.Series | None:
    """By trading day, the annual return before costs, less that of the day which the run used.

    It is None unless the run has a year of daily bars, and decides once in a calendar period.
    """
    named = re.match(r"([a-z]+)(?:\(day=(-?\d+))?", str(rebalance).lower())
    years = years_of(history.time)
    if not named or named[1] not in PERIODIC or years < 1 or history.ruined:
        return None
    dates = nanoseconds(history.time.tz_localize(None))
    if usual_gap(dates) != DAY or history.signal_fills is not None:
        return None
    starts = 1 + np.flatnonzero(np.diff(PERIODIC[named[1]].period.number(dates // DAY * DAY)))
    if len(starts) < FEWEST_PERIODS:
        return None
    prices, cash, last = fill_prices(history), np.cumprod(1 + history.cash_returns), len(dates) - 1

    def annual_return(day: int) -> float:
        ends = np.append(starts[1:] - 1, last)
        due = np.minimum(starts + day - 1, ends) if day > 0 else np.maximum(starts + day, 0)
        rows: Ints = np.concatenate([[0], due, [last]])
        weights = history.signal_bets[rows[:-1]]
        interest = cash[rows[1:]] / cash[rows[:-1]]
        excess = prices[rows[1:]] / prices[rows[:-1]] - interest[:, None]
        return cagr(float((interest + np.vecdot(weights, excess)).clip(min=0).prod()), years)

    own = int(named[2] or -1)
    days = days_to_try(int(np.median(np.diff(starts))), own)
    returns: pd.Series = pd.Series({day: annual_return(day) for day in days})
    return returns.sub(float(returns[own])).rename_axis("day")
