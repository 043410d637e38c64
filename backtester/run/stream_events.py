"""What happened on a stream's latest bar, as events."""

from struct import Struct

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Records
from backtester.engine.account import Account
from backtester.engine.clock import Clock
from backtester.engine.ledger_events import NAMES, Category, LedgerEvent
from backtester.engine.signal_fills import name_exits
from backtester.engine.state import ENTRY, Action
from backtester.events import (
    Deposit,
    Dividend,
    Event,
    Fee,
    Fill,
    Interest,
    Notice,
    Split,
    Stop,
    Targets,
)
from backtester.run.resting_orders import resting_orders, traded_now

LINE = Struct("".join(ENTRY[name].char for name in ENTRY.names or ()))  # twice as quick as `tolist`
CATEGORIES = [event.category for event in LedgerEvent]
TRADE, TRADING_COST = Category.TRADE, Category.TRADING_COST  # most lines; an enum is slow to read


def latest_events(clock: Clock, ledger: Records, now: pd.Timestamp) -> list[Event]:
    """The bar's ledger lines, then the orders that rest, then any new targets."""
    account, symbols = clock.account, clock.tape.symbols
    if account is None or account.stop < clock.tape.length:
        return []  # warming up, ruined earlier, or past the end
    lines = account.in_contracts(ledger[: account.fields.entries.item()])
    if signal := account.blocks[-1].signal:
        name_exits(lines, signal.log, account.tape.shares)
    events = events_of(lines, now, symbols)
    if not account.ruined:
        events += resting_orders(account, clock.views[-1].trades, now)
    if (targets := new_targets(account)) is not None:
        events.append(Targets(now, dict(zip(symbols, targets.tolist()))))  # noqa: B905 (slow)
    return events


def new_targets(account: Account) -> Floats | None:
    block = account.blocks[-1]
    if not len(block.targets):
        return None
    if block.signal:
        return traded_now(account, block.signal)
    if len(block.status) and block.status[0]:
        return None
    if block.bands[0] and account.now["within_bands"]:
        return None
    targets: Floats = block.targets[0]
    if len(block.actions):  # an asset that is left to drift has its own weight as a target
        held = account.position_values() / account.now["equity"]
        return np.where(block.actions[0] == Action.DRIFT, held, targets)
    return targets


def events_of(ledger: Records, time: pd.Timestamp, symbols: tuple[str, ...]) -> list[Event]:
    events: list[Event] = []
    for _, code, asset, shares, price, cash in LINE.iter_unpack(ledger.tobytes()):
        category = CATEGORIES[code]
        if category is TRADE:
            events.append(fill := Fill(time, symbols[asset], shares, price, cash))
            continue
        if category is TRADING_COST:
            fill.cost -= cash
            continue
        kind, symbol = NAMES[code], symbols[asset]
        match category:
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
