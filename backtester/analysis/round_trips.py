"""Round trips: an asset or a basket, from flat to flat or to the other side, and its profit."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from backtester.analysis.baskets import FLAT, basket_name, leg_ledgers
from backtester.analysis.metrics import ratio
from backtester.arrays import Floats, Records
from backtester.compiled import kernel
from backtester.contracts import Views
from backtester.engine.history import History
from backtester.engine.ledger_events import LedgerEvent

STILL_OPEN = np.iinfo(np.int64).max

TRIP = np.dtype(
    [
        ("asset", "i8"),
        ("side", "i8"),
        ("opened", "i8"),
        ("closed", "i8"),  # −1 while it is open
        ("size", "f8"),  # its greatest value when it was opened or added to; a basket's legs add up
        ("profit", "f8"),
    ]
)
HOLDING = np.dtype(
    [
        ("shares", "f8"),
        ("trip", "i8"),
        ("traded", "i8"),  # the bar of the last trade
        ("ended", "i8"),  # the trip that it closed
        ("closing", "f8"),  # the share of that trade, and of its fees, that closed the trip
    ]
)


def round_trips(history: History) -> pd.DataFrame:
    """In order of opening. A trip that is still open is valued at the last close."""
    if history.baskets is None:
        names, trips = list(history.symbols), matched(history.ledger_parts(), history.holdings)
    else:
        names, trips = basket_trips(history, history.baskets)
    is_open, time = trips["closed"] < 0, history.time
    last = np.where(is_open, len(time) - 1, trips["closed"])
    columns = {
        "symbol": pd.Categorical.from_codes(trips["asset"], pd.Index(names)),
        "side": pd.Categorical.from_codes((trips["side"] < 0) * 1, pd.Index(["long", "short"])),
        "opened": time[trips["opened"]],
        "closed": time[last].where(~is_open),
        "bars": last - trips["opened"],
        "size": trips["size"].copy(),
        "profit": trips["profit"].copy(),
        "return": trips["profit"] / trips["size"],
    }
    return pd.DataFrame(columns, copy=False)


def matched(ledger_parts: Iterable[Records], final_values: Floats) -> Records:
    book, trips, count = np.zeros(len(final_values), HOLDING), np.zeros(1, TRIP), 1
    for lines in ledger_parts:
        if len(trips) < count + len(lines):
            earlier, trips = trips[:count], np.zeros(2 * count + len(lines), TRIP)
            trips[:count] = earlier
        count = match_trades(lines, book, trips, count)
    np.add.at(trips["profit"], book["trip"], final_values)
    return trips[1:count]


def basket_trips(history: History, views: Views) -> tuple[list[str], Records]:
    """The baskets' names, and their trips, whose `asset` is a place among those names."""
    by_basket: dict[str, list[Records]] = {}
    for leg in leg_ledgers(history, views):
        leg.lines["asset"] = 0
        trips = matched([leg.lines], np.array([leg.final_value]))
        trips["asset"] = leg.basket.index(leg.asset)
        by_basket.setdefault(basket_name(history, leg.basket), []).append(trips)
    names, parts = sorted(by_basket), [np.zeros(0, TRIP)]
    for place, name in enumerate(names):
        parts.append(merged(np.concatenate(by_basket[name])))
        parts[-1]["asset"] = place
    trips = np.concatenate(parts)
    return names, trips[np.argsort(trips["opened"], kind="stable")]


def merged(legs: Records) -> Records:
    """One trip for each of the first leg's, with the trips of the hedges that began during it."""
    legs = legs[np.lexsort((legs["asset"], legs["opened"]))]
    ends = np.where(legs["closed"] < 0, STILL_OPEN, legs["closed"])
    was_flat = legs["opened"] >= np.append(0, np.maximum.accumulate(ends))[:-1]
    was_flat[1:] &= np.diff(legs["opened"]) > 0  # a trip may end on the bar that it began
    starts = np.flatnonzero((legs["asset"] == 0) | was_flat)
    heads = legs[starts]
    # A leg that another basket cancels for a while comes in pieces, end to end on one side.
    is_new = np.ones(len(heads), bool)
    is_new[1:] = (heads["opened"][1:] != heads["closed"][:-1]) | (np.diff(heads["side"]) != 0)
    starts, trips = starts[is_new], heads[is_new]
    trips["closed"] = heads["closed"][np.roll(is_new, -1)]
    trips["profit"] = np.add.reduceat(legs["profit"], starts)
    sizes = np.zeros((len(trips), legs["asset"].max(initial=0) + 1))
    trip = starts.searchsorted(np.arange(len(legs)), "right") - 1
    np.maximum.at(sizes, (trip, legs["asset"]), legs["size"])
    trips["size"] = sizes.sum(axis=1)
    return trips


@kernel
def match_trades(ledger: Records, book: Records, trips: Records, count: int) -> int:
    """Fill `trips` from row `count` on, and return where they end. Row 0 is for no trip."""
    for line in range(len(ledger)):
        entry = ledger[line]
        if entry.asset < 0:
            continue
        holding = book[entry.asset]
        before = holding.shares
        holding.shares += entry.shares
        is_trade = entry.shares != 0 and not np.isnan(entry.price)
        if is_trade:
            if abs(holding.shares) <= FLAT * abs(before):
                holding.shares = 0.0
            holding.traded, holding.closing = entry.bar, 0.0
            if before * holding.shares <= 0:
                holding.ended, holding.closing = holding.trip, min(-before / entry.shares, 1.0)
                trips[holding.ended].closed, holding.trip = entry.bar, 0
                if holding.shares:
                    holding.trip, count = count, count + 1
                    trip = trips[holding.trip]
                    trip.asset, trip.side = entry.asset, 1 if holding.shares > 0 else -1
                    trip.opened, trip.closed = entry.bar, -1
            trip, is_reinvested = trips[holding.trip], entry.event == LedgerEvent.REINVESTMENT.value
            if not trip.size or (entry.shares * holding.shares > 0 and not is_reinvested):
                trip.size = max(trip.size, abs(holding.shares * entry.cash / entry.shares))
        closing = holding.closing if entry.bar == holding.traded else 0.0
        trips[holding.ended].profit += closing * entry.cash
        trips[holding.trip].profit += (1 - closing) * entry.cash
    return count


def trip_summary(trips: pd.DataFrame) -> pd.DataFrame:
    """Of all the trips, the long and the short. Open ones count at their last value."""
    figures = trips[["profit", "closed", "bars"]]
    sides = {"all": figures, **{side: figures[trips["side"] == side] for side in ("long", "short")}}
    return pd.DataFrame({name: summarise(part) for name, part in sides.items()})


def summarise(trips: pd.DataFrame) -> dict[str, float]:
    profit = trips["profit"]
    wins, losses = profit[profit > 0], profit[profit < 0]
    return {
        "trips": len(trips),
        "still_open": trips["closed"].isna().sum(),
        "win_rate": (profit > 0).mean(),
        "mean_win": wins.mean(),
        "mean_loss": losses.mean(),
        "profit_factor": ratio(wins.sum(), -losses.sum()) if len(trips) else np.nan,
        "best": profit.max(),
        "worst": profit.min(),
        "median_bars": trips["bars"].median(),
        "profit": profit.sum(),
    }
