"""The relative strength index, as a contrarian signal."""

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import kernel, step
from backtester.contracts import Bars, BlockSignal, Views
from backtester.errors import one_of, whole
from backtester.registers import put_back, rarely, take_out

ROUNDING = 1e-9  # of a score: more than the running sums gather
STRENGTH = np.dtype(
    [
        ("fall", "f8"),  # losses less gains
        ("swings", "f8"),  # losses and gains
        ("moves", "i8"),
        ("flat", "i8"),  # how many of the latest moves were zero
        ("oldest", "i8"),  # where the window's ring is written next
    ],
    align=True,
)


class RSI(BlockSignal):
    """Scores 1 − 2·RSI: +1 after nothing but falls, −1 after nothing but rises.

    Args:
        period: The window, in bars. The default is 20.
        smoothing: "mean", the default, is Tang's, over the last `period` log returns. "wilder" is
            the charting sites', over price changes.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI
        >>> result = backtest(sample(), RSI(14, "wilder"))
    """

    def __init__(self, period: int = 20, smoothing: str = "mean") -> None:
        self.period = whole("RSI's period", period, at_most=100_000)
        self.smoothing = one_of("RSI's smoothing", smoothing, ("mean", "wilder"))
        self.warmup = self.period + 1

    def start(self, bars: Bars) -> None:
        self.strengths = np.zeros(len(bars.symbols), STRENGTH)
        self.windows = np.zeros((len(bars.symbols), self.period))

    def on_block(self, bars: Bars, first: int) -> Views:
        growth, close = bars.growth(first), bars.last_close[first:]
        wilder = self.smoothing == "wilder"
        moves = close - close / growth if wilder else np.log(growth, out=growth)
        score_moves(moves, close, wilder, self.strengths, self.windows)
        return Views(moves)


@kernel
def score_moves(
    moves: Floats, close: Floats, wilder: bool, strengths: Records, windows: Floats
) -> None:
    """Overwrite each move with the score after it. A missing move leaves the score as it was."""
    period = windows.shape[1]
    for asset in range(len(strengths)):
        own = take_out(strengths[asset:])
        for bar in range(len(moves)):
            strength, move = own[0], moves[bar, asset]
            if rarely(np.isnan(close[bar, asset])):  # not listed: begin afresh if it comes back
                strength.moves = 0
            elif not rarely(np.isnan(move)):
                if wilder and strength.moves >= period:
                    smooth(strength, move, period)
                else:
                    roll(strength, move, windows[asset])
            moves[bar, asset] = np.nan if rarely(strength.moves < period) else score_of(strength)
        put_back(strengths[asset:], own)


@step
def score_of(strength: Record) -> float:
    """0 and ±1 are exact, or rounding would pick a side, break a tie and count as a change."""
    if rarely(not strength.swings > 0):
        return 0.0
    score = strength.fall / strength.swings
    is_whole = not ROUNDING < abs(score) < 1 - ROUNDING
    return float(np.rint(score) + 0.0 if rarely(is_whole) else score)


@step
def smooth(strength: Record, move: float, period: int) -> None:
    strength.fall -= move + strength.fall / period
    strength.swings += abs(move) - strength.swings / period


@step
def roll(strength: Record, move: float, window: Floats) -> None:
    oldest = np.uint64(strength.oldest)
    dropped, window[oldest] = window[oldest], move
    strength.oldest = strength.oldest + 1 if strength.oldest + 1 < len(window) else 0
    strength.moves += 1
    strength.flat = strength.flat + 1 if move == 0 else 0
    strength.fall += dropped - move
    strength.swings += abs(move) - abs(dropped)
    if rarely(strength.flat >= len(window)):  # exactly nothing, whatever rounding has left
        strength.fall = strength.swings = 0.0
