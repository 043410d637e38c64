"""The flat arrays that the accountant works on. A part that is not in use has no rows."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtester.arrays import Flags, Floats, Ints, Records

Codes = NDArray[np.int8]

ACCOUNT = np.dtype(
    [
        # Flat costs, as fractions of the value traded or as annual fractions.
        ("commission", "f8"),
        ("slippage", "f8"),
        ("margin_spread", "f8"),
        ("borrow_fee", "f8"),  # where assets have their own, the highest
        ("short_rebate", "f8"),  # the share of the cash rate that a short's proceeds earn
        ("reinvests", "?"),  # dividends
        ("fills_at_close", "?"),
        ("skips_open", "?"),  # orders wait for the next close
        ("checks_cash", "?"),  # whether purchases may outrun the cash even when all can trade
        # With `Extras`: steps that a run skips unless its rules, costs or orders need them.
        ("restricts_orders", "?"),  # rounding, caps, uneven costs, or limit and stop orders
        ("has_all_phases", "?"),  # something acts inside the bar or after the close
        # Where the loop stands.
        ("first", "i8"),  # the bar at whose close the account opens
        ("bar", "i8"),
        ("decision", "i8"),  # the next row of the orders
        ("line", "i8"),  # the next one of a signal's own log
        ("paused", "?"),  # for the sizer, in the middle of a bar
        ("waiting", "?"),  # whether any target is
        ("has_shorted", "?"),  # until then, no position is looked at for a borrow fee
        ("within_bands", "?"),  # at the last decision, which therefore placed no order
        ("entries", "i8"),  # of the ledger
        ("failures", "i8"),  # of the solver
        # The money.
        ("cash", "f8"),
        ("equity", "f8"),
        ("receivable", "f8"),  # dividends to be reinvested at this bar's close; part of the equity
        ("owed", "f8"),  # a withdrawal that is waiting for its sales; part of the equity too
        ("most_invested", "f8"),  # under a signal's own trades: the net exposure that may be bought
        ("depleted", "?"),  # a withdrawal took all that was left
        # This bar's totals.
        ("traded", "f8"),
        ("costs", "f8"),
        ("financing", "f8"),  # paid beyond the cash rate
        ("taxes", "f8"),
        ("deposit", "f8"),
        ("dilution", "f8"),  # the deposit over the equity just before it
    ],
    align=True,
)

POSITION = np.dtype(
    [
        ("shares", "f8"),
        ("price", "f8"),  # the last one seen
        ("target", "f8"),  # a weight
        ("receivable", "f8"),  # its part of the account's
        ("order", "f8"),  # during a fill: the shares to trade now
        ("purchase", "f8"),  # during a fill, on a group's first position: what the group buys, net
        ("settled_shares", "f8"),  # at a delisting, which is reversed if it trades again
        ("settled_bar", "i8"),
        ("group", "i4"),  # the first of the assets that must fill together with this one
        ("sells_on_return", "?"),  # a sale was waiting when it was settled
        ("waiting", "?"),  # the target is not yet filled
        ("announced", "?"),  # the ledger has said that it waits
        ("ready", "?"),  # during a fill: it trades now
        ("partial", "?"),  # during a fill: the volume allows only part of it
        ("flag", "?"),  # on a group's first position: what a pass over its legs has found
        ("leaving", "f4"),  # the share of it for which a signal's exit has yet to fill
    ],
    align=True,
)

ENTRY = np.dtype(
    [
        ("bar", "i8"),
        ("event", "i4"),
        ("asset", "i4"),
        ("shares", "f8"),
        ("price", "f8"),
        ("cash", "f8"),
    ],
    align=True,
)

TOTALS = np.dtype(
    [(name, "f8") for name in ("traded", "costs", "financing", "taxes", "deposit", "dilution")]
)

ORDER_PRICES = np.dtype([("limit", "f8"), ("stop", "f8"), ("expires", "i8")])  # quoted prices

LINES_AN_ASSET = 64  # in one bar's ledger: more than every rule at once can write
WHOLE_ACCOUNT = -1  # in place of an asset
NO_PRICE = np.nan


class Phase(IntEnum):
    """The moments of a bar at which the account may trade."""

    OPEN = 0
    INTRABAR = 1
    CLOSE = 2
    AFTER_CLOSE = 3  # at the closing prices again, once the book has been valued at them


class Action(IntEnum):
    """What a decision does to one asset. `Orders` describes `KEEP` and `CANCEL`."""

    REPLACE = 0
    KEEP = 1
    CANCEL = 2
    DRIFT = 3  # as `KEEP`, but the sizer's weight stays the target, and sets what may be borrowed


class MarketData(NamedTuple):
    """The whole history as it was quoted, time × asset."""

    instants: Ints
    rate: Floats
    close: Floats
    open: Floats
    dividends: Floats
    splits: Floats
    listed: Flags


class Extras(NamedTuple):
    """What rules, uneven costs, and limit and stop orders need. `extras.py` lists the fields.

    A run with none of those has None instead, and Numba compiles its loop without them.
    """

    account: Records  # one row
    assets: Records
    legs: Records  # with a rule that treats a view as a whole; `claims.py` gives the rows
    claims: Records  # decision × view × leg, if there are baskets
    levels: Floats  # bar × asset × (stop, target): the rules write theirs here if it has room
    bars: Records  # from `account[0].first_bar` on
    high: Floats
    low: Floats
    volume: Floats
    order_prices: Records  # decision × asset
    triggers: Floats  # by asset: the price at which its resting order fills inside this bar, or NaN


class OrderBlock(NamedTuple):
    """One block's decisions."""

    due: Ints  # their bars
    targets: Floats  # decision × asset; where there is no order, the loop writes what stands
    groups: Ints  # decision × asset
    status: Codes  # by decision
    actions: Codes  # decision × asset
    held: Floats  # if it has room, the loop writes the weights here and pauses for the sizer
    absolute_band: float  # as in `Bands`, and zero under any other schedule
    relative_band: float


class Journal(NamedTuple):
    """What the loop writes down, by bar from `first`."""

    first: int
    equity: Floats
    totals: Records
    weights: Floats
    ledger: Records


class Run(NamedTuple):
    market: MarketData
    orders: OrderBlock
    journal: Journal
    stop: int
