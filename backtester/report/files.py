"""Tables as CSV in which a spreadsheet runs nothing, and values as JSON."""

import math
import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from backtester.writing import FileKind, replacing

Place = str | os.PathLike[str]

FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(
    table: pd.DataFrame | pd.Series, path: Place, kind: FileKind | None, *, index: bool = True
) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    frame = pd.DataFrame(table).rename(columns=as_text)
    if index and frame.index.dtype.kind == "O":
        frame = frame.rename(index=as_text)
    frame = frame.rename_axis([as_text(name) for name in frame.index.names])
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            frame.isetitem(place, frame.iloc[:, place].map(as_text).array)
    with replacing(path, kind) as file:
        # Excel reads UTF-8 only after a byte-order mark.
        frame.to_csv(file, index=index, encoding="utf-8-sig", lineterminator="\r\n")


def as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if risky else cell


def as_json(value: Any) -> Any:
    """Plain values, with None for any that JSON cannot hold. A table goes row by row."""
    if type(value) is float:  # as most are
        return value if math.isfinite(value) else None
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    elif isinstance(value, pd.Series):
        value = value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if value is None or value is pd.NaT or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)
