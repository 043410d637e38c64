"""`Study`: a grid of strategies on one set of prices, cut into tasks that share their signals."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Ints
from backtester.contracts.plugins import name_of, parameters_in, run_arguments, users_file
from backtester.data import load
from backtester.errors import BacktestError, ParameterError, blame
from backtester.options import OPTIONS
from backtester.research.parallel.serialization import fingerprint
from backtester.research.sweeps.grid import Grid
from backtester.run.benchmark import benchmark_marks
from backtester.run.fixed import mentioned, narrowed, on_own_bars
from backtester.run.named_assets import NONE_NAMED, NamedAssets
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.run.universe import symbols_in

TASKS_A_CORE = 16  # so that the cores finish together
TRIAL_SETTINGS = 100  # if none of these can be built, the grid is taken not to be of portfolios
LARGEST_TASK = 250  # settings; so that the bar moves


class Strategy(NamedTuple):
    """What one setting runs."""

    signal: Any
    sizer: Any  # None for the default
    options: dict[str, Any]  # those of `backtest` that the setting sets


class Study:
    """The prices, the grid and the fixed options. Each worker is sent one."""

    def __init__(
        self, prices: Any, build: Any, grid: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        self.build, self.grid, self.options = build, Grid(grid), dict(options)
        taken = parameters_in(build)
        self.option_names = [n for n in self.grid.values if n in OPTIONS and n not in taken]
        self.refuse_fixed(self.option_names)
        if not callable(build) and len(self.option_names) < len(self.grid.values):
            raise ParameterError(
                "build must be a function that returns a signal and a sizer, as in "
                f"lambda period: (RSI(period), Kelly()), not {build!r:.60}."
            )
        self.fixed, self.prices = Options(**options), load(prices)
        self.named, self.mentioned = self.named_assets()
        if self.named.are_fixed:
            held = self.named.tradable
            symbols, _ = narrowed(self.prices.symbols, self.fixed, held, self.mentioned)
            self.prices = on_own_bars(self.prices, symbols, held)
        setup = self.setup()
        if (benchmark := setup.options.benchmark) is not None:  # find a typo before the work
            benchmark_marks(benchmark, setup.tape, slice(setup.stop - 1, setup.stop))
        self.slowest, self.option_axes, self.sizing_axes = self.probe()

    def setup(self, varied: dict[str, Any] | None = None) -> Setup:
        """A new one, with the fixed options and, over them, those `varied`."""
        options = Options(**self.options | varied) if varied else self.fixed
        return Setup.of(self.prices, options, self.named, self.mentioned)

    def named_assets(self) -> tuple[NamedAssets, set[str]]:
        """Those of all the settings, and what the options name.

        The rows share their dates and one default benchmark. Fixed portfolios also share one clock.
        """
        named, watched = NONE_NAMED, set(symbols_in(self.options.get("watch")))
        for number in range(len(self.grid)):
            try:
                signal, sizer, options = self.strategy(number)
                own = NamedAssets.of(signal, sizer)
                named = named.with_those_of(own) if named.tradable else own
                if not own.tradable:
                    return named, set()
                if options:
                    watched |= mentioned(Options(**options)) | set(symbols_in(options.get("watch")))
            except Exception:  # it is reported when its turn comes
                if not named.tradable and number >= TRIAL_SETTINGS:
                    break
        known = named.tradable.intersection(self.prices.symbols)
        return NamedAssets(known, named.needed, named.are_fixed and bool(known)), watched

    @cached_property
    def build_is_signal(self) -> bool:
        """Whether it is a function of `bars`, whose other parameters the settings fill."""
        return bool(run_arguments(self.build, self.grid.values))

    def strategy(self, number: int) -> Strategy:
        setting = self.grid[number]
        options = {name: setting.pop(name) for name in self.option_names}
        if self.build_is_signal:
            return Strategy(partial(self.build, **setting), None, options)
        made = self.build(**setting) if callable(self.build) else self.build
        if not isinstance(made, tuple | list):
            return Strategy(made, None, options)
        if len(made) == 3 and isinstance(made[2], Mapping):
            self.refuse_fixed(made[2], options)
            return Strategy(made[0], made[1], options | dict(made[2]))
        if len(made) != 2:
            raise ParameterError(
                "build must return a signal, (signal, sizer) or (signal, sizer, a dict of "
                f"options), not {len(made)} values such as these."
            )
        return Strategy(made[0], made[1], options)

    def refuse_fixed(self, names: Collection[str], in_grid: Collection[str] = ()) -> None:
        for name in names:
            if name in self.options or name in in_grid:
                raise ParameterError(
                    f"{name} is given twice. Give it as a fixed option, in the grid, or from build."
                )

    def probe(self) -> tuple[int, list[int], list[int]]:
        """The setting likeliest to warm up last, the axes of options, and those of sizers alone.

        These only order the work. No result depends on their being right.
        """
        shape, strides = self.grid.shape, self.grid.strides
        for places in self.grid.largest(), [size // 2 for size in shape], [0] * len(shape):
            base = int(np.dot(places, strides))
            if known := self.keys_of(base):
                others = {
                    axis: keys
                    for axis, (place, stride) in enumerate(zip(places, strides, strict=True))
                    if shape[axis] > 1
                    and (keys := self.keys_of(base + (-stride if place else stride)))
                }
                options = [a for a, keys in others.items() if not same_options(keys[1], known[1])]
                sizing = [a for a, keys in others.items() if known[0] and keys[0] == known[0]]
                return base, options, [axis for axis in sizing if axis not in options]
        return len(self.grid) - 1, [], []

    def keys_of(self, number: int) -> tuple[object, dict[str, Any]] | None:
        """A setting's signal's fingerprint, and its options. None if it cannot be built."""
        with suppress(Exception):
            signal, _, options = self.strategy(number)
            return fingerprint(signal), options
        return None

    def tasks(self, cores: int, wanted: Ints | None = None) -> list[Ints]:
        """The settings' numbers, grouped by options and then by signal, the slowest's first."""
        shape, outer, inner = self.grid.shape, self.option_axes, self.sizing_axes
        axes = outer + [axis for axis in range(len(shape)) if axis not in outer + inner] + inner
        alike = math.prod(shape[axis] for axis in inner)
        groups = np.arange(len(self.grid)).reshape(shape).transpose(axes).reshape(-1, alike)
        order = groups[np.argsort((groups != self.slowest).all(axis=1), kind="stable")].ravel()
        if wanted is not None:
            order = order[np.isin(order, wanted)]
        size = min(math.ceil(len(order) / (TASKS_A_CORE * cores)), LARGEST_TASK)
        if len(groups) >= cores and alike <= LARGEST_TASK:
            size = alike * max(size // alike, 1)
        return [order[first : first + size] for first in range(0, len(order), size)]

    def notes(self, errors: Mapping[int, str]) -> list[str]:
        """On the settings that failed, and on a name that may have been meant for an option."""
        notes = [
            f"{len(errors):,} of {len(self.grid):,} settings failed, each with its reason under "
            f"`error`. The first is {self.grid.name(first)}: {' '.join(errors[first].split())}"
            for first in sorted(errors)[:1]
        ]
        if shadowed := (self.grid.values.keys() & OPTIONS.keys()) - set(self.option_names):
            keys = self.keys_of(self.slowest)
            notes += [
                f"{name} is a parameter of the strategy, so it does not set the option of that "
                "name. To vary the option, take it out of the strategy's parameters."
                for name in sorted(shadowed - set(keys[1] if keys else ()))
            ]
        return notes

    def all_failed(self, errors: Mapping[int, str]) -> BacktestError:
        first = min(errors)
        name = self.grid.name(first)
        message = f"Every setting failed. The first is {name}: {errors[first]}"
        lacks_argument = f"{name_of(self.build)}() missing" in message and not self.build_is_signal
        mend = "\n  Add it to the grid. If this is the signal itself, name its first argument bars."
        return BacktestError(message + mend * lacks_argument)


def same_options(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    if not (one or other):
        return True
    return one.keys() == other.keys() and all(
        one[name] is other[name] or (fingerprint(one[name]) or 0) == fingerprint(other[name])
        for name in one
    )


def failure_reason(error: BaseException) -> str:
    if isinstance(error, BacktestError) or not isinstance(error, Exception):
        return str(error) or type(error).__name__
    return f"It {blame(error, users_file(error))}"
