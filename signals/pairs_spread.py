"""The spread between an asset and its hedges, traded against."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from backtester.arrays import Floats, Ints, Records
from backtester.compiled import kernel
from backtester.contracts import Bars, BlockSignal, Legs, Views
from backtester.contracts.recorder import PAIR_STOPS
from backtester.errors import ParameterError, number, one_of, whole
from backtester.models.spread_filter import MAX_LEGS, SETTLING_BARS, FilterInputs, SpreadFilter

RULES = ("forecast", "zscore", "sign", "bands")
TRADE = np.dtype([("side", "f8"), ("bars", "i8"), ("stopped", "?")], align=True)
BY_ZSCORE, BY_TIME = 1, 2  # the stop that fired


class SpreadSignal(BlockSignal):
    """What the signals on pairs share: the rule that turns readings of a spread into views."""

    def __init__(
        self,
        half_life: float,
        rule: str,
        entry: float,
        exit: float,
        stop: float | None,
        max_bars: int | None,
    ) -> None:
        name = type(self).__name__
        self.half_life = number(f"{name}'s half_life", half_life, at_least=2, hint="It is in bars.")
        self.rule = one_of(f"{name}'s rule", rule, RULES)
        self.entry = number(f"{name}'s entry", entry, above=0)
        hint = "A position is closed nearer to zero than it was opened."
        self.exit = number(f"{name}'s exit", exit, at_least=-entry, at_most=entry, hint=hint)
        least, hint = self.entry * (rule == "bands"), "It is a z-score beyond the entry, such as 4."
        self.stop = None if stop is None else number(f"{name}'s stop", stop, above=least, hint=hint)
        self.max_bars = None if max_bars is None else whole(f"{name}'s max_bars", max_bars)

    def views(self, readings: Records, assets: Ints, trades: Records, bars: Bars) -> Views:
        """One view a pair, on the last of `bars`. `trades` are brought up to date."""
        rate = bars.rate_per_bar[len(bars) - len(readings) :, None]
        known = ~np.isnan(readings["excess"])
        weight = np.where(known[..., None], readings["weight"], 0.0)
        legs = Legs(np.tile(assets, (len(readings), 1, 1)), weight)
        against = np.where(known, -readings["zscore"], np.nan)
        sides, fired = np.empty(against.shape), np.zeros(against.shape, np.int64)
        bands = (self.entry, self.exit) if self.rule == "bands" else (0.0, 0.0)
        stops = self.stop or np.inf, float(self.max_bars or np.inf)
        follow_trades(against, *bands, *stops, trades, sides, fired)
        if self.stop or self.max_bars:
            record_stops(fired, readings["zscore"], assets, bars)
        if self.rule == "forecast":
            # A stopped pair has no legs, or a sizer might keep it to save the cost of leaving.
            weight[sides == 0] = 0.0
            excess = readings["excess"] * np.abs(sides)
            variance = np.where(known, readings["variance"], np.nan)
            return Views(excess / variance, excess + rate * weight.sum(axis=-1), variance, legs)
        return Views(sides * np.abs(against) if self.rule == "zscore" else sides, legs=legs)


class PairsSpread(SpreadSignal):
    """Trades one asset hedged with others, by hedge ratios that a DLM updates on every bar.

    Args:
        y: The symbol to trade. For several pairs, a list of them, or a list of (y, x, ...).
        x: The symbol to hedge it with, or a list of them for a basket of up to 12 legs. For several
            pairs, one of those for each y. The default is None, where y names every leg.
        half_life: How fast the hedge ratio forgets, in bars. The default is 80.
        rule: "forecast", the default, gives the mean and variance of the basket's return, and
            expects little until trading against the spread has been seen to pay. The others assume
            reversion: "zscore" scores minus the z-score, "sign" minus its sign, and "bands" holds
            one unit from `entry` to `exit`.
        entry: The z-score past which "bands" opens a position. The default is 2.
        exit: The z-score at which it closes it. The default is 0.5.
        stop: The z-score past which a position is closed at a loss. The default is none.
        max_bars: The most bars that a position is held. The default is no limit. After either
            stop the view is flat until its trade would have ended.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import PairsSpread
        >>> result = backtest(sample(), PairsSpread("KO", "PEP", rule="bands"))
    """

    warmup = SETTLING_BARS + 1
    y: str | list[str]
    x: str | list[Any]

    def __init__(
        self,
        y: str | Iterable[Any],
        x: str | Iterable[Any] | None = None,
        half_life: float = 80,
        *,
        rule: str = "forecast",
        entry: float = 2.0,
        exit: float = 0.5,
        stop: float | None = None,
        max_bars: int | None = None,
    ) -> None:
        super().__init__(half_life, rule, entry, exit, stop, max_bars)
        self.pairs = checked_pairs(y, x)
        ys, xs = [y for y, *_ in self.pairs], [x if len(x) > 1 else x[0] for _, *x in self.pairs]
        self.y, self.x = (ys[0], xs[0]) if len(self.pairs) == 1 else (ys, xs)

    def start(self, bars: Bars) -> None:
        most = max(map(len, self.pairs))
        padded = [pair + pair[:1] * (most - len(pair)) for pair in self.pairs]
        self.assets = np.array([[bars.column(leg) for leg in pair] for pair in padded])
        self.filter = SpreadFilter(self.assets, self.half_life)
        self.trades = np.zeros(len(self.pairs), TRADE)
        # A z-score is recorded under y's name, so only where no other pair has that asset.
        uses = Counter(leg for pair in self.pairs for leg in pair)
        self.recorded = {y: place for place, (y, *_) in enumerate(self.pairs) if uses[y] == 1}

    def on_block(self, bars: Bars, first: int) -> Views:
        readings = self.filter.follow(filter_inputs(bars, first))
        if self.recorded:
            bars.record(zscore={y: readings["zscore"][:, at] for y, at in self.recorded.items()})
        return self.views(readings, self.assets, self.trades, bars)


def record_stops(fired: Ints, zscore: Floats, assets: Ints, bars: Bars) -> None:
    """Cell by cell, so that the stops of another signal's pairs stand."""
    if recorder := bars._recorder():
        for code, reason in (BY_ZSCORE, "zscore_stop"), (BY_TIME, "max_bars"):
            row, place = np.nonzero(fired == code)
            if len(row):
                table = recorder.table(PAIR_STOPS[reason], len(bars), (len(bars.symbols),))
                bar = len(bars) - len(fired) + row
                table[bar[:, None], assets[place]] = zscore[row, place, None]


