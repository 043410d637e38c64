"""Faber's Global Tactical Asset Allocation: five asset classes, each held while it trends up.

backtester run etfs/ --signal examples/gtaa.py:gtaa --rebalance monthly
"""

from backtester.signals import Filter, MovingAverage

# US stocks, foreign stocks, ten-year Treasuries, commodities and property.
fifths = dict.fromkeys(["SPY", "EFA", "IEF", "DBC", "VNQ"], 0.2)
gtaa = Filter(fifths, when=MovingAverage(months=10))
