"""The prices that a run is measured against, on the run's bars."""

import os
import re
from collections.abc import Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints, read_only
from backtester.contracts.weights import fixed_weights, in_words
from backtester.data import load
from backtester.data.prices import Prices, Quotes
from backtester.data.readers.dates import nanoseconds
from backtester.data.readers.files import MissingFileError
from backtester.data.readers.vocabulary import CURRENCIES
from backtester.data.wording import some
from backtester.errors import DataError, choices_for, options_go_to, refuse_unknown
from backtester.market.calendar import LONG_BAR, usual_gap
from backtester.market.listings import SILENT_DAYS
from backtester.market.tape import Tape
from backtester.run.result import Result
from backtester.run.universe import Universe
from backtester.writing import is_saved_run

LONG_WEEKEND = 4 * DAY
DATE = re.compile(r".*\d[-/., ]+\w+[-/., ]+\d|\d{4}-\d|\d{8}")  # and so no symbol


def benchmark_marks(benchmark: Any, tape: Tape, bars: slice, needed: slice = slice(None)) -> Floats:
    """The total-return prices of a symbol, of weights, of a run, or of what `load` takes.

    A bar on which it has no new price is NaN. It must span the `needed` rows.
    """
    if weights := benchmark_weights(benchmark):
        return weighted_marks(weights, tape, bars, needed)
    if isinstance(benchmark, str) and benchmark in tape.place:
        priced = np.flatnonzero(~np.isnan(tape.quoted_close[:, tape.place[benchmark]]))
        closes, times = tape.close[priced, tape.place[benchmark], None], tape.local[priced]
    else:
        own = benchmark_tape(benchmark, tape)
        priced = np.flatnonzero(~np.isnan(own.quoted_close).all(axis=1))
        closes, times = own.last_close[priced], closing_times(own, tape)[priced]
    rows = range(bars.start, bars.stop)[needed]
    gap = usual_gap(times)
    is_coarser = gap > 1.5 * usual_gap(tape.local)
    refuse_short(times, tape, rows, gap if is_coarser else 0)
    latest = times.searchsorted(tape.local[bars], side="right") - 1
    is_new = np.diff(latest, prepend=-1) > 0
    first = rows[0] - bars.start
    if is_coarser:  # an old price cannot stand for this bar's
        is_new &= tape.local[bars] - times[latest] < max(usual_gap(tape.local), 1)
    else:
        is_new[first] = True
    return np.where(is_new[:, None], closes[latest], np.nan)


def benchmark_weights(benchmark: object) -> dict[str, float] | None:
    """None for anything but weights. A dict or a Series of prices is for `load`."""
    if isinstance(benchmark, Mapping):
        values = benchmark.values()
        if not any(isinstance(x, Real) or (isinstance(x, str) and x[-1:] == "%") for x in values):
            return None
    elif isinstance(benchmark, pd.Series) and any(DATE.match(str(x)) for x in benchmark.index[:1]):
        return None
    return fixed_weights(benchmark)


def benchmark_symbols(benchmark: object) -> list[str]:
    """Those that it may take from the run's prices."""
    return [benchmark] if isinstance(benchmark, str) else list(benchmark_weights(benchmark) or ())


def weighted_marks(weights: dict[str, float], tape: Tape, bars: slice, needed: slice) -> Floats:
    """These weights, restored at every close for free. The rest earns the cash rate."""
    refuse_unknown(weights, tape.symbols, "the benchmark")
    columns = []
    for symbol in weights:
        try:
            columns.append(benchmark_marks(symbol, tape, bars, needed))
        except DataError as error:
            raise DataError(str(error).replace("benchmark", f"benchmark's {symbol}", 1)) from None
    marks, shares = np.hstack(columns), np.array(list(weights.values()))
    returns = np.nan_to_num(pd.DataFrame(marks).ffill().pct_change().to_numpy()) @ shares
    returns += (1 - shares.sum()) * tape.cash_returns[bars]
    growth = np.cumprod(1 + returns)
    return np.where(np.isnan(marks).all(axis=1) | (growth <= 0), np.nan, growth)[:, None]


def is_run(benchmark: object) -> bool:
    """Whether it is a result, or the file of a saved one."""
    if isinstance(benchmark, str | PathLike) and os.path.isfile(os.path.expanduser(benchmark)):
        with Path(benchmark).expanduser().open("rb") as file:
            return is_saved_run(file)
    return isinstance(benchmark, Result)


def prices_of_run(given: Result | str | PathLike[str]) -> Prices:
    """Its time-weighted value, up to any ruin."""
    value = (given if isinstance(given, Result) else Result.load(given)).value
    value = value[value > 0]
    quotes = Quotes(read_only(value.to_numpy()[:, None].copy()))
    return Prices.from_arrays(pd.DatetimeIndex(value.index), ("run",), quotes)


