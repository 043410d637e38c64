"""A fixed portfolio runs on its own assets, whatever else was loaded."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints, read_only
from backtester.contracts import Signal
from backtester.contracts.weights import fixed_weights
from backtester.data.prices import Prices, Quotes
from backtester.errors import ParameterError, refuse_unknown
from backtester.run.benchmark import benchmark_symbols
from backtester.run.options import Options
from backtester.run.universe import Universe
from backtester.signals import Hold
from backtester.sizers import FixedWeights


def fixed_portfolio(signal: object, sizer: object) -> dict[str, float] | None:
    """The weights of a strategy that is a fixed portfolio, and None for any other."""
    if isinstance(signal, Signal):
        return sizer.weights if type(signal) is Hold and type(sizer) is FixedWeights else None
    return fixed_weights(signal)


def mentioned(options: Options) -> set[str]:
    """The symbols that the benchmark, the costs and the rules name."""
    settings = [
        x for part in (options.config.costs, *options.config.rules) for x in vars(part).values()
    ]
    tables = [x for x in settings if isinstance(x, Mapping | pd.Series)]
    named = {str(symbol) for table in tables for symbol in table.keys()}  # noqa: SIM118
    return named.union(benchmark_symbols(options.benchmark))


def narrowed(
    symbols: Sequence[str], options: Options, held: Collection[str], keep: Iterable[str] = ()
) -> tuple[tuple[str, ...], Options]:
    """The assets of a run that holds only those `held`, and its options.

    Any other asset that the options or `keep` name stays, and is watched.
    """
    refuse_unknown(held, symbols, "the weights")
    if (universe := options.universe) is not None:
        universe.check(symbols)
        if both := set(held).intersection(universe.watch):
            raise ParameterError(f"{min(both)} has a weight, and is watched. Leave it out of one.")
    spare = mentioned(options).union(keep).difference(held).intersection(symbols)
    universe = replace(universe or Universe(), watch=tuple(spare))
    options = copy(options)
    options.universe = universe if spare or universe.table else None
    options.config = options.config._replace(universe=options.universe)
    return tuple(symbol for symbol in symbols if symbol in held or symbol in spare), options


def on_own_bars(prices: Prices, symbols: tuple[str, ...], held: Collection[str]) -> Prices:
    """The prices of `symbols`, on the bars where one of those `held` has a price."""
    if len(held) == len(prices.symbols):
        return prices
    own = prices[[symbol for symbol in symbols if symbol in held]]
    if len(held) == len(symbols) or not len(own):
        return own
    rows = prices.instants.searchsorted(own.instants)
    columns = [prices.symbols.index(symbol) for symbol in symbols]
    fields = {
        name: read_only(np.ascontiguousarray(on_rows(name, table[:, columns], rows)))
        for name, table in prices.quotes._asdict().items()
        if table is not None
    }
    quotes, dividends = Quotes(**fields), own.includes_dividends
    origins = [prices.origins[symbol] for symbol in symbols if symbol in prices.origins]
    notes = dict.fromkeys([*own.notes, *(note for origin in origins for note in origin.notes)])
    kept = Prices.from_arrays(own.time, symbols, quotes, dividends, tuple(notes), own.exchanges)
    kept.origins = own.origins
    return kept


def on_rows(field: str, table: Floats, rows: Ints) -> Floats:
    """A dividend or a split on a bar that is left out moves to the next one."""
    if combine := {"dividends": np.add, "splits": np.multiply}.get(field):
        return combine.reduceat(table[: rows[-1] + 1], np.append(0, rows[:-1] + 1))
    return table[rows]
