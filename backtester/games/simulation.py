"""Run learners through the same seeded races, thousands of trials side by side."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from backtester.arrays import Floats, Ints, read_only
from backtester.compiled import kernel
from backtester.errors import ParameterError, whole
from backtester.games import inputs
from backtester.games.comparison import KELLY, RaceComparison, TrialStatistics
from backtester.games.learners import Learner
from backtester.games.learners.learner import LearnerLike, fresh_copy, naming_failures
from backtester.games.race import expectation, generator, kelly_stakes, log_payouts

BLOCK = 2**16  # winners drawn at a time, which bounds the memory
MAX_RACES = 10**10  # over all trials
MAX_COUNTS = 10**7  # trials × horses
GUIDE_SIZE = 4096


def simulate_races(
    p: inputs.Numbers,
    odds: inputs.Numbers,
    learners: "LearnerLike | Iterable[LearnerLike] | Mapping[str, LearnerLike]",
    *,
    races: int = 1_000,
    trials: int = 1_000,
    seed: int = 0,
    points: int = 100,
) -> RaceComparison:
    """Measure learners against Kelly, who knows the chances. All see the same winners.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        learners: One learner, a list of them, or a dict of them by name.
        races: In each trial. The default is 1,000.
        trials: Independent runs of those races. The default is 1,000.
        seed: Of the random numbers. The default is 0.
        points: How many times the curves are recorded, closer together early on. The default is
            100.

    Example:
        >>> from backtester.games import Laplace, simulate_races
        >>> run = simulate_races([0.6, 0.4], [2, 2], Laplace(), races=100, trials=200)
        >>> run.table.index.tolist()
        ['Kelly', 'Laplace()']
    """
    chances, prices = inputs.field(p, odds)
    races, trials = _size(races, trials, len(chances))
    times = _times(races, whole("points", points, at_most=100_000))
    players = named_learners(learners, trials, len(chances))
    kelly = log_payouts(kelly_stakes(chances[None], prices)[0], prices)
    kelly[chances == 0] = 0

    draws = WinnerSampler(chances, trials, seed)
    wins, coming = np.zeros((2, trials, len(chances)), np.int64)
    past = read_only(wins.view())
    statistics = {name: TrialStatistics(len(times), trials) for name in (KELLY, *players)}
    for point, time in enumerate(times):
        for winners in draws.until(time, coming):
            for name, player in players.items():
                with naming_failures(player):
                    statistics[name].log_wealth += player.play(past, prices, winners)
            wins[:] = coming
        ideal = statistics[KELLY].log_wealth = wins @ kelly
        statistics[KELLY].record(point, ideal, *np.full((2, 1), chances @ kelly))
        for name, player in players.items():
            with naming_failures(player):
                believed, stakes = player.bet(past, prices)
            logs = log_payouts(stakes, prices)
            statistics[name].record(
                point, ideal, expectation(chances, logs), expectation(believed, logs)
            )
    return RaceComparison(chances, prices, players, times, statistics)


def draw_winners(p: inputs.Numbers, *, races: int = 1_000, trials: int = 1, seed: int = 0) -> Ints:
    """The winners that `simulate_races` runs with the same arguments, as race × trial.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        races: In each trial. The default is 1,000.
        trials: Independent runs of those races. The default is 1.
        seed: Of the random numbers. The default is 0.

    Example:
        >>> from backtester.games import draw_winners
        >>> draw_winners([0.6, 0.4], races=5, trials=2).shape
        (5, 2)
    """
    chances = inputs.probabilities("p", p)
    races, trials = _size(races, trials, len(chances), most=10**8)
    wins = np.zeros((trials, len(chances)), np.int64)
    return np.concatenate(list(WinnerSampler(chances, trials, seed).until(races, wins)))


def named_learners(
    learners: "LearnerLike | Iterable[LearnerLike] | Mapping[str, LearnerLike]",
    trials: int,
    horses: int,
) -> dict[str, Learner]:
    """Fresh copies, each under the name it was given or else its own."""
    if isinstance(learners, Mapping):
        players = [(str(name), fresh_copy(one, trials, horses)) for name, one in learners.items()]
    else:
        several = isinstance(learners, Iterable) and not isinstance(learners, str)
        given: Any = learners if several else [learners]
        players = [(repr(one), one) for one in (fresh_copy(one, trials, horses) for one in given)]
    names = [KELLY, *(name for name, _ in players)]
    for name in (name for name in names if names.count(name) > 1):
        raise ParameterError(
            f"Two gamblers are called {name}. Drop one, or name them: {{'a': ..., 'b': ...}}."
        )
    return dict(players)


class WinnerSampler:
    """Winners in blocks. They are drawn race by race, so the blocks' lengths change nothing."""

    def __init__(self, chances: Floats, trials: int, seed: int) -> None:
        self.random, self.trials, self.time = generator(seed, "races"), trials, 0
        self.bounds = chances.cumsum()
        self.bounds[np.flatnonzero(chances)[-1] :] = 1
        self.guide = self.bounds.searchsorted(np.arange(GUIDE_SIZE) / GUIDE_SIZE, side="right")

    def until(self, time: int, wins: Ints) -> Iterator[Ints]:
        """Each block is counted into `wins` before it is handed out."""
        while self.time < time:
            length = min(time - self.time, max(BLOCK // self.trials, 1))
            uniforms = self.random.random((length, self.trials))
            winners = np.empty(uniforms.shape, np.int64)
            pick_winners(uniforms, self.bounds, self.guide, winners, wins)
            self.time += length
            yield read_only(winners)


@kernel
def pick_winners(uniforms: Floats, bounds: Floats, guide: Ints, winners: Ints, wins: Ints) -> None:
    """`guide` holds the first horse that each slice of [0, 1) can give, so searches are rare."""
    for race in range(len(uniforms)):
        for trial in range(len(wins)):
            uniform = uniforms[race, trial]
            horse = np.uintp(guide[np.uint32(uniform * GUIDE_SIZE)])
            while uniform >= bounds[horse]:
                horse += np.uintp(1)
            winners[race, trial] = horse
            wins[trial, horse] += 1


def _size(races: int, trials: int, horses: int, most: int = MAX_RACES) -> tuple[int, int]:
    races, trials = whole("races", races), whole("trials", trials, at_most=MAX_COUNTS // horses)
    if races * trials > most:
        raise ParameterError(f"races × trials is {races * trials:,}, and may be {most:,} at most.")
    return races, trials


def _times(races: int, points: int) -> Ints:
    """From 0 to `races`, in steps that grow steadily from one race."""
    steps = np.arange(min(points, races) + 1)
    return steps + (races - steps[-1]) * steps**2 // steps[-1] ** 2  # type: ignore[no-any-return]
