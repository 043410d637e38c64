"""What a learner is: one method, from past wins and today's odds to each horse's chance."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np

from backtester.arrays import Floats, Ints, read_only
from backtester.contracts.component import Component
from backtester.contracts.plugins import users_file
from backtester.errors import BacktestError, ParameterError, blame
from backtester.games.inputs import ROUNDING
from backtester.games.race import (
    cash_fraction,
    implied_probabilities,
    kelly_stakes,
    riskless_growth,
)

LearnerLike: TypeAlias = "Learner | Callable[[Ints, Floats], Any]"


class Learner(Component, ABC):
    """A gambler who estimates the chances from past races, and stakes as Kelly would on them.

    A subclass writes `estimate` and, if it keeps state, `start` and `observe`. Trials run side by
    side, so arrays are trial × horse. A record of real races is one trial.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import Learner, replay
        >>> class Even(Learner):
        ...     def estimate(self, wins, implied):
        ...         return [0.5, 0.5]
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, Even()).next_stakes([2, 2]).tolist()
        [0.5, 0.5]
    """

    def start(self, trials: int, horses: int) -> None:
        """Called before the first race, on a copy of the learner.

        Args:
            trials: How many run side by side.
            horses: How many are in each race.
        """

    @abstractmethod
    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        """Each horse's chance in the next race. It may be called more than once for a race.

        Args:
            wins: Each horse's wins in the past races, as trial × horse.
            implied: The probabilities that the odds imply.
        """

    def observe(self, winners: Ints) -> None:
        """Called after each race.

        Args:
            winners: The horse that won it in each trial, by position.
        """

    def bet(self, wins: Ints, odds: Floats) -> tuple[Floats, Floats]:
        """The estimated chances, and the Kelly stakes for them.

        Args:
            wins: Each horse's wins in the past races, as trial × horse.
            odds: Each horse's decimal odds, the whole payout on a stake of 1.
        """
        chances = self._checked(self.estimate(wins, implied_probabilities(odds)), wins)
        return chances, kelly_stakes(chances, odds)

    def play(self, wins: Ints, odds: Floats, winners: Ints) -> Floats:
        """Each trial's log growth over several races.

        Args:
            wins: Each horse's wins in the past races, as trial × horse.
            odds: Each horse's decimal odds, the whole payout on a stake of 1.
            winners: Of those races, as race × trial.
        """
        wins, trials, growth = wins.copy(), np.arange(len(wins)), np.zeros(len(wins))
        past = read_only(wins.view())
        for won in winners:
            _, stakes = self.bet(past, odds)
            growth += realized_growth(stakes, odds, won)
            self.observe(won)
            wins[trials, won] += 1
        return growth

    def _checked(self, estimate: Any, wins: Ints) -> Floats:
        try:
            chances = np.broadcast_to(np.asarray(estimate, float), wins.shape)
        except (TypeError, ValueError):
            raise ParameterError(
                f"{self!r} must return an array of trial × horse, {wins.shape}, "
                f"not {estimate!r:.60}."
            ) from None
        totals = chances @ np.ones(wins.shape[1])
        if not (chances.min() >= 0 and np.abs(totals - 1).max() <= ROUNDING):
            raise ParameterError(
                f"{self!r}, after {wins[0].sum():,} races, gave chances as low as "
                f"{chances.min():g} that sum to between {totals.min():.7g} and {totals.max():.7g}. "
                "Each trial's must be from 0 to 1, and sum to one."
            )
        return chances / totals[:, None]  # type: ignore[no-any-return]


class Null(Learner):
    """Takes the bookmaker's probabilities as true, and so neither wins nor loses at fair odds.

    Example:
        >>> import pandas as pd
        >>> from backtester.games import Null, replay
        >>> record = pd.DataFrame({"winner": ["Ash", "Ash", "Bay"], "Ash": 2.0, "Bay": 2.0})
        >>> replay(record, Null()).next_stakes([2, 2]).round(3).tolist()
        [0.5, 0.5]
    """

    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        return implied

    def play(self, wins: Ints, odds: Floats, winners: Ints) -> Floats:
        if type(self) is not Null:
            return super().play(wins, odds, winners)
        return np.full(len(wins), len(winners) * riskless_growth(odds))


class FunctionLearner(Learner):
    """A function of `wins` and `implied`."""

    def __init__(self, function: Callable[[Ints, Floats], Floats]) -> None:
        self.function = function

    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        return self.function(wins, implied)

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))


def realized_growth(stakes: Floats, odds: Floats, winners: Ints) -> Floats:
    """Each trial's log growth in one race."""
    paid = stakes[np.arange(len(stakes)), winners] * odds[winners]
    with np.errstate(divide="ignore"):
        return np.log(cash_fraction(stakes) + paid)  # type: ignore[no-any-return]


def fresh_copy(learner: LearnerLike, trials: int, horses: int) -> Learner:
    """A fresh copy, so that a run never changes the object it was given."""
    if isinstance(learner, type) or not (isinstance(learner, Learner) or callable(learner)):
        raise ParameterError(
            "A learner is an object such as Laplace(), or a function of wins and implied, "
            f"not {learner!r:.60}."
        )
    fresh = deepcopy(learner) if isinstance(learner, Learner) else FunctionLearner(learner)
    with naming_failures(fresh):
        fresh.start(trials, horses)
    return fresh


@contextmanager
def naming_failures(learner: Learner) -> Iterator[None]:
    """Name the learner that failed, and the line of the user's own file."""
    try:
        yield
    except BacktestError:
        raise
    except Exception as error:
        raise BacktestError(f"{learner!r} {blame(error, users_file(error))}") from error
