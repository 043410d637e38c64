"""Charts of lines and points, from pandas objects. `look` is `Chart`'s caption, wide and height."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.weights import row_blocks
from backtester.models.growth import Cone, growth_rate, kelly_fraction
from backtester.models.posterior import Mixture
from backtester.report import style
from backtester.report.downsampling import POINTS, thinned, thinning_note, x_values
from backtester.report.style import Chart, Spec, axis, label, translucent

Lines = pd.DataFrame | Mapping[Any, pd.Series]
ShadedRanges = Mapping[Any, tuple[pd.Series, pd.Series]]

FEW_DAYS = 90  # over more, a night is too narrow to see
MOST_HOLDINGS = 30  # that a chart names


def lines(
    title: str,
    series: Lines,
    *,
    bands: ShadedRanges | None = None,
    muted: Collection[Any] = (),
    thin: Collection[Any] = (),
    filled: Collection[Any] = (),
    marks: Mapping[str, Any] | None = None,
    x_title: str = "",
    y_title: str = "",
    x_format: str = "",
    y_format: str = "",
    log_y: bool = False,
    **look: Any,
) -> Chart:
    """Each series against its own index.

    `bands` are (low, high), in the colour of the line of the same name if there is one. `muted`
    lines are grey, `thin` ones stand back but keep their colours, and `filled` ones are shaded to
    zero. `marks` are named places on the x axis.
    """
    named: dict[Any, pd.Series] = dict(series.items())
    palette = cycle(style.PALETTE)
    colours = {name: style.MUTED if name in muted else next(palette) for name in named}
    whole = [*(edge for band in (bands or {}).values() for edge in band), *named.values()]
    kept = thinned(whole)
    drawn = iter(kept)
    traces: list[Spec] = []
    for name in bands or {}:
        low, high = next(drawn), next(drawn)
        edge = {"line": {"width": 0}, "legendgroup": label(name), "hoverinfo": "skip"}
        shade = {"fill": "tonexty", "fillcolor": translucent(colours.get(name, style.MUTED), 0.16)}
        traces.append(line(name, low) | edge | {"showlegend": False})
        traces.append(line(name, high) | edge | shade | {"showlegend": name not in named})
    for name, values in zip(named, drawn, strict=True):
        width = 0.7 if name in thin else 1.2 if name in muted or len(named) - len(thin) > 4 else 1.7
        pen = {"color": colours[name], "width": width}
        trace = line(name, values) | {"line": pen, "legendgroup": label(name)}
        if name in filled:
            trace |= {"fill": "tozeroy", "fillcolor": translucent(colours[name], 0.14)}
        traces.append(trace)
    dated = any(trace["x"].dtype.kind == "M" and len(trace["x"]) for trace in traces)
    layout = {
        "xaxis": date_axis(traces) | closed_hours(named.values())
        if dated
        else axis(x_title, x_format),
        "yaxis": axis(y_title, y_format, log_y) | (log_ticks(traces) if log_y else {}),
        "hovermode": "x unified",
        "showlegend": len({*named, *(bands or ())}) > 1,
    }
    return Chart(
        title, traces, layout | marked(marks or {}), note=thinning_note(whole, kept), **look
    )


def line(name: object, values: pd.Series) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines" if len(values) > 1 else "markers",
        "name": label(name),
        "x": x_values(values.index),
        "y": values.to_numpy(float),
    }


def holdings(title: str, weights: pd.DataFrame, **look: Any) -> Chart:
    """Each asset's weight on each bar, stacked: long above zero and short below."""
    table = weights.to_numpy(float)
    sizes = sum(np.nansum(np.abs(table[rows]), axis=0) for rows in row_blocks(table))
    by_size = np.argsort(-sizes, kind="stable")[: max(np.count_nonzero(sizes), 1)]
    named, others = np.sort(by_size[:MOST_HOLDINGS]), by_size[MOST_HOLDINGS:]
    names = list(weights.columns[named])
    whole = [weights.iloc[:, column] for column in named]
    # An asset keeps its colour from one run's chart to another's.
    places = named if weights.shape[1] <= len(style.PALETTE) else range(len(named))
    colours = [style.PALETTE[place % len(style.PALETTE)] for place in places]
    if len(others):
        names += [f"{len(others):,} others, {side}" for side in ("long", "short")]
        for side in (np.fmax, np.fmin):
            sums = [side(table[rows, others], 0).sum(axis=1) for rows in row_blocks(table)]
            whole.append(pd.Series(np.concatenate(sums), weights.index))
        colours += [style.MUTED] * 2
    kept = thinned(whole)
    traces: list[Spec] = []
    for name, values, colour in zip(names, kept, colours, strict=True):
        trace = line(name, values) | {"legendgroup": label(name), "mode": "lines"}
        trace |= {"line": {"width": 0, "color": colour}, "fillcolor": translucent(colour, 0.8)}
        sides = {"long": np.fmax(trace["y"], 0), "short": np.fmin(trace["y"], 0)}
        held = [side for side, y in sides.items() if y.any()] or ["long"] * (not traces)
        traces += [
            trace | {"y": sides[side], "stackgroup": side, "showlegend": side == held[0]}
            for side in held
        ]
    layout = {
        "xaxis": date_axis(traces) | closed_hours(whole),
        "yaxis": axis("", ".0%"),
        "hovermode": "x unified",
        "showlegend": True,
    }
    look = {"wide": True, "note": thinning_note(whole, kept), **look}
    return Chart(title, traces, layout, **look)


