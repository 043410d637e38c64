"""Keller and Keuning's Hybrid Asset Allocation: the best four of eight, with TIP as the canary.

backtester run etfs/ --signal examples/haa.py:haa --rebalance monthly --watch TIP
"""

from backtester.signals import Fallback, Filter, Momentum, Rank

offensive = ["SPY", "IWM", "EFA", "VWO", "VNQ", "DBC", "IEF", "TLT"]  # the paper has VEA for EFA
momentum = Momentum(months=[1, 3, 6, 12])  # 13612U
rising = Filter(Rank(momentum, top=4, among=offensive), when=momentum)
attack = Filter(rising, when=momentum, on="TIP")
haa = Fallback(attack, to=Rank(momentum, top=1, among=["BIL", "IEF"]))
