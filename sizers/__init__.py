"""Sizers: how much to bet. One a file, with the risk estimates and the solver that they share."""

from typing import TYPE_CHECKING

from backtester.lazy import lazy_exports

if TYPE_CHECKING:
    from backtester.sizers.as_weights import AsWeights
    from backtester.sizers.constrained_kelly import ConstrainedKelly
    from backtester.sizers.empirical_kelly import EmpiricalKelly
    from backtester.sizers.entry_exit import EntryExit
    from backtester.sizers.equal_weight import EqualWeight
    from backtester.sizers.fixed_weights import FixedWeights
    from backtester.sizers.hrp import HRP
    from backtester.sizers.inverse_volatility import InverseVolatility
    from backtester.sizers.kelly import Kelly
    from backtester.sizers.max_sharpe import MaxSharpe
    from backtester.sizers.min_cvar import MinCVaR
    from backtester.sizers.min_variance import MinVariance
    from backtester.sizers.proportional import Proportional
    from backtester.sizers.risk_parity import RiskParity
    from backtester.sizers.risk_per_trade import RiskPerTrade
    from backtester.sizers.threshold import Threshold
    from backtester.sizers.volatility_target import VolatilityTarget
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "HRP",
    "AsWeights",
    "ConstrainedKelly",
    "EmpiricalKelly",
    "EntryExit",
    "EqualWeight",
    "FixedWeights",
    "InverseVolatility",
    "Kelly",
    "MaxSharpe",
    "MinCVaR",
    "MinVariance",
    "Proportional",
    "RiskParity",
    "RiskPerTrade",
    "Threshold",
    "VolatilityTarget",
]
