"""A line with round trips marked on it, for a pair or a basket."""

from typing import Any

import pandas as pd

from backtester.report import style
from backtester.report.charts import lines
from backtester.report.style import Chart

MOST_TRIPS = 300  # marks for more would hide the line


def with_trips(title: str, series: pd.Series, trips: pd.DataFrame, **options: Any) -> Chart:
    """A line, marked at the bars on which `trips` were filled. The options are those of `lines`."""
    caption = "Each mark is on the bar of a fill. Long means long the first leg."
    if len(trips) > MOST_TRIPS:
        caption += f" The last {MOST_TRIPS} of {len(trips):,} round trips are marked."
    trips = trips.tail(MOST_TRIPS)
    chart = lines(
        title,
        {series.name: series},
        muted=[series.name],
        caption=caption,
        wide=True,
        height=360,
        **options,
    )
    marks = (
        ("Exit", trips["closed"].dropna(), "x-thin-open", style.INK),
        ("Long", trips["opened"][trips["side"] == "long"], "triangle-up", style.GREEN),
        ("Short", trips["opened"][trips["side"] == "short"], "triangle-down", style.RED),
    )
    for name, times, symbol, colour in marks:
        at = pd.DatetimeIndex(times)
        chart.traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": name,
                "x": at.tz_localize(None).to_numpy(),
                "y": series.dropna().reindex(at, method="ffill").to_numpy(float),
                "marker": {"symbol": symbol, "color": colour, "size": 9},
            }
        )
    chart.layout["showlegend"] = True
    return chart
