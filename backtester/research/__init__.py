"""Many runs at once: pairs, sweeps and walk-forward."""

from backtester.research.pairs.evaluation import PairEvaluation, evaluate_pair
from backtester.research.pairs.screen import screen_pairs
from backtester.research.sweeps.sweep import Sweep, sweep
from backtester.research.sweeps.walk_forward import WalkForward, walk_forward

__all__ = [
    "PairEvaluation",
    "Sweep",
    "WalkForward",
    "evaluate_pair",
    "screen_pairs",
    "sweep",
    "walk_forward",
]
