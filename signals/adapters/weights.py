"""A fixed portfolio as a signal, and the check on any other signal's weights."""

from collections.abc import Mapping

import numpy as np

from backtester.arrays import Ints
from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.weights import FRACTIONS, in_words, too_large
from backtester.data.wording import some
from backtester.errors import BacktestError, refuse_unknown
from backtester.market.calendar import bar_name


class FixedPortfolio(BlockSignal):
    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = weights

    def __repr__(self) -> str:
        return in_words(self.weights)

    def start(self, bars: Bars) -> None:
        refuse_unknown(self.weights, bars.symbols, "the weights")
        self.row = np.array([self.weights.get(symbol, np.nan) for symbol in bars.symbols])

    def on_block(self, bars: Bars, first: int) -> Views:
        score = np.tile(self.row, (len(bars) - first, 1))
        bars.blank_unlisted(score)
        return Views(score, are_weights=True)

    def _views_at(self, bars: Bars, rows: Ints) -> Views:
        score = np.tile(self.row, (len(rows), 1))
        if bars.has_gaps:
            score[~bars.listed.take(rows, axis=0)] = np.nan
        return Views(score, are_weights=True)


class WeightsCheck:
    """Refuses percentages, and notes weights on assets that may not be held."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ineligible: set[str] = set()

    def read(self, views: Views, bars: Bars) -> None:
        """`views` end at the last of `bars`."""
        if not views.are_weights:
            return
        first = len(bars) - len(views.score)
        if (large := too_large(views.score)).any():
            row = int(large.argmax())
            raise BacktestError(
                f"On {bar_name(bars.time[first + row])}, {self.name} gave weights of "
                f"{np.nansum(np.abs(views.score[row])):g} times equity. {FRACTIONS}. If that "
                "leverage is meant, give plain scores to the sizer AsWeights()."
            )
        if bars.config.universe is not None and views.legs is None:
            unheld = ((np.abs(views.score) > 0) & ~bars.eligible[first:]).any(axis=0)
            self.ineligible.update(bars.symbols[asset] for asset in np.flatnonzero(unheld))

    def remarks(self) -> list[str]:
        if not self.ineligible:
            return []
        return [
            f"{self.name} gave weight to {some(sorted(self.ineligible))} while watched or outside "
            "the universe. That weight stayed in cash."
        ]
