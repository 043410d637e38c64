"""`Bars`: what is known at the close of one bar."""

from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Flags, Floats, Ints
from backtester.contracts.config import RunConfig
from backtester.contracts.recorder import RECORDER, Recorder
from backtester.contracts.trades import Trade, TradeSource
from backtester.errors import ParameterError, one_of, unknown_symbol, whole
from backtester.market.as_of import AsOf
from backtester.market.columns import caught_up
from backtester.market.months import months_ago
from backtester.market.tape import Tape
from backtester.market.trading_days import closes_day

FIELDS = ("close", "open", "high", "low", "volume", "last_close", "returns", "listed", "eligible")


class Bars:
    """Read-only arrays, time × asset, that end at this bar.

    Prices are total-return prices, anchored at the first bar. A missing one is NaN.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> def above_average(bars):
        ...     return bars.close[-1] > bars.close[-20:].mean(axis=0)
        >>> backtest(sample(), above_average, end=sample().time[99]).equity.size
        100
    """

    __slots__ = ("_stop", "_tape")

    def __init__(self, tape: Tape, stop: int) -> None:
        self._tape, self._stop = tape, stop

    def __len__(self) -> int:
        return self._stop

    def __repr__(self) -> str:
        return f"<{self._stop:,} bars of {len(self.symbols):,} assets, to {self.now}>"

    @property
    def symbols(self) -> tuple[str, ...]:
        return self._tape.symbols

    @property
    def config(self) -> RunConfig:
        """The run's fill, rebalance schedule and costs."""
        return self._tape.config

    def column(self, symbol: str) -> int:
        """Where a symbol stands in every array."""
        try:
            return self._tape.place[symbol]
        except KeyError:
            raise unknown_symbol(symbol, self.symbols) from None

    def __getitem__(self, symbol: str) -> "AssetBars":
        """One asset's bars, as in `bars["SPY"].close[-1]`."""
        asset = AssetBars()  # which has no `__init__`, since that call would take as long again
        asset._bars, asset._column = self, self.column(symbol)
        return asset

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._tape.place

    def frame(self, field: str = "close", last: int | None = None) -> pd.DataFrame:
        """A field as a read-only table, time × symbol: all of it, or its `last` bars."""
        first = 0 if last is None else max(self._stop - whole("last", last, at_most=2**62), 0)
        rows = getattr(self, one_of("field", field, FIELDS))[first:]
        return pd.DataFrame(
            rows, self._tape.times(first, self._stop), self._tape.labels, copy=False
        )

    def as_of(self, data: AsOf) -> Floats:
        """Outside data as it was known at each bar: a Series by bar, a table as time × asset."""
        if not isinstance(data, AsOf):
            raise TypeError('as_of takes AsOf(data, lag="1D"), made once, outside the signal')
        tape = self._tape
        column = tape.outside[data] = caught_up(tape.outside.get(data), data.rows_from, tape)
        return column.rows[: self._stop]

    def months_ago(self, months: int, first: int = -1) -> Floats:
        """`last_close` as it stood some calendar months before each bar. NaN before the data.

        That is on the same date, or the last bar before it. From a month's last trading day it is
        the earlier month's last close.

        Args:
            months: How many months to go back.
            first: The number of the first bar to give a row for. The default, -1, is the last.
        """
        if not whole("months", months, at_least=0, at_most=1200):
            return self.last_close[first:]
        bars = months_ago(self._tape, months)[: self._stop][first:]
        closes = self.last_close.take(bars, axis=0)
        closes[bars < 0] = np.nan
        return closes

    @property
    def time(self) -> pd.DatetimeIndex:
        return self._tape.times(0, self._stop)

    @property
    def instants(self) -> Ints:
        """`time` as nanoseconds since 1970."""
        return self._tape.instants[: self._stop]

    @property
    def zone(self) -> tzinfo | None:
        return self._tape.zone

    @property
    def is_intraday(self) -> bool:
        return self._tape.is_intraday

    @property
    def now(self) -> pd.Timestamp:
        return self._tape.times(self._stop - 1, self._stop)[0]

    @property
    def close(self) -> Floats:
        return self._tape.close[: self._stop]

    @property
    def open(self) -> Floats:
        return self._tape.open[: self._stop]

    @property
    def high(self) -> Floats:
        return self._tape.high[: self._stop]

    @property
    def low(self) -> Floats:
        return self._tape.low[: self._stop]

    @property
    def volume(self) -> Floats:
        """On the scale of `close`, so that their product is the money traded."""
        return self._tape.volume[: self._stop]

    @property
    def quoted_close(self) -> Floats:
        """The close as it was traded, which falls at splits and dividends."""
        return self._tape.quoted_close[: self._stop]

    @property
    def last_close(self) -> Floats:
        """`close`, carried over bars without one for as long as the asset is listed."""
        return self._tape.last_close[: self._stop]

    @property
    def first_price(self) -> Floats:
        """The open, or the close where there is none: where `fill="next"` trades."""
        return self._tape.first_price[: self._stop]

    @property
    def returns(self) -> Floats:
        """Simple returns since each asset's previous close. NaN on a bar without one."""
        return self._tape.returns[: self._stop]

    def growth(self, first: int) -> Floats:
        """One plus `returns[first:]`, as a new array that is not kept."""
        return self._tape.growth(first, self._stop)

    @property
    def listed(self) -> Flags:
        """True from an asset's first price until it is given up as delisted."""
        return self._tape.listed[: self._stop]

    @property
    def eligible(self) -> Flags:
        """True where an asset may have a view: it is in the universe, and not only watched."""
        return self._tape.eligible[: self._stop]

    @property
    def cash_rate(self) -> Floats:
        """The annual rate known at each close."""
        return self._tape.rate[: self._stop]

    @property
    def rate_per_bar(self) -> Floats:
        """What cash is expected, at each close, to earn over the next bar."""
        return self._tape.rate_per_bar[: self._stop]

    @property
    def cash_returns(self) -> Floats:
        """What cash earned over each bar."""
        return self._tape.cash_returns[: self._stop]

    @property
    def bars_per_year(self) -> Floats:
        """The yearly count of bars, as known at each close."""
        return self._tape.bars_per_year[: self._stop]

    @property
    def trade(self) -> Trade:
        """The signal's own trade, by asset: side, size, entry_price, bars_held and more."""
        raise ParameterError("Only a signal's on_bar has a trade. A sizer reads portfolio.weights.")

    @property
    def adjustment(self) -> Floats:
        """What turns a price as it was traded into one on the scale of `close`."""
        return self._tape.shares[: self._stop]

    @property
    def has_gaps(self) -> bool:
        """False if every asset has a price on every bar."""
        return self._tape.has_gaps

    @property
    def memo(self) -> dict[object, Any]:
        """What signals have worked out on these prices, for the other settings of a sweep."""
        return self._tape.memo

    def record(self, /, **values: Any) -> None:
        """Keep numbers from inside a signal, for `result.records`, `explain` and `plot`.

        Args:
            **values: By name. In `on_bar`, each is one number or one for each asset. In
                `on_block`, each has such a row for every bar of the block.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> def above_average(bars):
            ...     bars.record(average=(average := bars.close[-20:].mean(axis=0)))
            ...     return bars.close[-1] > average
            >>> list(backtest(sample("KO", "PEP"), above_average).records["average"])
            ['KO', 'PEP']
        """
        if recorder := self._recorder():
            add = recorder.add_bar if isinstance(self, CarriedBars) else recorder.add_block
            for name, value in values.items():
                add(name, value, self)

    def _recorder(self) -> Recorder | None:
        """The run's, unless these are the bars of a check, which has another tape."""
        recorder = RECORDER.get()
        return recorder if recorder is not None and recorder.tape is self._tape else None

    def has(self, field: str) -> bool:
        """Whether the data has this `field`: "open", "high", "low", "volume" and so on."""
        return field in self._tape.given

    def ends_day(self, first: int) -> Flags:
        """Whether each bar from number `first` on is its day's last, by the calendar."""
        tape, begin = self._tape, max(first, 0)
        ends = np.ones(self._stop - first, bool)
        if self._stop == tape.length:
            ends[begin - first :] = closes_day(tape, begin)
        elif tape.is_intraday:
            ends[begin - first :] = np.diff(tape.local[begin : self._stop + 1] // DAY) > 0
        return ends

    def blank_unlisted(self, *tables: Floats | None) -> None:
        """Write NaN for each asset that is not listed, in tables that end at this bar."""
        for rows in tables if self._tape.has_gaps else ():
            if rows is not None:
                rows[~self.listed[self._stop - len(rows) :]] = np.nan

    def carried(self, trades: TradeSource | None = None) -> "CarriedBars":
        """These bars as `on_bar` receives them. `trades` are the signal's."""
        bars = CarriedBars(self._tape, self._stop)
        bars._trades, bars.close = trades, self._tape.last_close[: self._stop]
        return bars

    def until(self, stop: int) -> "Bars":
        """The first `stop` of these bars."""
        return Bars(self._tape, stop if stop < self._stop else self._stop)


class CarriedBars(Bars):
    """What `on_bar` receives: a listed asset's last close stands on bars where it has no price.

    One NaN blanks a whole window, and a comparison with NaN is False, so a holiday would otherwise
    close the position. `close` is sliced at once, since nearly every signal reads it.
    """

    __slots__ = ("_trades", "close")
    close: Floats
    _trades: TradeSource | None

    @property
    def trade(self) -> Trade:
        return super().trade if self._trades is None else Trade(self._trades, self._stop - 1)

    @property
    def open(self) -> Floats:
        return self._tape.carried_open[: self._stop]

    @property
    def high(self) -> Floats:
        return self._tape.carried_high[: self._stop]

    @property
    def low(self) -> Floats:
        return self._tape.carried_low[: self._stop]


class AssetBars:
    """One column of each of the fields of `Bars`."""

    __slots__ = ("_bars", "_column")
    _bars: Bars
    _column: int

    @property
    def close(self) -> Floats:
        """Nearly every signal reads it, and `__getattr__` is slow to be reached."""
        return self._bars.close[:, self._column]

    @property
    def trade(self) -> Trade:
        """The signal's own trade in this asset."""
        return self._bars.trade.of(self._column)

    def record(self, /, **values: Any) -> None:
        """As `Bars.record`, with `values` for this asset alone."""
        symbol = self._bars.symbols[self._column]
        self._bars.record(**{name: {symbol: value} for name, value in values.items()})

    def __getattr__(self, field: str) -> Floats:
        if field not in FIELDS:
            raise AttributeError(f"an asset has no {field!r}, only {', '.join(FIELDS)}")
        rows: Floats = getattr(self._bars, field)
        return rows[:, self._column]
