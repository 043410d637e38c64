"""The notes that explain the next orders."""

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Records
from backtester.data.wording import some
from backtester.engine.account import Account
from backtester.engine.ledger_events import LedgerEvent
from backtester.market.calendar import bar_name
from backtester.market.tape import Tape
from backtester.run.new_cash import is_rebalance_due, last_rebalance
from backtester.schedules import CalendarSchedule, EveryBars, Once

NOTABLE = 0.05  # of equity, between two targets


def rebalance_note(tape: Tape, bar: int, opening: Account, account: Account) -> str:
    """Why the orders do or do not rebalance. Empty where the schedule trades today anyway."""
    schedule, latest = tape.config.rebalance, last_rebalance(tape, bar)
    if isinstance(schedule, EveryBars) or latest == bar:
        return ""
    in_full = ' rebalance="bar" (--rebalance bar) rebalances in full.'
    if not isinstance(schedule, CalendarSchedule | Once):
        if np.array_equal(opening.holdings(), account.holdings()):
            return f"Under {schedule.label}, no rebalance is due, so nothing is sold.{in_full}"
        return f"Under {schedule.label}, a rebalance is due."
    today = f"{tape.bar_name(bar)} is not a rebalance day ({schedule.label})"
    if account is opening:
        whose = "" if latest is None else f", and the targets are those of {tape.bar_name(latest)}"
        return f"{today}, so nothing is sold{whose}.{in_full}"
    if not opening.holdings().any():
        return f"{today}, but the account is empty, so these orders start it."
    if not is_rebalance_due(tape, bar):
        return f"{today}, but the account is overdrawn, so these orders rebalance it."
    since = "" if latest is None else f" of {tape.bar_name(latest)}"
    return f"{today}. These orders make up for the rebalance{since}, decided at the latest close."


def held_back_notes(account: Account, ledger: Records, time: pd.Timestamp) -> list[str]:
    reasons = {
        LedgerEvent.WAIT: f"must wait for a price, for volume or for a sale after {bar_name(time)}",
        LedgerEvent.CUT: "is cut to what the account can pay for",
        LedgerEvent.REJECTED: "is too small for one share, or for its commission",
        LedgerEvent.IN_BAND: "is within the no-trade band",
        LedgerEvent.RESTING: "has a limit or a stop, so it is among the resting orders",
    }
    names = (*account.tape.symbols, "every asset")
    return [
        f"The order for {names[line['asset']]} {reasons[line['event']]}."
        for line in ledger
        if line["event"] in reasons
    ]


def stale_price_notes(tape: Tape, bar: int, symbols: pd.Index) -> list[str]:
    priced = ~np.isnan(tape.quoted_close[: bar + 1])
    return [
        f"{symbol} is priced at its last close, of {tape.bar_name(priced[:, i].nonzero()[0][-1])}."
        for i, symbol in enumerate(tape.symbols)
        if symbol in symbols and tape.listed[bar, i] and not priced[bar, i]
    ]


def standing_target_notes(account: Account, targets: Floats, standing: Floats) -> list[str]:
    """Where the orders leave the account away from `standing`, the last rebalance day's targets."""
    symbols = np.array(account.tape.symbols)
    if not account.blocks and (unwanted := (standing == 0) & (account.holdings() != 0)).any():
        return [
            f"The strategy does not hold {some(symbols[unwanted].tolist())}. A rebalance sells it."
        ]
    if np.abs(targets - standing).max() < NOTABLE:
        return []
    held = [
        f"{weight:.0%} {symbol}" for symbol, weight in zip(symbols, standing, strict=True) if weight
    ]
    return [f"The last rebalance day's targets, as in a backtest, were {some(held) or 'all cash'}."]
