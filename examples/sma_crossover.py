"""Long from a golden cross to a death cross, and short from then to the next golden cross.

backtester run SPY.csv --signal examples/sma_crossover.py:crossover
"""

from backtester.signals import Trades


def lead(close):
    return close.rolling(50).mean() - close.rolling(200).mean()


def golden_cross(close):
    return (lead(close) > 0) & (lead(close).shift() <= 0)


def death_cross(close):
    return (lead(close) < 0) & (lead(close).shift() >= 0)


crossover = Trades(golden_cross, death_cross, short=death_cross, cover=golden_cross, lookback=201)
