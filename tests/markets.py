"""Small made-up markets."""

import numpy as np
import pandas as pd

from backtester import Costs, backtest
from backtester.data import Prices
from backtester.signals import Precomputed
from backtester.sizers import AsWeights

FREE = {"fill": "close", "costs": Costs.none(), "cash_rate": 0}


def table(start="2024-01-01", freq="D", **columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame(columns, pd.date_range(start, periods=rows, freq=freq), dtype=float)


def one_asset(close, **fields):
    return Prices(table(A=close), **{name: table(A=values) for name, values in fields.items()})


def replay(prices, weights, **options):
    """Trade a table of weights, or one row of them throughout, on 1,000 and for free."""
    close = prices if isinstance(prices, pd.DataFrame) else prices.close
    if not isinstance(weights, pd.DataFrame):
        weights = pd.DataFrame(weights, close.index, dtype=float)
    signal = Precomputed(weights, allow_lookahead=True)
    return backtest(prices, signal, AsWeights(), **(FREE | {"capital": 1000} | options))


def lines(result, *events):
    """The ledger's lines of these kinds, as (row of the prices, symbol, shares, price, cash)."""
    ledger = result.ledger[result.ledger["event"].isin(events)]
    rows = result.equity.index.get_indexer(ledger["time"])
    numbers = ledger[["shares", "price", "cash"]].round(9).fillna(0).itertuples(index=False)
    symbols = ledger["symbol"].astype(object).fillna("")
    return [(row, symbol, *rest) for row, symbol, rest in zip(rows, symbols, numbers, strict=True)]


def walks(bars, assets, seed, volatility=0.01):
    steps = np.random.default_rng(seed).normal(0.0002, volatility, (bars, assets))
    time = pd.bdate_range("2015-01-01", periods=bars)
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), time, list("ABCDEFGHIJ")[:assets])


def market(bars, assets, seed, ragged=False, volatility=0.02):
    """Every field, with dividends and splits. Ragged: gaps, a late listing and a delisting."""
    random = np.random.default_rng([seed, 1])
    close = walks(bars, assets, seed, volatility)
    if assets > 1:  # so that there is a pair
        close["B"] = close["A"] ** 0.8 * np.exp(random.normal(0, volatility, bars))

    def noise():
        return random.normal(0, volatility / 2, close.shape)

    opens = close.shift().fillna(close) * np.exp(noise())
    high = np.maximum(opens, close) * np.exp(np.abs(noise()))
    low = np.minimum(opens, close) * np.exp(-np.abs(noise()))
    priced = np.ones(close.shape, bool)
    if ragged:
        priced = random.random(close.shape) > 0.04
        priced[: bars // 4, -1], priced[bars * 2 // 3 :, -2] = False, False
        priced[0, 0] = priced[-1, :-2] = True
        priced[:, 0] |= ~priced.any(axis=1)
    splits = random.choice([1, 2, 0.5, 1.5], close.shape, p=[0.97, 0.01, 0.01, 0.01])
    splits = close * 0 + np.where(priced, splits, 1)
    fields = {"close": close, "open": opens, "high": high, "low": low}
    fields = {name: (rows / splits.cumprod()).where(priced) for name, rows in fields.items()}
    fields["open"] = fields["open"].where(random.random(close.shape) > 0.05 * ragged)
    dividends = (fields["close"] * 0.01 * (random.random(close.shape) < 0.04)).fillna(0)
    volume = (close * 0 + random.integers(500, 5000, close.shape)).where(priced)
    return Prices(**fields, volume=volume, dividends=dividends, splits=splits)
