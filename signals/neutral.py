"""A signal without its bets on the market and on sectors."""

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Bars, Views
from backtester.contracts.signal import AnySignal
from backtester.errors import ParameterError, refuse_unknown, whole
from backtester.signals.adapters.combining import Combined, Selection, bets_of, count_of
from backtester.signals.adapters.groups import AnyGroups, Groups
from backtester.signals.adapters.netting import (
    net,
    parts_of,
    resized,
    resting_bets,
    scaled,
    with_rest,
)

ROUNDING = 1e-12  # relative to the largest score of the bar


class Neutral(Combined):
    """The portfolio nearest to a signal's whose longs and shorts cancel, by group and in beta.

    The scores are the residuals of a regression, on each bar, on the groups and the betas. What
    `Rank` left out counts as zero, and may be held as a hedge; what a `Filter` rejected is not.
    The default sizer keeps the result neutral, and one that weighs risk does not. Trades keep
    their orders and stops, and the hedge follows them at market.

    Args:
        signal: The signal to neutralise.
        groups: Each symbol's sector, as `Rank` takes them. The default is one group.
        beta: The market to have no beta to: a symbol, or True for the mean of the assets. The
            default, False, leaves beta alone.
        window: The returns on which beta is estimated, in bars. An asset has no view until it has
            that many. The default is 252.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Neutral
        >>> signal = Neutral(lambda bars: [2, 1, 0.5], groups={"a": ["JPM"], "b": ["KO", "PEP"]})
        >>> backtest(sample("JPM", "KO", "PEP"), signal).targets.iloc[-1].round(3).tolist()
        [0.0, 0.083, -0.083]
    """

    def __init__(
        self,
        signal: AnySignal,
        groups: AnyGroups | None = None,
        beta: str | bool = False,
        window: int = 252,
    ) -> None:
        super().__init__([signal])
        if not isinstance(beta, str | bool):
            raise ParameterError(f"Neutral's beta must be a symbol, or True, not {beta!r:.60}.")
        self.signal, self.grouping, self.beta = self.parts[0], Groups(groups), beta
        self.window = whole("Neutral's window", window, at_least=3, at_most=100_000)
        self.warmup = max(self.warmup, self.window + 1 if beta else 1)
        self.groups = None if groups is None else self.grouping

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.columns = self.grouping.columns(bars)
        if isinstance(self.beta, str):
            refuse_unknown([self.beta], bars.symbols, "Neutral's beta")

    def select(self, bars: Bars, first: int, to_compare: bool) -> Selection:
        views, covered, rejected = self.part(0, bars, first, to_compare).eligible(bars)
        if views.legs:
            raise ParameterError("Neutral needs views of assets, not with legs.")
        self.grouping.refuse_ungrouped(covered, bars)
        if self.beta:
            betas = self.betas(bars, first)
            covered = covered & ~np.isnan(betas)
        held = covered & ~rejected
        score = np.nan_to_num(views.score if to_compare else bets_of(views))
        if trades := views.trades and scaled(parts_of(views, bars), held):
            score = net(
                score, -(resting := resting_bets(trades, bars))
            )  # only positions are hedged
        score = self.demeaned(score, held)
        if self.beta:
            score = residuals(score, self.demeaned(betas, held))
        if trades:
            score = net(score, resting)
        score[~(held | (covered & (views.score == 0)))] = np.nan
        if not (to_compare or views.are_weights):
            score *= count_of(score)  # the default sizer divides by this count
        neutral = Views(score, are_weights=views.are_weights)
        if trades:
            changes = self.lagged.changes("held", held.astype(float))
            trades = resized(trades, changes, np.zeros(len(score), bool))
            trades = with_rest(trades, neutral, bars, self.lagged.moves(trades))
        return Selection(neutral._replace(trades=trades), covered, rejected & covered)

    def demeaned(self, values: Floats, held: Flags) -> Floats:
        """Each value less its group's mean, and zero where nothing is held."""
        values = np.where(held, values, 0.0)
        means = np.zeros(values.shape)
        for group in self.columns:
            count = np.maximum(held[:, group].sum(axis=1, keepdims=True), 1)
            means[:, group] = values[:, group].sum(axis=1, keepdims=True) / count
        return difference(values, means * held)

    def betas(self, bars: Bars, first: int) -> Floats:
        """Each asset's beta over the `window` returns up to each bar, or NaN."""
        begin = max(first - self.window, 0)
        close = bars.last_close[begin:]
        returns = close[1:] / close[:-1] - 1
        if isinstance(self.beta, str):
            market = returns[:, [bars.column(self.beta)]]
        else:
            members = np.where(bars.eligible[begin + 1 :], returns, np.nan)
            market = np.nansum(members, axis=1, keepdims=True) / count_of(members)
        own, usual, product, square = (
            rolling_mean(x, self.window) for x in (returns, market, returns * market, market**2)
        )
        variance = np.where(square > usual**2, square - usual**2, np.nan)
        betas = np.full((len(bars) - first, len(bars.symbols)), np.nan)
        betas[len(betas) - len(own) :] = (product - own * usual) / variance
        return betas


def rolling_mean(rows: Floats, window: int) -> Floats:
    """The mean of each whole window of rows, or NaN if it has one."""
    padded = np.vstack([np.zeros(rows.shape[1]), rows])
    sums, gaps = np.nancumsum(padded, axis=0), np.isnan(padded).cumsum(axis=0)
    is_whole = gaps[window:] == gaps[:-window]
    return np.where(is_whole, (sums[window:] - sums[:-window]) / window, np.nan)


def residuals(score: Floats, factor: Floats) -> Floats:
    """Of each row's regression on the factor's row."""
    slope = np.vecdot(score, factor) / np.maximum(np.vecdot(factor, factor), 1e-300)
    return difference(score, slope[:, None] * factor)


def difference(values: Floats, fitted: Floats) -> Floats:
    """Exactly zero where only rounding is left, since a sizer may bet on the sign alone."""
    left = values - fitted
    return np.where(np.abs(left) > ROUNDING * np.abs(values).max(axis=1, keepdims=True), left, 0.0)
