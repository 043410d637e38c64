"""What signals that are made of other signals have in common."""

from collections.abc import Iterable
from copy import copy

from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.signal import AnySignal
from backtester.signals.adapters.per_bar import as_block_signal


class Combined(BlockSignal):
    def __init__(self, parts: Iterable[AnySignal]) -> None:
        self.parts = [as_block_signal(part) for part in parts]
        self.warmup = max((part.warmup for part in self.parts), default=1)

    def start(self, bars: Bars) -> None:
        self.running = [copy(part) for part in self.parts]
        for part in self.running:
            part.start(bars)

    def preview(self, bars: Bars | None) -> None:
        for part in self.running:
            part.preview(bars)

    def remarks(self, bars: Bars) -> list[str]:
        return [remark for part in self.running for remark in part.remarks(bars)]

    def views(self, bars: Bars, first: int) -> list[Views]:
        return [part.on_block(bars, first) for part in self.running]
