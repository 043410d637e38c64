"""Many runs at once: pairs, sweeps, walk-forward and timing luck."""

from backtester.research.efficient_frontier import Frontier, frontier
from backtester.research.pairs.evaluation import PairEvaluation, evaluate_pair
from backtester.research.pairs.screen import screen_pairs
from backtester.research.quantiles import QuantileReturns, quantile_returns
from backtester.research.sweeps.sweep import Sweep, sweep
from backtester.research.sweeps.walk_forward import WalkForward, walk_forward
from backtester.research.timing import TimingLuck, timing_luck

__all__ = [
    "Frontier",
    "PairEvaluation",
    "QuantileReturns",
    "Sweep",
    "TimingLuck",
    "WalkForward",
    "evaluate_pair",
    "frontier",
    "quantile_returns",
    "screen_pairs",
    "sweep",
    "timing_luck",
    "walk_forward",
]
