"""Tax lots: matching each sale with its purchases, from the ledger's lines."""

from enum import IntEnum

import numpy as np

from backtester.arrays import DAY, Floats, Ints, Record, Records
from backtester.compiled import kernel, step
from backtester.engine.ledger_events import Category, LedgerEvent

FLAT = 1e-9  # of the shares held before a trade
YEAR = 366  # dates count each year as a leap year, so an anniversary is always this far on
FEBRUARY_29 = 59
IS_TRADING_COST = np.array([event.category is Category.TRADING_COST for event in LedgerEvent])

LOT = np.dtype([("shares", "f8"), ("basis", "f8"), ("date", "i8")])  # the basis is per share
LOT_RANGE = np.dtype(
    [
        ("first", "i8"),  # an asset's open lots, in its row; the last is sold first, but for FIFO
        ("stop", "i8"),
        ("shares", "f8"),  # negative for a short
        ("mean_basis", "f8"),
        ("settled_on", "i8"),  # the date of its last delisting
        ("borrow_fee", "f8"),
        ("withheld", "f8"),  # the share of the cash rate that a short's proceeds do not earn
        ("pays_interest", "?"),
    ],
    align=True,
)
TAX_YEAR = np.dtype(
    [
        *((name, "f8") for name in ("short_term", "long_term", "dividends", "interest")),
        *((name, "i8") for name in ("year", "first_day", "days", "method")),
    ]
)


class Method(IntEnum):
    FIFO = 0
    AVERAGE = 1  # the holding period is first in, first out
    LIFO = 2
    HIGHEST_COST = 3


@kernel
def read_lines(
    lines: Records, times: Ints, rates: Floats, ranges: Records, lots: Records, years: Records
) -> int:
    """Add the lines to the year's income. Return how many were read before `lots` had no room."""
    year = years[0]
    for index in range(len(lines)):
        line = lines[index]
        if line.shares and np.isnan(line.price):
            split(ranges[line.asset], lots[line.asset], line.shares)
        elif line.shares:
            held, row = ranges[line.asset], lots[line.asset]
            if held.stop == len(row):
                return index
            cash, following = line.cash, index + 1
            while following < len(lines) and IS_TRADING_COST[lines[following].event]:
                cash, following = cash + lines[following].cash, following + 1
            day = times[line.bar] // DAY - year.first_day
            date = year.year * YEAR + day + (day >= FEBRUARY_29 and year.days < YEAR)
            if line.event == LedgerEvent.DELISTING.value:
                held.settled_on = date
                settle(held, row, year, line.price, 1.0)
            elif line.event == LedgerEvent.RELISTING.value:
                settle(held, row, year, line.price, -1.0)
            else:
                trade(held, row, year, line.shares, -cash / line.shares, date)
        elif line.event == LedgerEvent.INTEREST.value:
            year.interest += interest_kept(lines, index, rates[line.bar - 1], ranges)
        elif line.event == LedgerEvent.DIVIDEND.value:
            if line.cash < 0:  # what a short pays is part of the cost of closing it
                year.short_term += line.cash
            elif ranges[line.asset].pays_interest:
                year.interest += line.cash
            else:
                year.dividends += line.cash
    return len(lines)


@step
def interest_kept(lines: Records, index: int, rate: float, ranges: Records) -> float:
    """A line's interest, less that on shorts' proceeds, which the fees that follow take back."""
    line, taken_back = lines[index], 0.0
    for following in range(index + 1, len(lines) if rate > 0 else 0):
        fee = lines[following]
        if fee.event != LedgerEvent.BORROW_FEE.value:
            break
        withheld = ranges[fee.asset].withheld * rate
        taken_back -= fee.cash * withheld / (withheld + ranges[fee.asset].borrow_fee)
    return float(line.cash - min(taken_back, max(line.cash, 0.0)))


@step
def settle(held: Record, row: Records, year: Record, price: float, sign: float) -> None:
    """Realise every lot's gain, or take that back. The lots stay, since a halt may end."""
    for index in range(held.first, held.stop):
        realise(held, row[index], year, sign * row[index].shares, price, held.settled_on)


@step
def split(held: Record, row: Records, issued: float) -> None:
    ratio = 1 + issued / held.shares
    held.shares, held.mean_basis = held.shares + issued, held.mean_basis / ratio
    for index in range(held.first, held.stop):
        row[index].shares *= ratio
        row[index].basis /= ratio


@step
def trade(held: Record, row: Records, year: Record, shares: float, price: float, date: int) -> None:
    """`price` includes the trade's costs. A reversal closes one side and opens the other."""
    before, after = held.shares, held.shares + shares
    if abs(after) <= FLAT * abs(before):
        after = 0.0
    kept = abs(before) if before * after > 0 else 0.0
    if before * shares < 0:
        close_lots(held, row, year, abs(shares) if kept else np.inf, price, date)
    held.shares = after
    if abs(after) > kept:
        held.mean_basis += (price - held.mean_basis) * (1 - kept / abs(after))
        open_lot(held, row, year.method, abs(after) - kept, price, date)


@step
def close_lots(
    held: Record, row: Records, year: Record, shares: float, price: float, date: int
) -> None:
    takes_oldest = year.method <= Method.AVERAGE.value
    while shares > 0 and held.first < held.stop:
        lot = row[held.first if takes_oldest else held.stop - 1]
        taken = min(shares, lot.shares)
        realise(held, lot, year, taken, price, date)
        shares, lot.shares = shares - taken, lot.shares - taken
        if not lot.shares:
            held.first, held.stop = held.first + takes_oldest, held.stop - (not takes_oldest)
    if held.first == held.stop:
        held.first = held.stop = 0


@step
def realise(
    held: Record, lot: Record, year: Record, shares: float, price: float, date: int
) -> None:
    gain = shares * (price - (held.mean_basis if year.method == Method.AVERAGE else lot.basis))
    if held.shares < 0:
        year.short_term -= gain
    elif date > lot.date + YEAR:
        year.long_term += gain
    else:
        year.short_term += gain


@step
def open_lot(
    held: Record, row: Records, method: int, shares: float, basis: float, date: int
) -> None:
    """By highest cost, the lots are kept in order of the gain that closing them would realise."""
    place, side = held.stop, 1.0 if held.shares > 0 else -1.0
    if method == Method.HIGHEST_COST:
        while place > held.first and side * row[place - 1].basis >= side * basis:
            row[place] = row[place - 1]
            place -= 1
    row[place].shares, row[place].basis, row[place].date = shares, basis, date
    held.stop += 1
