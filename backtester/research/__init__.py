"""Many runs at once: pairs, sweeps, walk-forward, timing luck and simulated futures."""

from typing import TYPE_CHECKING

from backtester.lazy import lazy_exports

if TYPE_CHECKING:
    from backtester.research.efficient_frontier import Frontier, frontier
    from backtester.research.pairs.evaluation import PairEvaluation, evaluate_pair
    from backtester.research.pairs.screen import screen_pairs
    from backtester.research.quantiles import QuantileReturns, quantile_returns
    from backtester.research.simulation.results import Simulation, Simulations
    from backtester.research.simulation.simulate import simulate
    from backtester.research.simulation.withdrawal_rate import SafeRate, safe_withdrawal_rate
    from backtester.research.sweeps.sweep import Sweep, sweep
    from backtester.research.sweeps.walk_forward import WalkForward, walk_forward
    from backtester.research.timing import TimingLuck, timing_luck
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "Frontier",
    "PairEvaluation",
    "QuantileReturns",
    "SafeRate",
    "Simulation",
    "Simulations",
    "Sweep",
    "TimingLuck",
    "WalkForward",
    "evaluate_pair",
    "frontier",
    "quantile_returns",
    "safe_withdrawal_rate",
    "screen_pairs",
    "simulate",
    "sweep",
    "timing_luck",
    "walk_forward",
]
