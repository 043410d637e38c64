"""An event-driven backtester that tells the signal's edge from the sizing."""

import os
from typing import TYPE_CHECKING

from backtester.errors import (
    BacktestError,
    BacktestWarning,
    DataError,
    LookAheadError,
    ParameterError,
)
from backtester.lazy import lazy_exports
from backtester.version import __version__ as __version__

__all__ = [
    "AsOf",
    "BacktestError",
    "BacktestWarning",
    "Bars",
    "BlockSignal",
    "BlockSizer",
    "Comparison",
    "Costs",
    "DataError",
    "Distance",
    "Enter",
    "Exit",
    "Forecast",
    "LookAheadError",
    "Orders",
    "ParameterError",
    "Portfolio",
    "Result",
    "Signal",
    "Sizer",
    "Status",
    "Stream",
    "Views",
    "Weights",
    "backtest",
    "compare",
    "evaluate_pair",
    "frontier",
    "next_orders",
    "quantile_returns",
    "safe_withdrawal_rate",
    "screen_pairs",
    "simulate",
    "sweep",
    "timing_luck",
    "walk_forward",
]

# In a clone without symbolic links, as on Windows, `data`, `signals` and `sizers` lie one level up.
if not os.path.isdir(os.path.join(__path__[0], "data")):
    __path__.append(os.path.dirname(__path__[0]))

if TYPE_CHECKING:
    from backtester.contracts import (
        AsOf,
        Bars,
        BlockSignal,
        BlockSizer,
        Costs,
        Distance,
        Enter,
        Exit,
        Forecast,
        Orders,
        Portfolio,
        Signal,
        Sizer,
        Status,
        Views,
        Weights,
    )
    from backtester.research import (
        evaluate_pair,
        frontier,
        quantile_returns,
        safe_withdrawal_rate,
        screen_pairs,
        simulate,
        sweep,
        timing_luck,
        walk_forward,
    )
    from backtester.run import Comparison, Result, Stream, backtest, compare, next_orders
else:
    __getattr__, __dir__ = lazy_exports(__name__)  # `--help` loads neither Numba nor pandas
