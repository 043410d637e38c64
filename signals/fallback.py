"""A second choice for the capital that a signal leaves idle."""

import numpy as np

from backtester.arrays import Floats
from backtester.contracts import Bars, Views
from backtester.contracts.signal import AnySignal
from backtester.contracts.trade_log import SignalTrades
from backtester.signals.adapters.combining import Combined, Selection, bets_of, gross
from backtester.signals.adapters.mixing import mixed
from backtester.signals.adapters.netting import (
    ROUNDING,
    bets_per_unit,
    by_asset,
    making_room,
    netted,
    parts_of,
    resized,
    scaled,
)


class Fallback(Combined):
    """Holds a signal's portfolio, and puts the capital that it leaves unused into another.

    The portfolios are those of the default sizer, and the scores are their `Weights`. A short uses
    capital as a long does. It starts once both have had a view.

    A resting order uses no capital. When it fills, the second is sold at that bar's close to pay
    for it.

    Args:
        signal: The first choice, such as a `Filter` whose rejected shares would stay in cash.
        to: The second: a symbol, a dict of weights, or any signal.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Fallback
        >>> result = backtest(sample("JPM", "USMV"), Fallback({"JPM": 0.25}, to="USMV"))
        >>> result.targets.iloc[-1].tolist()
        [0.25, 0.75]
    """

    def __init__(self, signal: AnySignal, to: AnySignal | str) -> None:
        super().__init__([signal, {to: 1.0} if isinstance(to, str) else to])
        self.signal, self.to = self.parts

    def select(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        parts = [self.part(n, bars, first, to_compare=False).eligible(bars) for n in range(2)]
        live = self.has_begun(0, parts[0].covered) & self.has_begun(1, parts[1].covered)
        own, other = (part.views for part in parts)
        bets, trades = bets_of(own), None
        if own.trades or other.trades:
            unused, trades = self.with_trades(own, other, bars)
        else:
            unused = left_by(bets)
        both = mixed(parts, [bets, bets_of(other) * unused], live)
        return both._replace(views=both.views._replace(are_weights=True, trades=trades))

    def with_trades(self, own: Views, other: Views, bars: Bars) -> tuple[Floats, SignalTrades]:
        """The capital that is unused at each close, and both signals' parts."""
        first, lagged = parts_of(own, bars), self.lagged
        per_unit = bets_per_unit(first)
        unused = left_by(by_asset(per_unit * first.position, bars))
        second = scaled(parts_of(other, bars), unused)
        before = lagged("unused", unused)
        after = left_by(by_asset(lagged("per_unit", per_unit) * first.held, bars))
        is_held = lagged("second", bets_per_unit(second)) * second.held != 0
        is_urgent = lagged.moves(first) | (after < before - ROUNDING)[:, 0]
        changes = (np.abs(unused - before) > ROUNDING) | is_urgent[:, None]
        second = resized(making_room(second, is_held, before, after, bars), changes, is_urgent)
        return unused, netted([first, second])


def left_by(bets: Floats) -> Floats:
    """The share of the capital that these do not use, as a column."""
    unused = 1 - gross(bets)
    return np.where(unused > ROUNDING, unused, 0.0)
