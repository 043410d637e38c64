"""Adaptive asset allocation (Butler, Philbrick and Gordillo): the best half, at least variance.

backtester run etfs/ --signal examples/adaptive.py:leaders --sizer examples/adaptive.py:least_risk
    --rebalance monthly
"""

from backtester.signals import Momentum, Rank
from backtester.sizers import MinVariance

assets = ["SPY", "IWM", "EFA", "VWO", "VNQ", "IEF", "TLT", "LQD", "DBC", "GLD"]
leaders = Rank(Momentum(months=6), top=5, among=assets)
least_risk = MinVariance(long_only=True, window=126, shrinkage=0)
