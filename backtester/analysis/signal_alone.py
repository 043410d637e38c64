"""The signal traded alone, without borrowing: the same whichever sizer ran on those dates."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from backtester.analysis.benchmark import between_marks, equal_weight_returns
from backtester.analysis.display import ShownAsTable
from backtester.analysis.fill_returns import FillReturns
from backtester.analysis.intervals import ROUNDING, Estimate, regression, total_of
from backtester.analysis.metrics import ratio, years_of
from backtester.analysis.signal_book import FEWEST_BARS, FEWEST_TURNS, SignalBook
from backtester.arrays import Floats
from backtester.engine.history import History

HORIZONS = (1, 2, 3, 5, 10, 20, 60)
DICKEY_FULLER = 2.23 / 1.96  # its critical value over the normal one, for a signal of price levels

SignalFinding = Literal[
    "edge", "paper", "tilt", "undecided", "none", "harmful", "too_short", "silent"
]


class SignalAlone(ShownAsTable):
    """Estimates are sums of excess returns, on the run's schedule and from fill to fill."""

    def __init__(self, history: History, book: SignalBook) -> None:
        self.history, self.time, self.book = history, history.signal_time, book
        self.bars, self.years = book.bars, years_of(self.time)

    @property
    def edge(self) -> Estimate:
        """All that it earned over cash."""
        return self.book.edge

    @property
    def tilt(self) -> Estimate:
        """What its average weights earned."""
        return self.book.tilt

    @property
    def timing(self) -> Estimate:
        """What its changes earned."""
        return self.book.timing

    @property
    def mean_position(self) -> Floats:
        """Each asset's average weight."""
        return self.book.mean

    @property
    def p_value(self) -> float:
        """The share of its delayed copies that time as well. NaN if it is too slow to test."""
        return self.book.p_value if self.turns else np.nan

    @cached_property
    def turns(self) -> float:
        """About how many independent positions it took. Zero if it only holds what is listed."""
        return 0.0 if not self.book.turns or self._only_holds() else self.book.turns

    @property
    def separable(self) -> bool:
        """Whether it changes often enough for its timing to be told from its tilt."""
        return self.turns >= FEWEST_TURNS

    @cached_property
    def finding(self) -> SignalFinding:
        """What its record shows. docs/reference/verdict.md says what each word means."""
        if self.bars and not self.book.scale:
            return "silent"
        if self.bars < FEWEST_BARS:
            return "too_short"
        skill = self.book.skill if self.turns else 0
        if skill > 0:
            return "edge"
        if self.lost_before_fill or self.lost_between_decisions:
            return "paper"
        if skill < 0:
            return "harmful"
        caution = 1.0 if self.turns == 0 or self.separable else DICKEY_FULLER
        if Estimate(self.edge.value, caution * self.edge.margin).side <= 0:
            return "none"
        held = self.turns == 0 or (self.separable and self.tilt.value > self.timing.value)
        return "tilt" if held else "undecided"

    @cached_property
    def at_close(self) -> SignalBook:
        """The same book, filled at the close that decided it."""
        return self._filled_at("close")

    @cached_property
    def at_next_price(self) -> SignalBook:
        """The same book, filled at the first price after that close."""
        return self._filled_at("next")

    @cached_property
    def on_every_bar(self) -> SignalBook:
        """The same signal, traded on every bar whatever the run's schedule."""
        if self.history.scheduled_bets is self.history.signal_bets:
            return self.book
        return SignalBook(self.history.signal_bets, self.book.returns, self.book.scale)

    @cached_property
    def lost_before_fill(self) -> bool:
        """Whether it has an edge from the deciding close, most of which is gone by the fill."""
        return self._misses(self.at_close)

    @cached_property
    def lost_between_decisions(self) -> bool:
        """Whether it has an edge if traded on every bar, most of which the schedule misses."""
        return self._misses(self.on_every_bar)

    @property
    def needs_the_close(self) -> bool:
        """Whether a wait for the next price takes most of its timing, and leaves possible luck."""
        left = self.at_next_price.timing_total
        return left < min(self.timing.value / 2, self.timing.margin)

    def _misses(self, ideal: SignalBook) -> bool:
        if ideal is self.book or not ideal.is_testable:
            return False
        return ideal.timing_total > 2 * max(self.book.timing_total, 0) and ideal.skill > 0

    def _filled_at(self, fill: str) -> SignalBook:
        if fill == self.history.fill:
            return self.book
        return SignalBook(
            self.history.scheduled_bets, FillReturns.of(self.history, fill), self.book.scale
        )

    @cached_property
    def decay(self) -> pd.DataFrame:
        """The information coefficient: the signal's correlation with the return k bars ahead."""
        horizons = [k for k in HORIZONS if self.turns and k <= self.bars // 4]
        products = [np.zeros(self.bars + 1 - k) for k in horizons]
        sizes = np.zeros(2)
        for deviations, returns in self.book.deviations_and_returns():
            sizes += (deviations**2).sum(), (returns**2).sum()
            for k, product in zip(horizons, products, strict=True):
                product += np.einsum("ta,ta->t", deviations[: len(product)], returns[k - 1 :])
        for product in products[:1]:
            product += self.book.own_prices
        scale = np.sqrt(sizes.prod()) if sizes.min() > ROUNDING else np.nan
        rows = [total_of(product).per(scale * len(product) / self.bars) for product in products]
        return pd.DataFrame(rows, pd.Index(horizons, name="bars_ahead"), ["ic", "margin"], float)

    @cached_property
    def beta(self) -> Estimate:
        """To the benchmark, on the bars that it covers."""
        marks = self.history.benchmark_marks
        market = equal_weight_returns(marks) - self.history.signal_cash_returns[1:]
        both = self.book.earned[1:], market
        return regression(*(between_marks(each, marks, compound=False) for each in both))[1]

    @cached_property
    def by_bar(self) -> pd.DataFrame:
        """Tilt and timing on each bar."""
        tilt = self.book.tilt_earned
        return pd.DataFrame({"tilt": tilt, "timing": self.book.earned - tilt}, self.time)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every figure, with its 95% margin where it has one. Returns are annual."""
        years, per_year = self.years or np.nan, self.history.signal_per_year
        risk = self.book.earned[1:].std(ddof=1) if self.bars > 1 else np.nan
        sharpe = ratio(self.edge.value / max(self.bars, 1), risk) * np.sqrt(per_year)
        rows = {
            "edge": self.edge.per(years),
            "tilt": self.tilt.per(years),
            "timing": self.timing.per(years),
            "at_close": self.at_close.edge.per(years),
            "at_next_price": self.at_next_price.edge.per(years),
            "sharpe": (sharpe, np.nan),
            "information_coefficient": self.decay.iloc[0] if len(self.decay) else (np.nan, np.nan),
            "p_value": (self.p_value, np.nan),
            "beta": self.beta,
            "net_position": (self.mean_position.sum(), np.nan),
            "turns": (self.turns, np.nan),
        }
        return pd.DataFrame([tuple(row) for row in rows.values()], list(rows), ["value", "margin"])

    def _only_holds(self) -> bool:
        """Whether it changes only on the bars where an asset is listed or delisted."""
        signal, returns = self.history.signal_bets, self.history.signal_returns
        if not (unlisted := np.isnan(returns[1:])).any():
            return False
        listing = (unlisted[1:] != unlisted[:-1]).any(axis=1)  # a bar early for a delisting
        changed = (signal[1:-1] != signal[:-2]).any(axis=1)
        return not (changed & ~listing & ~np.append(True, listing[:-1])).any()

    @property
    def _table(self) -> pd.DataFrame:
        return self.table
