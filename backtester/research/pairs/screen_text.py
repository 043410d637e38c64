"""A screen's result for a terminal: what it found, then the best rows."""

from collections.abc import Iterator

import pandas as pd

from backtester.data.wording import some
from backtester.models.screening import DISCOVERY
from backtester.report.formats import count, decimal, p_value, percent
from backtester.report.page import Page, Section, Table

SHOWN = {
    "group": ("Group", str),
    "distance": ("Distance", percent),
    "p_value": ("p", p_value),
    "q_value": ("q", p_value),
    "half_life": ("Half-life", count),
    "beta": ("Beta", decimal),
    "later_p_value": ("Later p", p_value),
    "later_sharpe": ("Later Sharpe", decimal),
}


def in_words(table: pd.DataFrame, rows: int) -> str:
    best = table.head(rows)
    titles = {name: title for name, (title, _) in SHOWN.items() if name in table}
    shown = best[list(titles)].rename(columns=titles)
    shown.index = pd.Index(best["y"] + ":" + best["x"], name="Y:X")
    title = f"The best {len(best):,} of {len(table):,}" if len(best) < len(table) else ""
    sections = [Section("", [Table(title, shown, dict(SHOWN.values()))])]
    opening = [" ".join(findings(table, rows))]
    return Page("", opening=opening, notes=table.attrs["notes"], sections=sections).text()


def findings(table: pd.DataFrame, rows: int) -> Iterator[str]:
    tested, found = table["p_value"].count(), table[table["q_value"] <= DISCOVERY]
    first, last = table.attrs["formation"]
    yield (
        f"From {first} to {last}, {len(found) or 'none'} of {tested:,} pair(s) tested as "
        f"cointegrated at a false discovery rate of {DISCOVERY:.0%}."
    )
    if "distance" in table:
        found = table.head(rows)
        yield (
            "They are ranked by distance: the typical gap between the two prices, each from 1. A "
            f"pair that does not span those dates has none. The {len(found):,} closest are shown."
        )
    if alone := table.attrs["reverts_alone"]:
        names = some(alone, 5)
        yield (
            f"An asset that reverts by itself ({names}) would pass with any partner, so it was "
            "tested as the hedge, unless its partner does so too."
        )
    if "later" in table.attrs:
        first, last = table.attrs["later"]
        yield f"The later columns are from {first} to {last}, which the ranking never saw."
        if (scored := found["later_return"].dropna()).size:
            yield f"There, {(scored > 0).sum():,} of {len(scored):,} made money after costs."
            if idle := (scored == 0).sum():
                yield f"{idle:,} never drifted far enough apart to be traded."
    if tested < len(table):
        yield f"{len(table) - tested:,} more had too few bars in common, or a leg that never moved."
