"""`Setup`: bars and options, prepared once for any number of strategies."""

import warnings
from datetime import tzinfo

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints
from backtester.contracts import Bars
from backtester.data.prices import Prices, Quotes
from backtester.engine.clock import Clock
from backtester.engine.rulebook import need_volume
from backtester.errors import BacktestWarning, DataError, LookAheadError, ParameterError
from backtester.market.calendar import bar_name, is_intraday
from backtester.market.tape import Tape
from backtester.run.benchmark import benchmark_marks, benchmark_name
from backtester.run.notes import cautions
from backtester.run.options import Options
from backtester.run.result import Result
from backtester.signals.adapters.per_bar import as_block_signal
from backtester.sizers import Proportional
from backtester.sizers.adapters.per_bar import as_block_sizer


class Setup:
    """The account may open on bar `first`, and the run ends before bar `stop`."""

    def __init__(self, symbols: tuple[str, ...], zone: tzinfo | None, options: Options) -> None:
        self.options, self.tape = options, Tape(symbols, zone, options.config)
        self.first = self.stop = 0
        self.span = options.span(zone)
        self.includes_dividends: bool | None = None
        self.data_notes: list[str] = []
        self.notes: list[str] = []
        self.time: pd.DatetimeIndex | None = None  # the prices' own index, if there is one

    @classmethod
    def of(cls, prices: Prices, options: Options) -> "Setup":
        setup = cls(prices.symbols, prices.time.tz, options)
        setup.add_prices(prices)
        setup.time = time = prices.time
        if setup.first >= setup.stop:
            raise ParameterError(
                f"There are no bars from {options.start or 'the start'} to "
                f"{options.end or 'the end'}. "
                f"The prices run from {bar_name(time[0])} to {bar_name(time[-1])}."
            )
        if options.end is None and setup.first < (stop := common_stop(prices)) < setup.stop:
            setup.stop = stop
            setup.notes.append(
                f"The run ends on {bar_name(time[stop - 1])}, where most assets' data ends. "
                "Set end= to go further."
            )
        return setup

    def add_prices(self, prices: Prices) -> None:
        if self.options.config.fill == "close":
            refuse_staggered_closes(prices)
        self.refuse_missing_volume(prices.quotes.volume)
        self.add(prices.instants, prices.quotes)
        self.includes_dividends = prices.includes_dividends
        self.data_notes += prices.notes

    def add(self, instants: Ints, quotes: Quotes) -> None:
        tape, rates, (begins, ends) = self.tape, self.options.rates, self.span
        intraday = bool(rates.series) and (tape.is_intraday or is_intraday(instants, tape.zone))
        tape.append(instants, quotes, rates.known(instants, tape.zone, intraday))
        if self.options.start is not None:
            self.first += int(instants.searchsorted(begins))
        self.stop += (
            len(instants) if self.options.end is None else int(instants.searchsorted(ends, "right"))
        )

    def refuse_missing_volume(self, volume: Floats | None) -> None:
        for asset in need_volume(self.options.config, self.tape.symbols):
            if volume is None or not (volume[:, asset] > 0).any():
                raise DataError(
                    f"VolumeCap and impact_bps need volumes, and {self.tape.symbols[asset]} has "
                    "none. Give prices that have them, or leave those out."
                )

    def clock(self, signal: object, sizer: object, is_live: bool = False) -> Clock:
        """A clock at its first bar, with copies of the signal and the sizer."""
        block_signal = as_block_signal(signal)
        block_sizer = as_block_sizer(Proportional() if sizer is None else sizer)
        clock = Clock(self.tape, block_signal, block_sizer, self.options.capital)
        block_signal.preview(None if is_live else Bars(self.tape, self.stop))
        return clock

    def result(self, clock: Clock) -> Result:
        options, tape, history = self.options, self.tape, clock.history(self.first)
        if self.time is not None:
            is_whole = history.bars == slice(0, len(self.time))
            history.time = self.time.view() if is_whole else self.time[history.bars]
        notes = self.notes + clock.notes() + cautions(clock, history)
        if options.rates.series:
            instants = tape.instants[history.bars]
            notes += options.rates.check_cover(history.time, instants, tape.is_intraday)
        for note in notes:
            warnings.warn(note, BacktestWarning, stacklevel=3)
        if options.benchmark is not None:
            history.benchmark_marks = benchmark_marks(
                options.benchmark, tape, history.signal_bars, history.rows
            )
        assumptions = {
            "signal": repr(clock.signal),
            "sizer": repr(clock.sizer),
            "fill": options.config.fill,
            "rebalance": options.config.rebalance.label,
            **vars(options.config.costs),
            "rules": [repr(rule) for rule in options.config.rules],
            "cash_rate": options.rates.stated,
            "capital": options.capital,
            "benchmark": benchmark_name(options.benchmark, tape.symbols),
            "includes_dividends": self.includes_dividends,
        }
        return Result(history, assumptions, self.data_notes + notes)


def refuse_staggered_closes(prices: Prices) -> None:
    """A decision taken at the later close cannot be filled at the earlier one."""
    examples = {exchange: symbol for symbol, exchange in prices.exchanges.items()}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise LookAheadError(
            f'{first} and {second} close at different times, so fill="close" would trade one on '
            'news that came after its close. Use fill="next".'
        )


def common_stop(prices: Prices) -> int:
    """The bar after the one by which most assets' data has ended."""
    close = prices.quotes.close
    if not np.isnan(close[-1].min()):
        return len(close)
    priced = ~np.isnan(close)
    stops = np.sort((len(close) - priced[::-1].argmax(axis=0))[priced.any(axis=0)])
    return int(stops[len(stops) // 2]) if len(stops) else len(close)