def benchmark_tape(benchmark: Any, tape: Tape) -> Tape:
    prices = prices_of_run(benchmark) if is_run(benchmark) else None
    try:
        with options_go_to("benchmark=load(path, option=...)"):
            prices = load(benchmark) if prices is None else prices
    except MissingFileError:
        raise DataError(
            f"The benchmark {str(benchmark)!r} is not a symbol of the prices, or a file. "
            + choices_for(benchmark, tape.symbols)
        ) from None
    except DataError as error:
        problem = f"The benchmark cannot be read. {error}"
        if "--splits" in problem:
            problem += (
                " --splits is for the run's own prices, so add the benchmark's file to those, and "
                "name its symbol in both --benchmark and --watch, which keeps it from being traded."
            )
        raise DataError(problem) from None
    own = Tape(prices.symbols, prices.time.tz, tape.config)
    own.append(prices.instants, prices.quotes, np.zeros(len(prices)))
    return own


def refuse_unconverted(benchmark: Any, tape: Tape, currency: str) -> None:
    """Beside converted prices, a benchmark from a file must state that it is in their currency."""
    is_file = isinstance(benchmark, str | PathLike) and benchmark not in tape.place
    if is_run(benchmark) or not (
        isinstance(benchmark, Prices) or (is_file and Path(benchmark).exists())
    ):
        return
    stated = {origin.currency for origin in load(benchmark).origins.values()} - {None}
    if {CURRENCIES.get(str(sign), sign) for sign in stated} != {currency} and (stated or is_file):
        raise DataError(
            f"The prices are converted to {currency}, and the benchmark is not. Add its file to "
            "the prices and name its symbol, or pass benchmark=load(path, currency=..., fx=...)."
        )


def closing_times(own: Tape, tape: Tape) -> Ints:
    """The time under which the run would list each of the benchmark's closes."""
    times, run = own.local, tape.local
    if own.zone and tape.zone:
        times = nanoseconds(pd.DatetimeIndex(own.instants, tz=tape.zone).tz_localize(None))
    gap, run_gap = usual_gap(times), usual_gap(run)
    if own.is_intraday and tape.is_intraday:
        coarse, fine = (times, run) if gap > run_gap else (run, times)
        if (coarse % DAY).min() > (fine % DAY).min():  # the longer bars are stamped at their end
            return times
        times = times + gap - run_gap
        return on_bars(times, run, gap) if gap > run_gap else times
    if own.is_intraday:
        times = times - times % DAY
    if tape.is_intraday:
        return on_bars(times + DAY - 1, run, DAY if gap < LONG_WEEKEND else LONG_WEEKEND)
    if gap <= LONG_WEEKEND:
        return times
    # A period ends on a weekday at one vendor and on the calendar's last day at another.
    later = 3 * DAY if run_gap > LONG_WEEKEND else 0
    return on_bars(times + later, run, LONG_WEEKEND + later)


def on_bars(times: Ints, run: Ints, within: int) -> Ints:
    """Move each time back to the run's last bar at or before it, if that is near."""
    last = run[np.maximum(run.searchsorted(times, side="right") - 1, 0)]
    return np.where((last <= times) & (times - last < within), last, times)


def refuse_short(times: Ints, tape: Tape, rows: range, grace: int) -> None:
    """`grace` is the length of the benchmark's bars, where they are longer than the run's."""
    run = tape.local[rows.start : rows.stop]
    if not len(times) or times[0] > run[0] + grace + LONG_WEEKEND * (grace >= DAY):
        unpriced = 0
    else:
        silent = run.searchsorted(times[-1] + grace + SILENT_DAYS * DAY, side="right")
        ends_within = usual_gap(tape.local) >= LONG_BAR and times[-1] > tape.local[rows[-1] - 1]
        unpriced = len(run) if ends_within else int(silent)  # the last bar may be unfinished
    if unpriced < len(run):
        raise DataError(
            f"The benchmark has no price on {tape.bar_name(rows[unpriced])}. "
            "Choose one that covers the run, or set start= and end=."
        )


def benchmark_name(benchmark: object, symbols: tuple[str, ...], universe: Universe | None) -> str:
    if benchmark is None:
        traded = [symbol for symbol in symbols if not universe or symbol not in universe.watch]
        return traded[0] if len(traded) == 1 else "equal weights"
    if weights := benchmark_weights(benchmark):
        return in_words(weights)
    if isinstance(benchmark, Result):
        return str(benchmark.assumptions["signal"])
    if isinstance(benchmark, str | PathLike):
        return str(benchmark) if benchmark in symbols else Path(benchmark).stem
    return str(getattr(benchmark, "name", None) or "benchmark")


def equal_weights_name(symbols: list[str]) -> str:
    return symbols[0] if len(symbols) == 1 else f"equal weights in {some(sorted(symbols))}"


def benchmark_terms(benchmark: object) -> dict[str, str]:
    """For the result's assumptions: how it is held, where that is more than for free."""
    if is_run(benchmark):
        return {"benchmark_terms": "another run, after its own costs"}
    if benchmark_weights(benchmark):
        return {"benchmark_terms": "rebalanced at every close without costs"}
    return {}
