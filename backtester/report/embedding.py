"""Charts as a page holds them: each array once, and a small heat map as a shaded table."""

import html
from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np

from backtester.report.style import Chart

MOST_COLUMNS, MOST_ROWS = 14, 200  # of a heat map that is shown as a table


class ArrayPool:
    """The arrays of a page's charts. Most lines share their dates, which are so stored once."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[int, bytes], int] = {}

    def pack(self, value: Any) -> Any:
        """`value` as JSON can hold it, with a reference in the place of each array."""
        if isinstance(value, dict):
            if "stackgroup" in value:  # weights are many, and seven digits show them
                value = value | {"y": np.asarray(value["y"], np.float32)}
            return {key: self.pack(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.pack(item) for item in value]
        if not isinstance(value, np.ndarray | np.generic):
            return value
        array: Any = value
        if array.dtype.kind == "M":
            array = (array - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
        if array.dtype.kind not in "fiu" or not array.ndim:
            return array.tolist()
        size = 4 if array.dtype == np.float32 else 8
        key = size, array.astype(f"<f{size}").tobytes()
        number = self.numbers.setdefault(key, len(self.numbers))
        return {"array_number": number, "shape": array.shape}

    def json(self) -> str:
        """Each array's bytes a value, and its data in base 64, which needs no escaping."""
        arrays = (f'[{size},"{b64encode(data).decode()}"]' for size, data in self.numbers)
        return f"[{','.join(arrays)}]"


class ShadedTable(NamedTuple):
    x_title: str
    y_title: str
    columns: list[str]
    rows: list[tuple[str, list[tuple[str, str, float]]]]
    """Each row's label, and its cells' text, CSS class and depth of colour from 0 to 1."""


def is_shaded_table(chart: Chart) -> bool:
    """A table's numbers stay legible at any width, where a heat map's would shrink."""
    if len(chart.traces) != 1 or not {"z", "text"} <= chart.traces[0].keys():
        return False
    rows, columns = chart.traces[0]["z"].shape
    return bool(rows <= MOST_ROWS and columns <= MOST_COLUMNS)


def shaded_table(chart: Chart) -> ShadedTable:
    (trace,) = chart.traces
    values = np.where(np.isfinite(trace["z"]), trace["z"], np.nan)
    centre = trace["zmid"]
    if centre is None:
        centre = np.fmin.reduce(values, axis=None, initial=np.inf)
    distances = np.nan_to_num(values - centre)
    reach = trace["zmax"] - centre if "zmax" in trace else np.abs(distances).max(initial=0)
    depths = np.minimum(np.abs(distances) / (reach or 1), 1).round(2)
    kinds = np.where(distances < 0, "loss", "gain").astype(object)
    if "meta" in trace:
        kinds[trace["meta"]["best"]] += " best"
    rows = [
        (html.unescape(name), list(zip(*cells, strict=True)))
        for name, *cells in zip(trace["y"], trace["text"], kinds, depths.tolist(), strict=True)
    ]
    x_title, y_title = (
        html.unescape(chart.layout[axis].get("title", {}).get("text", ""))
        for axis in ("xaxis", "yaxis")
    )
    return ShadedTable(x_title, y_title, [html.unescape(name) for name in trace["x"]], rows)
