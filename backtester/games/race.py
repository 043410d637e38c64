"""Kelly's horse race, where each horse's chance of winning is known."""

import math
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats, for_kernel
from backtester.compiled import kernel, step
from backtester.errors import ParameterError, number, whole
from backtester.games import inputs
from backtester.games.inputs import Numbers


class RaceGrowth(NamedTuple):
    """Growth with all wealth staked is `bookmaker_error − gambler_error − take`."""

    bookmaker_error: float
    """KL(p ‖ r), for the probabilities r that the odds imply."""
    gambler_error: float
    """KL(p ‖ b), for the stakes b."""
    take: float
    """ln Σ1/odds: zero at fair odds, and negative at favourable ones."""


def race_kelly(p: Numbers, odds: Numbers) -> Any:
    """The fractions of wealth to stake on each horse for the fastest growth. The rest is kept.

    At fair or favourable odds they are `p`. Under a track take only the best-priced horses are
    backed, and none unless some p × odds is above one.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.

    Example:
        >>> from backtester.games import race_kelly
        >>> race_kelly([0.5, 0.3, 0.2], [2.4, 3.2, 3.0]).round(3).tolist()
        [0.192, 0.069, 0.0]
    """
    chances, prices = inputs.field(p, odds)
    return inputs.labelled(kelly_stakes(chances[None], prices)[0], inputs.names_of(p, odds))


def race_growth(p: Numbers, odds: Numbers, stakes: "Numbers | None" = None) -> float:
    """The expected log growth of wealth in one race.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        stakes: The fraction of wealth on each horse. The default is Kelly's.

    Example:
        >>> from backtester.games import race_growth
        >>> round(race_growth([0.5, 0.3, 0.2], [2.4, 3.2, 3.0]), 4)
        0.0183
    """
    chances, prices = inputs.field(p, odds)
    if stakes is None:
        stakes = kelly_stakes(chances[None], prices)[0]
    row = _stakes(stakes, len(prices), inputs.names_of(p, odds))
    return float(expectation(chances, log_payouts(row, prices)))


def race_divergences(p: Numbers, odds: Numbers, stakes: Numbers) -> RaceGrowth:
    """The expected log growth, split into two Kullback-Leibler divergences and the track take.

    Wealth that is not staked counts as spread so that it comes back whichever horse wins.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        odds: Each horse's decimal odds, the whole payout on a stake of 1.
        stakes: The fraction of wealth on each horse.

    Example:
        >>> from backtester.games import race_divergences
        >>> parts = race_divergences([0.6, 0.4], [2, 2], stakes=[0.6, 0.4])
        >>> round(parts.bookmaker_error, 4), parts.gambler_error, parts.take
        (0.0201, 0.0, 0.0)
    """
    chances, prices = inputs.field(p, odds)
    row = _stakes(stakes, len(prices), inputs.names_of(p, odds))
    spread = row + max(1 - row.sum(), 0) / prices
    return RaceGrowth(
        float(divergence(chances, implied_probabilities(prices))),
        float(divergence(chances, spread / spread.sum())),
        math.log((1 / prices).sum() / spread.sum()),
    )


def kl_divergence(p: Numbers, q: Numbers) -> float:
    """The Kullback-Leibler divergence Σ p·ln(p/q), in nats.

    Args:
        p: The true probabilities.
        q: The probabilities that stand in for them.

    Example:
        >>> from backtester.games import kl_divergence
        >>> round(kl_divergence([0.6, 0.4], [0.5, 0.5]), 4)
        0.0201
    """
    first, second = inputs.probabilities("p", p), inputs.probabilities("q", q, inputs.names_of(p))
    if len(first) != len(second):
        raise ParameterError(f"p has {len(first)} probabilities but q has {len(second)}.")
    return float(divergence(first, second))


def null_strategy(odds: Numbers) -> Any:
    """The bookmaker's own probabilities. Staked, they pay the same whichever horse wins.

    Args:
        odds: Each horse's decimal odds, the whole payout on a stake of 1.

    Example:
        >>> from backtester.games import null_strategy
        >>> null_strategy([2, 4, 4]).tolist()
        [0.5, 0.25, 0.25]
    """
    names = inputs.names_of(odds)
    return inputs.labelled(implied_probabilities(inputs.decimal_odds(odds, names)), names)


def random_field(horses: int = 10, seed: int = 0) -> Floats:
    """Chances drawn uniformly from all that sum to one.

    Args:
        horses: How many run. The default is 10.
        seed: Of the random numbers. The default is 0.

    Example:
        >>> from backtester.games import random_field
        >>> p = random_field(horses=4, seed=1)
        >>> len(p), round(float(p.sum()), 9)
        (4, 1.0)
    """
    horses = whole("horses", horses, at_least=2, at_most=inputs.MAX_HORSES)
    return generator(seed, "field").dirichlet(np.ones(horses))


