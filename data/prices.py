"""`Prices`: bars of several assets on one clock."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints, read_only
from backtester.data.cleaning.alignment import align
from backtester.data.cleaning.history import NO_EVENT, Origin, PriceHistory
from backtester.data.cleaning.markets import check_currencies, currency_notes, markets_of
from backtester.data.cleaning.periods import on_period_ends
from backtester.data.cleaning.reinvestment import shares_held
from backtester.data.cleaning.splicing import spliced
from backtester.data.readers.dates import nanoseconds, zone_name
from backtester.data.readers.labelled import match_frames
from backtester.data.wording import some
from backtester.errors import DataError, unknown_symbol

ADD_DIVIDENDS = "For total returns, give files with an adjusted close or a column of dividends."


class Quotes(NamedTuple):
    """Read-only, C-ordered float arrays, time × asset, that share no memory with the source.

    A field that no asset has is None. A missing price is NaN, and an asset without a close on a
    bar has no open, high, low, dividend or split on it. The return of a bar is always
    `splits × (close + dividends) / previous close`.
    """

    close: Floats
    open: Floats | None = None
    high: Floats | None = None
    low: Floats | None = None
    volume: Floats | None = None
    dividends: Floats | None = None  # cash per share, after the bar's split; 0 for none
    splits: Floats | None = None  # new shares per old share; 1 for none


class Prices:
    """Checked bars of several assets on the union of their timestamps.

    `load` works out what its source means. This constructor takes tables, time × symbol, as they
    are: they are matched by label, dividends are paid in cash, and splits change the shares held.

    Args:
        close: The closing prices, with NaN where an asset has none.
        open: The opening prices. None by default, and orders then fill at closes.
        high: The highest prices. None by default.
        low: The lowest prices. None by default.
        volume: The shares traded. None by default.
        dividends: Cash per share on each ex-date, after any split of that date. None by default.
        splits: New shares for each old one on each ex-date. None by default.
        includes_dividends: Whether the closes include dividends, if no `dividends` are given.
            None, the default, is unknown.
        exchanges: By symbol, a name for where its trading day closes, such as "New York". By
            default it follows from the symbol's suffix.

    Example:
        >>> import pandas as pd
        >>> from backtester.data import Prices
        >>> days = pd.bdate_range("2024-01-02", periods=3)
        >>> close = pd.DataFrame({"ACME": [100.0, 102.0, 51.0]}, days)
        >>> prices = Prices(close, splits=pd.DataFrame({"ACME": [2.0]}, days[2:]))
        >>> prices.adjusted_close["ACME"].tolist()
        [100.0, 102.0, 102.0]
    """

    time: pd.DatetimeIndex  # strictly rising; daily bars are naive dates
    symbols: tuple[str, ...]
    quotes: Quotes
    includes_dividends: bool | None  # None where the data does not say
    notes: tuple[str, ...]  # what a reader of any result on these prices should know
    exchanges: Mapping[str, str]  # symbol: where its day closes, if that is known
    origins: Mapping[str, Origin]  # symbol: how it was read, if that took any work

    def __init__(
        self,
        close: pd.DataFrame,
        *,
        open: pd.DataFrame | None = None,
        high: pd.DataFrame | None = None,
        low: pd.DataFrame | None = None,
        volume: pd.DataFrame | None = None,
        dividends: pd.DataFrame | None = None,
        splits: pd.DataFrame | None = None,
        includes_dividends: bool | None = None,
        exchanges: Mapping[str, str] | None = None,
    ) -> None:
        frames = zip(
            Quotes._fields, (close, open, high, low, volume, dividends, splits), strict=True
        )
        histories = match_frames(
            {name: f for name, f in frames if f is not None or name == "close"}
        )
        for history in histories:
            origin = history.origin
            origin.includes_dividends = True if dividends is not None else includes_dividends
            origin.lists_dividends = dividends is not None
            origin.exchange = (exchanges or {}).get(history.symbol, origin.exchange)
        vars(self).update(vars(self.from_histories(histories)))

    @classmethod
    def from_arrays(
        cls,
        time: pd.DatetimeIndex,
        symbols: tuple[str, ...],
        quotes: Quotes,
        includes_dividends: bool | None = None,
        notes: tuple[str, ...] = (),
        exchanges: Mapping[str, str] | None = None,
    ) -> Self:
        """Wrap arrays that are already as `Quotes` describes. Nothing is checked or copied.

        Args:
            time: The bars' times, strictly rising.
            symbols: The name of each column.
            quotes: The arrays, time × asset.
            includes_dividends: Whether returns include dividends. None, the default, is unknown.
            notes: What a reader of any result should know. None by default.
            exchanges: By symbol, where its trading day closes. None by default.
        """
        prices = cls.__new__(cls)
        prices.time, prices.symbols, prices.quotes = time, symbols, quotes
        prices.includes_dividends, prices.notes = includes_dividends, notes
        prices.exchanges, prices.origins = exchanges or {}, {}
        return prices

    @classmethod
    def from_histories(cls, histories: Sequence[PriceHistory]) -> Self:
        """Put the checked bars of each asset in `histories` on one clock."""
        histories = on_period_ends(histories)
        origins = {history.symbol: history.origin for history in histories}
        check_currencies({symbol: o.currency for symbol, o in origins.items() if o.currency})
        time, fields = align(histories)
        markets = markets_of(origins)
        exchanges = {symbol: market.close for symbol, market in markets.items()}
        exchanges |= {symbol: o.exchange for symbol, o in origins.items() if o.exchange}
        included, notes = _dividends(origins)
        notes += [note for origin in origins.values() for note in origin.notes]
        if not all(origin.currency for origin in origins.values()):
            notes += currency_notes(markets)
        if empty := [history.symbol for history in histories if not len(history.rows)]:
            notes.append(f"There are no prices for {some(empty)}.")
        daily = all(history.daily for history in histories)
        prices = cls.from_arrays(time, tuple(origins), Quotes(**fields), included)
        prices.notes, prices.origins = tuple(dict.fromkeys(notes)), origins
        prices.exchanges = exchanges if daily else {}
        return prices

    def histories(self, symbols: Iterable[str] | None = None) -> list[PriceHistory]:
        """The bars of each of `symbols`, or of every asset, as `from_histories` takes them."""
        columns = {symbol: column for column, symbol in enumerate(self.symbols)}
        fields = {name: v for name, v in self.quotes._asdict().items() if v is not None}
        zone = None if self.time.tz is None else zone_name(self.time.tz) or "UTC"
        daily = zone is None and not (self.instants % DAY).any()
        histories = []
        for symbol in self.symbols if symbols is None else symbols:
            if symbol not in columns:
                raise unknown_symbol(symbol, self.symbols)
            bars = np.flatnonzero(~np.isnan(self.quotes.close[:, columns[symbol]]))
            own = {name: values[bars, columns[symbol]] for name, values in fields.items()}
            origin = replace(self.origin_of(symbol), exchange=self.exchanges.get(symbol))
            histories.append(
                PriceHistory(symbol, self.instants[bars], own, bars + 1, origin, daily, zone)
            )
        return histories

    def origin_of(self, symbol: str) -> Origin:
        """Where the bars of `symbol` came from, and how they were read."""
        unread = Origin("Prices", includes_dividends=self.includes_dividends)
        unread.lists_dividends = self.quotes.dividends is not None
        return self.origins.get(symbol, unread)

    @cached_property
    def instants(self) -> Ints:
        """The bars' times in nanoseconds since 1970."""
        return read_only(nanoseconds(self.time))

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any close is missing."""
        return bool(np.isnan(self.quotes.close.min(initial=np.inf)))

    @property
    def close(self) -> pd.DataFrame:
        """The closes, which fall at splits and dividends. `adjusted_close` does not."""
        return self._frame("close")

    @property
    def open(self) -> pd.DataFrame:
        """The opening prices, or NaN."""
        return self._frame("open")

    @property
    def high(self) -> pd.DataFrame:
        """The highest prices, or NaN."""
        return self._frame("high")

    @property
    def low(self) -> pd.DataFrame:
        """The lowest prices, or NaN."""
        return self._frame("low")

    @property
    def volume(self) -> pd.DataFrame:
        """The shares traded, or NaN."""
        return self._frame("volume")

    @property
    def dividends(self) -> pd.DataFrame:
        """The cash paid on a share, or 0."""
        return self._frame("dividends")

    @property
    def splits(self) -> pd.DataFrame:
        """New shares for each old one, or 1."""
        return self._frame("splits")

    @property
    def adjusted_close(self) -> pd.DataFrame:
        """The worth of one share bought at its first close, with its dividends reinvested."""
        close = self.quotes.close
        shares = shares_held(close, self.quotes.dividends, self.quotes.splits)
        bought = shares[(~np.isnan(close)).argmax(axis=0), np.arange(len(self.symbols))]
        return pd.DataFrame(close * (shares / bought), self.time, list(self.symbols))

    def extend(self, symbol: str, using: Any) -> Self:
        """New prices, in which a young asset has a proxy's returns before its own begin.

        Every result on them names the splice in its notes.

        Args:
            symbol: The asset to lengthen.
            using: The proxy: a symbol of these prices, or one asset as `load` takes it.

        Example:
            >>> from backtester.data import load, sample
            >>> young = load(sample("QUAL").close.loc["2020":], adjusted=True)
            >>> young.extend("QUAL", using=sample("USMV")).time[0].year
            2014
        """
        from backtester.data.loading import load  # which imports this module

        (young,) = self.histories([symbol])
        if isinstance(using, str) and (using in self or not Path(using).expanduser().exists()):
            proxies = self.histories([using])
        elif len(proxies := load(using).histories()) > 1:
            raise DataError(f"The proxy must be one asset, but its source holds {len(proxies)}.")
        longer = spliced(young, proxies[0])
        return self.from_histories([longer if h.symbol == symbol else h for h in self.histories()])

    def __getitem__(self, symbols: str | Iterable[str]) -> Self:
        """These assets, on the bars where any of them has a price."""
        if not isinstance(symbols, Iterable) or not (wanted := _listed(symbols)):
            raise DataError(f"Choose assets by symbol, as in prices[[{self.symbols[0]!r}]].")
        return self.from_histories(self.histories(dict.fromkeys(wanted)))

    def __contains__(self, symbol: object) -> bool:
        return symbol in self.symbols

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        first, last = self.time[[0, -1]].astype(str)
        fields = [name for name, values in self.quotes._asdict().items() if values is not None]
        dividends = {True: "included", False: "left out", None: "unknown"}[self.includes_dividends]
        return (
            f"<Prices of {some(self.symbols)}: {len(self):,} bars, {first} to {last}; "
            f"{', '.join(fields)}; dividends {dividends}>"
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for values in (*self.quotes, state.get("instants")):  # pickle forgets the flag
            if values is not None:
                read_only(values)

    def _frame(self, name: str) -> pd.DataFrame:
        values = getattr(self.quotes, name)
        values = NO_EVENT.get(name, np.nan) if values is None else values
        return pd.DataFrame(values, self.time, list(self.symbols), copy=True)


def _listed(symbols: str | Iterable[str]) -> list[str]:
    return [symbols] if isinstance(symbols, str) else list(symbols)


def _dividends(origins: Mapping[str, Origin]) -> tuple[bool | None, list[str]]:
    """Whether all the assets include their dividends and, where they differ, which may not."""
    answers = {origin.includes_dividends for origin in origins.values()}
    if len(answers) == 1:
        return answers.pop(), []
    worst = False if False in answers else None
    whose = some([symbol for symbol, o in origins.items() if o.includes_dividends is worst])
    if worst is False:
        return worst, [f"The prices of {whose} leave dividends out. {ADD_DIVIDENDS}"]
    doubt = f"The data does not say whether the prices of {whose} include dividends."
    return worst, [f"{doubt} {ADD_DIVIDENDS}"]
