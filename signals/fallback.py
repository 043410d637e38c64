"""A second choice for the capital that a signal leaves idle."""

import numpy as np

from backtester.contracts import Bars
from backtester.contracts.signal import AnySignal
from backtester.signals.adapters.combining import Combined, Selection, bets_of, gross
from backtester.signals.adapters.mixing import mixed

ROUNDING = 1e-12


class Fallback(Combined):
    """Holds a signal's portfolio, and puts the capital that it leaves unused into another.

    The portfolios are those of the default sizer, and the scores are their `Weights`. A short uses
    capital as a long does. It starts once both have had a view.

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
        bets, others = (bets_of(part.views) for part in parts)
        unused = 1 - gross(bets)
        both = mixed(parts, [bets, others * np.where(unused > ROUNDING, unused, 0.0)], live)
        return both._replace(views=both.views._replace(are_weights=True))
