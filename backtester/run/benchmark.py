"""The prices that a run is measured against."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats
from backtester.data import load
from backtester.errors import DataError
from backtester.market.dated import DatedRows
from backtester.market.listings import SILENT_DAYS
from backtester.market.tape import Tape


def benchmark_marks(benchmark: Any, tape: Tape, bars: slice, needed: slice = slice(None)) -> Floats:
    """The total-return prices of a symbol, or of anything `load` takes. `needed` rows have one."""
    if isinstance(benchmark, str) and benchmark in tape.place:
        marks = tape.last_close[bars, [tape.place[benchmark]]]
    else:
        marks = outside_marks(benchmark, tape, bars)
    if (unpriced := np.isnan(marks[needed]).all(axis=1)).any():
        bar = range(bars.start, bars.stop)[needed][unpriced.argmax()]
        raise DataError(
            f"The benchmark has no price on {tape.bar_name(bar)}. "
            "Choose one that covers the run, or set start= and end=."
        )
    return marks


def outside_marks(benchmark: Any, tape: Tape, bars: slice) -> Floats:
    try:
        prices = load(benchmark)
    except DataError as error:
        raise DataError(f"The benchmark is not a symbol of the run, and: {error}") from None
    own = Tape(prices.symbols, prices.time.tz, tape.config)
    own.append(prices.instants, prices.quotes, np.zeros(len(prices)))
    rows = DatedRows(pd.DataFrame(own.last_close, prices.time), "benchmark")
    marks = rows.known(tape.instants[bars], tape.zone, tape.is_intraday)
    ended = tape.local[bars] > own.local[-1] + SILENT_DAYS * DAY
    return np.where(ended[:, None], np.nan, marks)


def benchmark_name(benchmark: object, symbols: tuple[str, ...]) -> str:
    if benchmark is None:
        return symbols[0] if len(symbols) == 1 else "equal weights"
    if isinstance(benchmark, str | PathLike):
        return str(benchmark) if benchmark in symbols else Path(benchmark).stem
    return str(getattr(benchmark, "name", None) or "benchmark")
