"""The efficient frontier in words, charts and tables."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from backtester.report.formats import decimal, percent
from backtester.report.page import Page, Section, Table
from backtester.report.style import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PALETTE,
    RED,
    Chart,
    Spec,
    axis,
    label,
)
from backtester.report.summary import span, universe

COLUMNS = {
    "mean": "Mean",
    "volatility": "Volatility",
    "sharpe": "Sharpe",
    "growth": "Log growth",
    "cash": "Cash",
}
# Open and nested, since several often fall on one point.
MARKERS = {
    "Minimum variance": ("square", BLUE, 9),
    "Maximum Sharpe": ("diamond", GREEN, 11),
    "Half Kelly": ("circle", ORANGE, 10),
    "Kelly": ("circle-open", RED, 17),
    "Kelly without borrowing": ("star-open", RED, 14),
    "Equal weights": ("x-thin-open", INK, 8),
}
MOST_NAMED = 20  # assets, on a chart or across a table


class FrontierTables:
    """What the page shows. `Frontier` fills these in and documents them."""

    table: pd.DataFrame
    weights: pd.DataFrame
    portfolios: pd.DataFrame
    portfolio_weights: pd.DataFrame
    assets: pd.DataFrame
    time: pd.DatetimeIndex
    years: float
    cash_rate: float
    limits: dict[str, Any]
    notes: tuple[str, ...]


def sentences(found: FrontierTables) -> list[str]:
    def figures(name: str) -> str:
        row = found.portfolios.loc[name]
        return f"a mean of {percent(row['mean'])} at a volatility of {percent(row['volatility'])}"

    if "Maximum Sharpe" in found.portfolios.index:
        best = decimal(found.portfolios["sharpe"]["Maximum Sharpe"])
        first = f"The highest Sharpe ratio was {best}, with {figures('Maximum Sharpe')}."
    else:
        first = "No fully invested portfolio within the limits beat cash."
    gross = found.portfolio_weights.abs().sum(axis=1)["Half Kelly"]
    capped = ", which is the cap," * bool(gross > found.limits["max_leverage"] - 1e-6)
    error = percent(found.assets["volatility"].median() / found.years**0.5)
    return [
        f"{first} Half Kelly held {decimal(gross)} times the capital{capped} for "
        f"{figures('Half Kelly')}.",
        "This is in-sample: the weights were chosen with these returns in view, and nobody could "
        f"have held them from the start. Over {found.years:,.1f} years, a typical asset's mean has "
        f"a standard error of {error}. To see what could be earned, backtest a sizer.",
    ]


def frontier_page(found: FrontierTables) -> Page:
    held = found.portfolio_weights.T.rename_axis(index="Asset", columns=None)
    along = found.weights.loc[:, found.weights.abs().max().nlargest(MOST_NAMED).index]
    along = along.loc[:, along.any()].set_axis(found.table["volatility"])
    marked = [
        figures_table("Marked portfolios", found.portfolios),
        Table("Their weights", held[held.any(axis=1)], dict.fromkeys(held, percent), wide=True),
    ]
    rest = [
        figures_table("Along the frontier", found.table.drop(columns="cash")),
        figures_table("Each asset alone", found.assets.drop(columns="cash").rename_axis("asset")),
    ]
    return Page(
        "Efficient frontier, in-sample",
        f"{universe(tuple(held.index))}; {span(found.time)}",
        sentences(found),
        {
            "Figures": "Annual. Means are arithmetic; growth is the mean less half the variance",
            "Cash": f"Earns, or is borrowed at, the period's mean rate: {found.cash_rate:.2%}",
            "Costs": "None, with the weights restored on every bar",
            "Limits": ", ".join(f"{name}={value}" for name, value in found.limits.items()),
        },
        found.notes,
        sections=[Section("", [frontier_chart(found), *marked, weights_chart(along), *rest])],
    )


def figures_table(title: str, figures: pd.DataFrame) -> Table:
    frame = figures.rename(columns=COLUMNS).rename_axis(str(figures.index.name).capitalize())
    formats = dict.fromkeys(frame, percent) | {"Sharpe": decimal}
    return Table(title, frame, formats, wide="cash" in figures)


def frontier_chart(found: FrontierTables) -> Chart:
    def points(name: str, figures: pd.DataFrame, mode: str) -> Spec:
        x, y = (figures[column].to_numpy(float) for column in ("volatility", "mean"))
        return {"type": "scatter", "name": name, "mode": mode, "x": x, "y": y}

    assets = points("Assets", found.assets, "markers" + "+text" * (len(found.assets) <= MOST_NAMED))
    assets |= {
        "text": [label(symbol) for symbol in found.assets.index],
        "textposition": "bottom center",
    }
    # The fully invested optima lie on the frontier, so the line is drawn through them too.
    optima = found.portfolios.drop("Equal weights")
    curve = pd.concat([found.table, optima[optima["cash"] == 0]]).sort_values("mean")
    traces = [
        points("Frontier", curve, "lines") | {"line": {"color": BLUE, "width": 2}},
        assets | {"marker": {"color": MUTED, "size": 6}},
    ]
    if "Maximum Sharpe" in found.portfolios.index:
        x = np.array([0, found.portfolios["volatility"].max()])
        y = found.cash_rate + found.portfolios["sharpe"]["Maximum Sharpe"] * x
        line = points("Capital market line", pd.DataFrame({"volatility": x, "mean": y}), "lines")
        traces.append(line | {"line": {"color": MUTED, "width": 1, "dash": "dot"}})
    for name in found.portfolios.index:
        symbol, colour, size = MARKERS[name]
        marker = {
            "symbol": symbol,
            "color": colour,
            "size": size,
            "line": {"width": 1.5, "color": colour},
        }
        traces.append(points(name, found.portfolios.loc[[name]], "markers") | {"marker": marker})
    return Chart(
        "Mean against volatility, in-sample",
        traces,
        {"xaxis": axis("Volatility", ".0%"), "yaxis": axis("Mean return", ".0%")},
        "The frontier is fully invested. The Kelly portfolios may hold cash or borrow.",
        wide=True,
        height=440,
        name="frontier",
    )


def weights_chart(weights: pd.DataFrame) -> Chart:
    """Areas against the volatility, with longs stacked above zero and shorts below."""
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": label(symbol),
            "x": weights.index.to_numpy(float),
            "y": part.to_numpy(float),
            "stackgroup": side,
            "line": {"color": colour, "width": 0.5},
        }
        for symbol, colour in zip(weights, cycle(PALETTE))
        for side, part in (
            ("long", weights[symbol].clip(0)),
            ("short", weights[symbol].clip(upper=0)),
        )
        if part.any()
    ]
    layout = {
        "xaxis": axis("Volatility", ".0%"),
        "yaxis": axis("", ".0%"),
        "hovermode": "x unified",
    }
    return Chart("Weights along the frontier", traces, layout, wide=True, name="weights")
