"""The spread between two assets, traded against."""

from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from backtester.arrays import Floats, Ints, Records
from backtester.contracts import Bars, BlockSignal, Legs, Views
from backtester.errors import ParameterError, number, one_of
from backtester.models.pair_theory import basket
from backtester.models.spread_filter import SETTLING_BARS, FilterInputs, SpreadFilter

RULES = ("forecast", "zscore", "sign", "bands")


class SpreadSignal(BlockSignal):
    """What the signals on pairs share: the rule that turns readings of a spread into views."""

    def __init__(self, half_life: float, rule: str, entry: float, exit: float) -> None:
        name = type(self).__name__
        self.half_life = number(f"{name}'s half_life", half_life, at_least=2, hint="It is in bars.")
        self.rule = one_of(f"{name}'s rule", rule, RULES)
        self.entry = number(f"{name}'s entry", entry, above=0)
        hint = "A position is closed nearer to zero than it was opened."
        self.exit = number(f"{name}'s exit", exit, at_least=-entry, at_most=entry, hint=hint)

    def views(self, readings: Records, assets: Ints, sides: Floats, rate: Floats) -> Views:
        """One view a pair. `sides` are the bands' positions, and are brought up to date."""
        known = ~np.isnan(readings["excess"])
        weight = np.where(known[..., None], np.stack(basket(readings["beta"]), axis=-1), 0.0)
        legs = Legs(np.tile(assets, (len(readings), 1, 1)), weight)
        if self.rule == "forecast":
            excess, variance = readings["excess"], np.where(known, readings["variance"], np.nan)
            return Views(excess / variance, excess + rate * weight.sum(axis=-1), variance, legs)
        against = np.where(known, -readings["zscore"], np.nan)
        if self.rule == "bands":
            return Views(band_positions(against, self.entry, self.exit, sides), legs=legs)
        return Views(np.sign(against) if self.rule == "sign" else against, legs=legs)


class PairsSpread(SpreadSignal):
    """Trades one asset hedged with another, by a hedge ratio that a DLM updates on every bar.

    Args:
        y: The symbol to trade. For several pairs, a list of them, or a list of (y, x).
        x: The symbol to hedge it with, or a list of them.
        half_life: How fast the hedge ratio forgets, in bars. The default is 80.
        rule: "forecast", the default, gives the mean and variance of the basket's return, and
            expects little until trading against the spread has been seen to pay. The others assume
            reversion: "zscore" scores minus the z-score, "sign" minus its sign, and "bands" holds
            one unit from `entry` to `exit`.
        entry: The z-score past which "bands" opens a position. The default is 2.
        exit: The z-score at which it closes it. The default is 0.5.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import PairsSpread
        >>> result = backtest(sample(), PairsSpread("KO", "PEP", rule="bands"))
    """

    warmup = SETTLING_BARS + 1
    y: str | list[str]
    x: str | list[str]

    def __init__(
        self,
        y: str | Iterable[Any],
        x: str | Iterable[str] | None = None,
        half_life: float = 80,
        *,
        rule: str = "forecast",
        entry: float = 2.0,
        exit: float = 0.5,
    ) -> None:
        super().__init__(half_life, rule, entry, exit)
        self.pairs = checked_pairs(y, x)
        ys, xs = [y for y, _ in self.pairs], [x for _, x in self.pairs]
        self.y, self.x = self.pairs[0] if len(self.pairs) == 1 else (ys, xs)

    def start(self, bars: Bars) -> None:
        self.assets = np.array([[bars.column(leg) for leg in pair] for pair in self.pairs])
        self.filter = SpreadFilter(self.assets, self.half_life)
        self.sides = np.zeros(len(self.pairs))

    def on_block(self, bars: Bars, first: int) -> Views:
        readings = self.filter.follow(market_of(bars, first))
        return self.views(readings, self.assets, self.sides, bars.rate_per_bar[first:, None])


def market_of(bars: Bars, first: int) -> FilterInputs:
    at_close = bars.config.fill == "close"
    fields = (bars.close, bars.open, bars.last_close, bars.cash_returns)
    return FilterInputs._make([*(field[first:] for field in fields), at_close])


def readings_of(signal: PairsSpread, bars: Bars) -> Records:
    """What the signal sees of each pair on each of these bars."""
    fresh = copy(signal)
    fresh.start(bars)
    return fresh.filter.follow(market_of(bars, 0))


def band_positions(against: Floats, entry: float, exit: float, sides: Floats) -> Floats:
    """Long while the last band touched was the long entry and not its exit; short likewise."""
    positions = np.where(np.isnan(against), np.nan, 0.0)
    bar = np.arange(1, len(against) + 1)[:, None]
    for side in (1, -1):
        entered = np.where(side * against > entry, bar, np.where(sides == side, 0, -1))
        left = np.where(side * against > exit, -1, bar)
        positions += side * (np.maximum.accumulate(entered) > np.maximum.accumulate(left))
    sides[:] = positions[-1]
    return positions


def checked_pairs(y: Any, x: Any) -> list[tuple[str, str]]:
    try:
        given = list(y) if x is None else list(zip(listed(y), listed(x), strict=True))
        pairs = [(first, second) for first, second in map(listed, given)]
    except (TypeError, ValueError):
        pairs = []
    if not pairs or not all(isinstance(leg, str) for pair in pairs for leg in pair):
        raise ParameterError(
            'PairsSpread takes two symbols, as in PairsSpread("KO", "PEP"), or several pairs, as '
            'in PairsSpread([("KO", "PEP"), ("XOM", "CVX")]).'
        )
    seen = set()
    for pair in pairs:
        if pair[0] == pair[1]:
            raise ParameterError(f"A pair needs two different assets, not {pair[0]!r} twice.")
        if pair in seen:
            raise ParameterError(f"The pair {pair[0]}:{pair[1]} is given twice. Keep one.")
        seen.add(pair)
    return pairs


def listed(symbols: Any) -> list[Any]:
    return [symbols] if isinstance(symbols, str) else list(symbols)
