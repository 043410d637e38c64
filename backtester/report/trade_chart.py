"""One asset or basket: its price, recorded values and fills, over its score and its weight."""

from itertools import chain, cycle
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.baskets import basket_value
from backtester.analysis.run import Analysis
from backtester.analysis.trades import exit_levels, last_trades, recorded_for, rule_levels, scores
from backtester.data.readers.dates import nanoseconds
from backtester.errors import ParameterError
from backtester.market.dated import When, span_of
from backtester.report import style
from backtester.report.charts import lines, log_ticks
from backtester.report.downsampling import thinned, thinning_note, x_values
from backtester.report.explanation import assets_in, price
from backtester.report.formats import plain
from backtester.report.style import AXIS, Chart, Spec, axis, label

MOST_MARKS, MOST_FILLS = 2_000, 100_000  # the latest of each kind, among the latest of all
MOST_TRIPS = 300  # of a basket; marks for more would hide its line
PRICE_HEIGHT, PANEL_HEIGHT, GAP = 340, 90, 18
NEAR_PRICE = 0.3  # a value whose median log distance from the price is less is drawn with it
ENDINGS = {  # the mark for each reason of a fill that ends a trade
    **dict.fromkeys(("exit", "reduce", "session_end", "made_room", "delisting"), "Exit"),
    **dict.fromkeys(("stop_loss", "trailing_stop", "zscore_stop", "margin_call"), "Stop"),
    "max_bars": "Time stop",
    "take_profit": "Take profit",
}
MARKS = {
    "Rebalance": ("circle", style.BLUE),
    "Long": ("triangle-up", style.GREEN),
    "Short": ("triangle-down", style.RED),
    "Exit": ("x-thin-open", style.INK),
    "Stop": ("x", style.RED),
    "Time stop": ("hourglass", style.INK),
    "Take profit": ("diamond", style.GREEN),
}


def trade_chart(run: Analysis, name: str, start: When = None, end: When = None) -> Chart:
    """`name` is a symbol, or a basket such as "KO:PEP"."""
    history, legs, rows = run.history, assets_in(run, name), rows_between(run, start, end)
    time = history.time[rows]
    recorded = {
        key if len(legs) == 1 or history.records[key].ndim == 1 else f"{key}, {leg}": values[rows]
        for leg in legs
        for key, values in recorded_for(history, leg).items()
        if np.isfinite(values[rows]).any()
    }
    values = {key: pd.Series(rows, time) for key, rows in recorded.items()}
    if len(legs) > 1:
        chart = basket_panel(run, name, rows)
    else:
        close = pd.Series(history.closes[rows, history.symbols.index(name)], time, copy=False)
        on_price = {key: values.pop(key) for key in list(values) if is_near(values[key], close)}
        chart = price_panel(run, name, rows, {name: close} | on_price)
    panels = [(key, {key: series}, "") for key, series in values.items()]
    if name in (scored := scores(history)):
        panels.append(("Score", {"Score": scored[name].iloc[rows]}, ""))
    held = pd.DataFrame(history.weights[rows], time, list(history.symbols), copy=False)
    weights = {f"Weight of {leg}": held[leg] for leg in legs}
    add_panels(chart, [*panels, ("Weight", weights, "%")])
    thin(chart)
    return chart


def rows_between(run: Analysis, start: When, end: When) -> slice:
    time = run.history.time
    (begins, ends), instants = span_of(start, end, time.tz), nanoseconds(time)
    rows = slice(instants.searchsorted(begins), instants.searchsorted(ends, "right"))
    if rows.start >= rows.stop:
        raise ParameterError(
            f"There are no bars from {start or 'the start'} to {end or 'the end'}. The run is "
            f"from {plain(time[0])} to {plain(time[-1])}."
        )
    return rows


def is_near(values: pd.Series, close: pd.Series) -> bool:
    ratio = (values / close).dropna()
    return len(ratio) > 0 and ratio.min() > 0 and np.log(ratio).abs().median() < NEAR_PRICE


def basket_panel(run: Analysis, name: str, rows: slice) -> Chart:
    worth = basket_value(run.history, name).rename("Worth of 1 held long")
    time, trips = worth.index[rows], run.round_trips[run.round_trips["symbol"] == name]
    trips = trips[(trips["opened"] <= time[-1]) & ~(trips["closed"] < time[0])]
    trips = trips.assign(
        closed=trips["closed"].where(trips["closed"] <= time[-1]),
        side=trips["side"].where(trips["opened"] >= time[0]),
    )
    fills = run.trades[run.trades["symbol"].isin(assets_in(run, name))]
    return with_trips(f"Trades in {name}", worth.iloc[rows], trips, fills)


def with_trips(
    title: str, series: pd.Series, trips: pd.DataFrame, fills: pd.DataFrame, **options: Any
) -> Chart:
    """A line, marked at the bars on which `trips` were filled. The options are those of `lines`.

    The legs' `fills` say what ended each trip.
    """

    def at(times: Any) -> pd.Series:
        return series.dropna().reindex(pd.DatetimeIndex(times), method="ffill")

    caption = "Each mark is on the bar of a fill. Long means long the first leg."
    if len(trips) > MOST_TRIPS:
        caption += f" The last {MOST_TRIPS} of {len(trips):,} round trips are marked."
    options |= {"muted": [series.name], "caption": caption, "wide": True, "height": 360}
    chart, trips = lines(title, {series.name: series}, **options), trips.tail(MOST_TRIPS)
    ends = closing_reasons(fills, pd.DatetimeIndex(trips["closed"].dropna()))
    for mark, reasons in ends.groupby(ends.map(ENDINGS)):
        chart.traces.append(marks(str(mark), at(reasons.index)) | hover(list(reasons)))
    for side in "long", "short":
        chart.traces.append(marks(side.title(), at(trips["opened"][trips["side"] == side])))
    chart.layout["showlegend"] = True
    return chart


