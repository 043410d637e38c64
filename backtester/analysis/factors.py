"""The regression of an account's excess returns on factors, such as Kenneth French's."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Ints
from backtester.data import read_dated
from backtester.data.cleaning.periods import WEEK, Period, period_of
from backtester.data.readers.dates import nanoseconds
from backtester.data.readers.vocabulary import plain
from backtester.engine.history import History
from backtester.errors import DataError, ParameterError, options_go_to
from backtester.market.dated import DatedRows

MISSING = (-99.99, -999)  # in French's files
LONGEST_HOLIDAY = 7  # days
FEWEST = 12  # returns, beyond one for each factor


class Regression(NamedTuple):
    table: pd.DataFrame  # alpha (a year) and each loading: estimate, std_error, t and p_value
    r_squared: float
    dates: pd.DatetimeIndex  # the end of each return
    frequency: str


def read_factors(source: Any, percent: bool | None) -> pd.DataFrame:
    """Returns as fractions by date, from a file, a table, or a list of those."""
    if isinstance(source, list | tuple) and source:
        parts = [read_factors(one, percent) for one in source]
        if len({period_of(_days(part.index)) for part in parts}) > 1:
            raise DataError("The factors' files must be all daily, or all monthly.")
        table = pd.concat(parts, axis=1, join="inner")
        return table.loc[:, ~table.columns.duplicated()]
    if isinstance(source, str | os.PathLike):
        with options_go_to("factors(read_dated(path, option=...))", flags=False):
            source = read_dated(source)
    if not isinstance(source, pd.DataFrame | pd.Series):
        raise ParameterError(f"The factors must be a file or a DataFrame, not {source!r:.60}.")
    rows, names = DatedRows(source, "The table of factors"), pd.DataFrame(source).columns
    table = pd.DataFrame(rows.values, rows.time, [str(name).strip() for name in names])
    table = table.mask(table.isin(MISSING))
    if percent is None:  # no factor moves 20% in a usual month, or under 0.2% in a usual day
        percent = bool(table.std().max() > 0.2)
    table = table / (100 if percent else 1)
    for name in table.columns[(table.min() <= -1) | (table.median() > 0.1) | (table.max() > 10)]:
        raise DataError(f"The factor {name} does not hold returns. Give returns, and not prices.")
    return table


def regress(history: History, factors: pd.DataFrame) -> Regression:
    """Least squares with Newey and West's errors, on the longer of the two's bars."""
    from statsmodels.api import OLS

    rows = history.value > 0
    days, factor_days = _days(history.time)[rows], _days(factors.index)
    period = _longer(period_of(np.unique(days)), period_of(factor_days))
    own, theirs = _numbers(days, period), _numbers(factor_days, period)
    ends = np.intersect1d(_finished(days, own, period), _finished(factor_days, theirs, period))
    value = history.value[rows]
    growth = {
        "run": value / np.append(value[:1], value[:-1]),
        "cash": 1 + history.cash_returns[rows],
    }
    account = _compounded(pd.DataFrame(growth), own, ends)
    is_cash = np.array([plain(name) == "rf" for name in factors.columns])
    bills = factors.loc[:, is_cash].sum(axis=1, skipna=False)
    cash = _compounded(pd.DataFrame({"cash": 1 + bills}), theirs, ends)["cash"]
    # A factor is a return beyond cash, so it compounds on top of cash.
    funded = _compounded(factors.loc[:, ~is_cash].add(1 + bills, axis=0), theirs, ends)
    x, y = funded.sub(cash, axis=0), account["run"] - (cash if is_cash.any() else account["cash"])
    is_whole = np.diff(ends) <= (1 if period else LONGEST_HOLIDAY)  # or else rows are missing
    kept = (x.notna().all(axis=1) & y.notna()).to_numpy() & is_whole
    x, y, frequency = x[kept], y[kept], period.name if period else "daily"
    _refuse_too_few(x, frequency, days, factor_days)
    x.insert(0, "alpha", 1.0, allow_duplicates=True)
    if np.linalg.matrix_rank(x) < x.shape[1]:
        raise DataError("One of the factors is constant, or a sum of the others. Leave it out.")
    lags = int(4 * (len(y) / 100) ** (2 / 9))  # Newey and West's rule
    fit = OLS(y, x).fit(cov_type="HAC", cov_kwds={"maxlags": lags}, use_t=True)
    columns = {"estimate": fit.params, "std_error": fit.bse, "t": fit.tvalues}
    table = pd.DataFrame(columns | {"p_value": fit.pvalues}).rename_axis("factor")
    dates = pd.DatetimeIndex(days[own.searchsorted(ends, "right") - 1])
    per_year = period.per_year if period else 365.25 / np.diff(ends)[kept].mean()
    table.iloc[0, :2] *= per_year
    return Regression(table, float(fit.rsquared), dates[1:][kept], frequency)


def _days(time: pd.Index) -> Ints:
    return nanoseconds(pd.DatetimeIndex(time).tz_localize(None).normalize())


def _longer(own: Period | None, theirs: Period | None) -> Period | None:
    if own and theirs and (own is WEEK) != (theirs is WEEK):
        raise DataError(
            f"The run is {own.name} and the factors are {theirs.name}, and weeks do not add up to "
            "months. Give the daily factors."
        )
    return max(own, theirs, key=lambda period: period.days if period else 0)


def _numbers(days: Ints, period: Period | None) -> Ints:
    return period.number(days) if period else days // DAY


def _finished(days: Ints, numbers: Ints, period: Period | None) -> Ints:
    """The periods but for a last one that lacks a weekday."""
    if period and len(days):
        after = np.array([days[-1], period.last_day(numbers[-1:])[0]]) // DAY + 1
        if np.busday_count(*after.astype("datetime64[D]")) > 0:
            return numbers[: numbers.searchsorted(numbers[-1])]
    return numbers


def _compounded(growth: pd.DataFrame, numbers: Ints, ends: Ints) -> pd.DataFrame:
    """The growth from each of `ends` to the next. NaN where any part of it is missing."""
    spans = ends.searchsorted(numbers)
    products = growth.groupby(spans).prod().mask(growth.isna().groupby(spans).any())
    return products.reindex(range(1, len(ends)))


def _refuse_too_few(x: pd.DataFrame, frequency: str, days: Ints, factor_days: Ints) -> None:
    if not x.shape[1]:
        raise DataError("The table has no factor but RF. Give one with a column for each factor.")
    if len(x) < FEWEST + x.shape[1]:
        own, theirs = (
            " to ".join(f"{pd.Timestamp(day):%Y-%m-%d}" for day in (*some[:1], *some[-1:]))
            for some in (days, factor_days)
        )
        raise DataError(
            f"The run ({own}) and the factors ({theirs}) share {len(x)} {frequency} returns, and "
            f"{FEWEST + x.shape[1]} are needed. Give a longer run, or newer or daily factors."
        )
