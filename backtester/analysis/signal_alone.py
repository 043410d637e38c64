"""The signal traded in proportion at an average exposure of one: the same whichever sizer ran."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from backtester.analysis.benchmark import equal_weight_returns
from backtester.analysis.intervals import ROUNDING, Estimate, regression, total_of
from backtester.analysis.metrics import ratio, years_of
from backtester.analysis.stages import Bets, column_blocks, excess_of
from backtester.arrays import Floats
from backtester.engine.history import History

FEWEST_BARS = 60  # fewer give too few shifted copies to rank the signal among
FEWEST_TURNS = 10
MOST_COPIES = 4096
HORIZONS = (1, 2, 3, 5, 10, 20, 60)


class SignalAlone:
    """Estimates are sums of excess returns over the signal's own bars, from close to close."""

    def __init__(self, history: History) -> None:
        self.history, self.time = history, history.signal_time
        self.bars, self.years = len(self.time) - 1, years_of(self.time)
        excess = excess_of(history.signal_returns, history.signal_cash_returns)
        self.bets = bets = Bets(history.signal_bets, history.signal_bets, excess)
        self.returns = bets.signal_earned()
        self.edge = total_of(self.returns)
        self.tilt, self.timing, self.live_timing = bets.split
        self.mean_position: Floats = bets.mean_signal / (bets.size or 1.0)

    @cached_property
    def finding(self) -> str:
        """edge, paper, tilt, undecided, none, harmful, too_short or silent: see docs/report.md."""
        if self.bars and not self.bets.size:
            return "silent"
        if self.bars < FEWEST_BARS:
            return "too_short"
        if self.timing.side and self.separable and self.live_timing.side == self.timing.side:
            if self.timing.side < 0:
                return "harmful"
            if self.p_value <= 0.05:
                return "paper" if self.history.fill == "next" and self.fleeting else "edge"
        # A signal made of price levels has Dickey and Fuller's tail, which is longer.
        caution = 1.0 if self.turns == 0 or self.separable else 2.23 / 1.96
        if Estimate(self.edge.value, caution * self.edge.margin).side <= 0:
            return "none"
        held = self.turns == 0 or (self.separable and self.tilt.value > self.timing.value)
        return "tilt" if held else "undecided"

    @cached_property
    def turns(self) -> float:
        """About how many independent positions the signal took. Zero if it never changed."""
        if self._only_holds():
            return 0.0
        changes = spread = 0.0
        for assets in column_blocks(self.bets.signal):
            swings = (
                self.bets.signal[:-1, assets] - self.bets.mean_signal[assets]
            ) / self.bets.size
            changes += (np.diff(swings, axis=0) ** 2).sum()
            spread += (swings**2).sum()
        return self.bars * changes / (4 * spread) if spread > ROUNDING else 0.0

    @property
    def separable(self) -> bool:
        """A slow signal's average depends on later returns, which blurs tilt into timing."""
        return self.turns >= FEWEST_TURNS

    @cached_property
    def at_next_price(self) -> Estimate:
        """`edge`, had each bet waited for the first price after the close that made it."""
        return total_of(self.history.signal_delayed[1:] / (self.bets.size or 1.0))

    @property
    def fleeting(self) -> bool:
        """Whether that wait takes most of the timing, and leaves what could be luck."""
        left = self.timing.value + self.at_next_price.value - self.edge.value
        return left < min(self.timing.value / 2, self.timing.margin)

    @cached_property
    def p_value(self) -> float:
        """The share of the signal's delayed copies, by up to half the run, that time as well.

        Copies are never advanced or wrapped round, since those would have seen the returns. A slow
        signal has few distinct copies, so the share is never taken below the normal tail.
        """
        if self.bars < FEWEST_BARS or not self.separable:
            return np.nan
        spacing = -(-self.bars // (2 * MOST_COPIES))
        steps = -(-self.bars // spacing)
        lags = steps // 2
        length = 1 << (steps + lags).bit_length()
        spectra = np.zeros((2, length // 2 + 1), complex)
        for pair in folded(self.bets.surprises(), spacing):
            for power, spectrum in enumerate(spectra, 1):
                signal, returns = (np.fft.rfft(rows.T**power, length) for rows in pair)
                spectrum += np.einsum("af,af->f", signal.conj(), returns)
        timing, variance = (np.fft.irfft(spectrum, length)[: lags + 1] for spectrum in spectra)
        if self.live_timing.margin < ROUNDING:
            return np.nan
        scores = timing / np.sqrt(np.maximum(variance, 1e-9 * variance.max()))
        tail = NormalDist().cdf(-1.96 * self.live_timing.value / self.live_timing.margin)
        return max(float(np.mean(scores >= scores[0] - 1e-9)), tail)

    @cached_property
    def decay(self) -> pd.DataFrame:
        """The information coefficient: the signal's correlation with the return k bars ahead."""
        horizons = [k for k in HORIZONS if self.turns and k <= self.bars // 4]
        products = [np.zeros(self.bars + 1 - k) for k in horizons]
        sizes = np.zeros(2)
        for swings, shocks in self.bets.surprises():
            sizes += (swings**2).sum(), (shocks**2).sum()
            for k, product in zip(horizons, products, strict=True):
                product += np.einsum("ta,ta->t", swings[: len(product)], shocks[k - 1 :])
        scale = np.sqrt(sizes.prod()) if sizes.min() > ROUNDING else np.nan
        rows = [total_of(product).per(scale * len(product) / self.bars) for product in products]
        return pd.DataFrame(rows, pd.Index(horizons, name="bars_ahead"), ["ic", "margin"], float)

    @cached_property
    def beta(self) -> Estimate:
        """On the bars that the benchmark covers."""
        marks = self.history.benchmark_marks
        market = equal_weight_returns(marks) - self.history.signal_cash_returns[1:]
        known = ~np.isnan(marks[1:] + marks[:-1]).all(axis=1)
        return regression(self.returns[known], market[known])[1]

    @cached_property
    def by_bar(self) -> pd.DataFrame:
        stages = self.bets.by_bar()
        return pd.DataFrame({"tilt": stages.tilt, "timing": stages.timing}, self.time)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every figure, with its 95% margin where it has one. Returns are annual."""
        years, per_year = self.years or np.nan, self.history.signal_per_year
        risk = self.returns.std(ddof=1) if self.bars > 1 else np.nan
        sharpe = ratio(self.edge.value / max(self.bars, 1), risk) * np.sqrt(per_year)
        rows = {
            "edge": self.edge.per(years),
            "tilt": self.tilt.per(years),
            "timing": self.timing.per(years),
            "at_next_price": self.at_next_price.per(years),
            "sharpe": (sharpe, np.nan),
            "information_coefficient": self.decay.iloc[0] if len(self.decay) else (np.nan, np.nan),
            "p_value": (self.p_value, np.nan),
            "beta": self.beta,
            "net_position": (self.mean_position.sum(), np.nan),
            "turns": (self.turns, np.nan),
        }
        return pd.DataFrame([tuple(row) for row in rows.values()], list(rows), ["value", "margin"])

    def _only_holds(self) -> bool:
        """Whether it changes only as assets are listed and delisted."""
        signal, listed = self.bets.signal[:-1], ~np.isnan(self.history.signal_returns[1:])
        highest = signal.max(axis=0, where=listed, initial=-np.inf)
        return bool((signal.min(axis=0, where=listed, initial=np.inf) >= highest).all())

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.4f}".format, na_rep="n/a")


def folded(pairs: Iterable[tuple[Floats, Floats]], spacing: int) -> Iterator[list[Floats]]:
    """Each row then holds `spacing` bars side by side, so a shift of one row is of that many."""
    for pair in pairs:
        padded = (np.pad(rows, ((0, -len(rows) % spacing), (0, 0))) for rows in pair)
        wide = [rows.reshape(len(rows) // spacing, -1) for rows in padded]
        yield from ([rows[:, part] for rows in wide] for part in column_blocks(wide[0]))
