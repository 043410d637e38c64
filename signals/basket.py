"""A signal's scores of several assets, as one position."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Flags, Floats, Ints
from backtester.contracts import Bars, Legs, Views
from backtester.contracts.signal import AnySignal
from backtester.contracts.trade_log import SignalTrades
from backtester.errors import ParameterError
from backtester.signals.adapters.combining import Combined, Selection, bets_of, count_of, gross
from backtester.signals.adapters.groups import checked_symbols
from backtester.signals.adapters.mixing import side_by_side
from backtester.signals.adapters.netting import parts_of, scaled
from backtester.signals.filter import traders_in


class Basket(Combined):
    """Ties the legs of your own pair rule, so that they are sized, stopped and counted as one.

    The default sizer holds what it would without it. The basket is long when its first leg is, and
    has no view while any leg has none. Other assets keep their own views.

    Args:
        signal: A signal that scores each leg. Views that already have legs are left as they are.
        legs: The symbols of the pair or basket.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Basket
        >>> pair = Basket(lambda bars: {"KO": 1, "PEP": -1}, ["KO", "PEP"])
        >>> backtest(sample("KO", "PEP"), pair).round_trips["symbol"].tolist()
        ['KO:PEP']
    """

    def __init__(self, signal: AnySignal, legs: Sequence[str]) -> None:
        super().__init__([signal])
        self.signal, self.legs = self.parts[0], checked_symbols("Basket's legs", legs)
        if not 2 <= len(self.legs) == len(set(self.legs)):
            raise ParameterError('Basket takes two or more different legs, as in ["KO", "PEP"].')

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.columns = np.array([bars.column(leg) for leg in self.legs])
        self.others = np.setdiff1d(np.arange(len(bars.symbols)), self.columns)
        self.traders, hedges = traders_in(self.running[0]), len(self.legs) - 1
        self.last_mix = np.array([0.5, *[-0.5 / hedges] * hedges])  # until its first trade

    def select(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        selection = self.scored(bars, first, to_compare)
        if (views := selection.views).legs:
            return selection
        bets = views.score if to_compare else bets_of(views)
        alone = Legs.single(*bets.shape).take((slice(None), self.others))
        parts = self.tied(bets[:, self.columns]), Views(bets[:, self.others], legs=alone)
        score = np.hstack([part.score for part in parts])
        if not (to_compare or views.are_weights):
            score *= count_of(score)  # the default sizer divides by this count
        tied = Views(score, legs=side_by_side(parts), are_weights=views.are_weights)
        if views.trades:
            self.refuse_stops(views.trades, bars)
            tied = tied._replace(trades=scaled(parts_of(views, bars), self.whole(~np.isnan(bets))))
        covered, rejected = self.whole(selection.covered), ~self.whole(~selection.rejected)
        by_view = np.append(self.columns[0], self.others)
        return Selection(tied, covered[:, by_view], (rejected & covered)[:, by_view])

    def scored(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        """The signal's own views. Its trades in every leg end when one leg can no longer trade."""
        allowed = self.whole(bars.eligible[first:] & bars.listed[first:])
        for trader in self.traders:
            trader.allowed = allowed & (True if trader.allowed is None else trader.allowed)
        selection = self.part(0, bars, first, to_compare)
        for trader in self.traders:
            trader.allowed = None
        return selection

    def whole(self, flags: Flags) -> Flags:
        """By bar and asset, with a leg's flag set only where those of all the legs are."""
        flags = flags.copy()
        flags[:, self.columns] = flags[:, self.columns].all(axis=1, keepdims=True)
        return flags

    def tied(self, bets: Floats) -> Views:
        """One view with these bets on the legs, as a score times a mix of unit gross exposure."""
        order = leading_first(bets)
        bets = np.take_along_axis(bets, order, axis=1)
        score = np.sign(bets[:, :1]) * gross(bets) + 0 * bets.sum(axis=1, keepdims=True)
        is_held = np.abs(score[:, 0]) > 0
        mixes = np.vstack([self.last_mix, bets / np.where(score, score, 1.0)])
        # While it is flat it keeps its last mix, so that it can still be priced and drawn.
        rows = np.arange(1, len(mixes))
        latest = np.maximum.accumulate(rows * (is_held & (order[:, 0] == 0)))
        mix, self.last_mix = mixes[np.where(is_held, rows, latest)], mixes[latest[-1]]
        return Views(score, legs=Legs(self.columns[order][:, None], mix[:, None]))

    def refuse_stops(self, trades: SignalTrades, bars: Bars) -> None:
        log = trades.lines()
        log = log[np.isin(log["asset"] % len(bars.symbols), self.columns)]
        if not np.isnan([log["stop_price"], log["target_price"]]).all():
            raise ParameterError(
                f"A stop or target in {self.signal!r} would close one leg of {':'.join(self.legs)} "
                "and leave the rest unhedged. Make it a condition for leaving, or give backtest "
                "rules=[StopLoss(0.05)], which watches the legs' combined profit."
            )


def leading_first(bets: Floats) -> Ints:
    """The legs' order on each bar. A held one leads, since stops read the side from the first."""
    is_held = (np.abs(bets) > 0) & ~np.isnan(bets).any(axis=1, keepdims=True)
    return np.argsort(~is_held & ~is_held[:, :1], axis=1, kind="stable")
