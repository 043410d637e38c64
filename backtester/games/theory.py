"""What learning costs the Laplace gamblers, without simulation. The odds must have no take."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from backtester.arrays import Floats
from backtester.errors import ParameterError, whole
from backtester.games import inputs
from backtester.games.inputs import Numbers
from backtester.games.learners.laplace import Laplace, ModifiedLaplace, is_plain_laplace
from backtester.games.race import divergence, expectation, has_take, implied_probabilities

LONGEST = 10**7  # races; past it the learning time's formula is as good as the exact sum


def expected_regret(
    p: Numbers, odds: Numbers, learner: Laplace, races: int, *, exact: bool = True
) -> float:
    """The mean log wealth by which a learner trails Kelly.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        learner: `Laplace()` or `ModifiedLaplace(...)`.
        races: How many are run.
        exact: By default True. False gives the asymptote, (M − 1)/2·ln(t/2πe) − ½Σln p − ln
            Dirichlet(p; prior).

    Example:
        >>> from backtester.games import Laplace, expected_regret
        >>> round(expected_regret([0.6, 0.4], [2, 2], Laplace(), races=1), 4)
        0.0201
    """
    from scipy.special import gammaln

    chances, _, prior = _checked_inputs(p, odds, learner)
    races = whole("races", races, at_least=0 if exact else 1)
    if exact:
        gained = _binomial_means(
            chances, races, lambda wins, horse: _log_rising(prior[horse], wins)
        )
        staked = gained.sum() - _log_rising(prior.sum(), np.array([races]))[0]
        return float(races * expectation(chances, np.log(chances.clip(1e-300))) - staked)
    inputs.check_each("p", chances, chances > 0, "The asymptote needs every horse to win at times.")
    logs = np.log(chances)
    density = gammaln(prior.sum()) - gammaln(prior).sum() + (prior - 1) @ logs
    fitting = (len(chances) - 1) / 2 * math.log(races / (2 * math.pi * math.e))
    return float(fitting - logs.sum() / 2 - density)


def expected_growth(p: Numbers, odds: Numbers, learner: Laplace, seen: int) -> float:
    """A learner's expected log growth in one race.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        learner: `Laplace()` or `ModifiedLaplace(...)`.
        seen: How many races it has seen before that one.

    Example:
        >>> from backtester.games import Laplace, expected_growth
        >>> round(expected_growth([0.6, 0.4], [2, 2], Laplace(), seen=1000), 4)
        0.0196
    """
    chances, prices, prior = _checked_inputs(p, odds, learner)
    return _growth(chances, prices, prior, whole("seen", seen, at_least=0))


def learning_time(p: Numbers, odds: Numbers, learner: Laplace, *, exact: bool = False) -> float:
    """The number of races after which a learner is expected to beat the null strategy in the next.

    Losses stop there, and are won back later. It is infinite where the bookmaker is right.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        learner: `Laplace()` or `ModifiedLaplace(...)`.
        exact: Whether to use the binomial law of the wins. The default is the formula max(0, (M −
            1)/(2D) − 2τ), with D = KL(p ‖ implied).

    Example:
        >>> from backtester.games import Laplace, learning_time
        >>> round(learning_time([0.6, 0.4], [2, 2], Laplace()), 1)
        24.8
    """
    chances, prices, prior = _checked_inputs(p, odds, learner)
    implied = implied_probabilities(prices)
    if (edge := float(divergence(chances, implied))) < 1e-15:
        return math.inf
    plain = (len(chances) - 1) / (2 * edge)
    if not exact or plain > LONGEST:
        return max(0.0, plain - 2 * learner.tau)
    latest = 4 * plain + 10 * len(chances)
    return _crossing_time(lambda seen: _growth(chances, 1 / implied, prior, seen) > 1e-15, latest)


def best_tau(p: Numbers, odds: Numbers, races: int) -> float:
    """The τ ≥ 0 that gives `ModifiedLaplace` the least expected regret, for known chances.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        races: How many are run.

    Example:
        >>> from backtester.games import best_tau
        >>> round(best_tau([0.6, 0.4], [2, 2], races=1000))
        23
    """
    from scipy.optimize import minimize_scalar

    def regret(scale: float) -> float:
        return expected_regret(p, odds, ModifiedLaplace(math.expm1(scale)), races)

    found = minimize_scalar(regret, bounds=(0, math.log(1e8)), options={"xatol": 1e-3})
    return math.expm1(found.x) if found.fun < regret(0) else 0.0


def has_theory(learner: object, odds: Floats) -> bool:
    return is_plain_laplace(learner) and not has_take(odds)


def _checked_inputs(p: Numbers, odds: Numbers, learner: Laplace) -> tuple[Floats, Floats, Floats]:
    chances, prices = inputs.field(p, odds)
    if not has_theory(learner, prices):
        raise ParameterError(
            "The formulas cover Laplace() and ModifiedLaplace() where Σ1/odds is one at most, not "
            f"{learner!r} where it is {(1 / prices).sum():.7g}. Measure it with simulate_races."
        )
    return chances, prices, learner.prior(implied_probabilities(prices))


def _growth(chances: Floats, odds: Floats, prior: Floats, seen: int) -> float:
    payout = odds / (seen + prior.sum())
    logs = _binomial_means(chances, seen, lambda wins, h: np.log((wins + prior[h]) * payout[h]))
    return float(chances @ logs)


def _binomial_means(chances: Floats, races: int, value: Callable[..., Floats]) -> Floats:
    """For each horse, the mean of `value(wins, horse)` over its binomial number of wins."""
    from scipy.special import gammaln, xlog1py, xlogy

    means = np.empty(len(chances))
    for horse, chance in enumerate(chances):
        centre, reach = races * chance, 9 * math.sqrt(races * chance * (1 - chance)) + 30
        wins = np.arange(max(0, int(centre - reach)), min(races, int(centre + reach)) + 1)
        logs = xlogy(wins, chance) + xlog1py(races - wins, -chance)
        logs -= gammaln(wins + 1) + gammaln(races - wins + 1)
        weights = np.exp(logs - logs.max())
        means[horse] = weights @ value(wins, horse) / weights.sum()
    return means


def _log_rising(start: Any, steps: Floats) -> Floats:
    """ln Γ(start + steps) − ln Γ(start), without the cancellation that a firm prior brings."""
    from scipy.special import gammaln

    if start < 1e6:
        return gammaln(start + steps) - gammaln(start)  # type: ignore[no-any-return]
    return (start + steps - 0.5) * np.log1p(steps / start) + steps * (math.log(start) - 1)  # type: ignore[no-any-return]


def _crossing_time(ahead: Callable[[int], bool], latest: float) -> float:
    """The first time from which `ahead` stays true. Early on it can turn more than once."""
    while not ahead(high := int(latest)):
        if (latest := latest * 4) > 100 * LONGEST:
            return math.inf
    while ahead(low := int(high * 0.8)):
        if not (high := low):
            return 0.0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if ahead(middle) else (middle, high)
    return float(high)
