"""`simulate`: the real strategy, through many futures."""

from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial
from numbers import Real
from typing import Any, Unpack

import pandas as pd

from backtester.contracts.sizer import AnySizer
from backtester.errors import ParameterError
from backtester.options import RunOptions, lists_run_options
from backtester.research.simulation.outcomes import outcomes_of
from backtester.research.simulation.paths import PathSettings
from backtester.research.simulation.preparation import prepare
from backtester.research.simulation.results import Simulation, Simulations
from backtester.run.comparison import strategies_in


@lists_run_options
def simulate(
    prices: Any,
    signal: Any,
    sizer: AnySizer | None = None,
    *,
    years: float = 30,
    paths: int = 1000,
    seed: int = 0,
    method: str = "bootstrap",
    block_years: float = 1,
    uncertain_mean: bool = True,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> Any:
    """Run a strategy through many futures. Return a `Simulation` or, for several, `Simulations`.

    The account opens at the last real close, with the strategy warmed up on the real past. `start`
    and `end` choose the history that the paths are made of.

    Args:
        prices: `Prices`, or anything that `load` takes.
        signal: What is expected, as in `backtest`. Or several strategies, by name or in a list, to
            run on the same paths: each is weights, a signal or `(signal, sizer)`.
        sizer: How much to bet. The default is that of `backtest`.
        years: The horizon, up to 100. The default is 30.
        paths: The number of futures, up to 100,000. The default is 1,000.
        seed: The same seed gives the same futures, on any executor. The default is 0.
        method: "bootstrap", the default, resamples whole bars in blocks. "history" starts in every
            real month instead, and does not use `paths`, `seed` or the next two.
        block_years: The mean length of a block. The default is 1.
        uncertain_mean: Whether each future draws its own mean returns, as far from history's as
            the truth may be. The default is True. False gives bands that are too narrow.
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar. The default is True.
        {options}

    Example:
        >>> from backtester import simulate
        >>> from backtester.data import sample
        >>> from backtester.rules import Withdrawals
        >>> spending = Withdrawals(15_000, "yearly", indexed=True)
        >>> future = simulate(sample(), {"KO": 1}, years=10, paths=50, rules=[spending])
        >>> 0 < future.success_rate < 1
        True
    """
    settings = PathSettings.checked(method, years, paths, seed, block_years, uncertain_mean)
    strategies = {"": (signal, sizer)}
    if is_several := are_strategies(signal):
        strategies = strategies_in(signal)
        if sizer is not None:
            raise ParameterError("Give each of several strategies its sizer, as (signal, sizer).")
    runner, candidates, about = prepare(prices, strategies, settings, options)
    rows = runner.map(partial(outcomes_of, candidates), executor, progress).swapaxes(0, 1)
    each = [Simulation(runner, *one) for one in zip(candidates, about, rows, strict=True)]
    return Simulations(dict(zip(strategies, each, strict=True))) if is_several else each[0]


def are_strategies(given: object) -> bool:
    """A mapping to numbers is one portfolio. A table has one in each column."""
    if isinstance(given, Mapping):
        return any(not isinstance(value, Real | str | None) for value in given.values())
    if isinstance(given, pd.DataFrame):
        return not isinstance(given.index, pd.DatetimeIndex)
    return isinstance(given, list)
