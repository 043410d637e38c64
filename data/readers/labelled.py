"""Tables of one field each, time × symbol, matched by their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Ints
from backtester.data.cleaning.history import NO_EVENT, PriceHistory, checked, on_priced_bars
from backtester.data.options import LoadOptions
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.layout import TableLayout
from backtester.data.readers.table import from_frame
from backtester.errors import DataError


def match_frames(frames: Mapping[str, object]) -> list[PriceHistory]:
    """The first frame holds the closes. The others may lack rows and columns, but add no asset."""
    tables = {name: _read(frame, name) for name, frame in frames.items()}
    closes = tables.pop("close")
    for name, table in tables.items():
        if unknown := [symbol for symbol in table if symbol not in closes]:
            raise DataError(f"{name} has the column {unknown[0]!r}, which close lacks.")
    return [
        _join(close, {name: table[symbol] for name, table in tables.items() if symbol in table})
        for symbol, close in closes.items()
    ]


def _read(frame: object, name: str) -> dict[str, PriceHistory]:
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("asset" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame) or not len(frame.columns):
        raise DataError(f"{name} must be a DataFrame with one column an asset. load() reads files.")
    if frame.empty and name != "close":
        return {}
    table = from_frame(frame, name, in_memory=True)
    if len(table.columns) != len(frame.columns) + 1:
        raise DataError(f"{name} must have dates as its index.")
    assets = {table.headers[i]: {name: i} for i in range(1, len(table.columns))}
    if len(assets) < len(frame.columns):
        raise DataError(f"{name} has two columns of one name. Give each asset its own.")
    histories = read_histories(table, TableLayout({"date": 0}, assets), LoadOptions())
    return {history.symbol: checked(history) for history in histories}


def _join(close: PriceHistory, others: Mapping[str, PriceHistory]) -> PriceHistory:
    instants: Ints = close.instants
    for name, other in others.items():
        if len(other.rows) and (other.zone is None) != (close.zone is None):
            raise DataError(f"Of close and {name}, only one has a time zone. Give both or neither.")
        if name in NO_EVENT:  # it may be dated between bars
            instants = np.union1d(instants, other.instants)
        elif close.clock is not None:
            for bar in np.flatnonzero(~np.isin(other.instants, close.clock))[:1]:
                raise other.error(bar, name, "close has no row for this time.")
    fields: dict[str, Any] = {}
    for name, part in {"close": close, **others}.items():
        values = pd.Series(part.fields[name], part.instants)
        fields[name] = values.reindex(instants, fill_value=NO_EVENT.get(name, np.nan)).to_numpy()
    close.instants, close.fields, close.rows = instants, fields, np.arange(len(instants)) + 1
    return on_priced_bars(close)
