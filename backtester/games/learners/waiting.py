"""Stay out until the learning time, as estimated from the races so far (Proietti §2.1.3)."""

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.errors import ParameterError
from backtester.games.learners.laplace import Laplace
from backtester.games.learners.learner import Learner
from backtester.games.race import divergence


class Waiting(Learner):
    """Plays the null strategy until t ≥ (M − 1)/(2D) − 2τ, for its own estimate of the edge D.

    Noise inflates that estimate, so it often plays where there is no edge at all.

    Args:
        learner: What it plays as from then on: `Laplace()`, the default, or `ModifiedLaplace(...)`.
        recheck: Whether it stops again whenever the condition fails. The default is False.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import Waiting, replay
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, Waiting()).next_stakes([2, 2]).round(3).tolist()
        [0.5, 0.5]
    """

    def __init__(self, learner: Laplace | None = None, recheck: bool = False) -> None:
        self.learner = Laplace() if learner is None else learner
        if not isinstance(self.learner, Laplace):
            raise ParameterError(
                f"Waiting needs the learning time of Laplace() or ModifiedLaplace(), "
                f"not {learner!r}."
            )
        self.recheck = bool(recheck)

    def start(self, trials: int, horses: int) -> None:
        self.playing = np.zeros(trials, bool)
        self.learner.start(trials, horses)

    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        chances = self.learner.estimate(wins, implied)
        if self.playing.all() and not self.recheck:
            return chances
        evidence = 2 * divergence(chances, implied) * (wins[0].sum() + 2 * self.learner.tau)
        learnt = evidence >= len(implied) - 1
        self.playing = learnt if self.recheck else self.playing | learnt
        return np.where(self.playing[:, None], chances, implied)

    def observe(self, winners: Ints) -> None:
        self.learner.observe(winners)
