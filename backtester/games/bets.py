"""A bet with a few known outcomes, made again and again (Tang ch. 2)."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.errors import ParameterError, number, whole
from backtester.games import inputs
from backtester.games.race import generator
from backtester.games.simulation import draw_winners
from backtester.models.growth import growth_rate, kelly_fraction

MAX_BETS = 5 * 10**7  # over all trials, since every bankroll is kept
PERCENT = "It is a fraction: 51% is 0.51."


def binary_kelly(p: float, payoff: float = 1.0) -> float:
    """The Kelly fraction of wealth for a bet that is won or lost. Without an edge, zero.

    Args:
        p: The chance of winning: 0.51 is 51%.
        payoff: The profit on a winning stake of 1. The default is 1, or evens.

    Example:
        >>> from backtester.games import binary_kelly
        >>> round(binary_kelly(0.51), 4)
        0.02
    """
    p, payoff = _binary(p, payoff)
    return max(p - (1 - p) / payoff, 0.0)


class Bet:
    """A bet with known outcomes, made repeatedly. Its growth is log growth a bet.

    Args:
        outcomes: Each possible profit on a stake of 1, so that −1 loses the stake.
        probabilities: The chance of each outcome. They sum to one.

    Example:
        >>> from backtester.games import Bet
        >>> bet = Bet([3, 0, -1], [0.25, 0.25, 0.5])
        >>> round(bet.kelly, 4), round(bet.break_even, 4)
        (0.1111, 0.2324)
    """

    def __init__(self, outcomes: inputs.Numbers, probabilities: inputs.Numbers) -> None:
        names = inputs.names_of(outcomes, probabilities)
        profits = inputs.vector("outcomes", outcomes, names)
        chances = inputs.probabilities("probabilities", probabilities, names)
        rule = "An outcome is a profit of up to 1e12 on a stake of 1."
        inputs.check_each("outcomes", profits, np.abs(profits) <= 1e12, rule, names)
        if len(profits) != len(chances):
            raise ParameterError(
                f"There are {len(profits)} outcomes but {len(chances)} probabilities."
            )
        self.outcomes, self.probabilities = profits[chances > 0], chances[chances > 0]
        if self.outcomes.min() >= 0:
            raise ParameterError(
                "This bet cannot lose, so no stake is too large. Outcomes are profits on a stake "
                "of 1: losing it is -1."
            )
        self.mean = float(self.probabilities @ self.outcomes)
        self.variance = float(self.probabilities @ (self.outcomes - self.mean) ** 2)
        self.ruin_fraction = float(-1 / self.outcomes.min())
        """The fraction at which the worst outcome takes everything."""

    @classmethod
    def binary(cls, p: float, payoff: float = 1.0) -> "Bet":
        """A bet that wins its payoff or loses the stake.

        Args:
            p: The chance of winning.
            payoff: The profit on a winning stake of 1. The default is 1.
        """
        p, payoff = _binary(p, payoff)
        return cls([payoff, -1], [p, 1 - p])

    def growth(self, fraction: Any) -> Any:
        """The expected log growth, Σ p·ln(1 + fraction·outcome). It is −∞ if ruin is possible.

        Args:
            fraction: The share of wealth staked on each bet: 0.02 is 2%. It may be an array.
        """
        return self._logs(_fractions(fraction)) @ self.probabilities

    def approximate_growth(self, fraction: Any) -> Any:
        """f·mean − f²·variance/2, which is what sizing on prices assumes.

        Args:
            fraction: The share of wealth staked on each bet: 0.02 is 2%. It may be an array.
        """
        return growth_rate(_fractions(fraction), self.mean, self.variance)

    @cached_property
    def kelly(self) -> float:
        """The fraction of fastest growth. Without an edge, zero."""
        weighted = self.probabilities * self.outcomes
        return self._bisect(lambda f: (weighted / (1 + f * self.outcomes)).sum() > 0)

    @property
    def approximate_kelly(self) -> float:
        """mean / variance."""
        return kelly_fraction(self.mean, self.variance) if self.kelly else 0.0

    @cached_property
    def break_even(self) -> float:
        """The fraction at which growth ends: any more loses in the long run, despite the edge."""
        return self._bisect(lambda f: self.growth(f) > 0)

    def chance_of_loss(self, fraction: float, bets: int) -> float:
        """The chance of ending below the starting wealth.

        It is exact for two outcomes, and within about 0.002 for more.

        Args:
            fraction: The share of wealth staked on each bet: 0.02 is 2%.
            bets: How many are made.
        """
        logs, bets = self._logs(_fraction(fraction)).clip(-1e100), whole("bets", bets)
        if len(logs) == 2:
            from scipy.special import bdtr

            (lost, won), chance = np.sort(logs), self.probabilities[logs.argmax()]
            wins = np.arange(bets + 1)
            losing = int((wins * won + (bets - wins) * lost < -1e-12).sum())
            return float(bdtr(losing - 1, bets, chance)) if losing else 0.0
        random, rows = generator(0, "losses"), max(10**6 // len(logs), 1)
        draws = (
            random.multinomial(bets, self.probabilities, rows) for _ in range(0, 250_000, rows)
        )
        return float(np.mean([(counts @ logs < -1e-12).mean() for counts in draws]))

    def simulate(
        self, fraction: float, bets: int = 1_000, trials: int = 1, seed: int = 0, log: bool = False
    ) -> pd.DataFrame:
        """Bankrolls that start at 1, as bet × trial.

        Args:
            fraction: The share of wealth staked on each bet: 0.02 is 2%.
            bets: How many are made in each trial. The default is 1,000.
            trials: How many bankrolls. The default is 1.
            seed: Of the random numbers. The default is 0. One seed gives every fraction the same
                outcomes.
            log: Whether to give log wealth. The default is False.
        """
        logs = self._logs(_fraction(fraction))
        if whole("bets", bets) * whole("trials", trials) > MAX_BETS:
            raise ParameterError(f"bets × trials is {bets * trials:,}; the most is {MAX_BETS:,}.")
        paths = np.zeros((bets + 1, trials))
        drawn = draw_winners(self.probabilities, races=bets, trials=trials, seed=seed)
        np.cumsum(logs[drawn], axis=0, out=paths[1:])
        if not log and paths.max() > 700:
            raise ParameterError("A bankroll grows past the largest number. Set log=True.")
        index = pd.RangeIndex(bets + 1, name="bets")
        return pd.DataFrame(paths if log else np.exp(paths, out=paths), index, copy=False)

    def compare(
        self,
        fractions: Mapping[str, float] | Iterable[float] | None = None,
        bets: int = 1_000,
        trials: int = 1_000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Growth, losses and drawdowns, with a row for each fraction and the same outcomes for all.

        Args:
            fractions: Shares of wealth, in a list or by label. By default half, whole and double
                Kelly.
            bets: How many are made in each trial. The default is 1,000.
            trials: How many bankrolls. The default is 1,000.
            seed: Of the random numbers. The default is 0.
        """
        rows = {}
        for name, fraction in self.label_fractions(fractions).items():
            paths = self.simulate(fraction, bets, trials, seed, log=True).to_numpy()
            falls = (paths - np.maximum.accumulate(paths)).min(axis=0)
            rows[name] = {
                "fraction": fraction,
                "growth": self.growth(fraction),
                "approximate_growth": self.approximate_growth(fraction),
                "simulated_growth": paths[-1].mean() / bets,
                "chance_of_loss": self.chance_of_loss(fraction, bets),
                "chance_of_halving": (paths.min(axis=0) <= np.log(0.5)).mean(),
                "median_drawdown": np.median(np.expm1(falls)),
            }
        return pd.DataFrame.from_dict(rows, orient="index")

    def label_fractions(
        self, fractions: Mapping[str, float] | Iterable[float] | None
    ) -> dict[str, float]:
        """The fractions that `compare` would show, by label.

        Args:
            fractions: As `compare` takes them.
        """
        if fractions is None:
            multiples = {"Half Kelly": 0.5, "Kelly": 1, "Double Kelly": 2} if self.kelly else {}
            return {name: k * self.kelly for name, k in multiples.items()} or {"Kelly": 0.0}
        if isinstance(fractions, Mapping):
            return {str(name): _fraction(f) for name, f in fractions.items()}
        return {f"Stake {100 * f:g}%": f for f in map(_fraction, np.ravel(list(fractions)))}

    def _logs(self, fractions: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log1p(np.multiply.outer(fractions, self.outcomes).clip(-1))  # type: ignore[no-any-return]

    def _bisect(self, holds: Callable[[float], Any]) -> float:
        """The largest fraction short of ruin for which `holds`, by bisection."""
        if self.mean <= 1e-15 * np.abs(self.outcomes).max():
            return 0.0
        low, high = 0.0, self.ruin_fraction * (1 - 1e-15)
        while low < (middle := (low + high) / 2) < high:
            low, high = (middle, high) if holds(middle) else (low, middle)
        return low

    def __repr__(self) -> str:
        return f"Bet({self.outcomes.tolist()}, {self.probabilities.round(12).tolist()})"


def _binary(p: float, payoff: float) -> tuple[float, float]:
    hint = "It is the profit on a winning stake of 1: evens are 1."
    return (
        number("p", p, at_least=0, at_most=1, hint=PERCENT),
        number("payoff", payoff, above=0, at_most=1e12, hint=hint),
    )


def _fraction(fraction: object) -> float:
    return number("fraction", fraction, at_least=0, at_most=1e12, hint="2% of wealth is 0.02.")


def _fractions(fractions: Any) -> Any:
    if np.ndim(fractions) == 0:
        return _fraction(fractions)
    row = inputs.vector("fractions", fractions)
    inputs.check_each("fractions", row, (row >= 0) & (row <= 1e12), "2% of wealth is 0.02.")
    return row
