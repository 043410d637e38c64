"""Run a learner through a record of real races, and ask it for the next stakes."""

from copy import deepcopy

import numpy as np
import pandas as pd

from backtester.arrays import read_only
from backtester.errors import ParameterError
from backtester.games import inputs
from backtester.games.learners import TauMixture
from backtester.games.learners.learner import (
    LearnerLike,
    fresh_copy,
    naming_failures,
    realized_growth,
)
from backtester.games.record import RaceRecord, Source, read_races


def replay(record: "RaceRecord | Source", learner: "LearnerLike | None" = None) -> "Replay":
    """Bet on each race of a record at its own odds, knowing only the winners before it.

    Every learner takes each horse's chance to be constant.

    Args:
        record: What `read_races` returns, or a file or DataFrame that it reads.
        learner: A `Learner`, or a function of wins and implied probabilities. The default is
            `TauMixture()`.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import Laplace, replay
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, Laplace()).next_stakes([2, 2]).round(3).tolist()
        [0.6, 0.4]
    """
    record = record if isinstance(record, RaceRecord) else read_races(record)
    return Replay(record, TauMixture() if learner is None else learner)


class Replay:
    """A learner's bets on a record.

    `chances` and `stakes` are race × horse, and `log_wealth` starts at zero.

    Args:
        record: What `read_races` returns.
        learner: A `Learner`, or a function of wins and implied probabilities.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import Laplace, Replay, read_races
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> Replay(read_races(record), Laplace()).stakes["Ash"].round(3).tolist()
        [0.5, 0.667, 0.75]
    """

    def __init__(self, record: RaceRecord, learner: LearnerLike) -> None:
        odds = np.ascontiguousarray(record.odds, float)
        self.record, self.learner = record, fresh_copy(learner, 1, odds.shape[1])
        wins = np.zeros((1, odds.shape[1]), np.int64)
        self._wins = read_only(wins.view())
        chances, stakes = np.empty((2, *odds.shape))
        growth = np.zeros(len(odds) + 1)
        for race, winner in enumerate(record.winners[:, None]):
            with naming_failures(self.learner):
                chances[race : race + 1], staked = self.learner.bet(self._wins, odds[race])
                self.learner.observe(winner)
            stakes[race] = staked[0]
            growth[race + 1] = realized_growth(staked, odds[race], winner)[0]
            wins[0, winner] += 1
        self.chances = pd.DataFrame(chances, record.odds.index, record.odds.columns)
        self.stakes = pd.DataFrame(stakes, record.odds.index, record.odds.columns)
        self.log_wealth = pd.Series(growth.cumsum(), name="log_wealth").rename_axis("race")

    def next_race(self, odds: "inputs.Numbers | None" = None) -> pd.DataFrame:
        """Each horse's wins, odds, estimated chance and stake for the next race.

        Args:
            odds: Decimal odds, in order or by name. By default, those of a last race without a
                winner.
        """
        if (odds := self.record.next_odds if odds is None else odds) is None:
            raise ParameterError(
                "Give the next race's odds, or end the record with a race that has no winner yet."
            )
        horses = list(self.record.odds.columns)
        if len(inputs.vector("odds", odds, horses)) != len(horses):
            raise ParameterError(f"Give odds for each of {horses}, not for {len(odds)} horses.")
        prices = inputs.decimal_odds(odds, horses)
        with naming_failures(self.learner):
            chances, stakes = deepcopy(self.learner).bet(self._wins, prices)
        columns = {"wins": self._wins[0], "odds": prices, "chance": chances[0], "stake": stakes[0]}
        return pd.DataFrame(columns, pd.Index(horses, name="horse"))

    def next_stakes(self, odds: "inputs.Numbers | None" = None) -> "pd.Series[float]":
        """The full Kelly fractions of wealth for the next race.

        Args:
            odds: As `next_race` takes them.
        """
        return self.next_race(odds)["stake"]

    def __repr__(self) -> str:
        wealth = self.log_wealth.iloc[-1]
        return f"{self.learner!r}: log wealth {wealth:+.3f} after {len(self.stakes):,} races"
