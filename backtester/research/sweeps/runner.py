"""`Runner`: runs a study's settings in turn, and reuses what each shares with the last."""

import threading
from typing import Any

from backtester.contracts.weights import fixed_weights
from backtester.engine.clock import Clock
from backtester.research.sweeps.recording import SignalCache
from backtester.research.sweeps.study import Strategy, Study, same_options
from backtester.signals import Hold, Sleeves

KNOWN = Hold, Sleeves


class Runner(threading.local):
    """Each thread has its own setup, since a tape is not safe to share."""

    def __init__(self, study: Study, shared: SignalCache) -> None:
        self.study, self.signals = study, SignalCache(shared)
        self.setup = study.setup()
        self.varied: dict[str, Any] = {}  # the setting's options that `setup` has

    def prepare(self, number: int) -> Strategy:
        """Make `setup` this setting's. A signal that others share is replaced by its recording."""
        signal, sizer, options = strategy = self.study.strategy(number)
        if (options or self.varied) and not same_options(options, self.varied):
            self.setup, self.varied = self.study.setup(options), options
        # A fixed portfolio and sleeves are known by their signal, and so is the default sizer.
        is_known = isinstance(signal, KNOWN) or fixed_weights(signal)
        if sizer is None or is_known or not self.study.sizing_axes:
            return strategy
        recording = self.signals.recording_of(signal, options, self.setup)
        return Strategy(recording or signal, sizer, options)

    def run(self, strategy: Strategy, start: int) -> Clock:
        clock = self.setup.clock(strategy.signal, strategy.sizer)
        clock.run(start, self.setup.stop)
        return clock

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.study, self.signals.shared)
