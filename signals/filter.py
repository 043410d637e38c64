"""One signal, only while another allows it."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Bars, BlockSignal, Legs
from backtester.contracts.signal import AnySignal
from backtester.errors import ParameterError
from backtester.signals.adapters.combining import Combined, Selection, gross, selection_of
from backtester.signals.adapters.groups import checked_symbols, named
from backtester.signals.adapters.netting import ratio, scaled
from backtester.signals.adapters.per_bar import PerBarSignal, WeightsSignal
from backtester.signals.trades import Trades
from backtester.signals.trading.per_bar import OwnTrade


class Filter(Combined):
    """Keeps one signal only where another scores above zero.

    Args:
        signal: The signal to keep. A view with legs is kept where `when` passes all of them.
            One that enters and exits keeps its orders and stops: it enters only while `when`
            passes, and leaves at market when it fails.
        when: The condition, as a signal.
        drop: By default, False, a rejected view scores zero and its share of the capital stays in
            cash. With True it is no view at all, and the others take its share.
        on: Canary assets: every view is kept while `when` passes all of these symbols. By default
            each asset is tested for itself.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI, Filter, Momentum
        >>> result = backtest(sample(), Filter(RSI(5), when=Momentum(200)))
    """

    def __init__(
        self,
        signal: AnySignal,
        when: AnySignal,
        drop: bool = False,
        *,
        on: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__([signal, when])
        (self.signal, self.when), self.drop = self.parts, drop
        self.on = None if on is None else checked_symbols("Filter's on", on)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.canaries = None if self.on is None else named(self.on, bars, "Filter's on")
        self.traders = traders_in(self.running[0])

    def select(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        when, judged, _ = self.part(1, bars, first, to_compare=True)
        if when.legs:
            raise ParameterError("Filter's `when` must score assets, not views with legs.")
        test, is_tested = self.test(when.score, judged, None)
        for trader in self.traders:
            allowed = np.broadcast_to(test > 0, when.score.shape)
            trader.allowed = allowed & (True if trader.allowed is None else trader.allowed)
        views, covered, rejected = selection_of(self.running[0], bars, first, to_compare)
        for trader in self.traders:
            trader.allowed = None
        if views.legs:
            test, is_tested = self.test(when.score, judged, views.legs)
        covered, passes = covered & is_tested, test > 0
        kept = np.where(passes, 1.0, np.nan) if self.drop else test * 0 + passes
        if views.are_weights:  # no other asset would take the weight of one that is not ready
            covered &= self.has_begun(0, covered)[:, None]
            kept = np.where(covered, kept, np.nan)
        score = views.score * kept
        score += 0.0  # a rejected short is 0, not −0
        if self.drop and views.are_weights:
            score *= gross(views.score * covered) / np.maximum(gross(score), 1e-300)
        if views.mean is not None and views.variance is not None:
            cash = bars.rate_per_bar[first:, None] * views.net
            mean = np.where(kept == 1, views.mean, cash + views.mean * kept)
            views = views._replace(mean=mean, variance=views.variance + 0 * kept)
        if (trades := views.trades) and trades.parts:
            new, old = (
                x.proportional(len(bars.symbols)) for x in (views._replace(score=score), views)
            )
            views = views._replace(
                trades=scaled(trades, ratio(new, old, 0 if views.legs else passes))
            )
        return Selection(views._replace(score=score), covered, covered & (rejected | ~passes))

    def test(self, score: Floats, covered: Flags, legs: Legs | None) -> tuple[Floats, Flags]:
        """The least of `when`'s scores that bear on each view, and whether it judged them all."""
        if self.canaries is None and not legs:
            return score, covered
        if self.canaries is not None:
            score, covered = score.T[self.canaries], covered.T[self.canaries]
        test = np.where(covered, np.fmax(score, 0.0), np.nan)
        if self.canaries is not None:
            test = test.min(axis=0)[:, None]
        elif legs:
            test = test[np.arange(len(test))[:, None, None], legs.asset].min(axis=2)
        return test, ~np.isnan(test)


def traders_in(signal: BlockSignal) -> list[Trades | OwnTrade]:
    """The running signals within this one that may enter and exit, other than as a condition."""
    if isinstance(signal, Combined):
        held = signal.running[:1] if isinstance(signal, Filter) else signal.running
        return [trader for part in held for trader in traders_in(part)]
    if isinstance(signal, WeightsSignal):
        return traders_in(signal.running)
    if isinstance(signal, PerBarSignal):
        return [signal.trade]
    return [signal] if isinstance(signal, Trades) else []
