"""The best setting on each window, from no later bar."""

import math
from contextlib import suppress

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.engine.clock import Clock
from backtester.errors import LookAheadError
from backtester.research.sweeps.folds import BarRange
from backtester.research.sweeps.runner import Runner
from backtester.research.sweeps.study import Study, failure_reason

CRITERIA = ("sharpe", "sortino", "calmar", "cagr", "total_return", "max_drawdown")
CASH = -1  # in place of a setting's number


class Ranking:
    """The best of some settings on each window, and each setting's mean score and error."""

    def __init__(self, windows: int) -> None:
        self.chosen: Ints = np.full(windows, CASH)
        self.scores = np.full(windows, -np.inf)
        self.means: dict[int, float] = {}  # each setting's score, over its windows
        self.errors: dict[int, str] = {}
        self.stops: dict[int, int] = {}  # the bar on which a setting failed
        self.varied: set[str] = set()  # the options that any setting sets

    def enter(self, numbers: Ints | int, scores: Floats) -> None:
        """A tie goes to the earlier setting, whichever finished first."""
        better = (scores > self.scores) | ((scores == self.scores) & (numbers < self.chosen))
        better &= scores > -np.inf
        self.chosen = np.where(better, numbers, self.chosen)
        self.scores = np.where(better, scores, self.scores)

    def update(self, other: "Ranking") -> None:
        self.enter(other.chosen, other.scores)
        self.means |= other.means
        self.errors |= other.errors
        self.stops |= other.stops
        self.varied |= other.varied


def rank_settings(runner: Runner, spans: list[BarRange], criterion: str, numbers: Ints) -> Ranking:
    """Each setting trades a paper account through all the bars, and each window reads its part."""
    study, ranking = runner.study, Ranking(len(spans))
    for number in numbers.tolist():
        clock: Clock | None
        try:
            strategy = runner.prepare(number)
            ranking.varied |= strategy.options.keys()
            clock = runner.run(strategy, runner.setup.first)
        except Exception as error:
            ranking.errors[number] = failure_reason(error)
            clock = None if isinstance(error, LookAheadError) else until_failure(study, number)
            ranking.stops[number] = clock.bar if clock else 0
        if clock is not None:
            scores = window_scores(clock, runner.setup.first, spans, criterion)
            ranking.enter(number, scores)
            if len(known := scores[np.isfinite(scores)]):
                ranking.means[number] = float(known.mean())
    return ranking


def until_failure(study: Study, number: int) -> Clock | None:
    """The longest run that works. To drop a setting for a failure to come would be look-ahead."""
    clock = None
    with suppress(Exception):
        signal, sizer, options = study.strategy(number)
        setup = study.setup(options)
        good, bad = setup.first, setup.stop
        while bad - good > 1:
            setup.stop = (good + bad) // 2
            try:
                attempt = setup.clock(signal, sizer)
                attempt.run(setup.first, setup.stop)
                clock, good = attempt, setup.stop
            except Exception:
                bad = setup.stop
    return clock


def window_scores(clock: Clock, start: int, spans: list[BarRange], criterion: str) -> Floats:
    """−∞ where the setting has not begun, or has ended. While it warms up, it holds cash."""
    scores = np.full(len(spans), -np.inf)
    if clock.account is None:
        return scores
    history, cash = clock.history(start), clock.tape.cash_returns
    begins, ends = history.bars.start, history.bars.stop - (history.ruined or history.depleted)
    in_cash = np.cumprod(1 + cash[: begins + 1])
    values = np.append(history.capital * in_cash[:-1] / in_cash[-1], history.value)
    for window, span in enumerate(spans):
        if begins < span.last < ends:
            scores[window] = span.score(criterion, values)
    for window in np.flatnonzero(np.isnan(scores)).tolist():
        scores[window] = riskless_score(spans[window], values)
    return scores


def riskless_score(span: BarRange, values: Floats) -> float:
    """In place of a ratio with no risk to divide by. Interest on idle cash is no merit."""
    lead = values[span.last] / values[span.first] / np.prod(1 + span.timeline.cash) - 1
    return 0.0 if abs(lead) < 1e-9 else math.copysign(math.inf, lead)
