"""`Stream`: a backtest that is handed its bars as they happen."""

from collections.abc import Iterable
from datetime import tzinfo
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Records
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.data import Prices, load
from backtester.engine.account import NO_LEDGER, ledger_for_a_bar
from backtester.engine.rulebook import need_volume
from backtester.errors import BacktestError, DataError, ParameterError
from backtester.events import Event, Targets
from backtester.market.calendar import bar_name
from backtester.options import RunOptions
from backtester.run.bar_validation import checked_quotes, checked_time, refuse_unit_flips
from backtester.run.ledger_events import events_of
from backtester.run.options import Options
from backtester.run.result import Result
from backtester.run.setup import Setup


class Stream:
    """Takes `backtest`'s options, and gives the same result on the same bars."""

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
        self._setup = Setup(self.symbols, None, Options(**options))
        self._clock = self._setup.clock(signal, sizer, is_live=True)
        self._needs_volume = bool(need_volume(self._setup.options.config, self.symbols))
        self._ledger = ledger_for_a_bar(len(self.symbols))
        self._accept_jumps, self._last_close = accept_jumps, [np.nan] * len(self.symbols)
        self._stopped: str | None = None

    def prime(self, prices: Any) -> Self:
        """Run many bars at once. They are traded like any other, unless they precede `start`."""
        self._refuse_if_stopped()
        prices = in_order(load(prices), self.symbols)
        try:
            if self.now is not None and (prices.time.tz is None) != (self.now.tz is None):
                raise DataError("they and the earlier bars must both have a time zone, or neither.")
            self._in_turn(prices.time[0])
        except DataError as error:
            raise DataError(f"The prices were refused: {error}") from None
        self._set_zone(prices.time.tz)
        self._setup.add_prices(prices)
        self._advance(prices.time[-1], prices.close.ffill().iloc[-1].tolist(), NO_LEDGER)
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

        Each field has a number per symbol: by label, or in the order of `symbols`. Prices are as
        traded, and NaN or a missing label means none. A refused bar changes nothing.
        """
        self._refuse_if_stopped()
        given = {"close": close, "open": open, "high": high, "low": low, "volume": volume}
        try:
            now = self._in_turn(checked_time(time))
            quotes = checked_quotes(
                given | {"dividends": dividends, "splits": splits}, self.symbols
            )
            if not self._accept_jumps:
                refuse_unit_flips(quotes, self._last_close, self.symbols)
            if self._needs_volume and volume is None:
                raise DataError("VolumeCap and impact_bps need its volume.")
        except DataError as error:
            raise DataError(f"The bar of {time} was refused: {error}") from None
        self._set_zone(now.tz)
        self._setup.add(np.array([now.value]), quotes)
        self._advance(now, quotes.close[0].tolist(), self._ledger)
        return self._events(now)

    def result(self) -> Result:
        """The run so far. Later bars do not change it."""
        if self.now is None or self._setup.first >= self._setup.stop:
            raise BacktestError("The stream has had no bar to trade on yet. Push one.")
        self._refuse_if_stopped()
        self._setup.time = self._setup.tape.times(0, self._setup.stop).as_unit(self._unit)
        return self._setup.result(self._clock)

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
        return pd.Series(account.holdings() if account else 0.0, list(self.symbols), name="shares")

    def _in_turn(self, time: pd.Timestamp) -> pd.Timestamp:
        """The time on the stream's own clock, if it comes after the latest bar."""
        if self.now is None:
            return time
        if time.tz != self.now.tz:
            time = in_zone(time, self.now.tz)
        if time <= self.now:
            raise DataError(f"the stream is already at {bar_name(self.now)}. Bars come in order.")
        return time

    def _set_zone(self, zone: tzinfo | None) -> None:
        if self.now is None:
            self._setup.tape.zone, self._setup.span = zone, self._setup.options.span(zone)

    def _advance(self, now: pd.Timestamp, closes: list[float], ledger: Records) -> None:
        if self.now is None or now.microsecond or now.nanosecond:
            self._unit = now.unit if self.now is None else "ns"
        self.now = now
        self._last_close = [
            b if a != a else a for a, b in zip(closes, self._last_close, strict=True)
        ]
        try:
            self._clock.run(self._setup.first, self._setup.stop, ledger)
        except BaseException as error:  # the signal's or the sizer's state is now unknown
            self._stopped = str(error) or type(error).__name__
            raise

    def _events(self, now: pd.Timestamp) -> list[Event]:
        account = self._clock.account
        if account is None or account.stop < self._setup.tape.length:
            return []  # warming up, ruined earlier, or past the end
        lines = account.in_contracts(self._ledger[: account.now["entries"]])
        events = events_of(lines, now, self.symbols)
        for weights in account.blocks[-1].targets.tolist():
            if weights[0] == weights[0]:
                events.append(Targets(now, dict(zip(self.symbols, weights, strict=True))))
        return events

    def _refuse_if_stopped(self) -> None:
        if self._stopped:
            raise BacktestError(f"The stream has stopped; make a new one. {self._stopped}")


def checked_symbols(symbols: Any) -> tuple[str, ...]:
    listed = [symbols] if isinstance(symbols, str) else symbols
    names = () if isinstance(listed, Prices) or not isinstance(listed, Iterable) else tuple(listed)
    if not names or len(set(map(str, names))) < len(names):
        raise ParameterError('A stream needs distinct symbols, as in Stream(["SPY", "TLT"], ...).')
    return tuple(map(str, names))


def in_order(prices: Prices, symbols: tuple[str, ...]) -> Prices:
    return prices if prices.symbols == symbols else prices[symbols]


def in_zone(time: pd.Timestamp, zone: tzinfo | None) -> pd.Timestamp:
    """A daily bar keeps its date, and any other its instant."""
    if zone and time.tz:
        return time.tz_convert(zone)
    if not zone and time == time.normalize():
        return time.tz_localize(None)
    raise DataError("it and the earlier bars must both have a time zone, or neither.")
