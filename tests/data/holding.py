import numpy as np

from backtester import Costs, backtest
from backtester.signals import Hold


def held_growth(prices):
    """One plus each bar's return on a fully invested, frictionless holding."""
    result = backtest(prices, Hold(), fill="close", costs=Costs.none(), cash_rate=0)
    equity = result.equity.to_numpy()
    return equity[1:] / equity[:-1]


def dates(prices):
    return list(prices.time.astype(str))


def closes(prices):
    """Of the only asset."""
    (column,) = np.transpose(prices.quotes.close)
    return column.tolist()
