"""`Tracker`: the state of a signal's trades, from block to block."""

import numpy as np

from backtester.arrays import Flags, Record, Records, read_only
from backtester.contracts import Bars, Views
from backtester.contracts.plugins import failure
from backtester.contracts.trade_log import TRADE_LOG, SignalTrades
from backtester.contracts.validation import BadAnswer
from backtester.errors import BacktestError, DataError
from backtester.signals.trading.state import (
    CURSOR,
    FILLS,
    FLAT,
    LINES_A_BAR,
    BlockPrices,
    Fault,
    Output,
)

NO_ROWS = read_only(np.empty((0, 0)))
ALL_ELIGIBLE, NO_DAYS = read_only(np.empty((0, 0), bool)), np.empty(0, bool)


class Tracker:
    def __init__(self, name: str, bars: Bars) -> None:
        assets = len(bars.symbols)
        self.name, self.cursor, self.trades = name, np.zeros(1, CURSOR), repeated(FLAT, assets)
        self.trades["asset"] = np.arange(assets)
        self.at: Record = self.cursor[0]

    def begin(self, bars: Bars, first: int, needs_days: bool, allowed: Flags | None = None) -> None:
        """Get ready for the block of `bars` from number `first` on. It trades where `allowed`."""
        self.bars, self.first = bars, first
        self.cursor[0] = FILLS.index(bars.config.fill), first, 0, 0, 0
        opens, highs, lows = (
            getattr(bars, name)[first:] if bars.has(name) else NO_ROWS
            for name in ("open", "high", "low")
        )
        eligible = ALL_ELIGIBLE if bars.config.universe is None else bars.eligible[first:]
        if allowed is not None:
            eligible = read_only(allowed & eligible if len(eligible) else allowed)
        days = bars.ends_day(first - 1) if needs_days else NO_DAYS
        self.prices = BlockPrices(opens, highs, lows, close := bars.close[first:], eligible, days)
        shape = close.shape
        log = np.empty(close.size // 4 + 2 * LINES_A_BAR * shape[1], TRADE_LOG)
        self.out = Output(np.empty(shape), np.empty(shape), np.empty(shape, np.int8), log)

    def resume(self) -> BacktestError | None:
        """After a loop stopped early: lengthen the log, or return the error of a faulty order."""
        for trade in self.trades[self.trades["fault"] > 0]:
            answer = BadAnswer(describe_fault(trade, self.bars.symbols[trade["asset"]]))
            bars = self.bars.until(self.first + int(self.at["row"]) + 1)
            return failure(f"the signal {self.name}", bars, answer)
        self.out = self.out._replace(log=repeated(self.out.log, 2))
        return None

    def views(self) -> Views:
        """The block, once it has been followed to its end."""
        log = self.out.log[: self.at["lines"]]
        if len(self.trades) > 1:
            log = log.take(np.argsort(8 * log["bar"] + log["moment"], kind="stable"))
        wanted, held, pending, _ = self.out
        bars = range(self.first, len(self.bars))
        trades = SignalTrades(bars, wanted, held, pending, log, repeated(self.trades, 1))
        score = wanted.copy() if self.bars.has_gaps else wanted
        self.bars.blank_unlisted(score)
        return Views(score, trades=trades)

    def require_opens(self, hold: str) -> None:
        if not len(self.prices.open) and not self.bars.is_intraday:
            raise DataError(
                f"{self.name} has hold={hold!r}, which needs opening prices, and there are none. "
                "Load prices that have them."
            )


def repeated(records: Records, count: int) -> Records:
    """By way of their bytes, since NumPy copies records a field at a time."""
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
