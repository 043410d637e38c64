"""A signal's own fills, as the decomposition reads them."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Floats, Ints, Records
from backtester.contracts import Views
from backtester.contracts.trade_log import TRADE_LOG, Moment, Pending, SignalTrades, TradeEvent

SIGNAL_FILL = np.dtype(
    [
        ("row", "i8"),
        ("asset", "i8"),
        ("decided", "i8"),  # the row whose weight it filled, or −1 for an exit without an order
        ("move", "f8"),  # the return from the last close to its price; NaN at the run's own fill
    ]
)


def signal_fills(
    blocks: Sequence[SignalTrades], log: Records, resized: Ints, close: Floats
) -> Records:
    """In order of time. `log` and `resized` count rows, and `close` has a price for each row."""
    pending = np.concatenate([block.pending for block in blocks])
    bar, at_decision = log["bar"], log["moment"] == Moment.DECISION.value
    lines = np.flatnonzero((log["event"] >= TradeEvent.FILL.value) & ((bar > 0) | at_decision))
    row, asset = bar[lines], log["asset"][lines]
    is_order = log["event"][lines] == TradeEvent.FILL.value
    decided = np.where(is_order, row - ~at_decision[lines], -1)
    at_market = is_order & (pending[decided, asset] == Pending.MARKET.value)
    move = np.where(at_market, np.nan, log["price"][lines] / close[row - 1, asset] - 1)

    # An open trade that is resized takes the new weight, like an order at market.
    held = np.concatenate([block.held for block in blocks])[resized] != 0
    places, assets = np.nonzero(held & (pending[resized] != Pending.MARKET.value))
    fills = np.empty(len(places) + len(lines), SIGNAL_FILL)
    fills["row"], fills["asset"] = np.append(resized[places], row), np.append(assets, asset)
    fills["decided"] = np.append(resized[places], decided)
    fills["move"] = np.append(np.full(len(places), np.nan), move)
    return fills


def no_trades(views: Views) -> SignalTrades:
    """For a block without orders of its own, such as a walk-forward's spell in cash."""
    wanted, bars = np.nan_to_num(views.score), np.zeros(len(views.score), np.int64)
    pending, none = np.zeros(wanted.shape, np.int8), np.empty(0, TRADE_LOG)
    return SignalTrades(bars, wanted, np.ones(wanted.shape), pending, none, none)


def fits(fills: Records, rows: int, assets: int) -> bool:
    """Whether saved fills lie within a run of this size."""
    places = (fills["row"], rows), (fills["asset"], assets), (fills["decided"] + 1, rows + 1)
    return fills.dtype == SIGNAL_FILL and all(((x >= 0) & (x < n)).all() for x, n in places)