def filter_inputs(bars: Bars, first: int) -> FilterInputs:
    fill = bars.config.fill
    fills = bars.open if fill == "next" else bars.close
    fields = (bars.close, fills, bars.last_close, bars.cash_returns)
    return FilterInputs._make([*(field[first:] for field in fields), fill == "close"])


def readings_of(signal: PairsSpread, bars: Bars) -> Records:
    """What the signal sees of each pair on each of these bars."""
    fresh = copy(signal)
    fresh.start(bars)
    return fresh.filter.follow(filter_inputs(bars, 0))


@kernel
def follow_trades(
    against: Floats,
    entry: float,
    exit: float,
    stop: float,
    max_bars: float,
    trades: Records,
    sides: Floats,
    fired: Ints,
) -> None:
    """Write the side held on each bar, given minus the z-score, and the stop that closes it.

    A trade that is stopped stays flat until it would have ended, or it would reopen at once.
    """
    for bar in range(len(against)):
        for place in range(len(trades)):
            trade, lean = trades[place], against[bar, place]
            if not trade.side * lean > exit:
                trade.side = 0.0
            if not trade.side and abs(lean) > entry:
                trade.side, trade.bars, trade.stopped = np.sign(lean), 0, False
            trade.bars += 1
            is_beyond = trade.side * lean > stop
            if trade.side and not trade.stopped and (is_beyond or trade.bars > max_bars):
                trade.stopped = True
                if trade.bars > 1:  # or it began beyond the stop, and was never held
                    fired[bar, place] = BY_ZSCORE if is_beyond else BY_TIME
            sides[bar, place] = lean if np.isnan(lean) else 0.0 if trade.stopped else trade.side


def checked_pairs(y: Any, x: Any) -> list[tuple[str, ...]]:
    """The symbols of each pair or basket, y first."""
    try:
        if x is None:
            given = [] if isinstance(y, str) else list(y)
            pairs = (
                [tuple(given)] if isinstance(given[0], str) else [tuple(listed(p)) for p in given]
            )
        else:
            each = [(y, x)] if isinstance(y, str) else zip(y, listed(x), strict=True)
            pairs = [(first, *listed(hedges)) for first, hedges in each]
    except (TypeError, ValueError, IndexError):
        pairs = []
    if not pairs or not all(len(p) > 1 and all(isinstance(leg, str) for leg in p) for p in pairs):
        raise ParameterError(
            'PairsSpread takes two symbols, as in PairsSpread("KO", "PEP"), a basket, as in '
            'PairsSpread("EWC", ["EWA", "IGE"]), or several of either, as in '
            'PairsSpread([("KO", "PEP"), ("XOM", "CVX")]).'
        )
    seen = set()
    for pair in pairs:
        if len(pair) > MAX_LEGS:
            raise ParameterError(f"A basket has at most {MAX_LEGS} legs, not {len(pair)}.")
        for leg in (leg for leg in pair if pair.count(leg) > 1):
            raise ParameterError(f"A pair needs two different assets, not {leg!r} twice.")
        if pair in seen:
            raise ParameterError(f"The pair {':'.join(pair)} is given twice. Keep one.")
        seen.add(pair)
    return pairs


def listed(symbols: Any) -> list[Any]:
    return [symbols] if isinstance(symbols, str) else list(symbols)
