"""Tables as CSV in which a spreadsheet runs nothing, and values as JSON."""

import math
import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from backtester.arrays import Ints
from backtester.writing import FileKind, replacing

Place = str | os.PathLike[str]

FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(
    table: pd.DataFrame | pd.Series, path: Place, kind: FileKind | None, *, index: bool = True
) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    import pyarrow as pa
    from pyarrow import csv  # which writes numbers ten times as fast as pandas

    frame = pd.DataFrame(table)
    header = frame[:0].rename(columns=as_text).rename_axis(list(map(as_text, frame.index.names)))
    labels: list[Any] = [
        frame.index.get_level_values(level) for level in range(frame.index.nlevels * index)
    ]
    columns, quotes = [], False
    for values in (*labels, *(column for _, column in frame.items())):
        if values.dtype.kind in "fiu":
            columns.append(pa.array(values, from_pandas=True))
        else:
            codes, texts = distinct_texts(values)
            columns.append(pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0)))
            quotes |= bool(texts.str.contains('[,"\r\n]').any())
    options = csv.WriteOptions(include_header=False, quoting_style="needed" if quotes else "none")
    with replacing(path, kind) as file:
        # Excel reads UTF-8 only after a byte-order mark. Python quotes a CR only if it ends lines.
        names = header.to_csv(index=index, lineterminator="\r\n").removesuffix("\r\n")
        file.write(f"{names}\n".encode("utf-8-sig"))
        csv.write_csv(pa.table(columns, [""] * len(columns)), file, options)


def distinct_texts(values: pd.Series | pd.Index) -> tuple[Ints, pd.Index]:
    """Each value's place among the texts, or −1 if it is missing, and those texts."""
    if values.dtype.kind == "O":
        values = values.map(lambda cell: str(as_text(cell)), na_action="ignore")
    codes, distinct = pd.factorize(values)
    return codes, pd.Index(distinct).astype(str)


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