def date_axis(traces: list[Spec]) -> Spec:
    """A few daily bars get a tick a day, not one every twelve hours."""
    time = np.concatenate([trace["x"] for trace in traces if len(trace["x"])])
    daily = np.ptp(time) < np.timedelta64(8, "D") and pd.DatetimeIndex(time).is_normalized
    return {"type": "date"} | ({"dtick": 86_400_000} if daily else {})


def closed_hours(series: Iterable[pd.Series]) -> Spec:
    """Nights would take up most of a chart of a few days' intraday bars, so they are cut out."""
    times = [values.index for values in series]
    time = times[0]
    if not isinstance(time, pd.DatetimeIndex) or len(time) < 3:
        return {}
    if (time[-1] - time[0]).days > FEW_DAYS or not all(map(time.equals, times)):
        return {}
    local = time.tz_localize(None).to_numpy()
    usual = np.median(gaps := np.diff(local))
    nights = np.flatnonzero(gaps > max(4 * usual, np.timedelta64(4, "h")))
    breaks = [{"bounds": [str(local[n] + usual), str(local[n + 1])]} for n in nights]
    return {"rangebreaks": breaks} if breaks and not time.is_normalized else {}


def log_ticks(traces: list[Spec]) -> Spec:
    """A few round values, where Plotly would crowd in every digit."""
    values = np.concatenate([trace["y"] for trace in traces])
    values = values[values > 0]
    decades = np.log10(values.max()) - np.log10(values.min()) if len(values) else 0.0
    if decades > 2.5:
        return {"dtick": math.ceil(decades / 7)}
    if decades > 0.7:
        powers = 10.0 ** (np.floor(np.log10(values.min())) + np.arange(4))
        return {"tickvals": np.outer(powers, [1, 2, 5]).ravel().tolist()}
    return {"tickvals": round_values(values.min(), values.max())} if decades else {}


def round_values(low: float, high: float) -> list[float]:
    """Three to seven of them, evenly spaced."""
    power = 10.0 ** math.floor(math.log10((high - low) / 7))
    step = next(k * power for k in (1, 2, 5, 10) if k * power >= (high - low) / 7)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def marked(marks: Mapping[str, Any]) -> Spec:
    """Dotted uprights, with their names at different heights so that near ones stay legible."""
    shapes, names = [], []
    for row, (name, at) in enumerate(marks.items()):
        x = str(at.tz_localize(None)) if isinstance(at, pd.Timestamp) else float(at)
        pen = {"color": style.INK, "width": 1, "dash": "dot"}
        shapes.append(
            {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": pen}
        )
        place = {"x": x, "yref": "paper", "y": 0.02 + 0.09 * row}
        names.append(place | {"text": label(name), "showarrow": False, "bgcolor": style.PAPER})
    return {"shapes": shapes, "annotations": names}


def scatter(
    title: str, series: Lines, *, x_title: str = "", y_title: str = "", **look: Any
) -> Chart:
    """Each series as points against its own index. Of very many, the outline is kept."""
    dots = {"mode": "markers", "marker": {"size": 6, "opacity": 0.6}}
    named: dict[Any, pd.Series] = {name: values.sort_index() for name, values in series.items()}
    kept = [thinned([values], POINTS)[0] for values in named.values()]
    traces = [line(name, values) | dots for name, values in zip(named, kept, strict=True)]
    layout = {"xaxis": axis(x_title), "yaxis": axis(y_title)}
    return Chart(title, traces, layout, note=thinning_note([*named.values()], kept), **look)


def cone(title: str, realised: Lines, expected: Cone, **options: Any) -> Chart:
    """Paths of cumulative log growth within their 95% cone (Tang's Fig. 3.2). Options: `lines`'."""
    paths: dict[Any, pd.Series] = dict(realised.items())
    index = next(iter(paths.values())).index
    centre, low, high = (pd.Series(values, index, copy=False) for values in expected)
    options = {"y_title": "Log growth", "muted": ["Expected"], **options}
    return lines(title, paths | {"Expected": centre}, bands={"95% cone": (low, high)}, **options)


def growth_curve(
    title: str,
    mean: float,
    variance: float,
    bets: Mapping[str, float],
    *,
    mean_interval: tuple[float, float] | None = None,
    **options: Any,
) -> Chart:
    """g(f), in the time unit of `mean`, with Kelly's bet and the named `bets` marked on it."""
    kelly = kelly_fraction(mean, variance)
    ends = [0.0, 2.2 * kelly, *(1.25 * bet for bet in bets.values())]
    fractions = np.linspace(min(ends), max(ends) if any(ends) else 1.0, 201)

    def curve(mean: float) -> pd.Series:
        return pd.Series(growth_rate(fractions, mean, variance), fractions)

    bands = (
        {"Growth": (curve(mean_interval[0]), curve(mean_interval[1]))} if mean_interval else None
    )
    options = {"x_title": "Fraction bet", "y_title": "Log growth", **options}
    marks = {"Kelly": kelly, **bets}
    return lines(title, {"Growth": curve(mean)}, bands=bands, marks=marks, **options)


def density(mixture: Mixture) -> pd.Series:
    at = np.linspace(*mixture.interval(0.999), 201)
    return pd.Series(mixture.density(at), at)
