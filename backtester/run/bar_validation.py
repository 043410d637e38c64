"""Checking a bar that a user pushes, before anything has changed."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.data.prices import Quotes
from backtester.errors import DataError, unknown_symbol
from backtester.market.tape import ABSENT
from backtester.run.options import ISO_DATE

UNIT_FLIP = 50  # no real bar multiplies a price by this, and pence for pounds does


def checked_time(time: Any) -> pd.Timestamp:
    try:
        if isinstance(time, date | np.datetime64) or ISO_DATE.fullmatch(time.strip()):
            moment: pd.Timestamp = pd.Timestamp(time)
            if 1677 < moment.year < 2262:
                return moment
    except (AttributeError, TypeError, ValueError):
        pass
    raise DataError(f"its time must be like 2024-01-31 or 2024-01-31 16:00, not {time!r}.")


def checked_quotes(given: Mapping[str, Any], symbols: tuple[str, ...]) -> Quotes:
    rows = {
        name: row_of(name, values, symbols)
        for name, values in given.items()
        if values is not None or name == "close"
    }
    close = rows["close"]
    if len(rows) > 1 or not all(0 < price < np.inf for price in close[0].tolist()):
        check_rows(rows, symbols)
    return Quotes(**rows)


def row_of(name: str, values: Any, symbols: tuple[str, ...]) -> Floats:
    """One number per asset, by label if there are labels."""
    if isinstance(values, pd.Series):
        labels = values.index.tolist()
        if len(set(labels)) < len(labels):
            raise DataError(f"its {name} names an asset twice.")
        values = dict(zip(labels, values.tolist(), strict=True))
    if isinstance(values, Mapping):
        labelled = {str(symbol): value for symbol, value in values.items()}
        values = [labelled.pop(symbol, None) for symbol in symbols]
        if labelled:
            raise unknown_symbol(min(labelled), symbols, f"its {name}")
    try:
        row = np.array(values, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        raise DataError(f"its {name} must hold numbers, not {values!r:.60}.") from None
    if row.shape != (1, len(symbols)):
        raise DataError(f"its {name} has {row.size} number(s) for {len(symbols)} symbol(s).")
    if name in ABSENT:  # vendors write 0 or nothing where there is no event
        row[np.isnan(row) | (row == 0)] = ABSENT[name]
    return row


def check_rows(rows: Mapping[str, Floats], symbols: tuple[str, ...]) -> None:
    closes = rows["close"][0].tolist()
    if all(close != close for close in closes):
        raise DataError("it has no close at all. Leave out a bar on which nothing traded.")
    for name, row in rows.items():
        may_be_zero, absent = name in ("volume", "dividends"), ABSENT.get(name, 0.0)
        for symbol, value, close in zip(symbols, row[0].tolist(), closes, strict=True):
            if value < 0 or value == np.inf or (value == 0 and not may_be_zero):
                raise DataError(f"{symbol}'s {name} cannot be {value:g}. Use NaN for none.")
            if close != close and value == value and value != absent:
                raise DataError(f"{symbol} has {name} but no close. Give it with the next close.")
    if "high" in rows and "low" in rows and (crossed := rows["high"] < rows["low"]).any():
        raise DataError(f"{symbols[crossed.argmax()]}'s high is below its low.")


def refuse_unit_flips(quotes: Quotes, last: list[float], symbols: tuple[str, ...]) -> None:
    closes = quotes.close if quotes.splits is None else quotes.close * quotes.splits
    for symbol, close, before in zip(symbols, closes[0].tolist(), last, strict=True):
        if close > UNIT_FLIP * before or before > UNIT_FLIP * close:
            raise DataError(
                f"{symbol} moves from {before:g} to {close:g}, like a change of unit. Correct it, "
                "give its split, or make the stream with accept_jumps=True."
            )
