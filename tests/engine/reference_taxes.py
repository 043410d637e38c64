"""A slow lot ledger, written from the manual with lists and dates, to check ours against."""

from collections import Counter, defaultdict
from copy import deepcopy

import pandas as pd

COSTS = ["commission", "slippage", "impact"]


def tax_by_year(ledger, years, taxes, withheld, sell_at=None):
    """The tax of each year. `sell_at` is a time and the prices at which to close everything.

    `withheld` is the share of a borrow fee that is interest on the short's proceeds.
    """
    lots, income, settled = defaultdict(list), defaultdict(Counter), {}
    ledger = ledger.assign(
        cash=ledger.groupby((~ledger["event"].isin(COSTS)).cumsum())["cash"].transform("sum")
    )
    fees = ledger[ledger["event"] == "borrow_fee"].groupby("time")["cash"].sum()
    for time, event, symbol, shares, _, cash in ledger.itertuples(index=False):
        year = income[time.year]
        if event == "split":
            ratio = 1 + shares / sum(lot["shares"] for lot in lots[symbol])
            for lot in lots[symbol]:
                lot.update(shares=lot["shares"] * ratio, basis=lot["basis"] / ratio)
        elif event == "delisting":
            settled[symbol] = deepcopy(lots[symbol]), Counter()
            trade(lots[symbol], settled[symbol][1], time, shares, -cash / shares, taxes.lots)
            year.update(settled[symbol][1])
        elif event == "relisting":
            lots[symbol], gains = settled[symbol]
            year.subtract(gains)
        elif shares:
            trade(lots[symbol], year, time, shares, -cash / shares, taxes.lots)
        elif event == "dividend" and cash < 0:
            year["short"] += cash
        elif event == "interest":
            year[event] += max(cash + withheld * fees.get(time, 0), min(cash, 0))
        elif event == "dividend":
            year["interest" if symbol in taxes.bond_funds else event] += cash
    for symbol, own in lots.items() if sell_at else ():
        time, prices = sell_at
        shares = -sum(lot["shares"] for lot in own)
        trade(own, income[time.year], time, shares, prices[symbol], taxes.lots)

    owed, short, long = {}, 0.0, 0.0
    for year in years:
        short, long = min(short, 0) + income[year]["short"], min(long, 0) + income[year]["long"]
        offset = min(-short, long) if short < 0 < long else -min(-long, short) * (long < 0 < short)
        short, long = short + offset, long - offset
        owed[year] = (
            taxes.short_term * max(short, 0)
            + taxes.long_term * max(long, 0)
            + taxes.dividends * income[year]["dividend"]
            + taxes.interest * max(income[year]["interest"], 0)
        )
    return pd.Series(owed)


def trade(lots, year, time, shares, price, method):
    while lots and lots[0]["shares"] * shares < 0 and abs(shares) > 1e-9:
        side = 1 if shares < 0 else -1
        lot = lots[-1] if method == "lifo" else lots[0]
        if method == "highest_cost":
            lot = max(lots, key=lambda each: side * each["basis"])
        taken = side * min(abs(shares), abs(lot["shares"]))
        is_long_term = side > 0 and time > lot["time"] + pd.DateOffset(years=1)
        year["long" if is_long_term else "short"] += taken * (price - lot["basis"])
        shares, lot["shares"] = shares + taken, lot["shares"] - taken
        lots[:] = [each for each in lots if abs(each["shares"]) > 1e-9]
    if abs(shares) > 1e-9:
        lots.append({"shares": shares, "basis": price, "time": time})
    if method == "average" and lots:
        mean = sum(x["shares"] * x["basis"] for x in lots) / sum(x["shares"] for x in lots)
        for lot in lots:
            lot["basis"] = mean
