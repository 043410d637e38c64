"""The next orders, for a terminal or a notebook."""

from collections.abc import Sequence

import pandas as pd

from backtester.report.formats import Format, fixed, percent, plain
from backtester.report.page import Page, Section, Table

cents = fixed(",.2f")


def shares(count: float) -> str:
    return f"{round(count, 4) or count:+,.10g}"


ORDERS: dict[str, Format] = {
    "price": cents,
    "held": fixed(",.10g"),
    "weight": percent,
    "target": percent,
    "order": shares,
    "value": fixed("+,.2f"),
}
RESTING: dict[str, Format] = {
    "shares": shares,
    "limit": cents,
    "stop": cents,
    "expires": fixed(".0f"),
    "after_entry": lambda flag: plain(bool(flag)),
}


def orders_page(
    time: pd.Timestamp,
    orders: pd.DataFrame,
    resting: pd.DataFrame,
    equity: float,
    cash_after: float,
    notes: Sequence[str],
) -> Page:
    title = f"Orders after the close of {plain(time)}, at its prices"
    if not len(orders):
        where = " at market" * bool(len(resting))
        title = f"There is nothing to trade{where} after the close of {plain(time)}."
    tables = [
        Table("", orders, ORDERS, most_rows=len(orders)),
        Table(
            "Resting orders", resting.astype({"expires": float}), RESTING, most_rows=len(resting)
        ),
    ]
    return Page(
        title,
        f"Equity {cents(equity)}; cash after trading {cents(cash_after)}.",
        notes=notes,
        sections=[Section("", [table for table in tables if len(table.frame)])],
    )
