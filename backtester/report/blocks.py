"""Charts of bars and cells, from pandas objects. `look` is `Chart`'s caption, wide and height."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from backtester.report import style
from backtester.report.embedding import MOST_COLUMNS
from backtester.report.formats import Format, significant
from backtester.report.style import Chart, Spec, axis, label, translucent

LABELLED_BARS = 40  # of more, only some are named
LABELLED_CELLS = 500  # in a larger heat map the numbers would not fit, unless it is narrow


def bars(
    title: str,
    table: pd.DataFrame,
    *,
    margins: pd.DataFrame | None = None,
    x_title: str = "",
    y_title: str = "",
    y_format: str = "",
    **look: Any,
) -> Chart:
    """A group of bars for each row. `margins` are the half-widths of their intervals."""
    traces = []
    for name, values in table.items():
        trace = {
            "type": "bar",
            "name": label(name),
            "x": labels(table.index),
            "y": values.to_numpy(float),
        }
        if margins is not None and name in margins:
            trace["error_y"] = whiskers(margins[name])
        traces.append(trace)
    layout = {
        "xaxis": axis(x_title) | {"type": "category", "nticks": 12 * (len(table) > LABELLED_BARS)},
        "yaxis": axis(y_title, y_format),
        "hovermode": "x unified",
    }
    return Chart(title, traces, layout, **look)


def waterfall(
    title: str,
    steps: pd.Series,
    total: str,
    show: Format,
    margins: pd.Series | None = None,
    **look: Any,
) -> Chart:
    """Each step starts where the last one ended, down the page to their sum.

    `margins` has one for each step, and one for the sum.
    """
    values = np.append(steps.to_numpy(float), steps.sum())
    starts = np.concatenate([[0.0], values[:-2].cumsum(), [0.0]])
    colours = [style.GREEN if step >= 0 else style.RED for step in steps] + [style.BLUE]
    names = labels([*steps.index, total])
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": names,
        "x": values,
        "base": starts.tolist(),
        "marker": {"color": colours},
        "hoverinfo": "skip",
    }
    if margins is not None:
        trace["error_x"] = whiskers(margins)
    # The figures stand in a column of their own, where no bar can crowd them out.
    column = {"xref": "paper", "x": 1, "xanchor": "right", "xshift": 58, "showarrow": False}
    layout = {
        "xaxis": axis() | {"showgrid": True},
        "yaxis": {"type": "category", "autorange": "reversed", "showgrid": False},
        "annotations": [column | {"y": row, "text": show(x)} for row, x in enumerate(values)],
        "margin": {"r": 62},
    }
    return Chart(title, [trace], layout, **look)


def heat_map(
    title: str,
    table: pd.DataFrame,
    *,
    show: Format = significant,
    centre: float | None = 0.0,
    best: tuple[int, int] | None = None,
    x_title: str = "",
    y_title: str = "",
    **look: Any,
) -> Chart:
    """Red below `centre` and blue above it; with None, one shade from the lowest to the highest.

    `best` is the row and column, counted from 0, of a cell to mark.
    """
    values = table.to_numpy(float)
    trace = {
        "type": "heatmap",
        "x": labels(table.columns),
        "y": labels(table.index),
        "z": values,
        "hoverongaps": False,
        "colorscale": style.LOW_TO_HIGH if centre is None else style.LOSS_TO_GAIN,
        "zmid": centre,
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hovertemplate": "%{y}, %{x}: %{z:.4~g}<extra></extra>",
    }
    cells = {"type": "category", "showgrid": False, "ticks": ""}
    across = axis(x_title) | cells
    if isinstance(table.columns, pd.DatetimeIndex):
        trace["x"], across = table.columns.tz_localize(None).to_numpy(), {"type": "date"}
    elif values.size <= LABELLED_CELLS or table.shape[1] <= MOST_COLUMNS:
        trace |= {
            "text": [["" if np.isnan(x) else show(x) for x in row] for row in values],
            "texttemplate": "%{text}",
            "hovertemplate": "%{y}, %{x}: %{text}<extra></extra>",
            "showscale": False,
            "xgap": 2,
            "ygap": 2,
        }
    layout: Spec = {"xaxis": across, "yaxis": axis(y_title) | cells | {"autorange": "reversed"}}
    chart = Chart(title, [trace], layout, **look)
    if best is not None:
        outline_best(chart, int(best[0]), int(best[1]))
    return chart


def outline_best(chart: Chart, row: int, column: int) -> None:
    """A cell too small for a number is pointed at too."""
    (trace,) = chart.traces
    trace["meta"], chart.note = {"best": (row, column)}, "The best cell is outlined."
    box = {"x0": column - 0.5, "x1": column + 0.5, "y0": row - 0.5, "y1": row + 0.5}
    chart.layout["shapes"] = [box | {"type": "rect", "line": {"color": style.INK, "width": 2}}]
    if "text" not in trace:
        arrow = {"ay": 30 if row < len(trace["y"]) / 2 else -30, "ax": 0, "arrowcolor": style.INK}
        name = {"text": "Best", "bgcolor": style.PAPER, "standoff": 4}
        chart.layout["annotations"] = [{"x": column, "y": row} | arrow | name]


def whiskers(margins: pd.Series) -> Spec:
    return {
        "array": margins.to_numpy(float),
        "color": translucent(style.INK, 0.55),
        "thickness": 1,
        "width": 2,
    }


def labels(values: Iterable[object]) -> list[str]:
    return [label(value) for value in values]