def bookmaker(p: Numbers, epsilon: float, *, take: float = 0.0, seed: int = 0) -> Any:
    """Odds that imply (1 − ε)p + εη for a uniformly random η, and keep `take` of each stake.

    Args:
        p: Each horse's chance of winning, as a list, dict or Series that sums to one.
        epsilon: The bookmaker's error ε, from 0 (none) to 1 (odds unrelated to `p`).
        take: The share of all stakes that the track keeps: 0.15 is 15%. The default is 0.
        seed: Of the random numbers. The default is 0.

    Example:
        >>> from backtester.games import bookmaker
        >>> bookmaker([0.5, 0.25, 0.25], epsilon=0, take=0.1).tolist()
        [1.8, 3.6, 3.6]
    """
    chances = inputs.probabilities("p", p)
    epsilon = number("epsilon", epsilon, at_least=0, at_most=1)
    take = number("take", take, at_least=-1, at_most=0.99, hint="It is a fraction: 15% is 0.15.")
    noise = generator(seed, "bookmaker").dirichlet(np.ones(len(chances)))
    with np.errstate(divide="ignore"):
        odds = (1 - take) / ((1 - epsilon) * chances + epsilon * noise)
    return inputs.labelled(inputs.decimal_odds(odds), inputs.names_of(p))


def generator(seed: int, purpose: str) -> np.random.Generator:
    """One seed gives independent draws to each purpose."""
    seed = whole("seed", seed, at_least=0, at_most=2**64 - 1)
    return np.random.default_rng([seed, *purpose.encode()])


def implied_probabilities(odds: Floats) -> Floats:
    inverse: Floats = 1 / odds
    return inverse / float(inverse.sum())


def has_take(odds: Floats) -> bool:
    return bool((1 / odds).sum() > 1 + 1e-9)


def riskless_growth(odds: Floats) -> float:
    """The growth of the null strategy: zero, unless the odds are favourable."""
    return max(-math.log((1 / odds).sum()), 0.0)


def expectation(p: Floats, values: Floats) -> Any:
    """Σ p·values over horses. A horse with p = 0 adds nothing, even where its value is −∞."""
    if not p.all():
        values = np.where(p > 0, values, 0.0)
    return np.einsum("...i,...i", p, values)


def divergence(p: Floats, q: Floats) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.maximum(expectation(p, np.log(p / q)), 0.0)


def cash_fraction(stakes: Floats) -> Any:
    """The share of wealth that is not staked. A remainder within rounding error is zero."""
    rest = 1 - stakes @ np.ones(stakes.shape[-1])
    return rest * (rest > 1e-12)


def log_payouts(stakes: Floats, odds: Floats) -> Floats:
    """The log of the factor on wealth, should each horse win."""
    with np.errstate(divide="ignore"):
        return np.log(cash_fraction(stakes)[..., None] + stakes * odds)  # type: ignore[no-any-return]


def kelly_stakes(chances: Floats, odds: Floats) -> Floats:
    """`race_kelly` for each row of `chances`."""
    if not has_take(odds):
        return chances
    stakes = np.empty(chances.shape)
    solve_kelly_stakes(for_kernel(chances), for_kernel(odds), for_kernel(1 / odds), stakes)
    return stakes


@kernel
def solve_kelly_stakes(chances: Floats, odds: Floats, inverse: Floats, stakes: Floats) -> None:
    for row in range(len(chances)):
        cash = reserve_rate(chances[row], odds, inverse)
        for horse in range(len(odds)):
            stakes[row, horse] = max(chances[row, horse] - cash * inverse[horse], 0.0)


@step
def reserve_rate(p: Floats, odds: Floats, inverse: Floats) -> float:
    """Kelly's reserve rate, the share of wealth kept. Horses with p × odds above it are backed."""
    cash = 1.0
    while True:
        unbacked, covered = 0.0, 0.0
        for horse in range(len(p)):
            backed = p[horse] * odds[horse] > cash
            covered += inverse[horse] * backed
            unbacked += p[horse] * (not backed)
        if covered >= 1 or not unbacked / (1 - covered) < cash:
            return cash
        cash = unbacked / (1 - covered)


def _stakes(stakes: Numbers, horses: int, names: inputs.Names) -> Floats:
    row = inputs.vector("stakes", stakes, names)
    inputs.check_each("stakes", row, row >= 0, "A stake cannot be negative.")
    if len(row) != horses or row.sum() > 1 + inputs.ROUNDING:
        raise ParameterError(
            f"stakes must be {horses} fractions of wealth that sum to one at most, "
            f"not {len(row)} that sum to {row.sum():.7g}."
        )
    return row
