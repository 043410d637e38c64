"""`Tracker`: the state of a signal's trades, from block to block."""

import numpy as np

from backtester.arrays import Record, Records, read_only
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
SPARE_LINES = 1024  # of the log, between two returns to Python


class Tracker:
    def __init__(self, name: str, bars: Bars) -> None:
        assets = len(bars.symbols)
        self.name, self.cursor, self.trades = name, np.zeros(1, CURSOR), repeated(FLAT, assets)
        self.trades["asset"] = np.arange(assets)
        self.at: Record = self.cursor[0]
        self.buffer = np.empty(SPARE_LINES + 2 * LINES_A_BAR * assets, TRADE_LOG)

    def begin(self, bars: Bars, first: int, needs_days: bool) -> None:
        """Get ready for the block of `bars` from number `first` on."""
        self.bars, self.first, self.logs = bars, first, list[Records]()
        self.cursor[0] = FILLS.index(bars.config.fill), first, 0, 0, 0
        opens, highs, lows = (
            getattr(bars, name)[first:] if bars.has(name) else NO_ROWS
            for name in ("open", "high", "low")
        )
        eligible = ALL_ELIGIBLE if bars.config.universe is None else bars.eligible[first:]
        days = bars.ends_day(first - 1) if needs_days else NO_DAYS
        self.prices = BlockPrices(opens, highs, lows, close := bars.close[first:], eligible, days)
        shape = close.shape
        self.out = Output(np.empty(shape), np.empty(shape), np.empty(shape, np.int8), self.buffer)

    def resume(self) -> BacktestError | None:
        """Empty the log after a loop stopped early, or return the error of the order at fault."""
        for trade in self.trades[self.trades["fault"] > 0]:
            answer = BadAnswer(describe_fault(trade, self.bars.symbols[trade["asset"]]))
            bars = self.bars.until(self.first + int(self.at["row"]) + 1)
            return failure(f"the signal {self.name}", bars, answer)
        self.empty_buffer()
        return None

    def empty_buffer(self) -> None:
        self.logs.append(copied(self.buffer[: self.at["lines"]]))
        self.at["lines"] = 0

    def views(self) -> Views:
        """The block, once it has been followed to its end."""
        self.empty_buffer()
        log = self.logs[0] if len(self.logs) == 1 else joined(self.logs)
        if len(self.trades) > 1:
            log = log.take(np.argsort(8 * log["bar"] + log["moment"], kind="stable"))
        wanted, held, pending, _ = self.out
        bars = np.arange(self.first, len(self.bars))
        trades = SignalTrades(bars, wanted, held, pending, log, copied(self.trades))
        score = wanted.copy() if self.bars.has_gaps else wanted
        self.bars.blank_unlisted(score)
        return Views(score, trades=trades)

    def require_opens(self, hold: str) -> None:
        if not len(self.prices.open) and not self.bars.is_intraday:
            raise DataError(
                f"{self.name} has hold={hold!r}, which needs opening prices, and there are none. "
                "Load prices that have them."
            )


# NumPy copies records a field at a time, so these work on their bytes.
def copied(records: Records) -> Records:
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


def repeated(record: Records, count: int) -> Records:
    return np.frombuffer(bytearray(record.tobytes() * count), record.dtype)


def joined(parts: list[Records]) -> Records:
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), parts[0].dtype)


def describe_fault(trade: Record, symbol: str) -> str:
    is_purchase, close = trade["side"] > 0, f"the close of {trade['close']:.6g}"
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
