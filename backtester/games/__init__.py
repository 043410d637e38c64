"""Games whose true edge is known, to show what sizing and learning do before prices are trusted."""

from backtester.games.bets import Bet, binary_kelly
from backtester.games.comparison import RaceComparison
from backtester.games.edge import edge_likelihood, fit_edge, read_bankroll, recover_edge
from backtester.games.learners import (
    Laplace,
    Learner,
    MeanVariance,
    ModelSelection,
    ModifiedLaplace,
    Null,
    TauMixture,
    Waiting,
)
from backtester.games.prior import prior_mean
from backtester.games.race import (
    bookmaker,
    kl_divergence,
    null_strategy,
    race_divergences,
    race_growth,
    race_kelly,
    random_field,
)
from backtester.games.record import RaceRecord, read_races
from backtester.games.replays import Replay, replay
from backtester.games.simulation import draw_winners, simulate_races
from backtester.games.theory import best_tau, expected_growth, expected_regret, learning_time

__all__ = [
    "Bet",
    "Laplace",
    "Learner",
    "MeanVariance",
    "ModelSelection",
    "ModifiedLaplace",
    "Null",
    "RaceComparison",
    "RaceRecord",
    "Replay",
    "TauMixture",
    "Waiting",
    "best_tau",
    "binary_kelly",
    "bookmaker",
    "draw_winners",
    "edge_likelihood",
    "expected_growth",
    "expected_regret",
    "fit_edge",
    "kl_divergence",
    "learning_time",
    "null_strategy",
    "prior_mean",
    "race_divergences",
    "race_growth",
    "race_kelly",
    "random_field",
    "read_bankroll",
    "read_races",
    "recover_edge",
    "replay",
    "simulate_races",
]
