"""What the engine, signals and sizers say to each other."""

from backtester.contracts.bars import Bars
from backtester.contracts.config import RunConfig
from backtester.contracts.costs import Costs
from backtester.contracts.forecast import Forecast, Legs, Views
from backtester.contracts.orders import Orders, Plan, Status
from backtester.contracts.signal import BlockSignal, Signal
from backtester.contracts.sizer import BlockSizer, Decisions, Portfolio, Sizer
from backtester.contracts.trades import Distance, Enter, Exit
from backtester.contracts.weights import Weights
from backtester.market.as_of import AsOf

__all__ = [
    "AsOf",
    "Bars",
    "BlockSignal",
    "BlockSizer",
    "Costs",
    "Decisions",
    "Distance",
    "Enter",
    "Exit",
    "Forecast",
    "Legs",
    "Orders",
    "Plan",
    "Portfolio",
    "RunConfig",
    "Signal",
    "Sizer",
    "Status",
    "Views",
    "Weights",
]
