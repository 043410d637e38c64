"""Timing luck, estimated from a finished run: its signal's book on each day of the period."""

import re

import numpy as np
import pandas as pd

from backtester.analysis.metrics import cagr, years_of
from backtester.analysis.weights import row_blocks
from backtester.arrays import DAY, Floats, Ints
from backtester.data.readers.dates import nanoseconds
from backtester.engine.history import History
from backtester.market.calendar import usual_gap
from backtester.schedules import PERIODIC

FEWEST_PERIODS = 4


def fill_prices(history: History, assets: int | slice = slice(None)) -> Floats:
    """The total-return price at which a decision at each close would fill, or else the last."""
    prices: Floats = history.asset_returns[:, assets] + 1
    prices[np.isnan(prices)] = 1.0
    prices.cumprod(axis=0, out=prices)
    if history.fill != "close":
        has_opens = history.fill == "next" and history.signal_gaps is not None
        until_fill = history.signal_gaps if has_opens else history.signal_returns
        assert until_fill is not None
        for rows in row_blocks(prices[:-1]):
            prices[:-1][rows] *= 1 + np.nan_to_num(until_fill[history.rows, assets][1:][rows])
    return prices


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
    days = {*range(1, int(np.median(np.diff(starts)))), -1, own}
    returns: pd.Series = pd.Series(
        {day: annual_return(day) for day in sorted(days, key=lambda d: (d < 0, d))}
    )
    return returns.sub(float(returns[own])).rename_axis("day")
