"""A signal never sees the portfolio, so one pass of it serves any number of sizers."""

from copy import copy
from threading import Lock
from typing import Any

from backtester.contracts import Bars, BlockSignal, Views
from backtester.engine.clock import BLOCK_CELLS
from backtester.research.parallel.serialization import fingerprint
from backtester.run.setup import Setup


class Recording(BlockSignal):
    """A signal's views on the bars before `stop`, played back."""

    def __init__(self, signal: object, setup: Setup, stop: int) -> None:
        setup = copy(setup)
        setup.stop = stop
        self.signal = setup.clock(signal, None).signal
        self.views = self.signal.on_block(Bars(setup.tape, stop), 0)
        self.warmup = self.signal.warmup
        self.is_short = stop * len(setup.tape.symbols) <= BLOCK_CELLS

    def __repr__(self) -> str:
        return repr(self.signal)

    def on_block(self, bars: Bars, first: int) -> Views:
        return self.views.take(slice(first, len(bars)))


class Slot:
    def __init__(self, fingerprint: object) -> None:
        self.fingerprints, self.lock = [fingerprint], Lock()
        self.recording: Recording | None = None


class Shelf:
    """Keeps the latest recording alone, so memory does not grow with the grid.

    A task's shelf falls back on `shared`, which has the latest of any task in this process.
    """

    def __init__(self, shared: "Shelf | None" = None) -> None:
        self.shared, self.slot = shared or self, Slot(None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, ()

    def recording_of(self, signal: object, setup: Setup) -> Recording | None:
        """None, if there is no telling whether it is one that was seen before."""
        if (key := fingerprint(signal)) is None:
            return None
        slots = self.slot, self.shared.slot
        slot = next((slot for slot in slots if key in slot.fingerprints), None) or Slot(key)
        self.slot = self.shared.slot = slot
        with slot.lock:
            if slot.recording is None:
                slot.recording = Recording(signal, setup, setup.stop)
                slot.fingerprints.append(fingerprint(signal))  # it may have filled a log or a cache
        return slot.recording
