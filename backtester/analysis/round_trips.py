"""Round trips: one asset, from flat to flat or to the other side, with all it earned and paid."""

import numpy as np
import pandas as pd

from backtester.analysis.metrics import ratio
from backtester.arrays import Floats, Records
from backtester.compiled import kernel
from backtester.engine.history import History

FLAT = 1e-9  # of the shares held before a trade

TRIP = np.dtype(
    [
        ("asset", "i8"),
        ("side", "i8"),
        ("opened", "i8"),
        ("closed", "i8"),  # −1 while it is open
        ("size", "f8"),  # the most that the position was worth at a trade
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
    ledger = history.ledger
    trips = np.zeros(np.count_nonzero(ledger["shares"]) + 1, TRIP)
    book = np.zeros(len(history.symbols), HOLDING)
    trips = trips[1 : match_trades(ledger, book, trips, history.holdings)]
    is_open, time = trips["closed"] < 0, history.time
    last = np.where(is_open, len(time) - 1, trips["closed"])
    columns = {
        "symbol": pd.Categorical.from_codes(trips["asset"], pd.Index(history.symbols)),
        "side": pd.Categorical.from_codes((trips["side"] < 0) * 1, pd.Index(["long", "short"])),
        "opened": time[trips["opened"]],
        "closed": time[last].where(~is_open),
        "bars": last - trips["opened"],
        "size": trips["size"].copy(),
        "profit": trips["profit"].copy(),
        "return": trips["profit"] / trips["size"],
    }
    return pd.DataFrame(columns)


@kernel
def match_trades(ledger: Records, book: Records, trips: Records, final_values: Floats) -> int:
    """Fill `trips` from its second row, and return where they end. Row 0 takes stray cash."""
    count = 1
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
            trip = trips[holding.trip]
            trip.size = max(trip.size, abs(holding.shares * entry.cash / entry.shares))
        closing = holding.closing if entry.bar == holding.traded else 0.0
        trips[holding.ended].profit += closing * entry.cash
        trips[holding.trip].profit += (1 - closing) * entry.cash
    for asset in range(len(book)):
        trips[book[asset].trip].profit += final_values[asset]
    return count


def trip_summary(trips: pd.DataFrame) -> pd.DataFrame:
    """Of all the trips, the long and the short. Open ones count at their last value."""
    sides = {"all": trips, **{side: trips[trips["side"] == side] for side in ("long", "short")}}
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
