"""The horse race against a NumPy loop that is vectorised over trials, and the theses' rebuild."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from timing import (
    median_time,
    race,
    run_rows,
    warm_time,
)

from backtester.games import Laplace, ModifiedLaplace, bookmaker, random_field, simulate_races
from backtester.games.race import generator
from backtester.theses import reproduce

P = random_field(10)
ODDS = bookmaker(P, 0.1)


def ours(learners, races=10_000, trials=1_000):
    """It also measures Kelly, regret and expected growth, which the loop does not."""
    return simulate_races(P, ODDS, learners, races=races, trials=trials).final.to_numpy().T[1:]


def numpy_loop(learners, races=10_000, trials=1_000):
    """As fast as we could make it: it works out the winner's stake alone."""
    random, bounds, rows = generator(0, "races"), P.cumsum()[:-1], np.arange(trials) * len(P)
    priors = [learner.prior(1 / ODDS) for learner in learners]
    wins, logs = np.zeros(trials * len(P)), np.zeros((len(learners), trials))
    for run in range(races):
        winners = bounds.searchsorted(random.random(trials), side="right")
        places, odds = rows + winners, ODDS[winners]
        won = wins[places]
        for log, prior in zip(logs, priors, strict=True):
            log += np.log((won + prior[winners]) * odds / (run + prior.sum()))
        wins[places] = won + 1
    return logs


def against_numpy(name, *learners):
    work, theirs = f"1,000 × 10,000 races, {name}", partial(numpy_loop, learners)
    race(work, partial(ours, learners), "NumPy loop", lambda: median_time(theirs), 3, atol=1e-8)


def both_theses():
    """Without BACKTESTER_PRICES, the market examples are left out."""
    with tempfile.TemporaryDirectory() as empty:
        began = time.perf_counter()
        reproduce(os.environ.get("BACKTESTER_PRICES") or empty).report(Path(empty) / "theses.html")
        return time.perf_counter() - began


def many_races(races):
    return warm_time(partial(ours, [Laplace()], races), 0)[0]


def large_jobs():
    for races in (10_000, 100_000):
        yield f"1,000 × {races:,} races", "games:many_races", races
    yield "Both theses reproduced", "games:both_theses"


ROWS = [
    (against_numpy, "Laplace", Laplace()),
    (against_numpy, "both Laplace learners", Laplace(), ModifiedLaplace(100)),
]

if __name__ == "__main__":
    run_rows(ROWS, sys.argv[1:])
