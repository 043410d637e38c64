"""The orders that rest after an account's latest close, in shares and at traded prices."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts.trade_log import Pending, SignalTrades
from backtester.engine.account import Account
from backtester.engine.following import Following
from backtester.engine.netting import new_target, within_room
from backtester.events import RestingOrder
from backtester.signals.trading.state import DAY, OVERNIGHT

Row = tuple[str, float, float, float, int | None, bool]  # as in `RestingOrder`, from `kind` on
NONE = np.nan


def resting_orders(
    account: Account, trades: SignalTrades | None, time: pd.Timestamp
) -> list[RestingOrder]:
    """The sizer's limit and stop orders, or else those of the signal's `trades`."""
    if trades is not None:
        assets = np.flatnonzero((trades.open["size"] != 0) | (trades.open["side"] != 0))
    elif account.extras and account.extras.accounts["has_rested"][0]:
        assets = np.flatnonzero(account.extras.assets["side"])
    else:
        return []
    orders = []
    for asset in assets.tolist():
        rows = sizers_order(account, asset) if trades is None else of_trade(account, trades, asset)
        symbol = account.tape.symbols[asset % len(account.book)]
        orders += [RestingOrder(time, symbol, *row) for row in rows if abs(row[1]) > 0]
    return orders


def shares_for(account: Account, asset: int, weight: float, price: float) -> float:
    value = weight * account.now["equity"]
    return tradable(account, value / (price * account.multipliers()[asset]))


def tradable(account: Account, shares: float) -> float:
    is_whole = account.extras is not None and account.extras.accounts["rounds"][0]
    return float(np.trunc(round(shares, 6)) if is_whole else shares)


def sizers_order(account: Account, asset: int) -> Iterator[Row]:
    assert account.extras
    order, held = account.extras.assets[asset], float(account.holdings()[asset])
    limit, stop = float(order["limit"]), float(order["stop"])
    shares = shares_for(account, asset, order["order_target"], limit if np.isnan(stop) else stop)
    yield "order", shares - held, limit, stop, int(order["last_bar"]) - account.stop + 1, False


def resized_shares(account: Account, column: int) -> float:
    """A trade's shares, once any resizing that this close sends to market has filled."""
    state, asset = account.followed, column % len(account.book)
    position, multiplier = account.book[asset], account.multipliers()[asset]
    shares, weight = position["shares"], position["target"] if position["waiting"] else np.nan
    if len(state) > len(account.book):  # it owns a part of the position
        shares, weight = state["shares"][column], state["resized"][column]
    if not np.isnan(weight):
        # An account that opens on the asset's holiday has no price for it yet.
        tape, bar = account.tape, account.stop - 1
        price = position["price"] or tape.last_close[bar, asset] / tape.shares[bar, asset]
        return shares_for(account, asset, weight, price)
    return tradable(account, shares / multiplier)


def ceiling_of(account: Account, column: int) -> float:
    """For an addition to a trade. Netted parts have none, since they are cut together."""
    state = account.followed
    return np.inf if len(state) > len(account.book) else float(state["ceiling"][column])


def of_trade(account: Account, trades: SignalTrades, column: int) -> Iterator[Row]:
    trade, asset = trades.open[column], column % len(account.book)
    held, planned = resized_shares(account, column), account.followed["planned"][column]
    scale = float(account.tape.shares[account.stop - 1, asset])
    size, wanted = trade["size"], trade["wanted"]
    rests = trades.pending[-1, column] == Pending.RESTING
    is_done = not rests and account.config.fill == "close"  # any order is already in `held`
    is_reduced = trade["side"] * size < 0 < wanted * size
    if size and (rests or not trade["side"] or is_reduced):  # else the exits change with the order
        stop, target = trade["stop_price"] / scale, trade["target_price"] / scale
        left = tradable(account, held * wanted / size) if is_reduced else held
        yield from exits(-left, stop, target, trade["is_trailing"], trade["session"], False)
    if trade["side"] * wanted <= 0 or np.isnan(planned):
        return
    price, kept = trade["order_price"] / scale, size / wanted if size * wanted > 0 else 0.0
    total = held if is_done else shares_for(account, asset, planned * (1 - kept), price)
    if kept and not is_done:
        most = shares_for(account, asset, ceiling_of(account, column), price)
        total = within_room(total + held, held, most)
    if rests:
        kind = "entry_at_close" if trade["hold"] == OVERNIGHT else "entry"
        bars = int(trade["placed"] + trade["expires"]) - account.stop + 1
        shares = total - held * (trade["hold"] != OVERNIGHT)
        yield kind, shares, float(trade["limit"] / scale), float(trade["stop"] / scale), bars, False
    stop, target = trade["order_stop"] / scale, trade["order_target"] / scale
    yield from exits(-total, stop, target, np.isnan(trade["stop_loss"]), trade["hold"], True)


def exits(
    shares: float, stop: float, target: float, trails: bool, hold: int, after_entry: bool
) -> Iterator[Row]:
    if not np.isnan(stop):
        yield (
            "trailing_stop" if trails else "stop_loss",
            shares,
            NONE,
            float(stop),
            None,
            after_entry,
        )
    if not np.isnan(target):
        yield "take_profit", shares, float(target), NONE, None, after_entry
    if hold:
        yield (
            "exit_at_close" if hold == DAY else "exit_at_open",
            shares,
            NONE,
            NONE,
            None,
            after_entry,
        )


def traded_now(account: Account, signal: Following) -> Floats | None:
    """The targets of the latest close, if it sends any order to market. Others are as held."""
    moves, state = signal.pending[-1] == Pending.MARKET, account.followed
    is_resized = signal.parts and signal.parts.resize[-1].any() and is_resizing(account)
    if not (moves.any() or signal.resizes[-1] or is_resized):
        return None
    held = account.position_values() / account.now["equity"]
    targets = np.where(account.book["waiting"], account.book["target"], held)
    if account.config.fill == "close":
        return targets
    if signal.parts:
        targets = np.where(np.isnan(state["resized"]), state["weight"], state["resized"])
    for column in np.flatnonzero(moves).tolist():
        sizes = signal.held[-1, column], signal.wanted[-1, column]
        if not np.isnan(new := new_target(targets[column], state["planned"][column], *sizes)):
            ceiling = ceiling_of(account, column) if sizes[0] * sizes[1] > 0 else np.inf
            targets[column] = within_room(new, targets[column], ceiling)
    summed: Floats = targets.reshape(-1, len(held)).sum(axis=0)
    return summed


def is_resizing(account: Account) -> bool:
    """Whether the schedule's bands and the rules let a part be resized at the latest close."""
    state = account.followed
    return bool(state["moves"].any() or not np.isnan(state["resized"]).all())
