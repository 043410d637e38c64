"""What the account held, and what each holding earned, paid out and risked."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.analysis.intervals import ROUNDING
from backtester.analysis.periods import period_ends, period_starts
from backtester.analysis.weights import gross_of, mean_sizes, row_blocks
from backtester.arrays import Floats, Ints, Records
from backtester.compiled import kernel
from backtester.engine.history import History

MOST_ASSETS = 20  # on a page
FEWEST_RETURNS = 10  # for a correlation


class LedgerTotals(NamedTuple):
    cash_by_asset: Floats
    cash_by_year: Floats  # year × event
    moves: Ints  # by event, the lines that moved shares


def ledger_totals(history: History) -> LedgerTotals:
    ends, events = period_ends(history.time, "Y")[1], len(history.events)
    totals = np.zeros(len(history.symbols)), np.zeros((len(ends), events)), np.zeros(events, int)
    for lines in history.ledger_parts():
        add_lines(lines, ends, *totals)
    return LedgerTotals(*totals)


@kernel
def add_lines(lines: Records, ends: Ints, by_asset: Floats, by_year: Floats, moves: Ints) -> None:
    """`ends` are the years' last bars."""
    year = 0
    for line in lines:
        while line.bar > ends[year] and year + 1 < len(ends):
            year += 1
        by_year[year, line.event] += line.cash
        moves[line.event] += line.shares != 0
        if line.asset >= 0:
            by_asset[line.asset] += line.cash


def most_held(history: History) -> list[int]:
    """The places of the assets with the largest mean weights, in the order of the symbols."""
    sizes = mean_sizes(history.weights).round(12)  # so that rounding breaks no tie
    return sorted(np.argsort(-sizes, kind="stable")[:MOST_ASSETS].tolist())


def holdings(history: History, totals: LedgerTotals) -> pd.DataFrame:
    """A row for each asset that was ever held, the largest position first."""
    profit, total = totals.cash_by_asset + history.holdings, total_profit(history)
    columns = {
        "weight": history.weights[-1],
        "value": history.holdings,
        "mean_weight": history.weights.mean(axis=0),
        "profit": profit,
        "return_share": profit / (total if abs(total) > ROUNDING * history.capital else np.nan),
        "risk_share": risk_shares(history),
    }
    table = pd.DataFrame(columns, pd.Index(history.symbols, name="symbol"))
    sizes = mean_sizes(history.weights)
    order = np.lexsort((-sizes, -np.abs(history.holdings)))
    was_held = (sizes > 0) | (profit != 0)
    return table.take(order[was_held[order]])


def total_profit(history: History) -> float:
    return float(history.equity[-1] - history.capital - history.deposits.sum())


def risk_shares(history: History) -> Floats:
    """The covariance of each asset's part of the return with the whole, over its variance."""
    weights, returns = history.weights[:-1], history.asset_returns[1:]
    products, sums = np.zeros(weights.shape[1]), np.zeros(weights.shape[1])
    for rows in row_blocks(weights):
        parts = weights[rows] * returns[rows]
        parts[np.isnan(parts)] = 0.0
        products += parts.sum(axis=1) @ parts
        sums += parts.sum(axis=0)
    covariances = products - sums * sums.sum() / max(len(weights), 1)
    return np.asarray(covariances / (covariances.sum() or np.nan))


def correlations(history: History) -> pd.DataFrame:
    """Of the returns of the assets most held, over the bars on which both had a price."""
    sizes = mean_sizes(history.weights)
    places = [place for place in most_held(history) if sizes[place] > 0]
    returns = history.asset_returns[1:, places]
    if history.signal_unpriced is not None:
        returns[history.signal_unpriced[history.rows][1:, places]] = np.nan
    symbols = pd.Index([history.symbols[place] for place in places], name="symbol")
    table = pd.DataFrame(returns, columns=symbols, copy=False).corr(min_periods=FEWEST_RETURNS)
    return table.rename_axis(columns=None)


def income(history: History, totals: LedgerTotals, short_rebate: float) -> pd.DataFrame:
    """Dividends and interest, less those paid, and the dividends over the year's mean equity."""
    years, starts = period_starts(history.time, "Y")
    booked = pd.DataFrame(totals.cash_by_year, years.year.rename("year"), history.events)
    equity = np.add.reduceat(history.equity, starts) / np.diff(starts, append=len(history.equity))
    if booked["borrow_fee"].any():
        booked["interest"] -= np.add.reduceat(interest_withheld(history, short_rebate), starts)
    table = pd.DataFrame({"dividends": booked["dividend"], "interest": booked["interest"]})
    return table.assign(dividend_yield=table["dividends"] / np.where(equity > 0, equity, np.nan))


def interest_withheld(history: History, short_rebate: float) -> Floats:
    """Each bar's interest on shorts' proceeds, which is booked and then taken back as a fee."""
    net = history.weights.sum(axis=1)
    proceeds = (gross_of(history.weights) - net) / 2 * (1 - short_rebate)
    unpaid_cash = np.minimum(proceeds, 1 - net).clip(min=0) * history.equity
    return np.append(0.0, np.nan_to_num(unpaid_cash[:-1]) * history.cash_returns[1:].clip(min=0))


def cash_flows(history: History) -> pd.DataFrame:
    """Each year's deposits, withdrawals and profit, and the balance that they left."""
    flows, (years, starts) = history.deposits, period_starts(history.time, "Y")
    paid_in, taken_out = (np.add.reduceat(x.clip(min=0), starts) + 0.0 for x in (flows, -flows))
    balance = history.equity[np.append(starts[1:] - 1, -1)]
    profit = np.diff(balance, prepend=history.capital) - paid_in + taken_out
    columns = {"paid_in": paid_in, "taken_out": taken_out, "profit": profit, "balance": balance}
    return pd.DataFrame(columns, years.year.rename("year"))
