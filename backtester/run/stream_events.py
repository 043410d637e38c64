"""One bar's ledger lines, as the events that a stream returns."""

import pandas as pd

from backtester.arrays import Records
from backtester.engine.ledger_events import NAMES, Category, LedgerEvent
from backtester.events import Deposit, Dividend, Event, Fee, Fill, Interest, Notice, Split, Stop

CATEGORIES = [event.category for event in LedgerEvent]
TRADE, TRADING_COST = Category.TRADE, Category.TRADING_COST  # most lines; an enum is slow to read


def events_of(ledger: Records, time: pd.Timestamp, symbols: tuple[str, ...]) -> list[Event]:
    events: list[Event] = []
    for _, code, asset, shares, price, cash in ledger.tolist():
        kind, symbol = NAMES[code], symbols[asset]
        match CATEGORIES[code]:
            case category if category is TRADE:
                events.append(fill := Fill(time, symbol, shares, price, cash))
            case category if category is TRADING_COST:
                fill.cost -= cash
            case Category.FORCED_TRADE:
                events.append(fill := Stop(time, symbol, shares, price, cash, reason=kind))
            case Category.INTEREST | Category.FINANCING:
                events.append(Interest(time, kind, symbol if asset >= 0 else None, cash))
            case Category.FEE | Category.TAX:
                events.append(Fee(time, kind, cash))
            case Category.DIVIDEND:
                events.append(Dividend(time, symbol, cash))
            case Category.SPLIT:
                events.append(Split(time, symbol, shares))
            case Category.CASH_FLOW:
                events.append(Deposit(time, cash))
            case Category.NOTICE:
                events.append(Notice(time, kind, symbol if asset >= 0 else None))
    return events
