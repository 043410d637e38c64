"""`AsOf`: outside data, joined to the bars as of when it was known."""

import re
from datetime import timedelta
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.errors import DataError, ParameterError, unknown_symbol
from backtester.market.dated import DatedRows, dates_of
from backtester.market.tape import Tape

# pandas takes "3" for nanoseconds and "3m" for minutes, where a user may mean days and months.
UNCLEAR = re.compile(r"\d+|[\d.]+ *m")


class AsOf:
    """A Series, or a table with a column per symbol, whose rows became known after a `lag`.

    `bars.as_of(data)` gives the latest known value at each bar. Dates come out as days since 1970.

    Args:
        data: The values, indexed by the date or time that they describe.
        lag: How long after that each became known: such as "1D", a `timedelta`, a `DateOffset`,
            or 0. It has no default.

    Example:
        >>> import pandas as pd
        >>> from backtester import AsOf, backtest
        >>> from backtester.data import sample
        >>> prices = sample()
        >>> outlook = AsOf(pd.Series([1.0], prices.time[:1]), lag="30D")
        >>> signal = lambda bars: [bars.as_of(outlook)[-1]] * len(bars.symbols)
        >>> (backtest(prices, signal, rebalance=250).equity.index[0] - prices.time[0]).days >= 30
        True
    """

    def __init__(
        self, data: pd.Series | pd.DataFrame, *, lag: str | timedelta | pd.DateOffset | Literal[0]
    ) -> None:
        if not isinstance(data, pd.Series | pd.DataFrame):
            raise ParameterError(
                f"AsOf takes a Series or a DataFrame, not a {type(data).__name__}. "
                "backtester.data.read_dated makes one of a file."
            )
        self.symbols = None if isinstance(data, pd.Series) else [str(name) for name in data]
        if self.symbols and len(set(self.symbols)) < len(self.symbols):
            raise DataError("AsOf's table has two columns of one name. Keep one.")
        table = (
            pd.DataFrame(data).apply(days_if_dates).set_axis(dates_of(data.index, "AsOf's data"))
        )
        dated = DatedRows(table, "AsOf's data")
        known = pd.DataFrame(dated.values, published(dated.time, lag)).ffill()
        self.rows = DatedRows(known[~known.index.duplicated(keep="last")], "AsOf's data")
        self.rows.are_dates |= dated.are_dates  # a lag of hours runs from the end of the day

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it never changes

    def rows_from(self, tape: Tape, first: int) -> Floats:
        """What was known at each bar of the `tape` from number `first` on."""
        rows = self.rows.known(tape.instants[first:], tape.zone, tape.is_intraday)
        if self.symbols is None:
            return rows[:, 0]
        places = [tape.place.get(symbol, -1) for symbol in self.symbols]
        if max(places, default=-1) < 0:
            raise unknown_symbol(self.symbols, tape.symbols, "AsOf's table")
        by_asset = np.full((len(rows), len(tape.symbols) + 1), np.nan)
        by_asset[:, places] = rows  # the spare column takes symbols that the run lacks
        return by_asset[:, :-1]


def published(time: pd.DatetimeIndex, lag: Any) -> pd.DatetimeIndex:
    try:
        if isinstance(lag, str) and not UNCLEAR.fullmatch(lag.strip()):
            lag = pd.Timedelta(lag)
        later: pd.DatetimeIndex = time if lag == 0 else time + lag
        if (later >= time).all():
            return later
    except (TypeError, ValueError):
        pass
    raise ParameterError(
        f'lag must be a delay such as "45D", "5min" or pd.DateOffset(months=1), or 0, not {lag!r}.'
    )


def days_if_dates(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "M":
        return column
    days: pd.Series = (column.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return days
