"""A signal never sees the portfolio, so one pass of it serves any number of sizers."""

from collections.abc import Mapping
from copy import copy
from threading import Lock
from typing import Any

from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.recorder import Recorder
from backtester.engine.clock import BLOCK_CELLS
from backtester.research.parallel.serialization import fingerprint
from backtester.research.sweeps.study import same_options
from backtester.run.setup import Setup


class Recording(BlockSignal):
    """A signal's views on the bars before `stop`, played back."""

    def __init__(self, signal: object, setup: Setup, stop: int) -> None:
        setup = copy(setup)
        setup.stop = stop
        self.signal = setup.clock(signal, None).signal
        self.recorder = Recorder(setup.tape)
        self.views = self.recorder.during(self.signal.on_block, Bars(setup.tape, stop), 0)
        self.warmup = self.signal.warmup
        self.is_short = stop * len(setup.tape.symbols) <= BLOCK_CELLS

    def __repr__(self) -> str:
        return repr(self.signal)

    def on_block(self, bars: Bars, first: int) -> Views:
        return self.views.take(slice(first, len(bars)))


class CacheEntry:
    def __init__(self, key: object, options: Mapping[str, Any]) -> None:
        self.keys, self.options, self.lock = [key], options, Lock()
        self.recording: Recording | None = None


class SignalCache:
    """Keeps the latest recording alone, so memory does not grow with the grid.

    A thread's cache falls back on `shared`, which has the latest of any thread in this process.
    """

    def __init__(self, shared: "SignalCache | None" = None) -> None:
        self.shared, self.entry = shared or self, CacheEntry(None, {})

    def __reduce__(self) -> tuple[Any, ...]:
        return SignalCache, ()

    def recording_of(
        self, signal: object, options: Mapping[str, Any], setup: Setup
    ) -> Recording | None:
        """None if the signal has no fingerprint. It may read the `options`, so they must match."""
        if (key := fingerprint(signal)) is None:
            return None
        for entry in self.entry, self.shared.entry:
            if key in entry.keys and same_options(entry.options, options):
                break
        else:
            entry = CacheEntry(key, options)
        self.entry = self.shared.entry = entry
        with entry.lock:
            if entry.recording is None:
                entry.recording = Recording(signal, setup, setup.stop)
                entry.keys.append(fingerprint(signal))  # it may have filled a log or a cache
        return entry.recording
