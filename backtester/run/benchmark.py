"""The prices that a run is measured against, on the run's bars."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data import load
from backtester.data.readers.dates import nanoseconds
from backtester.errors import DataError, options_go_to
from backtester.market.calendar import LONG_BAR, usual_gap
from backtester.market.listings import SILENT_DAYS
from backtester.market.tape import Tape

LONG_WEEKEND = 4 * DAY


def benchmark_marks(benchmark: Any, tape: Tape, bars: slice, needed: slice = slice(None)) -> Floats:
    """The total-return prices of a symbol, or of anything that `load` takes.

    A bar on which it has no new price is NaN. It must span the `needed` rows.
    """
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


def benchmark_tape(benchmark: Any, tape: Tape) -> Tape:
    try:
        with options_go_to("benchmark=load(path, option=...)"):
            prices = load(benchmark)
    except DataError as error:
        problem = f"The benchmark is not a symbol of the run, and: {error}"
        if "(--" in problem and "no such file" not in problem:  # it offers an option of `load`
            problem += (
                " The prices' options do not reach the benchmark: pass benchmark=load(...) with "
                "its own, or add its file to the prices and name its symbol."
            )
        raise DataError(problem) from None
    own = Tape(prices.symbols, prices.time.tz, tape.config)
    own.append(prices.instants, prices.quotes, np.zeros(len(prices)))
    return own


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


def benchmark_name(benchmark: object, symbols: tuple[str, ...]) -> str:
    if benchmark is None:
        return symbols[0] if len(symbols) == 1 else "equal weights"
    if isinstance(benchmark, str | PathLike):
        return str(benchmark) if benchmark in symbols else Path(benchmark).stem
    return str(getattr(benchmark, "name", None) or "benchmark")
