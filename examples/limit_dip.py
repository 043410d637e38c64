"""In a rising trend, bid 2% under the close. Sell five closes later.

backtester run SPY.csv --signal examples/limit_dip.py:dip
"""

from backtester.signals import Trades


def rising(close):
    return close > close.rolling(200).mean()


def bid(close):
    return 0.98 * close


dip = Trades(enter=rising, limit=bid, max_bars=5, lookback=200)
