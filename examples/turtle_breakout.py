"""The Turtles' breakout, long only: buy a 20-day high, and add a unit at each rise of half a range.

backtester run SPY.csv --signal examples/turtle_breakout.py:Turtle --sizer "RiskPerTrade(0.005)"
"""

import numpy as np

from backtester import Distance, Enter, Exit, Signal


class Turtle(Signal):
    warmup = 21

    def __init__(self, most_units=4):
        self.most_units = most_units

    def on_bar(self, bars):
        return {symbol: self.order(bars[symbol]) for symbol in bars.symbols}

    def order(self, asset):
        trade, close, high, low = asset.trade, asset.close, asset.high[-20:], asset.low[-20:]
        n = np.mean(np.maximum(high, close[-21:-1]) - np.minimum(low, close[-21:-1]))  # true range
        if trade.side and close[-1] < low[-11:-1].min():
            return Exit()
        if trade.size >= self.most_units or not n > 0:
            return None
        price = trade.last_price + n / 2 if trade.side else high.max()
        return Enter(stop=max(price, close[-1]), stop_loss=Distance(2 * n))
