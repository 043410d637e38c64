"""Buy a close above the last 50 highs, with a stop 2 ATR below and a target 4 ATR above.

backtester run SPY.csv --signal examples/bracket.py:bracket --sizer "RiskPerTrade(0.01)"
"""

import numpy as np

from backtester.signals import Trades


def atr(high, low, close):
    return (np.maximum(high, close.shift()) - np.minimum(low, close.shift())).rolling(14).mean()


bracket = Trades(
    enter=lambda close, high: close > high.shift().rolling(50).max(),
    stop_loss=lambda high, low, close: 2 * atr(high, low, close),
    take_profit=lambda high, low, close: 4 * atr(high, low, close),
    lookback=51,
)
