"""Laplace's rule of succession, and Proietti's form of it that starts from the odds."""

import math

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.compiled import kernel
from backtester.errors import ParameterError, number
from backtester.games.learners.learner import Learner
from backtester.games.prior import mean_given_odds
from backtester.games.race import has_take, implied_probabilities


class Laplace(Learner):
    """Laplace's rule of succession: (n + 1)/(t + M), for n wins in t races of M horses.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import Laplace, replay
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, Laplace()).next_stakes([2, 2]).round(3).tolist()
        [0.6, 0.4]
    """

    tau = 0.0

    def prior(self, implied: Floats) -> Floats:
        """The Dirichlet prior: each horse's pseudo-count of wins before the first race.

        Args:
            implied: The probabilities that the odds imply.
        """
        return np.ones(len(implied))

    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        prior = self.prior(implied)
        return (wins + prior) / float(wins[0].sum() + prior.sum())

    def play(self, wins: Ints, odds: Floats, winners: Ints) -> Floats:
        if has_take(odds) or not is_plain_laplace(self):
            return super().play(wins, odds, winners)
        growth, products = np.zeros(len(wins)), np.ones(len(wins))
        compound(wins + self.prior(implied_probabilities(odds)), odds, winners, products, growth)
        return growth + np.log(products)


class ModifiedLaplace(Laplace):
    """Laplace's rule with a prior centred on the bookmaker's probabilities.

    Args:
        tau: The prior's weight in races, beyond one for each horse. The default is 0.
        epsilon: How far the odds are known to be from the truth, from 0 to 1. The prior is then
            centred on `prior_mean`. By default it is centred on the odds.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import ModifiedLaplace, replay
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, ModifiedLaplace(tau=5)).next_stakes([2, 2]).round(3).tolist()
        [0.55, 0.45]
    """

    def __init__(self, tau: float = 0.0, epsilon: float | None = None) -> None:
        self.tau = number("tau", tau, at_most=1e15)
        if epsilon is not None:
            epsilon = number("epsilon", epsilon, at_least=0, at_most=1)
        self.epsilon = epsilon

    def prior(self, implied: Floats) -> Floats:
        if self.tau <= -len(implied):
            raise ParameterError(
                f"tau must be above minus the number of horses, {-len(implied)}, not {self.tau:g}."
            )
        mean = mean_given_odds(tuple(implied), self.epsilon) if self.epsilon else implied
        return (self.tau + len(implied)) * mean


def is_plain_laplace(learner: object) -> bool:
    """Whether it estimates and bets as `Laplace` does, so that its prior determines its bets."""
    methods = ("estimate", "observe", "bet")
    return all(getattr(type(learner), name, None) is getattr(Laplace, name) for name in methods)


@kernel
def compound(counts: Floats, odds: Floats, winners: Ints, products: Floats, logs: Floats) -> None:
    """With all wealth staked only the winner's stake matters, and a product saves a logarithm."""
    total = counts[0].sum()
    for race in range(len(winners)):
        share = 1 / (total + race)
        for trial in range(len(counts)):
            horse = np.uintp(winners[race, trial])  # unsigned, to skip the test for a negative
            product = products[trial] * (counts[trial, horse] * odds[horse] * share)
            counts[trial, horse] += 1
            if not 1e-150 < product < 1e150:
                logs[trial] += math.log(product)
                product = 1.0
            products[trial] = product
