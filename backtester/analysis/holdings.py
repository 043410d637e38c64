"""What the account held, and what each holding earned, paid out and risked."""

import numpy as np
import pandas as pd

from backtester.analysis.intervals import ROUNDING
from backtester.analysis.weights import column_blocks
from backtester.arrays import Floats
from backtester.engine.history import History

MOST_ASSETS = 20  # on a page
FEWEST_RETURNS = 10  # for a correlation


def mean_sizes(history: History) -> Floats:
    weights = history.weights
    return np.concatenate([np.abs(weights[:, x]).mean(axis=0) for x in column_blocks(weights)])


def most_held(history: History) -> list[int]:
    """The places of the assets with the largest mean weights, in the order of the symbols."""
    return sorted(np.argsort(-mean_sizes(history), kind="stable")[:MOST_ASSETS].tolist())


def holdings(history: History) -> pd.DataFrame:
    """A row for each asset that was ever held, the largest position first."""
    ledger = history.ledger
    cash = np.bincount(ledger["asset"] + 1, ledger["cash"], len(history.symbols) + 1)[1:]
    profit, total = cash + history.holdings, total_profit(history)
    columns = {
        "weight": history.weights[-1],
        "value": history.holdings,
        "mean_weight": history.weights.mean(axis=0),
        "profit": profit,
        "return_share": profit / (total if abs(total) > ROUNDING * history.capital else np.nan),
        "risk_share": risk_shares(history),
    }
    table = pd.DataFrame(columns, pd.Index(history.symbols, name="symbol"))
    sizes = mean_sizes(history)
    order = np.lexsort((-sizes, -np.abs(history.holdings)))
    was_held = (sizes > 0) | (profit != 0)
    return table.take(order[was_held[order]])


def total_profit(history: History) -> float:
    return float(history.equity[-1] - history.capital - history.deposits.sum())


def risk_shares(history: History) -> Floats:
    """The covariance of each asset's part of the return with the whole, over its variance."""
    weights, returns = history.weights[:-1], history.asset_returns[1:]

    def parts(assets: slice) -> Floats:
        return np.nan_to_num(weights[:, assets] * returns[:, assets], copy=False)

    whole = np.sum([parts(assets).sum(axis=1) for assets in column_blocks(weights)], axis=0)
    whole -= whole.sum() / max(len(whole), 1)
    covariances = np.concatenate([whole @ parts(assets) for assets in column_blocks(weights)])
    return np.asarray(covariances / (whole @ whole or np.nan))


def correlations(history: History) -> pd.DataFrame:
    """Of the returns of the assets most held, over the bars on which both had a price."""
    sizes = mean_sizes(history)
    places = [place for place in most_held(history) if sizes[place] > 0]
    returns = history.asset_returns[1:, places]
    if history.signal_unpriced is not None:
        returns[history.signal_unpriced[history.rows][1:, places]] = np.nan
    symbols = pd.Index([history.symbols[place] for place in places], name="symbol")
    table = pd.DataFrame(returns, columns=symbols, copy=False).corr(min_periods=FEWEST_RETURNS)
    return table.rename_axis(columns=None)


def by_year(history: History, amounts: dict[str, Floats]) -> pd.DataFrame:
    """Amounts by bar, summed over each calendar year."""
    years = pd.Index(history.time.year, name="year")
    return pd.DataFrame(amounts, years, copy=False).groupby("year").sum()


def income(history: History) -> pd.DataFrame:
    """Dividends and interest, less those paid, and the dividends over the year's mean equity."""
    ledger, bars = history.ledger, len(history.equity)

    def booked(event: str) -> Floats:
        lines = ledger["event"] == history.events.index(event)
        return np.bincount(ledger["bar"][lines], ledger["cash"][lines], bars).astype(float)

    paid = {"dividends": booked("dividend"), "interest": booked("interest")}
    table = by_year(history, paid | {"equity": history.equity, "bars": np.ones(bars)})
    equity = table.pop("equity") / table.pop("bars")
    return table.assign(dividend_yield=table["dividends"] / equity.where(equity > 0))


def cash_flows(history: History) -> pd.DataFrame:
    """Each year's deposits, withdrawals and profit, and the balance that they left."""
    flows = history.deposits
    amounts = {
        "paid_in": flows.clip(min=0),
        "taken_out": 0.0 - flows.clip(max=0),
        "profit": np.diff(history.equity, prepend=history.capital) - flows,
    }
    balance = pd.Series(history.equity).groupby(history.time.year).last()
    return by_year(history, amounts).assign(balance=balance)
