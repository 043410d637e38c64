"""The run as a game of Tang's (§2.5): what its edge and its Kelly fraction may really be."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from backtester.analysis.bets import SMALLEST_BET, growth_of
from backtester.analysis.decomposition import Decomposition
from backtester.analysis.display import ShownAsTable
from backtester.analysis.intervals import ROUNDING
from backtester.arrays import Floats
from backtester.engine.history import History
from backtester.models.growth import learning_time
from backtester.models.posterior import GamePosterior, game_posterior

FEWEST_BETS = 20
FIGURES = [
    *(f"{name}{end}" for name in ("edge", "volatility", "kelly") for end in ("", "_low", "_high")),
    "chance_positive",
    "learning_years",
]


class Game(ShownAsTable):
    """Edges and volatilities are annual, over cash, per unit of exposure and before trading costs.

    The strategy is the sizer's book as one asset, staked at its mean exposure. So `bet` over its
    Kelly fraction is the decomposition's Kelly multiple.
    """

    def __init__(self, history: History, growth: Decomposition) -> None:
        self.history, self.per_year = history, history.bars_per_year
        self.bet = growth.bets.exposure
        """The targets' mean gross exposure, on the bars that had any."""
        earned = growth.bets.earned[1:]
        logs = growth_of(earned) - growth.earnings.financing[1:]
        self.posterior = game_posterior(logs, self.bet)
        """Of the strategy, per bar."""
        self.played = self.bet > SMALLEST_BET and has_moved(earned)
        self._assets: dict[int, list[float]] = {}

    @cached_property
    def strategy(self) -> pd.Series:
        """The book's edge, volatility and Kelly fraction with 95% intervals, and its `bet`."""
        figures = [*self._figures(self.posterior if self.played else None), self.bet]
        return pd.Series(figures, [*FIGURES, "bet"], name="strategy")

    @cached_property
    def assets(self) -> pd.DataFrame:
        """The same for each asset, bought and held."""
        return self.of_assets(range(len(self.history.symbols)))

    def of_assets(self, places: Iterable[int]) -> pd.DataFrame:
        rows = {self.history.symbols[place]: self._of_asset(place) for place in places}
        return pd.DataFrame(rows, FIGURES).T.rename_axis("symbol")

    def _of_asset(self, place: int) -> list[float]:
        if place not in self._assets:
            returns = np.log1p(self.history.asset_returns[1:, place])
            returns -= np.log1p(self.history.cash_returns[1:])
            posterior = game_posterior(returns) if has_moved(returns) else None
            self._assets[place] = self._figures(posterior)
        return self._assets[place]

    def _figures(self, posterior: GamePosterior | None) -> list[float]:
        if posterior is None:
            return [np.nan] * len(FIGURES)
        edge, kelly = posterior.edge.times(self.per_year), posterior.kelly
        volatility = np.sqrt(posterior.variance_quantiles([0.5, 0.025, 0.975]) * self.per_year)
        return [
            *(edge.mean, *edge.interval()),
            *volatility,
            *(kelly.mean, *kelly.interval()),
            edge.chance_positive,
            learning_time(edge.mean / volatility[0]),
        ]

    @property
    def _table(self) -> pd.DataFrame:
        return self.strategy.to_frame()


def has_moved(returns: Floats) -> bool:
    return bool(np.count_nonzero(np.abs(returns) > ROUNDING) >= FEWEST_BETS)
