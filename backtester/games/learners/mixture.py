"""A mixture of modified Laplace gamblers, which needs no choice of τ."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.errors import ParameterError
from backtester.games.inputs import vector
from backtester.games.learners.laplace import ModifiedLaplace
from backtester.games.learners.learner import Learner, realized_growth

TAUS = (0.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 1e5, 1e6)


class TauMixture(Learner):
    """Splits the starting wealth equally among J modified Laplace gamblers, and never rebalances.

    On every path its log wealth is within ln J of the best of them.

    Args:
        taus: Each gambler's τ, in races. The default is ten values from 0 to 10⁶.
        epsilon: How far the odds are known to be from the truth, from 0 to 1. The prior is then
            centred on `prior_mean`. By default it is centred on the odds.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import TauMixture, replay
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, TauMixture()).next_stakes([2, 2]).round(3).tolist()
        [0.512, 0.488]
    """

    def __init__(self, taus: Sequence[float] = TAUS, epsilon: float | None = None) -> None:
        self.taus, self.epsilon = tuple(vector("taus", taus).tolist()), epsilon
        if not 1 <= len(self.taus) <= 100:
            raise ParameterError(f"taus must hold from 1 to 100 values, not {len(self.taus)}.")
        self.members = [ModifiedLaplace(tau, epsilon) for tau in self.taus]

    def __repr__(self) -> str:
        return "TauMixture()" if self.taus == TAUS and not self.epsilon else super().__repr__()

    def start(self, trials: int, horses: int) -> None:
        self.log_shares = np.full((len(self.taus), trials), -np.log(len(self.taus)))

    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        return self._pooled([member.estimate(wins, implied) for member in self.members])

    def bet(self, wins: Ints, odds: Floats) -> tuple[Floats, Floats]:
        # Under a take, the pooled stakes keep the bound; Kelly on the pooled chances would not.
        chances, stakes = zip(*(member.bet(wins, odds) for member in self.members), strict=True)
        self.staked, self.odds = stakes, odds
        return self._pooled(chances), self._pooled(stakes)

    def observe(self, winners: Ints) -> None:
        self._grow([realized_growth(stakes, self.odds, winners) for stakes in self.staked])

    def play(self, wins: Ints, odds: Floats, winners: Ints) -> Floats:
        if type(self) is not TauMixture:
            return super().play(wins, odds, winners)
        return self._grow([member.play(wins, odds, winners) for member in self.members])

    def _pooled(self, rows: Sequence[Floats]) -> Floats:
        return np.einsum("jt,jth->th", np.exp(self.log_shares), rows)  # type: ignore[no-any-return]

    def _grow(self, growths: Sequence[Floats]) -> Floats:
        """Update each member's share of the wealth, and return the log growth of the whole."""
        grown = self.log_shares + growths
        best = grown.max(axis=0)
        whole: Floats = best + np.log(np.exp(grown - best).sum(axis=0))
        self.log_shares = grown - whole
        return whole
