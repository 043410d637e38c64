"""Choose τ before each race by the posterior mean and variance of growth (Proietti §2.3)."""

import math

import numpy as np

from backtester.arrays import Floats, Ints, for_kernel
from backtester.compiled import kernel, step
from backtester.errors import number
from backtester.games.learners.learner import Learner
from backtester.games.race import expectation

LAST_PEAK = 32  # times the aversion; by then a falling objective falls for good


class MeanVariance(Learner):
    """Modified Laplace, with τ ≥ 0 chosen before each race to maximise E − risk_aversion·V.

    E and V are the posterior mean and variance of growth. The best τ is about
    3·risk_aversion − t − M, so an aversion below M/3 leaves it at zero.

    Args:
        risk_aversion: The weight of the variance. The default is 50.
        memory: The weight of the last race's τ in the next, from 0 to 1. The default is 0.5.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import MeanVariance, replay
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, MeanVariance(risk_aversion=5)).next_stakes([2, 2]).round(3).tolist()
        [0.534, 0.466]
    """

    def __init__(self, risk_aversion: float = 50.0, memory: float = 0.5) -> None:
        self.risk_aversion = number("risk_aversion", risk_aversion, at_least=0, at_most=1e7)
        self.memory = number("memory", memory, at_least=0, at_most=1)

    def start(self, trials: int, horses: int) -> None:
        self.remembered: Floats | None = None

    def best_tau(self, wins: Ints, implied: Floats) -> Floats:
        """The best τ for each trial, before any smoothing.

        Args:
            wins: Each horse's wins in the past races, as trial × horse.
            implied: The probabilities that the odds imply.
        """
        rows = for_kernel(np.atleast_2d(wins))
        taus = np.empty(len(rows))
        choose_taus(rows, for_kernel(implied), self.risk_aversion, taus)
        return taus.reshape(np.shape(wins)[:-1])

    @staticmethod
    def moments(wins: Ints, implied: Floats, tau: float) -> tuple[float, float]:
        """The posterior mean E and variance V of the growth of modified Laplace's next bet.

        Args:
            wins: Each horse's wins in one trial.
            implied: The probabilities that the odds imply.
            tau: The prior's weight in races, beyond one for each horse.
        """
        chances = _shrunk(np.asarray(wins), np.asarray(implied), np.asarray(tau))
        logs = np.log(chances / implied)
        mean = expectation(chances, logs)
        spread = expectation(chances, logs**2) - mean**2
        return float(mean), float(spread / (np.sum(wins) + tau + len(implied) + 1))

    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        self.taus = self.best_tau(wins, implied)
        if self.remembered is not None:
            self.taus = self.memory * self.remembered + (1 - self.memory) * self.taus
        return _shrunk(wins, implied, self.taus[:, None])

    def observe(self, winners: Ints) -> None:
        self.remembered = self.taus


def _shrunk(wins: Ints, implied: Floats, tau: Floats) -> Floats:
    weight = tau + len(implied)
    return (wins + weight * implied) / (np.atleast_2d(wins)[0].sum() + weight)  # type: ignore[no-any-return]


@kernel
def choose_taus(wins: Floats, implied: Floats, aversion: float, taus: Floats) -> None:
    """Search n = t + τ + M by doubling: a long shot's win can give the objective two peaks."""
    for trial in range(len(wins)):
        row = wins[trial]
        least = row.sum() + len(implied)
        best, slope = objective(row, implied, aversion, least)
        n = chosen = least
        if slope == 0:  # the wins match the odds, so any τ will do: take the limit nearby
            n = chosen = max(3 * aversion, least)
        while slope > 0 or (slope < 0 and n < LAST_PEAK * aversion):
            next_slope = objective(row, implied, aversion, 2 * n)[1]
            if slope > 0 >= next_slope:
                place, height = local_maximum(row, implied, aversion, n, slope, 2 * n, next_slope)
                if height > best:
                    chosen, best = place, height
            n, slope = 2 * n, next_slope
        taus[trial] = chosen - least


@step
def local_maximum(
    wins: Floats, implied: Floats, aversion: float, a: float, at_a: float, b: float, at_b: float
) -> tuple[float, float]:
    """Where the objective peaks between a and b, and its value, by the Illinois method."""
    height = 0.0
    for _ in range(60):
        guess = b - at_b * (b - a) / (at_b - at_a)
        height, slope = objective(wins, implied, aversion, guess)
        if abs(guess - b) <= 1e-7 * b or slope == 0:
            return guess, height
        a, at_a = (b, at_b) if slope * at_b < 0 else (a, at_a / 2)
        b, at_b = guess, slope
    return b, height


@step
def objective(wins: Floats, implied: Floats, aversion: float, n: float) -> tuple[float, float]:
    """E − aversion·V, and n⁴ times its slope in n, which is nearly a straight line."""
    races = wins.sum()
    mean = square = mean_slope = square_slope = 0.0
    for horse in range(len(implied)):
        lead = (wins[horse] - races * implied[horse]) / n  # of the estimate over the bookmaker
        log = math.log1p(lead / implied[horse])
        mean += (implied[horse] + lead) * log
        square += (implied[horse] + lead) * log * log
        mean_slope -= lead * log / n
        square_slope -= lead * log * (log + 2) / n
    if square * n * n < 1e-24:
        return 0.0, 0.0
    variance = (square - mean * mean) / (n + 1)
    variance_slope = (square_slope - 2 * mean * mean_slope - variance) / (n + 1)
    return mean - aversion * variance, n**4 * (mean_slope - aversion * variance_slope)
