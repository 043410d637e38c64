"""Running a backtest, and its result."""

from typing import TYPE_CHECKING

from backtester.lazy import lazy_exports

if TYPE_CHECKING:
    from backtester.run.backtesting import backtest
    from backtester.run.comparison import Comparison, compare
    from backtester.run.orders import next_orders
    from backtester.run.result import Result
    from backtester.run.stream import Stream
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["Comparison", "Result", "Stream", "backtest", "compare", "next_orders"]
