"""`Stream`: a backtest that is handed its bars as they happen."""

import math
from collections.abc import Iterable
from typing import Any, Literal, Self, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints, Records
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.data import Prices, load
from backtester.data.prices import Quotes
from backtester.data.readers.dates import nanoseconds
from backtester.engine.account import NO_LEDGER, ledger_for_a_bar
from backtester.engine.extras import need_volume
from backtester.errors import BacktestError, DataError, ParameterError
from backtester.events import Event
from backtester.market.calendar import is_intraday
from backtester.options import RunOptions
from backtester.run.bar_times import bar_times, checked_time, is_settled, next_time, repeats_period
from backtester.run.bar_validation import (
    PendingActions,
    as_quotes,
    first_bar,
    is_ordinary,
    on_priced_assets,
    refuse_impossible,
    refuse_jumps,
    with_later_row,
    with_pending,
)
from backtester.run.fixed import fixed_portfolio, narrowed, on_own_bars
from backtester.run.named_assets import NamedAssets
from backtester.run.options import Options
from backtester.run.result import Result
from backtester.run.setup import Setup
from backtester.run.stream_events import latest_events

NO_PRICES = "There are no prices for"


class Stream:
    """A backtest that is handed its bars as they happen, and gives the same result on them.

    Args:
        symbols: The assets, or the one asset.
        signal: What is expected: a `Signal`, a function of `bars`, or weights by symbol.
        sizer: How much to bet: a `Sizer`, or a function. The default is `Proportional()`.
        accept_jumps: Whether moves that look like a change of unit or a split are real. The
            default, False, refuses them.
        **options: Those of `backtest`.

    Example:
        >>> from backtester import Stream
        >>> from backtester.signals import Hold
        >>> stream = Stream("KO", Hold())
        >>> stream.push("2024-01-02", 59.82)[-1].weights
        {'KO': 1.0}
    """

    def __init__(
        self,
        symbols: str | Iterable[str],
        signal: AnySignal,
        sizer: AnySizer | None = None,
        *,
        accept_jumps: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        self.symbols = checked_symbols(symbols)
        self.now: pd.Timestamp | None = None
        """The time of the latest bar."""
        self._strategy, self._accept_jumps = (signal, sizer), accept_jumps
        self._assets, checked = self.symbols, Options(**options)
        self._fixed = fixed_portfolio(signal, sizer) or self.symbols
        is_narrowed = len(self._fixed) < len(self.symbols)
        if self._fixed is not self.symbols:
            self._assets, checked = narrowed(self.symbols, checked, self._fixed)
        self._columns = [self.symbols.index(name) for name in self._assets] * is_narrowed
        self._setup = Setup(self._assets, None, checked, named=NamedAssets.of(signal, sizer))
        self._clock = self._setup.clock(signal, sizer, is_live=True)
        self._needs_volume = bool(need_volume(self._setup.options.config, self._assets))
        self._ledger = ledger_for_a_bar(len(self._assets))
        self._last_close = [np.nan] * len(self._assets)
        self._stated: list[pd.Timestamp] | None = []  # the times, until their kind is settled
        self._is_intraday = False
        self._unit: Literal["s", "ms", "us", "ns"] | None = None  # of the first time
        self._pending: PendingActions | None = None
        self._stopped: str | None = None

    def prime(self, prices: Any) -> Self:
        """Run many bars at once, and return the stream. Bars before `start` only warm it up.

        Args:
            prices: `Prices`, or anything that `load` takes.

        Example:
            >>> from backtester import Stream
            >>> from backtester.data import sample
            >>> from backtester.signals import Hold
            >>> Stream("KO", Hold()).prime(sample()).now == sample().time[-1]
            True
        """
        self._refuse_if_stopped()
        prices = in_order(load(prices, accept_jumps=self._accept_jumps), self.symbols)
        if not len(prices := on_own_bars(prices, self._assets, self._fixed)):
            return self
        try:
            instants, now = self._times_of_many(prices)
            quotes = with_pending(prices.quotes, self._pending)
            self._refuse_jumps(first_bar(quotes), int(prices.instants[0]), False)
            self._refuse_no_volume(prices.quotes.volume)
        except DataError as error:
            raise DataError(f"The prices were refused: {error}") from None
        if prices.origins:
            self._setup.take_currency(prices.origins)
        self._setup.describe(prices)
        self._pending = None
        self._last_close = carried(prices.close.ffill().iloc[-1].tolist(), self._last_close)
        self._add(prices.time, instants, now, quotes)
        self._advance(NO_LEDGER)
        return self

    def push(
        self,
        time: Any,
        close: Any,
        open: Any = None,
        high: Any = None,
        low: Any = None,
        volume: Any = None,
        dividends: Any = None,
        splits: Any = None,
    ) -> list[Event]:
        """Advance one bar, and return what happened on it, with any new targets last.

        Each field has a number per symbol: by label, or in the order of `symbols`. NaN or a
        missing label means none. A refused bar changes nothing. A later row for the same week or
        month is merged into its bar, as by `load`, and its events replace that bar's earlier ones.

        Args:
            time: The bar's date or time, as in "2024-01-31" or "2024-01-31 16:00".
            close: The closes, as traded.
            open: The opens. The default, None, is a bar without any; so for all that follow.
            high: The highs.
            low: The lows.
            volume: The shares traded.
            dividends: The cash paid on a share, on its ex-date.
            splits: The new shares for each old one.

        Example:
            >>> from backtester import Costs, Stream
            >>> from backtester.signals import Hold
            >>> stream = Stream("KO", Hold(), capital=600, costs=Costs.none(), cash_rate=0)
            >>> _ = stream.push("2024-01-02", 59.82)
            >>> stream.push("2024-01-03", 59.96, open=60)[0].shares
            10.0
        """
        self._refuse_if_stopped()
        given, repeats = (close, open, high, low, volume, dividends, splits), False
        try:
            stated = checked_time(time)
            if self._stated is None:
                assert self.now is not None
                now = next_time(stated, self.now, self._is_intraday)
                instants = np.array([now.value])
            else:
                repeats = repeats_period(self._stated, stated)
                earlier = self._stated[:-1] if repeats else self._stated
                instants, now = bar_times([*earlier, stated], self._assets)
            if (quotes := self._accepted(as_quotes(given, self.symbols), now)) is None:
                return []
        except DataError as error:
            raise DataError(f"The bar of {time} was refused: {error}") from None
        if repeats:
            quotes = self._take_back_last_bar(quotes, instants)
        self._add((stated,), instants, now, quotes)
        self._advance(self._ledger)
        return latest_events(self._clock, self._ledger, now)

    def result(self) -> Result:
        """The run so far. Later bars do not change it.

        Example:
            >>> from backtester import Stream
            >>> from backtester.data import sample
            >>> from backtester.signals import Hold
            >>> len(Stream("KO", Hold()).prime(sample()).result().equity) == len(sample())
            True
        """
        setup = self._setup
        if self.now is None or setup.first >= setup.stop:
            raise BacktestError(
                "The stream has had no bar to trade on yet. Unless start= is set, that takes a "
                "price for half of its symbols. Push one."
            )
        self._refuse_if_stopped()
        setup.refuse_missing_volume()
        if setup.tape.all_priced:  # an asset may have had none in one of the primed tables
            setup.data_notes = [n for n in setup.data_notes if not n.startswith(NO_PRICES)]
        time = setup.tape.times(0, setup.stop)
        in_first_unit = time.as_unit(self._unit or "ns")
        setup.time = in_first_unit if (in_first_unit == time).all() else time
        return setup.result(self._clock)

    @property
    def equity(self) -> float:
        account = self._clock.account
        return float(account.now["equity"]) if account else self._clock.capital

    @property
    def cash(self) -> float:
        account = self._clock.account
        return float(account.now["cash"]) if account else self._clock.capital

    @property
    def shares(self) -> pd.Series:
        """What is held now: contracts, where there is a multiplier."""
        account = self._clock.account
        return pd.Series(account.holdings() if account else 0.0, list(self._assets), name="shares")

    def _accepted(self, quotes: Quotes, now: pd.Timestamp) -> Quotes | None:
        """The last of a pushed bar's checks. None if a fixed portfolio has no price in it."""
        if self._columns:
            refuse_impossible(quotes, self.symbols)
            quotes = Quotes(*(None if row is None else row[:, self._columns] for row in quotes))  # type: ignore[arg-type]
            if np.isnan(quotes.close[0, np.isin(self._assets, list(self._fixed))]).all():
                unpriced = quotes._replace(close=quotes.close * np.nan)
                _, self._pending = on_priced_assets(unpriced, self._pending)
                return None
        closes, pending = quotes.close.tolist()[0], self._pending
        if pending or not is_ordinary(quotes, closes, self._last_close):
            refuse_impossible(quotes, self._assets)
            may_split = quotes.splits is None
            quotes, pending = on_priced_assets(quotes, pending)
            self._refuse_jumps(quotes, now.value, may_split)
            closes = carried(closes, self._last_close)
        self._refuse_no_volume(quotes.volume)
        self._last_close, self._pending = closes, pending
        return quotes

    def _times_of_many(self, prices: Prices) -> tuple[Ints, pd.Timestamp]:
        """As `bar_times`, for these bars and, while their times may change, the earlier ones."""
        if self._stated:
            return bar_times([*self._stated, *prices.time], self._assets)
        time = prices.time
        if self.now is not None:
            zone = next_time(time[0], self.now, self._is_intraday).tz
            time = time.tz_convert(zone) if zone else time.tz_localize(None)
        return nanoseconds(time), time[-1]

    def _take_back_last_bar(self, row: Quotes, instants: Ints) -> Quotes:
        """Start again without the last bar, and return that bar with `row` merged into it."""
        setup, quotes = self._setup, self._setup.tape.quotes()
        self._stated = (self._stated or [])[:-1]
        self._setup = setup.redated(np.empty(0, np.int64), None)
        earlier: list[Any] = [None if values is None else values[:-1] for values in quotes]
        self._setup.add(instants[:-1], Quotes(*earlier))
        self._clock = self._setup.clock(*self._strategy, is_live=True)
        return with_later_row(quotes, row)

    def _refuse_jumps(self, quotes: Quotes, instant: int, splits: bool) -> None:
        if not self._accept_jumps:
            may_split = splits and not self._setup.includes_dividends
            refuse_jumps(quotes, instant, self._last_close, self._setup.tape, may_split)

    def _refuse_no_volume(self, volume: Floats | None) -> None:
        if self._needs_volume and volume is None and "volume" not in self._setup.tape.given:
            raise DataError("VolumeCap and impact_bps need its volume.")

    def _add(
        self, stated: Iterable[pd.Timestamp], instants: Ints, now: pd.Timestamp, quotes: Quotes
    ) -> None:
        """Put bars on the tape. Start again if they show the earlier ones to be of another kind."""
        setup, tape = self._setup, self._setup.tape
        config, self.now = tape.config, now
        if self._stated is not None:
            self._unit = self._unit or now.unit
            self._is_intraday = is_intraday(instants, now.tz)
            self._stated = None if is_settled(instants) else [*self._stated, *stated]
            earlier, instants = instants[: tape.length], instants[tape.length :]
            if now.tz != tape.zone or (tape.length and not tape.has_times(earlier, now.tz)):
                self._setup = setup.redated(earlier, now.tz)
        self._setup.add(instants, quotes)
        if self._setup is not setup or tape.config is not config:
            self._clock = self._setup.clock(*self._strategy, is_live=True)

    def _advance(self, ledger: Records) -> None:
        setup, clock = self._setup, self._clock
        try:
            if clock.bar < setup.stop - 1 and len(ledger):  # only the last bar's events are told
                clock.run(setup.first, setup.stop - 1)
            clock.run(setup.first, setup.stop, ledger)
        except BaseException as error:  # the signal's or the sizer's state is now unknown
            self._stopped = str(error) or type(error).__name__
            raise

    def _refuse_if_stopped(self) -> None:
        if self._stopped:
            raise BacktestError(f"The stream has stopped; make a new one. {self._stopped}")


def checked_symbols(symbols: Any) -> tuple[str, ...]:
    listed = [symbols] if isinstance(symbols, str) else symbols
    names = () if isinstance(listed, Prices) or not isinstance(listed, Iterable) else tuple(listed)
    if not names or len(set(map(str, names))) < len(names):
        raise ParameterError('A stream needs distinct symbols, as in Stream(["SPY", "TLT"], ...).')
    return tuple(map(str, names))


def carried(closes: list[float], last: list[float]) -> list[float]:
    return [b if math.isnan(a) else a for a, b in zip(closes, last, strict=True)]


def in_order(prices: Prices, symbols: tuple[str, ...]) -> Prices:
    return prices if prices.symbols == symbols else prices[symbols]
