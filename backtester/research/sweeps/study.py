"""`Study`: a grid of strategies on one set of prices, cut into tasks that share their signals."""

import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from backtester.arrays import Ints
from backtester.contracts.plugins import users_file
from backtester.data import load
from backtester.engine.clock import Clock
from backtester.errors import BacktestError, ParameterError, blame
from backtester.options import RunOptions
from backtester.research.parallel.serialization import fingerprint
from backtester.research.sweeps.grid import Grid
from backtester.research.sweeps.recording import Shelf
from backtester.run.benchmark import benchmark_marks
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.sizers import Proportional

Build = Callable[..., Any]

TASKS_A_CORE = 16  # so that the cores finish together
LARGEST_TASK = 250  # settings; so that the bar moves


class Study:
    """This is what goes to each worker."""

    def __init__(
        self, prices: Any, build: Build, grid: Mapping[str, Any], options: RunOptions
    ) -> None:
        if not callable(build):
            raise ParameterError(
                "build must be a function that returns a signal and a sizer, as in "
                f"lambda period: (RSI(period), Kelly()), not {build!r:.60}."
            )
        self.build, self.grid = build, Grid(grid)
        self.options, self.prices = Options(**options), load(prices)
        self.shelf = Shelf()
        setup = self.setup()
        self.first, self.stop = setup.first, setup.stop
        if self.options.benchmark is not None:  # a typo must not wait for the last setting
            benchmark_marks(self.options.benchmark, setup.tape, slice(self.stop - 1, self.stop))
        self.slowest, self.sizing_axes = self.probe()

    def setup(self) -> Setup:
        return Setup.of(self.prices, self.options)

    def strategy(self, number: int) -> tuple[Any, Any]:
        """A signal alone has the default sizer."""
        made = self.build(**self.grid[number])
        if not isinstance(made, tuple | list):
            made = made, None
        if len(made) != 2:
            raise ParameterError(f"build must return (signal, sizer), not {len(made)} values.")
        return made[0], Proportional() if made[1] is None else made[1]

    def probe(self) -> tuple[int, list[int]]:
        """The setting likeliest to warm up last, and the axes that seem not to touch the signal.

        Both only order the work. No result depends on their being right.
        """
        shape, strides = self.grid.shape, self.grid.strides
        for places in self.grid.largest(), [size // 2 for size in shape], [0] * len(shape):
            base = int(np.dot(places, strides))
            if known := self.signal_of(base):
                return base, [
                    axis
                    for axis, (place, stride) in enumerate(zip(places, strides, strict=True))
                    if shape[axis] > 1
                    and known == self.signal_of(base + (-stride if place else stride))
                ]
        return len(self.grid) - 1, []

    def signal_of(self, number: int) -> object:
        with suppress(Exception):
            return fingerprint(self.strategy(number)[0])
        return None

    def tasks(self, cores: int, wanted: Ints | None = None) -> list[Ints]:
        """The settings' numbers, with those that share a signal together, the slowest's first."""
        shape, inner = self.grid.shape, self.sizing_axes
        outer = [axis for axis in range(len(shape)) if axis not in inner]
        alike = math.prod(shape[axis] for axis in inner)
        groups = (
            np.arange(len(self.grid)).reshape(shape).transpose(outer + inner).reshape(-1, alike)
        )
        order = groups[np.argsort((groups != self.slowest).all(axis=1), kind="stable")].ravel()
        if wanted is not None:
            order = order[np.isin(order, wanted)]
        size = min(math.ceil(len(order) / (TASKS_A_CORE * cores)), LARGEST_TASK)
        if len(groups) >= cores and alike <= LARGEST_TASK:
            size = alike * max(size // alike, 1)
        return [order[first : first + size] for first in range(0, len(order), size)]


class Bench(threading.local):
    """Each thread's own setup, since a tape is not safe to share."""

    def __init__(self, study: Study) -> None:
        self.study, self.setup = study, study.setup()
        self.shelf = Shelf(study.shelf)

    def strategy(self, number: int) -> tuple[Any, Any]:
        """With a recording in place of a signal that other settings share."""
        signal, sizer = self.study.strategy(number)
        recording = self.shelf.recording_of(signal, self.setup) if self.study.sizing_axes else None
        return recording or signal, sizer

    def run(self, signal: object, sizer: object, start: int) -> Clock:
        clock = self.setup.clock(signal, sizer)
        clock.run(start, self.setup.stop)
        return clock

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.study,)


def in_words(error: BaseException) -> str:
    """Why a setting failed."""
    if isinstance(error, BacktestError) or not isinstance(error, Exception):
        return str(error) or type(error).__name__
    return f"It {blame(error, users_file(error))}"


def all_failed(grid: Grid, errors: Mapping[int, str]) -> BacktestError:
    first = min(errors)
    return BacktestError(f"Every setting failed. The first is {grid.name(first)}: {errors[first]}")


def failures(grid: Grid, errors: Mapping[int, str]) -> list[str]:
    """A note, if any setting failed."""
    return [
        f"{len(errors):,} of {len(grid):,} settings failed, each with its reason under `error`. "
        f"The first is {grid.name(first)}: {' '.join(errors[first].split())}"
        for first in sorted(errors)[:1]
    ]