def closing_reasons(fills: pd.DataFrame, closed: pd.DatetimeIndex) -> pd.Series:
    """By time, the stop or else "exit". Every traded leg must have it, as one may be shared."""
    fills = fills[fills["time"].isin(closed) & (fills["reason"] != "reinvestment")]
    stops = fills[fills["reason"].isin([why for why, mark in ENDINGS.items() if mark != "Exit"])]
    traded, stopped = (each.groupby("time")["symbol"].nunique() for each in (fills, stops))
    reasons = stops["reason"].astype(str).groupby(stops["time"]).last()
    return reasons[stopped == traded[stopped.index]].reindex(closed.unique(), fill_value="exit")


def price_panel(run: Analysis, symbol: str, rows: slice, series: dict[str, pd.Series]) -> Chart:
    history, close = run.history, series[symbol]
    asset = history.symbols.index(symbol)
    caption = "Prices are as the signal sees them, with dividends and splits added in."
    chart = lines(f"Trades in {symbol}", {symbol: close}, caption=caption, wide=True)
    colours = chain([style.MUTED], cycle(style.PALETTE))
    chart.traces = [line(key, values, next(colours)) for key, values in series.items()]
    for levels in (*exit_levels(history, symbol), *rule_levels(history, symbol)):
        for key, colour in (("stop", style.RED), ("target", style.GREEN)):
            if (level := levels[key].ffill(limit=1).iloc[rows]).notna().any():
                pen = {"color": colour, "width": 1, "dash": "dot", "shape": "hv"}
                chart.traces.append(line(f"{key.title()} level", level, colour) | {"line": pen})
    is_wide = close.max() > 4 * close.min() > 0
    ticks = log_ticks(chart.traces) if is_wide else {}
    chart.layout["yaxis"] = axis("Total-return price", log=is_wide) | ticks
    fills = last_trades(history, MOST_FILLS, rows, asset)
    bars = history.time.searchsorted(fills["time"])
    at = fills["price"] * history.adjustment[bars, asset]
    fills = fills.assign(at=at.where(at.notna(), history.closes[bars, asset]))
    chart.traces += fill_marks(fills)
    return chart


def fill_marks(fills: pd.DataFrame) -> list[Spec]:
    reason, buys = fills["reason"], fills["shares"] > 0
    enters, resizes = reason.isin(("entry", "add", "reversal")), reason == "rebalance"
    ending = reason.map(ENDINGS)
    kinds = {
        "Rebalance": resizes,
        "Long": enters & buys,
        "Short": enters & ~buys,
        **{mark: ending == mark for mark in ENDINGS.values()},
    }
    traces: list[Spec] = []
    for name, chosen in kinds.items():
        if len(some := fills[chosen].tail(MOST_MARKS)):
            told = zip(some["reason"], some["shares"], some["price"], strict=True)
            text = [f"{why}: {shares:+,.6g} at {price(paid)}" for why, shares, paid in told]
            traces.append(marks(name, some.set_index("time")["at"]) | hover(text))
    if resizes.any():  # a strategy may rebalance on every bar, which would hide the rest
        traces[0]["marker"]["size"] = 5
        traces[0]["visible"] = True if resizes.sum() <= 300 else "legendonly"
    return traces


def marks(name: str, at: pd.Series) -> Spec:
    shape, colour = MARKS[name]
    marker = {"symbol": shape, "color": colour, "size": 9}
    trace = {"type": "scatter", "mode": "markers", "name": name, "marker": marker}
    return trace | {"x": x_values(at.index), "y": at.to_numpy(float)}


def hover(text: list[str]) -> Spec:
    return {"text": text, "hovertemplate": "%{text}<extra></extra>"}


def line(name: str, values: pd.Series, colour: str) -> Spec:
    trace = {"type": "scatter", "mode": "lines", "name": label(name)}
    pen = {"color": colour, "width": 1.3}
    return trace | {"line": pen, "x": x_values(values.index), "y": values.to_numpy(float)}


def thin(chart: Chart) -> None:
    """All the panels' lines together, so that they share their dates."""
    traces = [trace for trace in chart.traces if trace["mode"] == "lines"]
    whole = [pd.Series(t["y"], pd.Index(t["x"], copy=False), copy=False) for t in traces]
    kept = thinned(whole)
    for trace, values in zip(traces, kept, strict=True):
        trace |= {"x": values.index.to_numpy(), "y": values.to_numpy()}
    chart.note = thinning_note(whole, kept)


def add_panels(chart: Chart, panels: list[tuple[str, dict[str, pd.Series], str]]) -> None:
    """Under the chart and on its time axis. Each is a title, its lines and its number format."""
    step = PANEL_HEIGHT + GAP
    height = PRICE_HEIGHT + step * len(panels)
    chart.layout["yaxis"]["domain"] = [step * len(panels) / height, 1]
    for number, (title, series, form) in enumerate(panels, 2):
        bottom = step * (len(panels) + 1 - number)
        domain = [bottom / height, (bottom + PANEL_HEIGHT) / height]
        chart.layout[f"yaxis{number}"] = AXIS | axis(title, form) | {"domain": domain, "nticks": 4}
        for (key, values), colour in zip(series.items(), cycle(style.PALETTE)):
            trace = line(key, values, colour) | {"yaxis": f"y{number}"}
            chart.traces.append(trace | {"showlegend": len(series) > 1})
    chart.layout["xaxis"]["anchor"] = f"y{len(panels) + 1}"
    chart.layout |= {"showlegend": True, "hoversubplots": "axis"}
    chart.height = height
