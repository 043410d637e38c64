"""Antonacci's dual momentum (Global Equities Momentum): US stocks, foreign stocks or bonds.

backtester run etfs/ --signal examples/dual_momentum.py:dual_momentum --rebalance monthly
"""

from backtester.signals import Fallback, Filter, Momentum, Rank

year = Momentum(months=12)
stocks = Rank(year, top=1, among=["SPY", "EFA"])  # relative momentum
beats_bills = Rank(year, among=["SPY", "BIL"])  # absolute momentum: the better one scores +1
dual_momentum = Fallback(Filter(stocks, when=beats_bills, on="SPY"), to="AGG")
