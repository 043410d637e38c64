"""Warnings about loaded prices, for `backtester check`. None is certain enough to stop a run."""

from collections.abc import Iterator

import numpy as np

from backtester.arrays import DAY, Flags
from backtester.data.cleaning.adjustments import growth
from backtester.data.cleaning.history import PriceHistory
from backtester.data.cleaning.splits import USUAL_SPLITS
from backtester.data.wording import counted

LARGE_MOVE = 0.25
STALE_BARS = 10


def quality_warnings(history: PriceHistory) -> Iterator[str]:
    if len(history.rows) < 2:
        return
    fields, close = history.fields, history.fields["close"]
    moves = np.append(1.0, growth(fields))
    gaps = np.diff(history.instants, prepend=history.instants[0])
    long = gaps > max(7 * DAY, 3 * int(np.median(gaps[1:])))
    if long.any():
        bar = int(gaps.argmax())
        yield f"{_count(long, 'gap')}, the longest {gaps[bar] // DAY} days to {history.when(bar)}"
    sizes = np.where(long, 0.0, np.abs(np.log(moves)))
    if (large := ~long & (np.abs(moves - 1) > LARGE_MOVE)).any():
        bar = int(np.where(large, sizes, 0).argmax())
        yield (
            f"{_count(large, 'move')} over {LARGE_MOVE:.0%}, the largest {moves[bar] - 1:+.0%} "
            f"on {history.when(bar)}"
        )
        near = np.abs(sizes[large, None] - np.log(USUAL_SPLITS)).min(axis=1) < 0.03
        for bar in np.flatnonzero(large)[near][:3].tolist():
            yield f"{moves[bar] - 1:+.0%} on {history.when(bar)} is the size of a split"
    high, low = fields.get("high", close * np.nan), fields.get("low", close * np.nan)
    opened = fields.get("open", close)
    outside = (np.fmax(opened, close) > high * 1.0001) | (np.fmin(opened, close) < low * 0.9999)
    if outside.any():
        first = history.when(int(outside.argmax()))
        yield f"{_count(outside, 'bar')} opening or closing outside the high and low, from {first}"
    changes = np.flatnonzero(np.diff(close, prepend=np.nan, append=np.nan) != 0)
    runs = np.diff(changes)
    if runs.max() >= STALE_BARS:
        yield f"the same close for {runs.max()} bars from {history.when(changes[runs.argmax()])}"
    if "volume" in fields and (idle := fields["volume"] == 0).any() and not idle.all():
        yield f"{_count(idle, 'bar')} without volume, from {history.when(int(idle.argmax()))}"


def _count(flags: Flags, noun: str) -> str:
    return counted(int(flags.sum()), noun)
