"""What a book of weights would earn over cash, from each fill to the next.

Arrays are bar × asset. The weights in one row are decided at that bar's close. They earn the next
bar's return from the fill on, and the weights before them earn the part that precedes the fill.
"""

from typing import NamedTuple

import numpy as np

from backtester.analysis.weights import gross_of, row_blocks
from backtester.arrays import Flags, Floats, Records, for_kernel
from backtester.compiled import inlined, kernel, summing_kernel
from backtester.engine.history import History

NO_ROWS, NOT_BY_BAR, NONE_ENDED = np.empty((0, 0)), np.empty(0), np.empty((0, 0), bool)


class FillReturns(NamedTuple):
    excess: Floats  # from close to close, (R − r)/(1 + r)
    before_fill: Floats = NO_ROWS  # the part of that before the fill; no rows if there is none
    waits: Flags | None = None  # where a row's order finds no price to fill at
    # For a signal with its own entry and exit prices, the first two are what its trades earned.
    ended: Flags = NONE_ENDED  # where a trade was closed by an exit of its own
    assets_own: "FillReturns | None" = None  # the returns without those prices
    parts: "tuple[Floats, FillReturns] | None" = None  # of a netted signal: bets and returns

    @classmethod
    def of(cls, history: History, fill: str | None = None) -> "FillReturns":
        """On the signal's bars, under the run's own `fill` unless another is given."""
        cash, fill = history.signal_cash_returns, fill or history.fill
        excess = excess_of(history.signal_returns, cash)
        waits, gaps, before_fill = history.signal_unpriced, history.signal_gaps, NO_ROWS
        if fill != "close":
            before_fill = excess if gaps is None or fill == "next_close" else excess_of(gaps, cash)
            waits = None if waits is None else np.roll(waits, -1, axis=0)
        return cls(excess, before_fill, waits).for_signal(history)

    def for_signal(self, history: History) -> "FillReturns":
        """The same bars, for another run's signal and at any prices of its own.

        A weight is then held from the fill of its order to the next fill or exit.
        """
        market, fills, cash = self.market, history.signal_fills, history.signal_cash_returns
        if fills is None:
            return market
        if (bets := history.signal_parts) is None:
            return market.with_fills(fills, cash)
        copies = bets.shape[1] // market.excess.shape[1]
        by_part = FillReturns(np.tile(market.excess, copies), np.tile(market.before_fill, copies))
        return market.netted(bets, by_part.with_fills(fills, cash))

    def with_fills(self, fills: Records, cash: Floats) -> "FillReturns":
        shape = self.excess.shape
        before = self.before_fill.copy() if len(self.before_fill) else np.zeros(shape)
        excess, waits, ended = self.excess.copy(), np.ones(shape, bool), np.zeros(shape, bool)
        apply_own_fills(fills, for_kernel(cash), self.excess, excess, before, waits, ended)
        return FillReturns(excess, before, waits, ended, self)

    def netted(self, bets: Floats, own: "FillReturns") -> "FillReturns":
        """The returns at which each asset's net weight earns what its parts, `bets`, earned."""
        shape, held = (len(bets), -1, self.excess.shape[1]), own.filled(bets)
        before = self.before_fill.copy() if len(self.before_fill) else np.zeros(self.excess.shape)
        net, excess = held.reshape(shape).sum(axis=1), self.excess.copy()
        gains = own.by_asset(held, slice(None)).reshape(len(bets) - 1, *shape[1:]).sum(axis=1)
        gains -= self.by_asset(net, slice(None))
        weight, change = net[:-1], np.diff(net[:-1], axis=0, prepend=0.0)
        is_held = np.abs(weight) >= np.abs(change)  # the gain is divided by the larger of the two
        size = np.where(is_held, weight, -change)
        gains = np.divide(gains, size, out=np.zeros(gains.shape), where=np.abs(size) > 1e-9)
        excess[1:] += gains * is_held
        before[1:] += gains * ~is_held
        return FillReturns(excess, before, assets_own=self, parts=(bets, own))

    @property
    def market(self) -> "FillReturns":
        """What any weights would have earned, rather than this signal's trades."""
        return self.assets_own or self

    def head(self, bars: int) -> "FillReturns":
        waits = None if self.waits is None else self.waits[:bars]
        market = self.assets_own and self.assets_own.head(bars)
        parts = self.parts and (self.parts[0][:bars], self.parts[1].head(bars))
        return FillReturns(
            self.excess[:bars], self.before_fill[:bars], waits, self.ended[:bars], market, parts
        )

    def filled(self, weights: Floats) -> Floats:
        """The weights, with the old one kept wherever an order has to wait."""
        if self.parts:  # they share the weights as they do in the account
            bets = self.parts[0].reshape(len(weights), -1, weights.shape[1])
            gross = np.maximum(np.abs(bets).sum(axis=1), 1e-300)
            shared = bets + (weights - bets.sum(axis=1))[:, None] * (np.abs(bets) / gross[:, None])
            filled = self.parts[1].filled(shared.reshape(len(weights), -1))
            return for_kernel(filled.reshape(bets.shape).sum(axis=1))
        if self.waits is None:
            return for_kernel(weights)
        held = np.array(weights, float, order="C")
        keep_while_waiting(held, for_kernel(self.waits, bool), self.ended)
        return held

    def largest_gross(self, filled: Floats) -> float:
        """An entry inside a bar overlaps a fallback until the close, which is not borrowing."""
        largest = float(gross_of(filled[:-1]).max(initial=0))
        if self.parts is None or largest <= 1:
            return largest
        bets, own = self.parts
        held = own.filled(bets)
        before = (held[:-1] * ~own.ended[1:])[:-1]
        carried = np.clip(held[1:-1] * ~own.ended[2:], np.minimum(before, 0), np.maximum(before, 0))
        assets = filled.shape[1]
        net = carried.reshape(len(carried), bets.shape[1] // assets, assets).sum(axis=1)
        return min(largest, float(gross_of(net).max(initial=1)))

    def moments(self, weights: Floats) -> tuple[float, float]:
        """The sums of a book's excess returns and of their squares."""
        return earn(weights, self.excess, self.before_fill, NOT_BY_BAR)

    def by_bar(self, weights: Floats) -> Floats:
        """The first bar earns nothing."""
        earn(weights, self.excess, self.before_fill, earned := np.zeros(len(weights)))
        return earned

    def by_asset(self, weights: Floats, assets: slice) -> Floats:
        """Some assets' parts in `by_bar`, after the first bar."""
        held = weights[:-1, assets]
        earned = held * self.excess[1:, assets]
        if len(self.before_fill):
            earned -= np.diff(held, axis=0, prepend=0.0) * self.before_fill[1:, assets]
        return earned

    def of_constant(self, weights: Floats) -> Floats:
        """`by_bar` for one row of weights, held throughout."""
        earned: Floats = np.einsum("ta,a->t", self.excess, weights)
        earned[:1] = 0.0
        if len(self.before_fill) > 1:
            earned[1] -= self.before_fill[1] @ weights
        return earned

    def by_decision(self) -> Floats:
        """Each asset's return from one row's fill to the next row's, for all rows but the last."""
        if not len(self.before_fill):
            return self.excess[1:]
        returns = self.excess[1:] - self.before_fill[1:]
        returns[:-1] += self.before_fill[2:]
        return returns


def fill_prices(history: History, assets: int | slice = slice(None)) -> Floats:
    """The total-return price at which a decision at each close would fill, or else the last."""
    prices: Floats = history.asset_returns[:, assets] + 1
    prices[np.isnan(prices)] = 1.0
    prices.cumprod(axis=0, out=prices)
    if history.fill != "close":
        has_opens = history.fill == "next" and history.signal_gaps is not None
        until_fill = history.signal_gaps if has_opens else history.signal_returns
        assert until_fill is not None
        for rows in row_blocks(prices[:-1]):
            prices[:-1][rows] *= 1 + np.nan_to_num(until_fill[history.rows, assets][1:][rows])
    return prices


def excess_of(returns: Floats, cash: Floats) -> Floats:
    """Returns over cash and discounted by it. An unlisted asset's is zero."""
    compute_excess(for_kernel(returns), for_kernel(cash), excess := np.empty(returns.shape))
    return excess


@kernel
def compute_excess(returns: Floats, cash: Floats, excess: Floats) -> None:
    for bar in range(len(returns)):
        for asset in range(returns.shape[1]):
            over_cash = (returns[bar, asset] - cash[bar]) / (1 + cash[bar])
            excess[bar, asset] = 0.0 if np.isnan(over_cash) else over_cash


@kernel
def keep_while_waiting(weights: Floats, waits: Flags, ended: Flags) -> None:
    for bar in range(len(weights)):
        for asset in range(weights.shape[1]):
            if waits[bar, asset]:
                is_held = bar > 0 and not (len(ended) > 0 and ended[bar, asset])
                weights[bar, asset] = weights[bar - 1, asset] if is_held else 0.0


@kernel
def apply_own_fills(
    fills: Records,
    cash: Floats,
    market: Floats,
    excess: Floats,
    before_fill: Floats,
    waits: Flags,
    ended: Flags,
) -> None:
    """Rewrite the returns of the bars on which the signal had a fill, and of those after an exit.

    Of a bar's `excess`, the old weight earns `before_fill` and the new one the rest.
    """
    for fill in fills:
        row, asset = fill.row, fill.asset
        own = (fill.move - cash[row]) / (1 + cash[row])
        if fill.decided < 0:
            excess[row, asset] += 0.0 if np.isnan(own) else own - market[row, asset]
            ended[row, asset] = True
            continue
        waits[fill.decided, asset] = False
        if fill.decided < row:
            start = before_fill[row, asset] if np.isnan(own) else own
            before_fill[row, asset] = excess[row, asset] if ended[row, asset] else start
            excess[row, asset] = market[row, asset] - start + before_fill[row, asset]
            ended[row, asset] = False
        elif row + 1 < len(excess) and not np.isnan(own):  # it was resized at this very close
            before_fill[row + 1, asset] = 0.0
    for row in range(1, len(excess)):
        for asset in range(excess.shape[1]):
            if ended[row - 1, asset]:
                excess[row, asset] -= before_fill[row, asset]
                before_fill[row, asset] = 0.0


@summing_kernel
def earn(
    weights: Floats, excess: Floats, before_fill: Floats, by_bar: Floats
) -> tuple[float, float]:
    """Return the sums of the bars' returns and of their squares. Fill `by_bar`, if it has room."""
    if weights.shape[1] == 1:  # with a constant 1, the compiler vectorises the loop over bars
        return earn_on(1, weights, excess, before_fill, by_bar)
    return earn_on(weights.shape[1], weights, excess, before_fill, by_bar)


@inlined
def earn_on(
    assets: int, weights: Floats, excess: Floats, before_fill: Floats, by_bar: Floats
) -> tuple[float, float]:
    total = squares = 0.0
    for bar in range(len(weights) - 1):
        earned = 0.0
        for asset in range(assets):
            new = weights[bar, asset]
            earned += new * excess[bar + 1, asset]
            if len(before_fill):
                old = weights[bar - 1, asset] if bar else 0.0
                earned -= (new - old) * before_fill[bar + 1, asset]
        total += earned
        squares += earned * earned
        if len(by_bar):
            by_bar[bar + 1] = earned
    return total, squares
