"""`Tracker`: the state of a signal's trades, from block to block."""

import numpy as np

from backtester.arrays import Flags, Ints, Record, Records, read_only
from backtester.contracts import Bars, Views
from backtester.contracts.config import FILLS
from backtester.contracts.plugins import failure
from backtester.contracts.trade_log import TRADE_LOG, SignalTrades
from backtester.contracts.validation import BadAnswer
from backtester.errors import BacktestError, DataError
from backtester.memory import allocate
from backtester.signals.trading.loops import order_by_moment
from backtester.signals.trading.state import (
    CURSOR,
    FLAT,
    LINES_A_BAR,
    BlockPrices,
    Fault,
    Output,
)

LOG_LINES = 2**19  # the most for which room is made ahead
NO_ROWS = read_only(np.empty((0, 0)))
ALL_ELIGIBLE, NO_DAYS = read_only(np.empty((0, 0), bool)), np.empty(0, bool)
NO_OUTPUT = Output(NO_ROWS, NO_ROWS, np.empty((0, 0), np.int8), np.empty(0, TRADE_LOG))


class Tracker:
    def __init__(self, name: str, bars: Bars) -> None:
        assets = len(bars.symbols)
        self.name, self.cursor, self.trades = name, np.zeros(1, CURSOR), repeated(FLAT, assets)
        self.out = NO_OUTPUT  # it begins with the current block, and may have room for later ones

    @property
    def lines(self) -> int:
        """Those that the block has written to the log."""
        return int(self.cursor["lines"][0])

    def begin(
        self, bars: Bars, first: int, needs_days: bool, allowed: Flags | None = None, end: int = 0
    ) -> None:
        """Get ready for the block of `bars` from number `first` on. It trades where `allowed`.

        Room is made at once for all the bars up to `end`, since large arrays get huge pages.
        """
        config, close = bars.config, bars.close[first:]
        opens = bars.open[first:] if bars.has("open") else NO_ROWS
        highs = bars.high[first:] if bars.has("high") else NO_ROWS
        lows = bars.low[first:] if bars.has("low") else NO_ROWS
        eligible = ALL_ELIGIBLE if config.universe is None else bars.eligible[first:]
        days = bars.ends_day(first - 1) if needs_days else NO_DAYS
        self.make_room(len(close), end - first)
        self.prices = BlockPrices(opens, highs, lows, close, eligible, days)
        if allowed is not None:
            self.allow(allowed)
        self.bars, self.first = bars, first
        self.cursor[0] = FILLS.index(config.fill), first, 0, 0, 0

    def allow(self, allowed: Flags) -> None:
        eligible = self.prices.eligible
        eligible = read_only(allowed & eligible if len(eligible) else allowed)
        self.prices = self.prices._replace(eligible=eligible)

    def make_room(self, rows: int, expected: int) -> None:
        (wanted, held, pending, log), assets = self.out, len(self.trades)
        if len(wanted) and len(wanted) >= (used := len(self.prices.close)) + rows:
            self.out = Output(wanted[used:], held[used:], pending[used:], log[self.lines :])
        else:
            shape = max(rows, expected), assets
            log = self.new_log(min(shape[0] * assets // 2, LOG_LINES))
            self.out = Output(allocate(shape), allocate(shape), allocate(shape, np.int8), log)

    def new_log(self, lines: int) -> Records:
        return allocate((lines + 2 * LINES_A_BAR * len(self.trades),), TRADE_LOG)

    def resume(self) -> BacktestError | None:
        """After a loop stopped early: lengthen the log, or return the error of a faulty order."""
        for trade in self.trades[self.trades["fault"] > 0]:
            answer = BadAnswer(describe_fault(trade, self.bars.symbols[trade["asset"]]))
            bars = self.bars.until(self.first + self.cursor["row"].item() + 1)
            return failure(f"the signal {self.name}", bars, answer)
        written = self.out.log[: self.lines]
        log = self.new_log(2 * len(written) + min(self.out.held.size, LOG_LINES))
        as_words(log)[: len(written)] = as_words(written)
        self.out = self.out._replace(log=log)
        return None

    def views(self) -> Views:
        """The block, once it has been followed to its end."""
        (wanted, held, pending, log), rows = self.out, len(self.prices.close)
        log = log[: self.lines]
        if len(self.trades) > 1:
            order_by_moment(log, order := np.empty(len(log) + 1, np.int64))
            as_words(log)[:] = as_words(log).take(order[:-1], axis=0)
        score, bars = wanted[:rows], range(self.first, self.first + rows)
        trades = SignalTrades(
            bars, score, held[:rows], pending[:rows], log, repeated(self.trades, 1)
        )
        if self.bars.has_gaps:
            self.bars.blank_unlisted(score := score.copy())
        return Views(score, trades=trades)

    def require_opens(self, hold: str) -> None:
        if not len(self.prices.open) and not self.bars.is_intraday:
            raise DataError(
                f"{self.name} has hold={hold!r}, which needs opening prices, and there are none. "
                "Load prices that have them."
            )


def as_words(records: Records) -> Ints:
    """Record × word, since NumPy copies records a field at a time."""
    return records.view(np.int64).reshape(len(records), records.itemsize // 8)


def repeated(records: Records, count: int) -> Records:
    return np.frombuffer(bytearray(records.tobytes()) * count, records.dtype)


def describe_fault(trade: Record, symbol: str) -> str:
    is_purchase, close = trade["side"] > 0, f"the adjusted close of {trade['close']:.6g}"
    match trade["fault"]:
        case Fault.STOP_SIDE:
            verb, where = ("buy", "below") if is_purchase else ("sell", "above")
            return (
                f"placed a stop to {verb} {symbol} at {trade['stop']:.6g}, {where} {close}. A stop "
                "waits for a worse price; for a better one, use limit="
            )
        case Fault.EXIT_SIDE:
            where = "above" if trade["size"] > 0 else "below"
            return (
                f"put the stop on its trade in {symbol} at {trade['stop']:.6g}, {where} {close}. "
                "To leave at once, return Exit(); for a profit target, use limit="
            )
        case Fault.DISTANCE:
            return (
                f"gave {symbol} a stop_loss, trailing_stop or take_profit that is not between zero "
                f"and {close}. Give its distance from the entry price, and not its level"
            )
        case Fault.OVERNIGHT_ORDER:
            return f'gave {symbol} a limit or stop, but hold="overnight" enters at the close'
        case Fault.SIZE:
            return f"gave {symbol} a size that is not finite, or a fraction outside 0 to 1"
    return f"gave {symbol} a limit or stop that is no price; use NaN for none"
