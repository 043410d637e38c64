"""Fixed fractional sizing: lose the same share of equity at every stop."""

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts import Bars, Decisions, Plan
from backtester.contracts.trade_log import TradeEvent
from backtester.errors import ParameterError, number
from backtester.market.calendar import bar_name
from backtester.sizers.keywords import CheckedSizer

NEEDS_A_STOP = "Give it one, as in Trades(..., stop_loss=0.05), or choose another sizer."


class RiskPerTrade(CheckedSizer):
    """Sizes each unit of a trade so that its stop would cost `risk` of the equity.

    The stop is the nearer of the signal's `stop_loss` and `trailing_stop`. A gap can cost more.
    An account that opens during a trade risks no more than that from the price at which it joins.
    What a signal such as `Fallback` holds beside its trades keeps the default sizer's weight.

    Args:
        risk: A fraction of equity. The default is 0.01.
        max_leverage: The most that all trades and resting orders together may be worth, as a
            multiple of equity. The default, 1, never borrows.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Trades
        >>> from backtester.sizers import RiskPerTrade
        >>> dip = Trades(lambda close: close.pct_change() < -0.05, stop_loss=0.04, max_bars=5)
        >>> result = backtest(sample()["KO"], dip, RiskPerTrade(0.01))
        >>> round(float(result.targets["KO"].max()), 6)
        0.25
    """

    def __init__(self, risk: float = 0.01, max_leverage: float = 1.0) -> None:
        hint = "It is a fraction of equity: 0.01 is 1%."
        self.risk = number("RiskPerTrade's risk", risk, above=0, at_most=0.5, hint=hint)
        self.max_leverage = number("RiskPerTrade's max_leverage", max_leverage, above=0)
        self.gross_limit = float(self.max_leverage)

    def start(self, bars: Bars) -> None:
        super().start(bars)
        self.distances = self.stops = self.scales = np.empty(0)
        self.joins: Flags | None = None  # by asset, until the account's first decision

    def warm_up(self, decisions: Decisions) -> None:
        self.stop_distances(decisions)
        self.follow_stops(decisions)

    def take_over(self, shares: Floats) -> None:
        self.joins = shares == 0

    def plan(self, decisions: Decisions) -> Plan:
        distances, scales = self.stop_distances(decisions)
        views = decisions.views
        symbols = decisions.bars.symbols
        assert views.trades
        if parts := views.trades.parts:
            units = np.sign(parts.bets) * np.abs(views.trades.wanted) * parts.has_orders
        else:
            units = np.nan_to_num(views.score)
        weights = np.where(units == 0, 0.0, self.risk * units / distances)
        if np.isnan(weights).any():
            row, column = np.argwhere(np.isnan(weights))[0]
            symbol = symbols[column % len(symbols)]
            when = bar_name(decisions.bars.time[decisions.due[row]])
            raise ParameterError(
                f"RiskPerTrade sizes by the stop, and the trade in {symbol} of {when} has none. "
                f"{NEEDS_A_STOP}"
            )
        excess = np.abs(weights).sum(axis=1, keepdims=True) / self.max_leverage
        if excess.max() > 1 + 1e-9:
            self.notes["leverage"] = (
                f"{self!r} risked less than asked on some trades, to stay within max_leverage="
                f"{self.max_leverage:g}, which counts resting orders. Raise it, or widen the stops."
            )
        capped: Floats = scales * weights / np.maximum(excess, 1.0)
        if parts:
            np.copyto(parts.bets, capped, where=parts.has_orders)
            capped = parts.bets.reshape(len(capped), -1, len(symbols)).sum(axis=1)
        return capped

    def stop_distances(self, decisions: Decisions) -> tuple[Floats, Floats]:
        """From each asset's latest entry order to its stop, as a fraction of the order's price.

        Also the share of its weight that each trade gets: less than all, for one joined late.
        """
        trades = decisions.views.trades
        if trades is None:
            raise ParameterError(f"RiskPerTrade needs a signal with a stop. {NEEDS_A_STOP}")
        if not len(self.distances):
            self.distances, self.stops = np.full((2, len(trades.open)), np.nan)
            self.scales = np.ones(len(trades.open))
        if self.joins is not None:
            self.join(decisions.take(slice(1)), self.joins)
        log = trades.lines()
        is_larger = (log["before"] * log["after"] <= 0) | (abs(log["after"]) >= abs(log["before"]))
        is_entry = (log["event"] == TradeEvent.ORDER.value) & (log["after"] != 0) & is_larger
        row, asset = log["bar"][is_entry] - trades.bars[0], log["asset"][is_entry]
        new = np.abs(log["stop_price"][is_entry] / log["price"][is_entry] - 1)
        known = np.append(self.distances, new)
        latest = np.tile(np.arange(len(self.distances)), (len(trades.bars), 1))
        latest[row, asset] = len(self.distances) + np.arange(len(new))
        latest = np.maximum.accumulate(latest)
        distances, scales = known[latest], np.append(self.scales, np.ones(len(new)))[latest]
        self.distances, self.scales = distances[-1], scales[-1]
        return distances, scales

    def join(self, first: Decisions, assets: Flags) -> None:
        """Open trades in these `assets` are entered at this close, however far the stop is."""
        self.follow_stops(first)
        close = np.where(assets, first.bars.last_close[first.due[0]], np.nan)
        now = np.abs(self.stops / np.resize(close, len(self.stops)) - 1)
        self.scales = np.nan_to_num(self.distances / np.fmax(self.distances, now), nan=1.0)
        self.joins = None

    def follow_stops(self, decisions: Decisions) -> None:
        """Keep the stop of each open trade, or NaN."""
        assert decisions.views.trades
        log = decisions.views.trades.lines()
        newest_first = log[log["event"] != TradeEvent.ORDER.value][::-1]
        assets, lines = np.unique(newest_first["asset"], return_index=True)
        self.stops[assets] = newest_first["stop_price"][lines]
