"""Running a backtest, and its result."""

from backtester.run.backtesting import backtest
from backtester.run.comparison import Comparison, compare
from backtester.run.orders import next_orders
from backtester.run.result import Result
from backtester.run.stream import Stream

__all__ = ["Comparison", "Result", "Stream", "backtest", "compare", "next_orders"]
