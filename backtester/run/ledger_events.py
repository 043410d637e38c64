"""One bar's ledger lines, as events."""

import pandas as pd

from backtester.arrays import Records
from backtester.engine.state import Event as Line
from backtester.events import Deposit, Dividend, Event, Fill, Interest, Notice, Split, Stop

NAMES = [line.name.lower() for line in Line]
COSTS = {"commission", "slippage", "impact"}
INTEREST = {"interest", "margin_interest", "borrow_fee"}


def events_of(ledger: Records, time: pd.Timestamp, symbols: tuple[str, ...]) -> list[Event]:
    events: list[Event] = []
    for _, line, asset, shares, price, cash in ledger.tolist():
        kind, symbol = NAMES[line], symbols[asset]
        if kind == "trade":
            events.append(fill := Fill(time, symbol, shares, price, cash))
        elif kind in COSTS:  # these follow their trade
            fill.cost -= cash
        elif kind in INTEREST:
            events.append(Interest(time, kind, symbol if asset >= 0 else None, cash))
        elif kind == "dividend":
            events.append(Dividend(time, symbol, cash))
        elif kind == "split":
            events.append(Split(time, symbol, shares))
        elif kind == "deposit":
            events.append(Deposit(time, cash))
        elif shares:
            events.append(fill := Stop(time, symbol, shares, price, cash, reason=kind))
        else:
            events.append(Notice(time, kind, symbol if asset >= 0 else None))
    return events
