"""Connors's RSI(2): buy a sharp fall within a rising trend, and sell the bounce.

backtester run SPY.csv --signal examples/connors_rsi.py:connors
"""

from backtester.signals import Trades


def rsi(close, bars=2):
    """Wilder's, from 0 to 100."""
    move = close.diff()
    return (
        100 * move.clip(lower=0).ewm(alpha=1 / bars).mean() / move.abs().ewm(alpha=1 / bars).mean()
    )


def oversold(close):
    return (rsi(close) < 5) & (close > close.rolling(200).mean())


def bounced(close):
    return close > close.rolling(5).mean()


connors = Trades(enter=oversold, exit=bounced, lookback=200)
