"""Keller and Keuning's Vigilant Asset Allocation (VAA-G4): defend once any of four assets falls.

backtester run etfs/ --signal examples/vaa.py:vaa --rebalance monthly
"""

from backtester.signals import Fallback, Filter, Momentum, Rank

offensive, defensive = ["SPY", "EFA", "VWO", "AGG"], ["LQD", "IEF", "SHY"]
momentum = Momentum(months=[1, 3, 6, 12], weights=[12, 4, 2, 1])  # 13612W
attack = Filter(Rank(momentum, top=1, among=offensive), when=momentum, on=offensive)
vaa = Fallback(attack, to=Rank(momentum, top=1, among=defensive))
